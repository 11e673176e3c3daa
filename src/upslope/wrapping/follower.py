"""The wrapper that plays lessons on one instance of the environment, in whatever process that is."""

import sys
from collections import deque
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from random import Random
from typing import Any

import gymnasium as gym
import numpy as np

from upslope.core.errors import InputError, UpslopeError
from upslope.core.lesson import Lesson
from upslope.interop.actions import Choices
from upslope.interop.make import Env
from upslope.training.rounds import LONGEST_CUT, SHORTEST_CUT
from upslope.wrapping.driving import Brief, Hands, Profile, Shown
from upslope.wrapping.played import KEY, Parcel, Take
from upslope.wrapping.starts import Starts, Terms

NEVER, MOST_WALKS = sys.maxsize, 256
Ticketed = tuple[int | None, Lesson]
Result = tuple[Any, Any, bool, bool, dict[str, Any]]


def is_walk(lesson: Lesson) -> bool:
    """All of its actions are random, so the trainer has no part in it."""
    return lesson.wander >= (lesson.limit or NEVER)


class Follower(gym.Wrapper[Any, Any, Any, Any]):
    """Until `wrap` has prepared it, it changes nothing.

    It lies beneath any automatic reset, so it sees each episode as one `reset` and its own steps. Random
    walks and replays happen within `reset`, where neither the trainer nor its statistics see them.
    """

    driver: Hands

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.prepared, self.keeps, self.watch = False, False, NEVER
        """`watch` is the length from which a step needs more than noting down."""
        self.take, self.open, self.wandering = Take(None, None), False, False
        self.play: Callable[[Any], Any] = env.step
        self.starts: Starts | None = None
        self.lessons, self.outbox = deque[Ticketed](), list[Take]()
        self.source: Callable[[], Ticketed] | None = None
        self.sink: Callable[[Take], None] | None = None
        """In the main process, these two stand in for `lessons` and `outbox`."""
        self.answer: Any = None

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """What it makes is the target."""
        return self.env.spec

    def upslope_obey(self, order: Callable[..., Any], *arguments: Any) -> Any:
        """An error is returned, since a subprocess that raised it would end."""
        try:
            return order(self, *arguments)
        except UpslopeError as error:
            return error

    @property
    def upslope_order(self) -> Any:
        """A Gymnasium vector can give each instance its own value only by setting an attribute."""
        return self.answer

    @upslope_order.setter
    def upslope_order(self, order: Any) -> None:
        self.answer = self.upslope_obey(*order) if order else None

    def prepare(self, brief: Brief) -> Profile:
        if self.prepared:
            raise InputError("This environment already follows a curriculum. Make a new one to wrap.")
        own = deepcopy(getattr(self.env.unwrapped, "_np_random", None))
        self.rng = Random(int(own.integers(2**62)) if isinstance(own, np.random.Generator) else None)
        driver = self.driver = Hands(self.env, brief)
        aimed, entropy = bool(driver.aimed), self.rng.getrandbits(31)
        return Profile(driver.name, driver.codec, driver.packing, driver.time_limit, aimed, entropy)

    def enlist(self, keeps: bool, terms: Terms | None) -> None:
        """`keeps` says that observations and actions are wanted."""
        actions = self.driver.codec.actions
        self.cast: Any = int if isinstance(actions, Choices) else partial(np.array, dtype=actions.dtype)
        self.prepared, self.keeps, self.play = True, keeps, _too_soon
        self.starts = Starts(self.driver, terms) if terms else None
        self.current: Ticketed = None, Lesson()
        self.seed: int | None = None
        self.started = self.repeated = False
        self.limit, self.unreported, self.length, self.total = NEVER, 0, 0, 0

    def step(self, action: Any) -> Result:
        take = self.take
        if self.keeps:
            take.actions.append(kept := self.cast(action))
            # A replay must give the environment exactly what it was given the first time.
            result = self.play(kept if self.starts else action)
            seen = result[0]
            plain = type(seen) is np.ndarray and seen.dtype is self.driver.plain
            take.seen.append(seen.tobytes() if plain else self.driver.packed(seen))
        else:
            result = self.play(action)
        take.rewards.append(result[1])
        if result[2] or result[3] or len(take.rewards) >= self.watch:
            return self._attend(result)
        return result  # type: ignore[no-any-return]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Shown:
        if not self.prepared:
            self.take = Take(None, None)
            return self.env.reset(seed=seed, options=options)
        driver = self.driver
        if options and (both := options.keys() & driver.tasks.practised.parameters.keys()):
            raise InputError(
                f"reset was given the option {min(both)!r}, which the curriculum sets as a task."
            )
        again = self._again(seed) if self.open or seed is not None else None
        self.unreported += len(self.take.rewards) - self.take.wandered
        if seed is not None:
            self.seed = seed = int(seed)
            self.rng.seed(seed)
        elif not self.started:
            # The checks before training seeded every instance alike.
            seed = self.rng.getrandbits(31)
        self.started, self.play = True, driver.play
        for _ in range(MOST_WALKS):
            ticket, lesson = again or self._next()
            if shown := self._begin(ticket, lesson, None if is_walk(lesson) else seed, options):
                break
            again = None
        else:
            shown = self._begin(*self._filler(), seed, options)
        assert shown
        if self.outbox:
            self.watch = 0
        return shown

    def cut(self) -> None:
        """End the episode under way, which is credited to its lesson as far as it went."""
        if self.open:
            self._finish()

    def forget(self) -> None:
        """The lessons that it holds are those of a curriculum that has been replaced."""
        self.lessons.clear()
        if self.open and len(self.take.rewards) == self.take.wandered:
            self.take, self.open = Take(None, None), False
        self.repeated = True

    def under_way(self) -> tuple[int, int, int]:
        """Steps that no take has reported: the trainer's, overhead, and those spent on resuming."""
        own = self.unreported + len(self.take.rewards) - self.take.wandered
        return own, self.driver.steps, self.starts.rebuilt if self.starts else 0

    def _again(self, seed: int | None) -> Ticketed | None:
        """A lesson is not used up by a reset that finds it unplayed.

        The same seed again after one step starts it over, once, as Gymnasium's checker expects.
        """
        played = len(self.take.rewards) - self.take.wandered if self.open else self.length
        same = seed == self.seed
        # Where the task is a seed, another seed can only mean another lesson.
        if self.open and not played and (seed is None or same or not self.driver.tasks.seeds):
            return self.current
        self.repeated = seed is not None and same and played == 1 and not self.repeated
        if self.repeated:
            return self.current if self.open else (None, self.current[1])
        self.cut()
        return None

    def _next(self) -> Ticketed:
        if self.source:
            return self.source()
        return self.lessons.popleft() if self.lessons else self._filler()

    def _filler(self) -> Ticketed:
        """An episode of the target, for when the curriculum has given the trainer nothing to play."""
        target = self.driver.tasks.target
        return None, Lesson(task=target.at(np.array([self.rng.random() for _ in range(target.dimensions)])))

    def _begin(self, ticket: int | None, lesson: Lesson, seed: int | None, options: Any) -> Shown | None:
        """None if the episode ended before the trainer's turn."""
        driver, starts, shown = self.driver, self.starts, None
        take = self.take = Take(ticket, lesson.task)
        self.current, self.open, self.limit = (ticket, lesson), True, lesson.limit or NEVER
        if starts:
            if seed is not None:
                self.rng.seed(seed)
            take.seed = seed = self.rng.getrandbits(31) if seed is None else seed
            if lesson.start and not options:
                shown, take.anchor = starts.restore(lesson.start)
                take.lost = not shown
            if not driver.clocks:
                self.limit = min(self.limit, max(self.total // 10, SHORTEST_CUT), LONGEST_CUT)
        if shown:
            shown, take.restored = driver.aimed_at(shown, lesson.task), True
            driver.renew(take.seed or 0)
        else:
            shown = self._from_reset(lesson, seed, options)
        if self.keeps:
            take.seen.append(driver.packed(shown[0]))
        self.watch = 0 if lesson.brief else self.limit
        return self._wander(lesson.wander, shown) if lesson.wander else shown

    def _from_reset(self, lesson: Lesson, seed: int | None, options: Any) -> Shown:
        driver, take = self.driver, self.take
        driver.optioned.once = options or {}
        shown: Shown = driver.tasks.reset(driver.env, seed, lesson.task)
        driver.optioned.once = {}
        if self.starts and seed is not None and (options or not self.starts.terms.replays):
            take.anchor = self.starts.anchor(shown, 0, seed, lesson.task)
            driver.renew(seed)
        return shown

    def _wander(self, count: int, shown: Shown) -> Shown | None:
        """A trainer would take these steps for its own choices, so it is not shown them."""
        choose, take, (observation, info) = self.driver.walker(self.rng), self.take, shown
        while self.open and take.wandered < count:
            take.wandered += 1
            self.driver.steps += 1
            self.wandering = True
            observation, _, _, _, info = self.step(choose(info))
            self.wandering = False
        return (observation, info) if self.open else None

    def _attend(self, result: Result) -> Result:
        observation, reward, terminated, truncated, info = result
        if self.open:
            reported = info.get("is_success", info.get("success")) if info else None
            if not terminated and (
                len(self.take.rewards) >= self.limit or (self.current[1].brief and reported)
            ):
                truncated = True
            if terminated or truncated:
                if judge := self.driver.success_function:
                    reported = judge(observation, info)
                self.take.terminated = bool(terminated)
                self.take.success = None if reported is None else bool(reported)
                self._finish()
            elif not self.current[1].brief:
                self.watch = self.limit
        if self.outbox and not self.wandering:
            info, self.outbox = {**info, KEY: Parcel(self.outbox)}, []
        return observation, reward, terminated, truncated, info

    def _finish(self) -> None:
        take = self.take
        take.steps = self.under_way()
        self.length, self.total = len(take.rewards) - take.wandered, self.total + len(take.rewards)
        self.take, self.open, self.unreported, self.driver.steps = Take(None, None), False, 0, 0
        if self.starts:
            self.starts.rebuilt = 0
        (self.sink or self.outbox.append)(take)


def _too_soon(action: Any) -> Any:
    raise gym.error.ResetNeeded("Call reset() on what upslope.wrap returned, before its first step().")
