"""The run folder of a wrapped environment."""

import atexit
import platform
import secrets
import time
import weakref
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from upslope.core.errors import InputError, RunError, cause
from upslope.core.files import write_text
from upslope.core.lesson import Episode
from upslope.core.summary import Summary
from upslope.training import tables
from upslope.training.folder import LOCK, WRAPPED, Folder, fresh_path, locked
from upslope.training.records import Evaluation, Records
from upslope.wrapping.aids import scaled

if TYPE_CHECKING:
    from upslope.wrapping.coach import Coach

FLUSH_SECONDS = 10.0


class Logbook:
    """Nothing is written until the first reset, so loading and evaluating alone change nothing."""

    def __init__(self, coach: Coach, out: Path | None) -> None:
        self.coach, self.out, self.lock, self.mark = (
            coach,
            out and out.absolute(),
            ExitStack(),
            secrets.token_hex(8),
        )
        self.records: Records | None = None
        self.saved: Any = None
        self.latest: tuple[Evaluation, int] | None = None
        self.earlier = 0.0
        if out:
            mark_of(out)
        atexit.register(_flush, weakref.ref(self))

    @property
    def seconds(self) -> float:
        return self.earlier + time.perf_counter() - self.began

    def open(self) -> None:
        coach, plan = self.coach, self.coach.plan
        self.folder = Folder(path := (self.out or fresh_path(coach.profile.name)).absolute())
        self.out = path
        self.close()
        self.lock.enter_context(locked(path))
        try:
            self._take_up(mark_of(path))
        except BaseException:
            self.close()
            raise
        table: dict[str, Any] = {"environment": coach.profile.name, WRAPPED: self.mark, "learner": "external"}
        table |= plan.table() | {"seed": coach.streams.seed}
        write_text(path / "config.toml", tomli_w.dumps(table))
        self.folder.write_summary(None)
        self.flush()

    def add(self, episode: Episode) -> None:
        if not (records := self.records):
            return
        if not records.reward_found:
            records.add_rewards(episode.rewards)
        records.add_episode(self.coach.episodes, self.coach.steps(), episode)
        if time.perf_counter() > self.due:
            self.flush()

    def add_evaluation(self, evaluation: Evaluation) -> None:
        if self.records:
            counts = self.coach.counts(under_way=True)
            self.records.add_evaluation(evaluation, counts, self.seconds)
            self.latest = evaluation, counts.env_steps
            self.flush()
            self.summarise()

    def flush(self) -> Any:
        assert self.records
        self.due = time.perf_counter() + FLUSH_SECONDS
        try:
            self.coach.asker.write_records(self.folder, scaled(self.coach.profile.codec))
            return self.records.flush()
        except OSError as error:
            raise RunError(f"Could not write to {self.folder.path}: {cause(error)}.") from error

    def state(self) -> Any:
        if not self.records:
            return self.saved
        ledger = self.coach.budget and self.coach.budget.ledger.state()
        return {"mark": self.mark, "seconds": self.seconds, "records": self.flush(), "ledger": ledger}

    def load(self, state: Any) -> None:
        self.saved = state
        if self.records:
            self.open()

    def summarise(self) -> None:
        """A summary has a final return, so there is none until a policy has been evaluated."""
        if not (self.latest and self.records):
            return
        coach, (final, steps) = self.coach, self.latest
        counts, table, budget = coach.counts(under_way=True), coach.plan.table(), coach.budget
        stale = [f"The final scores are those of the last evaluation, at step {steps:,}."]
        packages = {name: version(name) for name in ("upslope", "numpy", "gymnasium")}
        fields: dict[str, Any] = counts._asdict() | (
            {"reward_queries": budget.account.charged} if budget else {}
        )
        fields |= dict.fromkeys(("until", "until_success", "solved", "steps_to_solve", "queries_to_solve"))
        summary = Summary(
            **fields,
            folder=str(self.folder.path),
            environment=coach.profile.name,
            learner="external",
            curriculum=coach.plan.name,
            feedback=table.get("feedback", "all"),
            oracle=table.get("oracle"),
            budget=table.get("budget"),
            seed=coach.streams.seed,
            collector="host",
            snapshots=coach.verdict.way,
            eval_steps=coach.eval_steps,
            eval_queries=budget.eval_queries if budget else 0,
            resume_steps=coach.resume_steps,
            episodes=coach.episodes,
            seconds=round(self.seconds, 3),
            final_return=final.mean_return,
            final_success=final.success,
            estimated=final.estimated,
            reward_found=self.records.reward_found,
            coverage_growing=self.records.coverage.growing(counts.env_steps),
            notes=coach.notes + stale * (steps < counts.env_steps),
            versions={"python": platform.python_version(), **packages},
        )
        self.folder.write_summary(summary)

    def close(self) -> None:
        self.records = None
        self.lock.close()

    def _take_up(self, mark: str | None) -> None:
        """Records go on in the folder in which they began. In an empty one they start afresh."""
        coach, path, saved = self.coach, self.folder.path, self.saved
        if mark and not (saved and saved["mark"] == mark):
            advice = (
                "the curriculum that was loaded is another's" if coach.loaded else "no curriculum was loaded"
            )
            raise InputError(
                f"{path} holds an earlier run, and {advice}. To go on with it, call env.load_curriculum() "
                "before the first reset. To start again, choose another out=."
            )
        if coach.budget and saved and not mark:
            raise InputError(
                f"This run has bought rewards, and its ledger is not in {path}. Give its own folder as out=."
            )
        codec, aims = coach.profile.codec, "goals" in coach.needs
        records = Records(path, codec.layout, False, coach.plan.tasks.practised, aims)
        if mark:
            records.load(saved["records"])
            self.mark, self.earlier = mark, saved["seconds"]
        if coach.budget:
            coach.budget.open(path, saved and saved["ledger"])
        self.records, self.latest, self.began = records, None, time.perf_counter()


def _flush(reference: weakref.ref[Logbook]) -> None:
    """Many programs end without closing their environment."""
    if (logbook := reference()) and logbook.records:
        with suppress(RunError):
            logbook.flush()


def mark_of(path: Path) -> str | None:
    """None for an empty folder. Refuses one that holds anything but a run of `wrap`."""
    if not path.exists() or (path.is_dir() and all(entry.name == LOCK for entry in path.iterdir())):
        return None
    if (config := path / "config.toml").is_file() and (mark := tables.read(config).get(WRAPPED)):
        return str(mark)
    raise InputError(f"{path} is not an empty folder, and nothing is overwritten. Choose another out=.")
