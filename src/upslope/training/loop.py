"""The one loop, for runs and for lives: rounds, looks, checkpoints and signals."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from upslope.core.errors import Interrupted, RunError
from upslope.core.summary import Summary
from upslope.training import signals
from upslope.training.config import Config
from upslope.training.evaluation import Evaluation
from upslope.training.folder import Folder
from upslope.training.rounds import Counts, Diverged
from upslope.training.words import resume_command

CHECKPOINT_GAP, CHECKPOINT_SHARE = 3.0, 0.03
"""Checkpoints are at least this many seconds apart, and take at most this share of the time."""
WAITING = "Stopping once the oracle has answered. Ctrl-C again stops now, and what it was asked still counts."


class Progress(NamedTuple):
    env_steps: int
    steps: int
    """The cap on `env_steps`."""
    reward_queries: int
    seconds: float
    evaluation: Evaluation | None
    """The latest, with its `kind`, `episodes`, `mean_return` and `success`."""
    notes: list[str]
    budget: int | None = None
    """The cap on `reward_queries`."""


@dataclass(frozen=True)
class Hooks:
    on_evaluation: Callable[[Progress], bool | None] | None = None
    """Called after each look. True stops the run."""
    on_round: Callable[[Progress], None] | None = None
    on_ledger: Callable[[int, bytes], None] | None = None
    """Given the offset and the bytes of each write to an oracle's ledger, before the run goes on."""


Clock = Callable[[], float]
"""Gives the run's seconds so far."""
Guard = Callable[[], AbstractContextManager[None]]
"""Entered around each call of an oracle."""


class Course(Protocol):
    """What the loop turns: a run of `train` or a life, with its records."""

    config: Config
    folder: Folder
    notes: list[str]
    saveable: bool
    open_ended: bool
    """Even once it is solved, it can be given more to learn."""
    least: int
    """The fewest steps that a round can take."""

    @property
    def counts(self) -> Counts: ...

    @property
    def solved(self) -> bool: ...

    def begin(self, state: Any, clock: Clock, guard: Guard) -> None:
        """`state` is the checkpoint to go on from, if any."""

    def propose(self) -> int:
        """Prepare a round, and give the most steps that it could take."""

    def play(self, allowed: int) -> list[Evaluation]:
        """A round, and any look that is then due. Raises `Diverged`."""

    def look(self) -> list[Evaluation]:
        """One last look, unless there has just been one."""

    def save(self, state: dict[str, Any]) -> None:
        """Write the records, and a checkpoint that holds `state` and its own."""

    def flush(self) -> None:
        """Write the records, after a failure."""

    def diverged(self) -> str:
        """Keep what is still good, and give advice."""

    def finish(self) -> Summary: ...


class Loop:
    def __init__(self, course: Course, hooks: Hooks, started: float, state: Any = None) -> None:
        self.course, self.hooks, self.saving = course, hooks, course.saveable
        self.started = started - (state["seconds"] if state else 0)
        self.latest: Evaluation | None = None
        self.next_checkpoint = 0.0
        self.received: list[int] = []
        self.asking = False
        course.begin(state, self.seconds, self._asking)

    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def run(self) -> Summary:
        course = self.course
        command = resume_command(course.folder.path, course.config)
        try:
            with signals.deferred(lambda: WAITING if self.asking else "") as self.received:
                self._train()
            return course.finish()
        except KeyboardInterrupt as stop:
            message = f"Stopped at step {course.counts.env_steps:,}. Go on with: {command}"
            raise Interrupted(message, self.received[0] if self.received else signal.SIGINT) from stop
        except Diverged:
            course.flush()
            fault = (
                f"Learning diverged by step {course.counts.env_steps:,}: the weights are no longer finite."
            )
            raise RunError(f"{fault} {course.diverged()}") from None
        except RunError as error:
            course.flush()
            raise RunError(f"{error} The last checkpoint is intact. Go on from it with: {command}") from error

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """A round can hold many slow calls, so a stop does not wait for its end. The ledger has them all."""
        if self.received:
            raise KeyboardInterrupt
        self.asking = True
        yield
        self.asking = False

    def _train(self) -> None:
        course, stopped = self.course, False
        while not (course.solved or stopped):
            allowed = course.config.steps - course.counts.env_steps
            if course.propose() > allowed and self.saving:
                # From here the cap shapes what happens. A longer run must start again from this point.
                self._checkpoint()
                self.saving = False
            if self.received or self.seconds() >= self.next_checkpoint:
                self._checkpoint()
            if self.received:
                raise KeyboardInterrupt
            if allowed < course.least:
                self._tell(course.look())
                return
            stopped = self._tell(course.play(allowed))
            if self.hooks.on_round:
                self.hooks.on_round(self._progress())
        if not course.solved or course.open_ended:
            self._checkpoint()

    def _tell(self, evaluations: list[Evaluation]) -> bool:
        """True if the user wants to stop."""
        self.latest = evaluations[-1] if evaluations else self.latest
        return bool(evaluations and self.hooks.on_evaluation and self.hooks.on_evaluation(self._progress()))

    def _progress(self) -> Progress:
        counts, config, notes = self.course.counts, self.course.config, self.course.notes
        budget = config.budget and config.budget - config.eval_budget
        return Progress(
            counts.env_steps, config.steps, counts.reward_queries, self.seconds(), self.latest, notes, budget
        )

    def _checkpoint(self) -> None:
        if self.saving:
            began, course = self.seconds(), self.course
            course.save({"seconds": began, "steps": course.counts.env_steps, "notes": course.notes})
            now = self.seconds()
            self.next_checkpoint = now + max(CHECKPOINT_GAP, (now - began) / CHECKPOINT_SHARE)
