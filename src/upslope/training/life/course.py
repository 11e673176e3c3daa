"""A life as the loop turns it: its rounds, the user's wishes, its records and its summary."""

from typing import Any

from upslope.core.summary import Summary
from upslope.envs.rooms.plan import DEPTH, WIDTH
from upslope.training.course import FROM_CONFIG, RESTARTED, versions
from upslope.training.evaluation import Evaluation
from upslope.training.folder import Folder
from upslope.training.life import robot, wishes
from upslope.training.life.exams import Exam
from upslope.training.life.records import LifeRecords
from upslope.training.life.setup import LifeSetup
from upslope.training.life.wishes import Wishes
from upslope.training.loop import Clock, Guard
from upslope.training.rounds import Counts


class Living:
    """A `Course`."""

    saveable, open_ended, least = True, True, 1

    def __init__(self, setup: LifeSetup, folder: Folder) -> None:
        self.life, self.senses, self.config, self.folder = setup.session, setup.senses, setup.config, folder
        self.records = LifeRecords(folder.path, self.life, (WIDTH, DEPTH) if setup.rooms else None)
        self.notes: list[str] = []
        self.heard: object = None

    @property
    def counts(self) -> Counts:
        return self.life.counts

    @property
    def solved(self) -> bool:
        return self.life.evaluator.history.solved

    def begin(self, state: Any, clock: Clock, guard: Guard) -> None:
        self.clock = clock
        if state:
            self.notes = state["notes"]
            self.records.load(state["records"])
            if not self.life.load(state["session"]) and RESTARTED not in self.notes:
                self.notes.append(RESTARTED)

    def listen(self) -> bool:
        """Take up the user's wishes, which may change while the life runs. False if they have not."""
        stamp = self.folder.checkpoint(wishes.NAME).stat()
        if self.heard == (stamp.st_ino, stamp.st_mtime_ns):
            return False
        self.heard = stamp.st_ino, stamp.st_mtime_ns
        return self.life.take_up(*Wishes.of(self.folder))

    def propose(self) -> int:
        self.listen()
        return self.life.propose()

    def play(self, allowed: int) -> list[Evaluation]:
        self.records.add_round(self.life.play(allowed))
        return self._recorded(self.life.look())

    def look(self) -> list[Evaluation]:
        return self._recorded(self.life.look(forced=True))

    def save(self, state: dict[str, Any]) -> None:
        state |= {"session": self.life.state(), "records": self.records.flush()}
        self._save_results()
        self.folder.save("state", state)

    def flush(self) -> None:
        self.records.flush()

    def diverged(self) -> str:
        return (
            f"The last checkpoint is kept in {self.folder.path}. Start again with a lower life.learning_rate."
        )

    def finish(self) -> Summary:
        life, config, repertoire = self.life, self.config, self.life.repertoire
        history, counts = life.evaluator.history, life.counts
        exam = life.evaluator.measure("final", life.brain, life.policy, repertoire)
        self._recorded([exam])
        self.records.flush()
        self._save_results()
        statuses = ((name, repertoire.status(slot)) for slot, name in enumerate(repertoire.names))
        stalled = [f"Skill {name!r} is {status}." for name, status in statuses if status.startswith("not ")]
        visits = life.memory.visits
        summary = Summary(
            **config.model_dump(include=FROM_CONFIG),
            **counts._asdict(),
            folder=str(self.folder.path),
            snapshots=None,
            eval_steps=history.steps,
            resume_steps=life.collector.resume_steps,
            episodes=life.episodes,
            seconds=round(self.clock(), 3),
            until=None,
            until_success=config.until_success,
            solved=None if config.until_success is None else history.solved,
            steps_to_solve=counts.env_steps if history.solved else None,
            queries_to_solve=0 if history.solved else None,
            final_return=exam.evaluation.mean_return,
            final_success=exam.evaluation.success,
            reward_found=False,
            # Good and Turing's estimate of the chance that the next cell is a new one.
            coverage_growing=bool((visits == 1).sum() >= 0.02 * visits.sum()),
            notes=self.notes + stalled,
            versions=versions(),
        )
        self.folder.write_summary(summary)
        return summary

    def _recorded(self, exams: list[Exam]) -> list[Evaluation]:
        for exam in exams:
            self.records.add_exam(exam, self.clock())
        return [exam.evaluation for exam in exams]

    def _save_results(self) -> None:
        self.folder.save(robot.NAME, robot.saved(self.life, self.senses))
        self.records.write_portrait()
