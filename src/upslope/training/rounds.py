"""What the two collectors have in common: the contract, and the record of a finished episode."""

import zlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from upslope.core.lesson import Array, Episode, Lesson, Snapshot
from upslope.core.protocols import Agent
from upslope.core.transition import Layout

ROUND = 250
"""A round ends within this many steps, or sooner if its lessons run out."""
SHORTEST_CUT, LONGEST_CUT = 500, 10_000
"""Where an environment declares no time limit, episodes are cut at a length that grows with the run."""
SNAPSHOT_MEMORY = 200 * 2**20
QUEUE = 64
"""The most lessons proposed ahead."""


def round_ticks(agent: Agent) -> int:
    return ROUND // agent.traits.environments


class Streams(dict[str, np.random.Generator]):
    """A random stream for each name, so that no part of a run disturbs another's."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def __missing__(self, name: str) -> np.random.Generator:
        return self.setdefault(name, np.random.default_rng([self.seed, zlib.crc32(name.encode())]))


class Counts(NamedTuple):
    env_steps: int
    overhead_steps: int
    reward_queries: int
    updates: int


class Diverged(Exception):
    """The policy's weights or actions are no longer finite."""


class Finished(NamedTuple):
    steps: int
    """The count of steps at which the episode ended."""
    episode: Episode
    rest: Array
    infos: Sequence[dict[str, Any]]
    """Of each step, where hindsight needs them."""

    @property
    def rows(self) -> Array:
        return np.hstack([self.episode.observations[:-1], self.episode.observations[1:], self.rest])


class Round(NamedTuple):
    agent: Any
    rows: Array
    """The transitions that the learner took in, a tick at a time."""
    places: Array
    """Where each of them led."""
    finished: list[Finished]
    """In the order of their last rows."""


class Collector(Protocol):
    @property
    def steps(self) -> int:
        """Every step taken for the sake of training."""

    @property
    def resume_steps(self) -> int: ...

    @property
    def idle(self) -> bool:
        """No episode is under way."""

    def play(self, agent: Any, lessons: deque[Lesson], noise: Array, ticks: int, allowed: int) -> Round:
        """Act and learn for at most `ticks` ticks and `allowed` steps, taking lessons as needed."""

    def charge(self, steps: int) -> None:
        """Count steps that were taken elsewhere."""

    def state(self) -> Any: ...

    def load(self, state: Any) -> bool:
        """False if an episode under way could not be rebuilt, and starts again."""


@dataclass
class Trail:
    """An episode so far, with each observation held once, and pixels as bytes."""

    lesson: Lesson
    seen: list[Array] = field(default_factory=list)
    rest: list[Array] = field(default_factory=list)
    """Its rows, less their observations."""

    def extend(self, layout: Layout, rows: Array) -> None:
        kind = np.uint8 if layout.image and layout.image.size == layout.columns else rows.dtype
        after, rest = layout.edges[:2]
        if not any(map(len, self.rest)):
            self.seen = [rows[:1, :after].astype(kind)]
        self.seen.append(rows[:, after:rest].astype(kind))
        self.rest.append(rows[:, rest:].copy())

    def episode(
        self,
        layout: Layout,
        judge: Callable[[Array, bool], bool | None],
        snapshot: Callable[[Array, Array, int], Snapshot],
        places: Array | None = None,
    ) -> tuple[Episode, Array]:
        """With `rest`. `judge` takes rewards and termination; `snapshot` observations, actions and a step."""
        rest = np.concat(self.rest)
        steps, observations = layout.blind.transitions(rest), np.concat(self.seen, dtype=rest.dtype)
        terminated = bool(steps.terminated[-1])
        return Episode(
            lesson=self.lesson,
            observations=observations,
            actions=steps.action,
            rewards=steps.reward,
            terminated=terminated,
            success=judge(steps.reward, terminated),
            snapshot=lambda step: snapshot(observations, steps.action, step),
            places=observations if places is None else places,
            masks=np.concat([steps.mask[:1], steps.next_mask]),
        ), rest
