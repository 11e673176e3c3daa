"""`upslope/Outbreak-v0`: send each sampler to its next farm."""

from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from itertools import count, product
from typing import Annotated, Any, ClassVar, Literal, get_args

import gymnasium as gym
import numpy as np
from pydantic import Field

from upslope.core.errors import InputError
from upslope.core.lesson import Array
from upslope.core.settings import Settings, validated
from upslope.outbreak.campaign import Campaign
from upslope.outbreak.dispatch import FARM, HOUR, SAMPLER, Dispatch
from upslope.outbreak.epidemic import Epidemic
from upslope.outbreak.generate import FARMS, generate
from upslope.outbreak.picture import picture
from upslope.outbreak.planners.hill_climbing import hill_climbing
from upslope.outbreak.region import MAX_FARMS
from upslope.outbreak.rules import Disease, Rules, Sample
from upslope.outbreak.shift import Shift

DOWNTIMES = (72, 24, 0)
REGIONS = 100
"""Regions are generated from seeds below this, so that those above are unseen."""
SERIES = 10
"""Shifts in a series."""
FEWEST_JOBS = 3
LARGEST = 1e6


class OutbreakSettings(Settings):
    """Send each sampler to its next farm. Unless set, `rules.downtime` and `rules.sample` vary by episode."""

    episode: Literal["shift", "outbreak"] = "shift"
    """One office's day, drawn from outbreaks simulated beforehand, or a whole outbreak as it unfolds."""
    slots: Annotated[int, Field(ge=FEWEST_JOBS, le=1000)] = 16
    """The most farms on offer at once. A larger day comes in parts."""
    farms: Annotated[int, Field(ge=100, le=MAX_FARMS)] = FARMS
    """In each generated region."""
    shifts: Annotated[int, Field(ge=1, le=100_000)] = 600
    """How many shifts are simulated beforehand."""
    rules: Rules = Rules()
    """Unless they are set, downtime is any of 72, 24 and 0 hours, and the sample of either type."""
    disease: Disease = Disease()

    def conditions(self) -> tuple[Rules, ...]:
        given = self.rules.model_dump(exclude_unset=True)
        pairs = product(get_args(Sample), DOWNTIMES)
        return tuple(dict.fromkeys(Rules(**{"sample": s, "downtime": d} | given) for s, d in pairs))

    def campaign(self, rules: Rules, seed: int) -> Campaign:
        region = generate(self.farms, seed % REGIONS)
        return Campaign(region, rules, Epidemic(region, self.disease, seed), self.slots)


class Outbreak(gym.Env[Array, int]):
    """The reward is minus the hours that a choice adds. A masked action counts as the first legal one.

    `reset(options={"series": n})` with n from 1 plays a fixed series of shifts, to compare policies on.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 4}  # type: ignore[misc]

    def __init__(self, settings: OutbreakSettings, render_mode: str | None = None) -> None:
        self.settings, self.render_mode, self._conditions = settings, render_mode, settings.conditions()
        self.action_space = gym.spaces.Discrete(settings.slots)  # type: ignore[assignment]
        self.observation_space = gym.spaces.Box(
            -LARGEST, LARGEST, (settings.slots * len(FARM) + len(SAMPLER),)
        )
        self.campaign: Campaign | None = None
        """Where an episode is an outbreak, this has its schedule."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._coming = self._episode(int((options or {}).get("series", 0)))
        self.dispatch = Dispatch(next(self._coming))
        return self._observe()

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        dispatch, before = self.dispatch, self.dispatch.shift.minutes
        if dispatch.tour:
            legal = self.action_masks()
            dispatch.go(int(action if legal[action] else legal.argmax()))
        if not dispatch.tour and (shift := next(self._coming, None)):
            self.dispatch = Dispatch(shift)
        observation, info = self._observe()
        return observation, (before - dispatch.shift.minutes) / HOUR, not self.dispatch.tour, False, info

    def action_masks(self) -> Array:
        """As `info["action_mask"]`, by the name that sb3-contrib looks for."""
        mask = np.zeros(self.settings.slots, bool)
        mask[: len(self.dispatch.fits)] = self.dispatch.legal
        return mask

    def render(self) -> Any:
        return picture(self.dispatch.shift) if self.render_mode else None

    def _observe(self) -> tuple[Array, dict[str, Any]]:
        farms, sampler = self.dispatch.observe()
        observation = np.zeros(self.settings.slots * len(FARM) + len(SAMPLER), np.float32)
        observation[: farms.size], observation[-len(SAMPLER) :] = farms.ravel(), sampler
        return observation, {"action_mask": self.action_masks()}

    def _episode(self, series: int) -> Iterator[Shift]:
        rng = self.np_random
        if self.settings.episode == "shift":
            stock = _stock(self.settings, self._conditions)
            places = np.random.default_rng(series).integers(len(stock), size=SERIES) if series else None
            for place in [rng.integers(len(stock))] if places is None else places:
                (shift := copy(stock[place])).clear()
                yield shift
            return
        for tries in count():
            rules = self._conditions[rng.integers(len(self._conditions))]
            self.campaign = self.settings.campaign(rules, int(rng.integers(2**31)))
            yield from self.campaign.shifts()
            if self.campaign.schedule.stops:
                return
            _refuse_if_barren(tries)


@lru_cache(maxsize=4)
def _stock(settings: OutbreakSettings, conditions: tuple[Rules, ...]) -> list[Shift]:
    """Shifts with a choice in them, as they arise under hill climbing. No outbreak gives more than a 24th."""
    stock: list[Shift] = []
    for seed in count():
        if len(stock) >= settings.shifts:
            break
        if not stock:
            _refuse_if_barren(seed)
        found = []
        for shift in settings.campaign(conditions[seed % len(conditions)], seed).shifts():
            hill_climbing(shift)
            found += [shift] * (len(shift.left) >= FEWEST_JOBS)
        sizes = np.array([len(shift.left) * (1 + shift.hires) for shift in found], float)
        # The large days, and those that take on samplers, settle how many samplers an office needs.
        kept = np.argsort(np.random.default_rng(seed).exponential(size=len(found)) / sizes)
        stock += [found[place] for place in kept[: -(-settings.shifts // 24)]]
    return stock


def _refuse_if_barren(tries: int) -> None:
    if tries >= REGIONS:
        raise InputError(f"With these settings, {tries} outbreaks gave no visits to choose between.")


def make(render_mode: str | None = None, **settings: Any) -> Outbreak:
    return Outbreak(validated(OutbreakSettings, settings, "env."), render_mode)


make.metadata = Outbreak.metadata  # type: ignore[attr-defined]
