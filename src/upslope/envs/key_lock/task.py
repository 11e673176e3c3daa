"""Key-Lock's settings, and the checked task that they give."""

import re
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from upslope.core.errors import InputError
from upslope.core.settings import Count, Settings
from upslope.envs.key_lock.generate import generate
from upslope.envs.key_lock.grid import KEY, KEY_REWARD, LOCK, PIT_REWARD, Grid, locate, read
from upslope.envs.key_lock.search import finishing_return, shortest_route
from upslope.envs.key_lock.variants import COUNT, variant

SLACK = 100
RANDOM = re.compile(r"random:(?P<seed>\d{1,18})(?::(?P<size>\d{1,4}))?")


class KeyLockSettings(Settings):
    """Fetch each key and open each lock on a grid with pits and obstacles."""

    map: str = "hard-1"
    """A map file, `random:SEED`, `random:SEED:SIZE`, or small, open, hard-1, hard-2, hard-3 or large."""
    time_limit: Count = 100
    """Steps after which an episode is truncated."""
    variant: Annotated[int, Field(ge=0, le=COUNT, strict=True)] = 0
    """From 1 to 15, an easier task made from the map, as `max-policy-change` rehearses them."""
    _file: tuple[int, ...] = ()

    def model_post_init(self, _: Any) -> None:
        """Levels are cached by their settings, which must differ once the name means another map."""
        with suppress(OSError, ValueError):
            file = locate(self.map).stat()
            self._file = file.st_ino, file.st_size, file.st_mtime_ns


class Task(NamedTuple):
    grid: Grid
    optimum: float
    """The best return of an episode that finishes."""

    @property
    def threshold(self) -> float:
        return self.optimum - SLACK

    @property
    def needs_success(self) -> bool:
        """The route is so long that leaving it for a pit might reach the threshold too."""
        items = self.grid.text.count(KEY) + self.grid.text.count(LOCK)
        return finishing_return(self.grid, items) - KEY_REWARD + PIT_REWARD >= self.threshold


def task(settings: KeyLockSettings) -> Task:
    random = RANDOM.fullmatch(settings.map)
    grid = generate(int(random["seed"]), int(random["size"] or 20)) if random else read(settings.map)
    steps = shortest_route(grid)
    if steps == float("inf"):
        raise InputError(f"{settings.map} cannot be finished: pits or obstacles cut off a key or a lock.")
    if settings.variant:
        steps = shortest_route(grid := variant(grid, settings.variant))
    if steps > settings.time_limit:
        raise InputError(
            f"{settings.map} cannot be finished in {settings.time_limit} steps: its shortest route has "
            f"{steps:.0f}. Raise the limit, as in --set env.time_limit={2 * steps:.0f}."
        )
    return Task(grid, finishing_return(grid, int(steps)))
