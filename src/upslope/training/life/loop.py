"""The training loop, with a life as its session: the same rounds, looks, checkpoints and signals."""

from typing import Any, cast

from upslope.core.summary import Summary
from upslope.envs.rooms.plan import DEPTH, WIDTH
from upslope.training.folder import Folder
from upslope.training.life import robot, wishes
from upslope.training.life.records import LifeRecords
from upslope.training.life.setup import LifeSetup
from upslope.training.life.wishes import Wishes
from upslope.training.loop import FROM_CONFIG, Hooks, Loop, versions


class _NoRehearsals:
    def under_way(self) -> None: ...

    def state(self) -> None: ...

    def load(self, state: None) -> bool:
        return True


class LifeLoop(Loop):
    def __init__(
        self, setup: LifeSetup, folder: Folder, hooks: Hooks, started: float, state: Any = None
    ) -> None:
        self.life, self.senses, self.config = setup.session, setup.senses, setup.config
        self.diary = LifeRecords(folder.path, self.life, (WIDTH, DEPTH) if setup.rooms else None)
        # These have as much of their counterparts' form as the inherited methods use.
        stand_ins = cast(Any, (setup, self.life, self.diary, _NoRehearsals()))
        self.setup, self.session, self.records, self.rehearsals = stand_ins
        self.folder, self.hooks, self.started, self.notes, self.received = folder, hooks, started, [], []
        self.latest, self.next_checkpoint, self.saving, self.asking = None, 0.0, True, False
        self.heard: object = None
        if state:
            self._load(state)

    def listen(self) -> bool:
        """Take up the user's wishes, which may change while the life runs. False if they have not."""
        stamp = self.folder.checkpoint(wishes.NAME).stat()
        if self.heard == (stamp.st_ino, stamp.st_mtime_ns):
            return False
        self.heard = stamp.st_ino, stamp.st_mtime_ns
        return self.life.take_up(*Wishes.of(self.folder))

    def _play(self, allowed: int) -> None:
        self.listen()
        self.diary.add_round(self.life.play(allowed))

    def _record(self, evaluations: list[Any]) -> bool:
        for exam in evaluations:
            self.latest = exam.evaluation
            self.diary.add_exam(exam, self.seconds)
        return bool(evaluations and self.hooks.on_evaluation and self.hooks.on_evaluation(self._progress()))

    def _after_diverging(self) -> str:
        return (
            f"Learning diverged by step {self.life.collector.steps:,}: the weights are no longer finite. "
            f"The last checkpoint is kept in {self.folder.path}. Start again with a lower life.learning_rate."
        )

    def _save_results(self) -> None:
        self.folder.save(robot.NAME, robot.saved(self.life, self.senses))
        self.diary.write_portrait()

    def _finish(self) -> Summary:
        life, config, repertoire = self.life, self.config, self.life.repertoire
        history, counts = life.evaluator.history, life.counts
        if history.solved:
            # Unlike a solved run, a solved life can be given more to learn.
            self._checkpoint()
        exam = life.evaluator.measure("final", life.brain, life.policy, repertoire)
        self.diary.add_exam(exam, self.seconds)
        self.diary.flush()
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
            seconds=round(self.seconds, 3),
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
