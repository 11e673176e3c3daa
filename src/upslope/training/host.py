"""The collector for any Gymnasium environment, which steps in Python between compiled chunks of updates."""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from upslope.core.lesson import Array, Lesson, Segment, Snapshot
from upslope.core.protocols import Agent
from upslope.core.tasks import GOAL
from upslope.interop.aiming import Aimed
from upslope.interop.driver import Driver
from upslope.interop.snapshots import Snapshots, Way
from upslope.training.rounds import LONGEST_CUT, ROUND, SHORTEST_CUT, Finished, Round, Trail
from upslope.training.tape import Tape


@dataclass(kw_only=True)
class Open(Trail):
    """Its trail holds the earlier rounds."""

    seed: int
    limit: int
    first: Array
    """The observation in which it began."""
    length: int = 0
    captured: dict[int, Snapshot] = field(default_factory=dict)

    def snapshot(self, observations: Array, actions: Array, step: int) -> Snapshot:
        start, depth = self.lesson.start, self.lesson.depth + step
        if start and not step:
            return start
        recipe = (*(start.recipe if start else ()), Segment(self.seed, actions[:step].copy()))
        known = self.captured.get(step) or Snapshot(observations[step].copy(), depth, cost=depth)
        return replace(known, recipe=recipe, task=self.lesson.task)


@dataclass
class Seat:
    """One instance of the environment."""

    driver: Driver
    snapshots: Snapshots | None
    open: Open | None = None
    first_tick: int = 0
    """Where the open episode begins in this round."""
    infos: list[dict[str, Any]] = field(default_factory=list)

    def enter(self, lesson: Lesson, seed: int) -> bool:
        """False if the lesson's start can no longer be reached."""
        driver, arrived, self.infos = self.driver, True, []
        driver.brief = False
        if lesson.start:
            assert self.snapshots
            arrived = self.snapshots.restore(lesson.start)
            driver.renew(seed)
            if lesson.task and GOAL in lesson.task and isinstance(driver.env, Aimed):
                driver.aim(lesson.task[GOAL])
        else:
            driver.reset(seed, lesson.task)
        driver.brief = lesson.brief
        return arrived


def from_reset(lesson: Lesson) -> Lesson:
    """In place of a lesson whose start is out of reach."""
    return Lesson(task=lesson.task, tag=lesson.tag)


class HostCollector:
    def __init__(
        self,
        agent: Agent,
        drivers: Sequence[Driver],
        way: Way | None,
        ask: Callable[..., Any],
        rng: np.random.Generator,
    ) -> None:
        """`ask` calls a method of the curriculum."""
        self.agent, self.drivers, self.ask, self.rng = agent, drivers, ask, rng
        self.seats = [Seat(driver, way and Snapshots(driver, way)) for driver in drivers]
        self.captures, self.keeps_infos = way in ("state", "copy"), bool(agent.traits.hindsight)
        self.reopening_steps = 0

    @property
    def steps(self) -> int:
        return sum([driver.steps for driver in self.drivers])

    @property
    def resume_steps(self) -> int:
        return self.reopening_steps + sum(
            seat.snapshots.rebuild_steps for seat in self.seats if seat.snapshots
        )

    def play(self, state: Any, lessons: deque[Lesson], noise: Array, ticks: int, allowed: int) -> Round:
        tape, finished = Tape(self.agent, state, self.drivers, noise), list[Finished]()
        cap, end = (self.steps + most - len(self.seats) for most in (allowed, min(allowed, ROUND)))
        while tape.played < ticks and self.steps <= end:
            episodes = [seat.open for seat in self.seats if seat.open]
            if len(episodes) == len(self.seats):
                finished += self._tick(tape, episodes)
            elif lessons:
                lesson, seat = lessons.popleft(), next(seat for seat in self.seats if not seat.open)
                self._begin(seat, lesson if lesson.cost <= cap - self.steps else from_reset(lesson))
                seat.first_tick = tape.played
            else:
                break
        for e, seat in enumerate(self.seats):
            if seat.open:
                seat.open.extend(self.agent.layout, tape.since(seat.first_tick)[:, e])
            seat.first_tick = 0
        tape.catch_up()
        layout = self.agent.layout
        rows = tape.since(0).reshape(-1, layout.row_width)
        return Round(tape.state, rows, layout.transitions(rows).next_observation, finished)

    @property
    def idle(self) -> bool:
        return not any(seat.open for seat in self.seats)

    def charge(self, steps: int) -> None:
        self.drivers[0].steps += steps

    def state(self) -> Any:
        return [
            self.resume_steps,
            [[seat.driver.steps, seat.open and vars(seat.open)] for seat in self.seats],
        ]

    def load(self, state: Any) -> bool:
        (self.reopening_steps, seats), rebuilt = state, True
        for seat, (steps, under_way) in zip(self.seats, seats, strict=True):
            seat.driver.steps, seat.open = 0, None
            rebuilt &= not under_way or self._reopen(seat, Open(**under_way))
            self.reopening_steps += seat.driver.steps
            seat.driver.steps = steps
        return rebuilt

    def _tick(self, tape: Tape, episodes: list[Open]) -> list[Finished]:
        given = {}
        for e, (seat, episode) in enumerate(zip(self.seats, episodes, strict=True)):
            depth, seen = episode.lesson.depth + episode.length, seat.driver.observation
            if self.captures and seat.snapshots and self.ask("wants", seen, depth):
                episode.captured[episode.length] = seat.snapshots.capture(depth)
            episode.length += 1
            if episode.lesson.guided:
                given[e], stop = self.ask("act", seen, seat.driver.mask, episode.first)
                episode.limit = episode.length if stop else episode.limit
        lasts = tape.tick(
            [episode.length <= episode.lesson.wander for episode in episodes],
            [episode.length >= episode.limit for episode in episodes],
            given,
        )
        for seat in self.seats if self.keeps_infos else ():
            seat.infos.append(dict(seat.driver.info))
        return [self._finish(tape, e, episodes[e]) for e, last in enumerate(lasts) if last]

    def _finish(self, tape: Tape, e: int, episode: Open) -> Finished:
        seat, layout = self.seats[e], self.agent.layout
        episode.extend(layout, tape.since(seat.first_tick)[:, e])
        seat.open = None
        return Finished(
            self.steps, *episode.episode(layout, seat.driver.success, episode.snapshot), seat.infos
        )

    def _begin(self, seat: Seat, lesson: Lesson) -> None:
        seed = int(self.rng.integers(2**31))
        cut = sys.maxsize if seat.driver.clocks else min(max(self.steps // 10, SHORTEST_CUT), LONGEST_CUT)
        if not seat.enter(lesson, seed):
            lesson = from_reset(lesson)
            seat.enter(lesson, seed)
        seat.open = Open(
            lesson, seed=seed, limit=min(lesson.limit or cut, cut), first=seat.driver.observation
        )

    def _reopen(self, seat: Seat, episode: Open) -> bool:
        driver, steps = seat.driver, self.agent.layout.blind.transitions(np.concat(episode.rest))
        if not seat.enter(episode.lesson, episode.seed):
            return False
        for action, observation in zip(steps.action.tolist(), np.concat(episode.seen)[1:], strict=True):
            if any(driver.step(action)[1:]) or not np.array_equal(driver.observation, observation):
                return False
            seat.infos.append(dict(driver.info))
        seat.open = episode
        return True
