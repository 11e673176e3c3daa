"""An episode as a follower notes it down, and as a curriculum is shown it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from upslope.core.errors import RunError
from upslope.core.lesson import Array, Episode, Lesson, Segment, Snapshot, Task, ends_in_success
from upslope.interop.spaces import Codec
from upslope.wrapping.driving import Verbatim
from upslope.wrapping.starts import anchor_of, anchored

KEY = "upslope"
"""Of `info`, under which episodes leave a subprocess. `wrap` takes it out again."""


@dataclass(slots=True)
class Take:
    """It crosses from a subprocess, so its lesson stays behind and it carries that lesson's ticket."""

    ticket: int | None
    """None for an episode that the curriculum did not ask for."""
    task: Task | None
    seed: int | None = None
    rewards: list[float] = field(default_factory=list)
    seen: list[bytes] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)
    terminated: bool = False
    success: bool | None = None
    """As the environment or the user's function gave it."""
    anchor: Snapshot | None = None
    """Of the state in which it began, if that is new."""
    restored: bool = False
    lost: bool = False
    """The lesson's start was out of reach."""
    wandered: int = 0
    steps: tuple[int, int, int] = (0, 0, 0)
    """Since the follower's last take: the trainer's, overhead, and those spent on resuming."""


@dataclass
class Parcel:
    """A vector environment would take a dict or an array apart."""

    takes: list[Take]


class Reading(NamedTuple):
    """What it takes to read a take."""

    name: str
    codec: Codec
    packing: np.dtype[Any]
    replayed: bool
    """A restore costs steps every time."""


class Played(Episode):
    """Makes each of its arrays when that is first wanted, since most task curricula want none."""

    take: Take
    reading: Reading

    @staticmethod
    def of(lesson: Lesson, take: Take, reading: Reading, total: float) -> Played:
        played = object.__new__(Played)
        vars(played).update(
            lesson=lesson,
            take=take,
            reading=reading,
            terminated=take.terminated,
            length=len(take.rewards),
            total_reward=total,
        )
        return played

    # Unlike a property, a cached one gives way to a value that is already there.
    length = cached_property(Episode.length.fget)  # type: ignore[attr-defined]
    total_reward = cached_property(Episode.total_reward.fget)  # type: ignore[attr-defined]

    @cached_property
    def observations(self) -> Array:
        name, codec, packing, _ = self.reading
        flat, columns = np.frombuffer(b"".join(self.take.seen), packing), codec.layout.columns
        if flat.size != len(self.take.seen) * columns:
            raise RunError(f"{name} gave an observation whose shape is not that of its space.")
        if packing.kind == "f" and not np.isfinite(flat).all():
            raise RunError(f"{name} gave an observation that holds NaN or infinity.")
        return flat.reshape(-1, columns).astype(codec.dtype)

    @cached_property
    def places(self) -> Array:
        return self.observations

    @cached_property
    def rewards(self) -> Array:
        return np.array(self.take.rewards)

    @cached_property
    def actions(self) -> Array:
        kind, given = self.reading.codec.actions, np.array(self.take.actions)
        if isinstance(kind, Verbatim):
            return kind.scaled(given) if len(given) else given
        return np.asarray(given - kind.decode(0))

    @cached_property
    def success(self) -> bool | None:
        if self.take.success is None and self.terminated:
            return ends_in_success(self.rewards, True)
        return self.take.success

    def snapshot(self, step: int) -> Snapshot:
        lesson, take = self.lesson, self.take
        start, depth = lesson.start, lesson.depth + step
        if start and not step:
            return start
        if take.seed is None:
            raise RunError("A curriculum that takes snapshots must declare: needs = {'snapshots'}")
        recipe = (*(start.recipe if start else ()), Segment(take.seed, np.array(take.actions[:step])))
        cost = depth * self.reading.replayed
        snapshot = Snapshot(self.observations[step].copy(), depth, cost, recipe=recipe, task=lesson.task)
        return anchored(snapshot, anchor_of(start) if start else take.anchor)
