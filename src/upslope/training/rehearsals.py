"""Training on the side that a curriculum asks for, charged to the run as overhead."""

from collections.abc import Callable
from typing import Any, Protocol

from upslope.core.protocols import Rehearsal
from upslope.training.rounds import Counts
from upslope.training.session import Session


class Side(Protocol):
    @property
    def session(self) -> Session: ...

    def close(self) -> None: ...


class Rehearsals:
    """`stage` sets one up, given how many have gone before."""

    def __init__(self, session: Session, stage: Callable[[Rehearsal, int], Side]) -> None:
        self.session, self.stage = session, stage
        self.current: tuple[Rehearsal, Side] | None = None
        self.finished = self.earlier_resume_steps = 0

    @property
    def resume_steps(self) -> int:
        return self.earlier_resume_steps + (
            self.current[1].session.collector.resume_steps if self.current else 0
        )

    def under_way(self) -> Session | None:
        """The session to play instead of the run's own."""
        if not self.current and (wanted := self.session.ask("rehearsal")):
            self.current = wanted, self.stage(wanted, self.finished)
        return self.current[1].session if self.current else None

    def play(self, allowed: int) -> None:
        assert self.current
        wanted, side = self.current
        before = side.session.counts
        side.session.play(allowed)
        self.session.charge(
            Counts(*(now - then for now, then in zip(side.session.counts, before, strict=True)))
        )
        if wanted.done():
            wanted.finish()
            self.finished, self.earlier_resume_steps = self.finished + 1, self.resume_steps
            self.close()

    def close(self) -> None:
        if self.current:
            self.current[1].close()
        self.current = None

    def state(self) -> Any:
        return [self.finished, self.earlier_resume_steps, self.current and self.current[1].session.state()]

    def load(self, state: Any) -> bool:
        """After the run's own session. False if an episode under way could not be rebuilt."""
        self.finished, self.earlier_resume_steps, saved = state
        side = self.under_way() if saved else None
        return side.load(saved) if side else True
