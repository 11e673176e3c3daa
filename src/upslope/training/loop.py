"""The training loop: rounds, looks, checkpoints, and the summary at the end."""

import platform
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import jax
import numpy as np

from upslope.core.errors import Interrupted, RunError
from upslope.core.summary import Summary
from upslope.feedback.ledger import EVALUATION
from upslope.training import policy, signals
from upslope.training.evaluation import Evaluation
from upslope.training.folder import Folder
from upslope.training.players import ENDLESS_LIMIT
from upslope.training.records import Records
from upslope.training.rounds import Diverged
from upslope.training.setup import Setup
from upslope.training.words import resume_command

CHECKPOINT_GAP, CHECKPOINT_SHARE = 3.0, 0.03
"""Checkpoints are at least this many seconds apart, and take at most this share of the time."""
FROM_CONFIG = {"environment", "learner", "curriculum", "feedback", "seed", "collector", "oracle", "budget"}
"""Settings that the summary repeats."""
SPENT = "The budget is spent"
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


class Loop:
    def __init__(self, setup: Setup, folder: Folder, hooks: Hooks, started: float, state: Any = None) -> None:
        """`state` is the checkpoint to go on from, if any."""
        self.setup, self.folder, self.hooks, self.started = setup, folder, hooks, started
        self.session, self.config, self.notes = setup.session, setup.config, list(setup.notes)
        self.rehearsals = setup.rehearsals
        on_map = self.config.collector == "compiled" and bool(setup.map_text)
        tasks, aims = setup.driver.tasks.practised, "goals" in self.session.curriculum.needs
        self.records = Records(folder.path, self.session.learner.layout, on_map, tasks, aims)
        self.latest: Evaluation | None = None
        self.next_checkpoint = 0.0
        self.saving = not setup.unchecked
        self.received: list[int] = []
        self.asking = False
        if buyer := self.session.buyer:
            buyer.ledger.guard, buyer.ledger.mirror = self._asking, hooks.on_ledger
            buyer.ledger.open(folder.path, state and state["ledger"])
        if state:
            self._load(state)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def _load(self, state: dict[str, Any]) -> None:
        self.started -= state["seconds"]
        self.notes = state["notes"]
        self.records.load(state["records"])
        if not self.session.load(state["session"]) & self.rehearsals.load(state["rehearsals"]):
            self._note(
                "The environment does not replay, so the episode under way started again on resume, "
                "and this run differs from an unbroken one."
            )

    def run(self) -> Summary:
        try:
            with signals.deferred(lambda: WAITING if self.asking else "") as self.received:
                self._train()
            return self._finish()
        except KeyboardInterrupt as stop:
            command = resume_command(self.folder.path, self.config)
            message = f"Stopped at step {self.session.collector.steps:,}. Go on with: {command}"
            raise Interrupted(message, self.received[0] if self.received else signal.SIGINT) from stop
        except Diverged:
            self.records.flush()
            raise RunError(self._after_diverging()) from None
        except RunError as error:
            self.records.flush()
            command = resume_command(self.folder.path, self.config)
            raise RunError(f"{error} The last checkpoint is intact. Go on from it with: {command}") from error

    def _after_diverging(self) -> str:
        """Keep the best policy looked at. With none, that of the last checkpoint stays."""
        if self.session.evaluator.history.best:
            policy.save(self.folder, self.setup.driver.codec, self.session.best_policy())
        return (
            f"Learning diverged by step {self.session.collector.steps:,}: the weights are no longer finite. "
            f"The last good policy is kept in {self.folder.path}. Start again with a lower "
            f"{self.config.learner}.learning_rate, or look for rewards or observations beyond 1e18."
        )

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """A round can hold many slow calls, so a stop does not wait for its end. The ledger has them all."""
        if self.received:
            raise KeyboardInterrupt
        self.asking = True
        yield
        self.asking = False

    def _train(self) -> None:
        session, cap, stopped = self.session, self.config.steps, False
        while not (session.evaluator.history.solved or stopped):
            allowed = cap - session.collector.steps
            side = self.rehearsals.under_way()
            if (side or session).propose() > allowed and self.saving:
                # From here the cap shapes what happens. A longer run must start again from this point.
                self._checkpoint()
                self.saving = False
            if self.received or self.seconds >= self.next_checkpoint:
                self._checkpoint()
            if self.received:
                raise KeyboardInterrupt
            if allowed < session.environments:
                self._record(session.look(forced=True))
                return
            if side:
                self.rehearsals.play(allowed)
            else:
                self._play(allowed)
                stopped = self._record(session.look())
            while session.notes:
                self._note(session.notes.pop(0))
            if self.hooks.on_round:
                self.hooks.on_round(self._progress())
        if not session.evaluator.history.solved:
            self._checkpoint()

    def _play(self, allowed: int) -> None:
        session = self.session
        played, purchases = session.play(allowed)
        self.records.add_round(played, session.counts, session.episodes)
        if purchases and len(purchases.ids):
            self.records.add_purchases(purchases, session.counts)
        spent = session.buyer and session.buyer.account.left <= 0 < session.buyer.account.cap
        if spent and not any(note.startswith(SPENT) for note in self.notes):
            self._note(
                f"{SPENT} at step {session.collector.steps:,}. Training goes on with the reward model."
            )

    def _record(self, evaluations: list[Evaluation]) -> bool:
        """True if the user wants to stop."""
        for self.latest in evaluations:
            self.records.add_evaluation(self.latest, self.session.counts, self.seconds)
        if self.session.evaluator.player.endless:
            self._note(
                f"The environment has no time limit, so evaluation cuts its episodes at "
                f"{ENDLESS_LIMIT:,} steps. Choose a limit with --set env.max_episode_steps=N."
            )
        return bool(evaluations and self.hooks.on_evaluation and self.hooks.on_evaluation(self._progress()))

    def _progress(self) -> Progress:
        counts, config = self.session.counts, self.config
        budget = config.budget and config.budget - config.eval_budget
        return Progress(
            counts.env_steps,
            config.steps,
            counts.reward_queries,
            self.seconds,
            self.latest,
            self.notes,
            budget,
        )

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _checkpoint(self) -> None:
        if not self.saving:
            return
        began, verdict = self.seconds, self.setup.verdict
        state = {
            "seconds": began,
            "steps": self.session.collector.steps,
            "notes": self.notes,
            "verdict": verdict and vars(verdict),
        }
        state |= {"session": self.session.state(), "rehearsals": self.rehearsals.state()}
        state["records"] = self.records.flush()
        state["ledger"] = self.session.buyer and self.session.buyer.ledger.state()
        self._save_results()
        try:
            self.folder.save("state", state)
        except TypeError as error:
            raise RunError(f"The curriculum's state cannot be saved: {error}.") from error
        if not self.next_checkpoint:
            self.folder.write_config(self.config, self.setup.map_text)
        self.next_checkpoint = self.seconds + max(CHECKPOINT_GAP, (self.seconds - began) / CHECKPOINT_SHARE)

    def _save_results(self) -> None:
        policy.save(self.folder, self.setup.driver.codec, self.session.best_policy())
        self.session.asker.write_records(self.folder, self.setup.driver.codec)
        if self.config.oracle:
            self.folder.save(
                "reward-model", [np.asarray(leaf) for leaf in jax.tree.leaves(self.session.agent.model)]
            )

    def _finish(self) -> Summary:
        session, config, evaluator = self.session, self.config, self.session.evaluator
        counts, solved, verdict = session.counts, evaluator.history.solved, self.setup.verdict
        final = evaluator.final(session.best_policy(), counts.env_steps)
        self.records.add_evaluation(final, counts, self.seconds)
        self.records.flush()
        self._save_results()
        if buyer := session.buyer:
            counts = counts._replace(reward_queries=buyer.account.charged)
        restored = "state" if config.collector == "compiled" else verdict.way if verdict else None
        summary = Summary(
            **config.model_dump(include=FROM_CONFIG),
            **counts._asdict(),
            folder=str(self.folder.path),
            snapshots=restored if "snapshots" in session.curriculum.needs else None,
            eval_steps=evaluator.history.steps,
            eval_queries=buyer.ledger.accounts[EVALUATION].charged if buyer else 0,
            resume_steps=session.collector.resume_steps + self.rehearsals.resume_steps,
            episodes=session.episodes,
            seconds=round(self.seconds, 3),
            until=evaluator.goal.total_reward,
            until_success=evaluator.goal.success,
            solved=solved if evaluator.goal.given else None,
            steps_to_solve=counts.env_steps if solved else None,
            queries_to_solve=counts.reward_queries if solved else None,
            final_return=final.mean_return,
            final_success=final.success,
            estimated=final.estimated or evaluator.history.solved_by_estimate,
            reward_found=self.records.reward_found,
            coverage_growing=self.records.coverage.growing(counts.env_steps),
            notes=self.notes,
            versions=versions(),
        )
        self.folder.write_summary(summary)
        if solved:
            # Nothing goes on from a solved run, and its replay buffer is most of the folder.
            self.folder.checkpoint("state").unlink(missing_ok=True)
        return summary


@cache
def versions() -> dict[str, str]:
    packages = ("upslope", "jax", "optax", "numpy", "gymnasium")
    return {"python": platform.python_version()} | {package: version(package) for package in packages}
