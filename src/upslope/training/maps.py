"""A run's own copies of the Key-Lock map files that its tasks, source task and variants name.

Lessons and records go on using the names as they were given, so they hold wherever the folder is moved.
"""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upslope.envs.key_lock import grid
from upslope.training import originals

if TYPE_CHECKING:
    from upslope.training.config import Config


def keep(config: Config, folder: Path) -> None:
    """Once the folder has its config, a copy stays as it is."""
    kept = _copies(config, folder) if (folder / originals.CONFIG).exists() else {}
    for name in _names(config):
        if name not in kept and os.path.isfile(name):  # noqa: PTH113
            originals.write(folder, _place(name), grid.read(name).text)


@contextmanager
def using(config: Config, folder: Path) -> Iterator[None]:
    with grid.COPIES.set(_copies(config, folder)):
        yield


def relocated(config: Config, folder: Path) -> Config:
    """With the copies named in its tasks, to play them outside the run."""
    copies, changes = _copies(config, folder), {}
    for field in ("tasks", "target") if copies else ():
        if "map" in (table := getattr(config, field)):
            names = table["map"] if isinstance(table["map"], list) else [table["map"]]
            changes[field] = table | {"map": [str(copies.get(name, name)) for name in names]}
    return config.changed(**changes)


def _copies(config: Config, folder: Path) -> dict[str, Path]:
    paths = {name: (folder / _place(name)).absolute() for name in _names(config)}
    return {name: path for name, path in paths.items() if path.is_file()}


def _names(config: Config) -> list[str]:
    named = [table.get("map") for table in (config.tasks, config.target, config.source_env)]
    for settings in (dict(config.section(method)) for method in config.curricula):
        named += [variant.get("map") for variant in settings.get("variants", ())]
        named += settings.get("values", ()) if "map" in config.tasks else ()
    flat: Iterator[Any] = (
        each for value in named for each in (value if isinstance(value, list) else [value])
    )
    return [name for name in flat if isinstance(name, str) and name not in grid.BUILT_IN]


def _place(name: str) -> str:
    """Files of one name in two folders get different places."""
    stem = re.sub(r"[^\w-]+", "-", Path(name).stem, flags=re.ASCII)[:60]
    return f"{originals.MAPS}/{stem}-{zlib.crc32(name.encode(errors='replace')):08x}.txt"
