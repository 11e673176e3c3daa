"""A run of `train` as the loop turns it: its session, rehearsals, records and summary."""

import platform
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

import jax
import numpy as np

from upslope.core.errors import RunError
from upslope.core.summary import Summary
from upslope.feedback.ledger import EVALUATION
from upslope.training import policy
from upslope.training.evaluation import Evaluation
from upslope.training.folder import Folder
from upslope.training.loop import Clock, Guard
from upslope.training.players import ENDLESS_LIMIT
from upslope.training.records import Records
from upslope.training.rounds import Counts
from upslope.training.setup import Setup

FROM_CONFIG = {"environment", "learner", "curriculum", "feedback", "seed", "collector", "oracle", "budget"}
"""Settings that the summary repeats."""
SPENT = "The budget is spent"
RESTARTED = (
    "The environment does not replay, so the episode under way started again on resume, "
    "and this run differs from an unbroken one."
)


class Training:
    """A `Course`."""

    open_ended = False

    def __init__(self, setup: Setup, folder: Folder, on_ledger: Callable[[int, bytes], None] | None) -> None:
        self.setup, self.folder, self.on_ledger, self.rehearsals = setup, folder, on_ledger, setup.rehearsals
        self.session, self.config, self.notes = setup.session, setup.config, list(setup.notes)
        self.saveable, self.least, self.saved = not setup.unchecked, setup.session.environments, False
        on_map = self.config.collector == "compiled" and bool(setup.map_text)
        tasks, aims = setup.driver.tasks.practised, "goals" in self.session.curriculum.needs
        self.records = Records(folder.path, self.session.learner.layout, on_map, tasks, aims)

    @property
    def counts(self) -> Counts:
        return self.session.counts

    @property
    def solved(self) -> bool:
        return self.session.evaluator.history.solved

    def begin(self, state: Any, clock: Clock, guard: Guard) -> None:
        self.clock = clock
        if buyer := self.session.buyer:
            buyer.ledger.guard, buyer.ledger.mirror = guard, self.on_ledger
            buyer.ledger.open(self.folder.path, state and state["ledger"])
        if state:
            self.notes = state["notes"]
            self.records.load(state["records"])
            if not self.session.load(state["session"]) & self.rehearsals.load(state["rehearsals"]):
                self._note(RESTARTED)

    def propose(self) -> int:
        return (self.rehearsals.under_way() or self.session).propose()

    def play(self, allowed: int) -> list[Evaluation]:
        evaluations = []
        if self.rehearsals.current:
            self.rehearsals.play(allowed)
        else:
            self._play(allowed)
            evaluations = self._recorded(self.session.look())
        while self.session.notes:
            self._note(self.session.notes.pop(0))
        return evaluations

    def look(self) -> list[Evaluation]:
        return self._recorded(self.session.look(forced=True))

    def save(self, state: dict[str, Any]) -> None:
        state["verdict"] = self.setup.verdict and vars(self.setup.verdict)
        state |= {"session": self.session.state(), "rehearsals": self.rehearsals.state()}
        state["records"] = self.records.flush()
        state["ledger"] = self.session.buyer and self.session.buyer.ledger.state()
        self._save_results()
        try:
            self.folder.save("state", state)
        except TypeError as error:
            raise RunError(f"The curriculum's state cannot be saved: {error}.") from error
        if not self.saved:
            self.folder.write_config(self.config, self.setup.map_text)
        self.saved = True

    def flush(self) -> None:
        self.records.flush()

    def diverged(self) -> str:
        """Keeps the best policy looked at. With none, that of the last checkpoint stays."""
        if self.session.evaluator.history.best:
            policy.save(self.folder, self.setup.driver.codec, self.session.best_policy())
        return (
            f"The last good policy is kept in {self.folder.path}. Start again with a lower "
            f"{self.config.learner}.learning_rate, or look for rewards or observations beyond 1e18."
        )

    def finish(self) -> Summary:
        session, config, evaluator = self.session, self.config, self.session.evaluator
        counts, solved, verdict = session.counts, evaluator.history.solved, self.setup.verdict
        final = evaluator.final(session.best_policy(), counts.env_steps)
        self.records.add_evaluation(final, counts, self.clock())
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
            seconds=round(self.clock(), 3),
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

    def _recorded(self, evaluations: list[Evaluation]) -> list[Evaluation]:
        for evaluation in evaluations:
            self.records.add_evaluation(evaluation, self.counts, self.clock())
        if self.session.evaluator.player.endless:
            self._note(
                f"The environment has no time limit, so evaluation cuts its episodes at "
                f"{ENDLESS_LIMIT:,} steps. Choose a limit with --set env.max_episode_steps=N."
            )
        return evaluations

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _save_results(self) -> None:
        policy.save(self.folder, self.setup.driver.codec, self.session.best_policy())
        self.session.asker.write_records(self.folder, self.setup.driver.codec)
        if self.config.oracle:
            self.folder.save(
                "reward-model", [np.asarray(leaf) for leaf in jax.tree.leaves(self.session.agent.model)]
            )


@cache
def versions() -> dict[str, str]:
    packages = ("upslope", "jax", "optax", "numpy", "gymnasium")
    return {"python": platform.python_version()} | {package: version(package) for package in packages}
