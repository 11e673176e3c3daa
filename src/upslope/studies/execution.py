"""Doing whichever of a study's runs are left."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple

from upslope.core.errors import InputError, Interrupted, RunError
from upslope.core.files import write_text
from upslope.studies import carry, templates
from upslope.studies.layout import ERROR, Arm, StudyFolder
from upslope.studies.plan import blaming
from upslope.studies.pool import Pool
from upslope.studies.work import Job, Lost, Workers
from upslope.training import signals
from upslope.training.config import Config
from upslope.training.parts import drive

ATTEMPTS, POLL_SECONDS, MAX_JOBS = 3, 0.2, 1024


class StudyProgress(NamedTuple):
    runs: int
    """To be done by this command."""
    ended: int
    failed: int
    running: int
    seconds: float
    notes: list[str]


class Task(NamedTuple):
    arm: Arm
    seed: int
    config: Config
    job: Job


def workers_for(jobs: int | None, cluster: str | None) -> closing[Workers]:
    if jobs is not None and not (type(jobs) is int and 1 <= jobs <= MAX_JOBS):
        raise InputError(f"jobs cannot be {jobs!r}: it should be a whole number from 1 to {MAX_JOBS:,}.")
    if cluster is None:
        return closing(Pool(jobs))
    if not (isinstance(cluster, str) and cluster.strip()):
        raise InputError("--cluster takes the scheduler's address, as in tcp://127.0.0.1:8786.")
    if not find_spec("distributed"):
        raise InputError("--cluster needs an extra. From Upslope's folder: pip install '.[cluster]'")
    from upslope.studies.cluster import Cluster

    return closing(Cluster(cluster, jobs))


def seeds_left(study: StudyFolder, arm: Arm) -> list[int]:
    """Failed runs are among them, and go on from their last checkpoint."""
    return [
        run.seed for run in study.outcomes(arm) if not (run.summary and (run.folder / "report.html").exists())
    ]


def tasks_of(
    study: StudyFolder, arm: Arm, config: Config, own: Mapping[str, Any], abroad: bool
) -> Iterator[Task]:
    with blaming(arm.name, arm.environment):
        code = carry.code_of(config, own)
        # Making the environment finds a wrong name now, and loads the modules that must be carried.
        drive(config, code).env.close()
        parcel = carry.pack(code, abroad)
    for seed in seeds_left(study, arm):
        name = f"{study.index.id}/{arm.folder}/{seed}"
        yield Task(arm, seed, config, Job(study.run(arm, seed), config.steps, parcel, name))


def announcement(tasks: list[Task], study: StudyFolder) -> str:
    total, steps = len(study.index.arms) * len(study.index.seeds), sum(task.config.steps for task in tasks)
    work = f"{len(tasks):,} of {total:,} runs to do, of at most {steps:,} steps in all, in {study.path}."
    return " ".join([work, *_spending(tasks)])


def _spending(tasks: list[Task]) -> Iterator[str]:
    """What the runs can buy, counting what those that go on have bought already."""
    budgets = [task.config.budget for task in tasks if task.config.budget is not None]
    uncapped = [task for task in tasks if task.config.budget is None]
    if budgets:
        yield f"The total budget is {sum(budgets):,} rewards, over {len(budgets):,} runs."
    if asking := [task for task in uncapped if task.config.oracle]:
        most = sum(task.config.steps + task.config.eval_budget for task in asking)
        yield f"With no budget, {_names(asking)} can ask the oracle for up to {most:,} rewards."
    if budgets and (free := [task for task in uncapped if not task.config.oracle]):
        yield f"No budget applies to {_names(free)}."
    if early := [task for task in tasks if task.config.feedback == "all" and task.config.budget]:
        yield f"The budget caps {_names(early)} too, which will spend it on the first steps."


def _names(tasks: list[Task]) -> str:
    return ", ".join(dict.fromkeys(repr(task.arm.name) for task in tasks))


@dataclass
class Execution:
    study: StudyFolder
    workers: Workers
    command: str
    """That goes on with the study."""
    on_progress: Callable[[StudyProgress], None] | None
    running: dict[Future[Any], Task] = field(default_factory=dict)
    deaths: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    ended: int = 0
    failed: int = 0

    def run(self, tasks: list[Task]) -> None:
        self.notes.append(announcement(tasks, self.study))
        try:
            with signals.deferred() as received:
                # Seed by seed, so that the arms of a study that is cut short have come equally far.
                self._drain(deque(sorted(tasks, key=lambda task: task.seed)), received)
        except RunError as error:
            raise RunError(f"{error} Finished runs are kept. Go on with: {self.command}") from error

    def _drain(self, waiting: deque[Task], received: list[int]) -> None:
        total, started = len(waiting), time.monotonic()
        while waiting or self.running:
            if self.on_progress:
                counts = total, self.ended, self.failed, len(self.running)
                self.on_progress(StudyProgress(*counts, time.monotonic() - started, self.notes))
            if received:
                done = f"{self.ended:,} of {total:,} runs"
                raise Interrupted(f"Stopped after {done}. Go on with: {self.command}", received[0])
            for _ in range(min(len(waiting), self.workers.size() - len(self.running))):
                self._submit(waiting.popleft())
            if not self.running:
                self._note("The cluster has no workers. Waiting for one.")
                time.sleep(POLL_SECONDS)
            for future in wait(self.running, POLL_SECONDS, FIRST_COMPLETED).done:
                if not self._settle(task := self.running.pop(future), future):
                    waiting.appendleft(task)

    def _submit(self, task: Task) -> None:
        templates.ready(self.study.template(task.arm), task.job.folder, task.seed)
        (task.job.folder / ERROR).unlink(missing_ok=True)
        self.running[self.workers.submit(task.job)] = task

    def _settle(self, task: Task, future: Future[Any]) -> bool:
        """False if the run is to be tried again."""
        job = task.job
        try:
            error = self.workers.collect(job, future)
        except Lost as death:
            self.deaths[job.name] += 1
            if self.deaths[job.name] < ATTEMPTS:
                return False
            error = f"Its worker died {ATTEMPTS} times. {death}"
        self.ended += 1
        if error:
            self.failed += 1
            # An exception's text can hold anything, even what UTF-8 cannot.
            write_text(job.folder / ERROR, error.encode(errors="replace").decode() + "\n")
        return True

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
