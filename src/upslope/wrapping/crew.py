"""The followers of one curriculum, and the ways of reaching them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cloudpickle

from upslope.core.errors import InputError, RunError, UpslopeError
from upslope.wrapping.follower import Follower, Ticketed, is_walk
from upslope.wrapping.played import Parcel, Take

if TYPE_CHECKING:
    from upslope.wrapping.coach import Coach

Order = tuple[Any, ...]
"""A function of a follower, and its other arguments."""
AHEAD_STEPS, MOST_AHEAD = 100, 6
"""A subprocess is sent lessons for about this many steps at a time, and at most this many."""
WALK_STEPS, MOST_SILENT = 100, 3


class Crew:
    """Followers in this process. Each asks for its lesson when it needs one."""

    remote = gone = False

    def __init__(self, followers: Sequence[Follower]) -> None:
        self.followers, self.size = list(followers), len(followers)

    def first(self, order: Callable[..., Any], *arguments: Any) -> Any:
        return order(self.followers[0], *arguments)

    def all(self, order: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [order(follower, *arguments) for follower in self.followers]

    def join(self, coach: Coach) -> None:
        for follower in self.followers:
            follower.source, follower.sink = coach.lesson, coach.observe

    def supply(self) -> None:
        """Before a reset."""

    def gather(self) -> None:
        """Take in the episodes that are on their way."""

    def forget(self) -> None:
        self.all(Follower.forget)


class Remote(Crew):
    """Followers in subprocesses. Each holds its next lessons, since a reset cannot wait for one."""

    remote = True

    def __init__(self, vector: Any, send: Callable[[list[Order | None], bool], Sequence[Any]]) -> None:
        """`send` gives each follower its order, if it has one, and their answers if they are wanted."""
        size = self.size = vector.num_envs
        self.vector, self.send = vector, send
        self.held: list[set[int | None]] = [set() for _ in range(size)]
        """The tickets of the trainer's lessons that have not come back."""
        self.walks: list[dict[int | None, int]] = [{} for _ in range(size)]
        """Likewise those of walks, with their steps."""
        self.silent, self.length = [0] * size, float(AHEAD_STEPS)

    @property
    def gone(self) -> bool:  # type: ignore[override]
        """The subprocesses can no longer be asked anything."""
        return bool(self.vector.closed) or not all(each.is_alive() for each in self.vector.processes)

    def first(self, order: Callable[..., Any], *arguments: Any) -> Any:
        return self._ask(1, order, arguments)[0]

    def all(self, order: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._ask(self.size, order, arguments)

    def join(self, coach: Coach) -> None:
        self.coach = coach

    def supply(self) -> None:
        """One lesson is under way or about to be, and another must be there for when it ends."""
        if min(map(len, self.held)) >= 2:
            return
        wanted = 2 + min(MOST_AHEAD, int(AHEAD_STEPS / self.length))
        lessons = [self._lessons(index, wanted) for index in range(self.size)]
        if any(lessons):
            self.send([(_queue, each) if each else None for each in lessons], False)

    def receive(self, parcels: Sequence[Parcel | None], ended: Sequence[bool]) -> None:
        """After a step."""
        for index, parcel in enumerate(parcels):
            if parcel:
                self._take(index, parcel.takes)
            elif ended[index]:
                self.silent[index] += 1
        if max(self.silent) > MOST_SILENT:
            raise RunError(
                "Episodes are not coming back from the subprocesses: a wrapper outside upslope.follow "
                "drops info['upslope']. Put that wrapper inside."
            )
        self.supply()

    def gather(self) -> None:
        for index, takes in enumerate(self.all(_empty)):
            self._take(index, takes)

    def forget(self) -> None:
        super().forget()
        self.held, self.walks = [set() for _ in self.held], [{} for _ in self.held]

    def _take(self, index: int, takes: list[Take]) -> None:
        self.silent[index] = 0
        for take in takes:
            self.held[index].discard(take.ticket)
            self.walks[index].pop(take.ticket, None)
            if own := len(take.rewards) - take.wandered:
                self.length += (own - self.length) / 10
            self.coach.observe(take)

    def _lessons(self, index: int, wanted: int) -> list[Ticketed]:
        """A curriculum may propose nothing but walks until some have come back, so those are rationed."""
        lessons, held, walks = list[Ticketed](), self.held[index], self.walks[index]
        while len(held) < wanted and sum(walks.values()) < WALK_STEPS + wanted * self.length:
            ticket, lesson = self.coach.lesson()
            lessons.append((ticket, lesson if lesson.tag is None else replace(lesson, tag=None)))
            if is_walk(lesson):
                walks[ticket] = lesson.wander
            else:
                held.add(ticket)
        return lessons

    def _ask(self, count: int, order: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        # The user's functions may be lambdas, which a pipe cannot carry.
        sealed: Order = _unsealed, cloudpickle.dumps((order, arguments))
        answers = self.send([sealed if index < count else None for index in range(self.size)], True)
        for answer in answers:
            if isinstance(answer, UpslopeError):
                raise answer
        return list(answers)


def refuse_unfollowed(following: Sequence[bool]) -> None:
    if not all(following):
        raise InputError(
            "Each subprocess must be able to play lessons. In the function that makes the environment, "
            "end with: return upslope.follow(env)"
        )


def _unsealed(follower: Follower, sealed: bytes) -> Any:
    order, arguments = cloudpickle.loads(sealed)
    return order(follower, *arguments)


def _queue(follower: Follower, lessons: list[Ticketed]) -> None:
    follower.lessons.extend(lessons)


def _empty(follower: Follower) -> list[Take]:
    takes, follower.outbox = follower.outbox, []
    return takes
