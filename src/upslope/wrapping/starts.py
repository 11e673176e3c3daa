"""Start states in the trainer's own instances, where the curriculum cannot be asked which to copy.

A snapshot begins as a recipe and an *anchor*: a copy of the state from which its episode began. The first
time that it is a start, the steps from the anchor are replayed, and it becomes its own anchor. So training
copies nothing as it goes, and a state that is never a start costs nothing.
"""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from upslope.core.lesson import Array, Segment, Snapshot, Task
from upslope.core.tasks import GOAL
from upslope.interop import check
from upslope.interop.driver import Driver
from upslope.interop.snapshots import Snapshots, Way
from upslope.wrapping.attributes import Copier
from upslope.wrapping.driving import Hands, Shown

NO_ACTIONS, SAMPLE = np.zeros(0), 8


class Held(NamedTuple):
    """What an anchor holds in memory only."""

    attributes: Any
    shown: Shown | None

    @property
    def size(self) -> int:
        return int(self.attributes.size)


class Terms(NamedTuple):
    """How states are restored."""

    way: Way
    replays: bool
    """A seeded reset always gives the same state, so that needs no anchor."""
    own: Collection[tuple[int, str]]
    """Numbers in which the instances differ, such as an index or a port."""
    portable: bool


@dataclass
class Keeper(Snapshots):
    copier: Copier = None  # type: ignore[assignment]

    @property
    def holds_luck(self) -> bool:
        return self.way == "replay"

    def take_copy(self) -> Held:
        return Held(self.copier.take(), None)

    def put_copy(self, copy: Held) -> None:
        self.copier.put(copy.attributes)


def anchor_of(snapshot: Snapshot) -> Snapshot | None:
    anchor: Snapshot | None = snapshot.copy or snapshot.state
    return anchor


def anchored(snapshot: Snapshot, anchor: Snapshot | None) -> Snapshot:
    """One that is the environment's own account of its state goes where a checkpoint will hold it."""
    if anchor:
        snapshot.copy, snapshot.state = (anchor, None) if anchor.state is None else (None, anchor)
    return snapshot


def replays(driver: Driver, rng: np.random.Generator) -> bool:
    try:
        check.try_way("replay", [driver], rng)
    except check.Unfaithful:
        return False
    return True


def sample(driver: Driver) -> tuple[list[Any], dict[tuple[int, str], str]]:
    """What a few seeded steps give, and the numbers that they leave, by which to compare instances."""
    driver.reset(0)
    rng, outcomes = np.random.default_rng(0), list[Any]([driver.observation.tobytes()])
    for _ in range(SAMPLE):
        reward, *ends = driver.step(check.random_action(driver, rng))
        outcomes.append((driver.observation.tobytes(), reward, *ends))
        if any(ends):
            break
    layers = Copier(driver.layers, (), False).numbers()
    return outcomes, {
        (at, name): repr(value) for at, each in enumerate(layers) for name, value in each.items()
    }


def find_way(drivers: list[Driver], own: Any, portable: bool, rng: np.random.Generator) -> check.Verdict:
    def keeper(driver: Driver, way: Way) -> Keeper:
        return Keeper(driver, way, copier=Copier(driver.layers, own, portable))

    return check.find_way(drivers, rng, keeper)


class Starts:
    def __init__(self, driver: Hands, terms: Terms) -> None:
        self.driver, self.terms = driver, terms
        self.keeper = Keeper(driver, terms.way, copier=Copier(driver.layers, terms.own, terms.portable))
        self.worded = any(field.text for field in driver.codec.fields)
        self.rebuilt = 0
        """Steps spent making again the anchors that a checkpoint could not hold."""

    def anchor(self, shown: Shown, depth: int, seed: int, task: Task | None) -> Snapshot | None:
        """Of the current state, which descends from the reset of that seed."""
        if self.terms.way == "replay":
            return None
        driver, mask = self.driver, shown[1].get("action_mask")
        driver.observation, driver.mask = NO_ACTIONS, NO_ACTIONS if mask is None else np.array(mask)
        anchor = self.keeper.capture(depth)
        anchor.copy = Held(anchor.copy and anchor.copy.attributes, _fresh(shown))
        anchor.recipe, anchor.task = (Segment(seed, NO_ACTIONS),), task
        return anchor

    def restore(self, start: Snapshot) -> tuple[Shown | None, Snapshot | None]:
        """What to show the trainer, or None if the start is out of reach; and its anchor, if that is new."""
        driver, anchor = self.driver, anchor_of(start)
        if anchor and (anchor.copy or not self.worded):
            self.keeper.restore(anchor)
            if anchor.depth == start.depth:
                return (_fresh(anchor.copy.shown) if anchor.copy else self._decoded(start, anchor)), None
            shown = self._replay(start.recipe[-1:], start.task, None)
        elif start.recipe:
            before, (first, *later) = driver.steps, start.recipe
            shown = self._play(first.actions, driver.tasks.reset(driver.env, first.seed, start.task))
            shown = shown and self._replay(later, start.task, shown)
            if later and not start.cost:
                self.rebuilt, driver.steps = self.rebuilt + driver.steps - before, before
        else:
            return None, None
        if not shown or driver.packed(shown[0]) != start.observation.astype(driver.packing).tobytes():
            return None, None
        return shown, self.anchor(shown, start.depth, start.recipe[0].seed, start.task)

    def _replay(self, segments: Any, task: Task | None, shown: Shown | None) -> Shown | None:
        if self.driver.aimed and task and GOAL in task:
            self.driver.aimed.aim = task[GOAL]
        for seed, actions in segments:
            self.driver.renew(seed)
            if not (shown := self._play(actions, shown)):
                break
        return shown

    def _play(self, actions: Array, shown: Shown | None) -> Shown | None:
        """None if the episode ends on the way."""
        driver = self.driver
        for action in actions.tolist() if driver.all_legal.size else map(np.array, actions):
            driver.steps += 1
            observation, _, terminated, truncated, info = driver.play(action)
            if terminated or truncated:
                return None
            shown = observation, info
        return shown

    def _decoded(self, start: Snapshot, anchor: Snapshot) -> Shown:
        masked = anchor.mask is not None and anchor.mask.size
        return self.driver.codec.decode(start.observation), {
            "action_mask": np.array(anchor.mask)
        } if masked else {}


def _fresh(shown: Shown) -> Shown:
    observation, info = shown
    return observation.copy() if type(observation) is np.ndarray else deepcopy(observation), (
        deepcopy(info) if info else {}
    )
