"""The one curriculum, in the main process: it hands out lessons, and takes in what was played."""

import math
import sys
import warnings
from collections import deque
from itertools import count
from typing import TYPE_CHECKING, Any

from upslope.core.errors import InputError, RunError
from upslope.core.lesson import Episode, Lesson
from upslope.core.protocols import Context
from upslope.training.asking import Asker
from upslope.training.rounds import Counts, Streams
from upslope.wrapping import aids
from upslope.wrapping.aids import Trainer
from upslope.wrapping.crew import Crew
from upslope.wrapping.follower import Follower, Ticketed
from upslope.wrapping.logbook import Logbook
from upslope.wrapping.muster import muster
from upslope.wrapping.plan import Plan
from upslope.wrapping.played import Played, Reading, Take
from upslope.wrapping.starts import anchored

if TYPE_CHECKING:
    from upslope.wrapping.budget import Budget

from upslope.training.rounds import SNAPSHOT_MEMORY

ATTACH = "Before training, call env.attach(model)"


class Coach:
    def __init__(self, plan: Plan, crew: Crew) -> None:
        self.logbook = Logbook(self, plan.out) if plan.out or plan.buys else None
        self.plan, self.brief, self.profile, self.verdict, notes, keeps, terms = muster(plan, crew)
        self.crew, self.notes, profile = crew, list[str](), self.profile
        self.reading = Reading(profile.name, profile.codec, profile.packing, self.verdict.way == "replay")
        self.streams = Streams(profile.entropy if plan.chosen.seed is None else plan.chosen.seed)
        self.asker = Asker(self.plan.curriculum, plan.tasks.target, self.streams["target"])
        self.trainer, self.aids = Trainer(), aids.gather(self.plan, crew, profile.codec)
        self.budget: Budget | None = None
        if plan.buys:
            from upslope.wrapping import budget

            self.budget = budget.Budget(self)
        self.tickets, self.open, self.waiting = count(), dict[int | None, Lesson](), deque[Lesson]()
        """Lessons that are out, and those that were when the curriculum was saved."""
        self.learnt = self.overhead = self.resume_steps = self.eval_steps = self.episodes = 0
        self.started = self.begun = self.loaded = False
        self.saved: Any = None
        """The curriculum's state, if it was loaded before the curriculum could start."""
        for note in notes:
            self.note(note)
        if "policy" not in self.needs:
            self._start()
        crew.all(Follower.enlist, keeps, terms)
        crew.join(self)

    @property
    def needs(self) -> frozenset[str]:
        return frozenset(self.asker.curriculum.needs)

    def steps(self) -> int:
        """Up to the latest episode to end."""
        return self.learnt + self.overhead

    def counts(self, under_way: bool = False) -> Counts:
        learnt, overhead, _ = self._totals() if under_way else (self.learnt, self.overhead, 0)
        queries = self.budget.account.spent if self.budget else learnt
        return Counts(learnt + overhead, overhead, queries, self.trainer.updates)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            warnings.warn(text, stacklevel=1)

    def attach(self, trainer: Trainer) -> None:
        if "policy" in self.needs and not trainer.view:
            raise InputError(f"{self.plan.name} compares policies, so attach needs a model or view=.")
        if "values" in self.needs and not trainer.values:
            raise InputError(
                f"{self.plan.name} goes by the learner's values, so attach needs a model or values=."
            )
        vars(self.trainer).update(vars(trainer))
        if not self.begun and (not self.started or trainer.discount != self.asker.context.discount):
            self._start()

    def begin(self, seed: int | None = None) -> None:
        """Before each of the trainer's own resets. The first starts the run."""
        if not self.begun:
            self._refuse_unattached()
            if seed is not None and self.plan.chosen.seed is None and not self.loaded:
                fresh, self.streams.seed = Streams(int(seed)), int(seed)
                for name, rng in self.streams.items():
                    rng.bit_generator.state = fresh[name].bit_generator.state
                self._start()
            if self.logbook:
                self.logbook.open()
            self.begun, self.saved, self.valued = True, None, "values" in self.needs
        self.crew.supply()

    def lesson(self) -> Ticketed:
        if not self.begun:
            self.begin()
        ticket = next(self.tickets)
        lesson = self.open[ticket] = self.waiting.popleft() if self.waiting else self.asker.lesson()
        return ticket, lesson

    def observe(self, take: Take) -> None:
        learnt, overhead, resumed = take.steps
        self.learnt += learnt
        self.overhead += overhead
        self.resume_steps += resumed
        lesson = self.open.pop(take.ticket, None)
        if not take.rewards or (lesson is None and (take.restored or take.ticket is not None)):
            return
        episode = self.episode(take, self._as_played(lesson, take) if lesson else Lesson(task=take.task))
        if self.budget:
            self.budget.hold(episode, lesson is not None)
        else:
            self.tell(episode, lesson is not None)

    def episode(self, take: Take, lesson: Lesson) -> Played:
        total = float(sum(take.rewards)) if self.brief.rewarded else 0.0
        if not math.isfinite(total):
            raise RunError(f"{self.profile.name} gave a reward of NaN or infinity, by step {self.steps():,}.")
        return Played.of(lesson, take, self.reading, total)

    def tell(self, episode: Episode, asked_for: bool) -> None:
        """With the rewards that training may know."""
        self.episodes += 1
        if self.valued:
            vars(episode)["values"] = self.trainer.values_of(episode.observations)
        if asked_for:
            self.asker.ask("observe", episode)
        if self.logbook:
            self.logbook.add(episode)

    def state(self) -> dict[str, Any]:
        """Episodes under way are not in it. Their lessons are, and come first after `load`."""
        if not self.crew.gone:
            self.crew.gather()
        if self.budget:
            self.budget.release()
        return {
            "curriculum": self.asker.ask("state") if self.started else self.saved,
            "lessons": [*self.open.values(), *self.waiting],
            "streams": {name: rng.bit_generator.state for name, rng in self.streams.items()},
            "counts": [*self._totals(), self.eval_steps, self.episodes, self.streams.seed],
            "notes": self.notes,
            "budget": self.budget and self.budget.state(),
        }

    def load(self, state: dict[str, Any]) -> None:
        self.crew.forget()
        self.saved, self.loaded, self.notes = state["curriculum"], True, state["notes"]
        self.open, self.waiting = {}, deque(state["lessons"])
        self.learnt, self.overhead, self.resume_steps, *others = state["counts"]
        self.eval_steps, self.episodes, self.streams.seed = others
        if self.budget:
            self.budget.load(state["budget"])
        for name, saved in state["streams"].items():
            self.streams[name].bit_generator.state = saved
        if self.started:
            self._start()
        if self.begun:
            self.crew.supply()

    def _totals(self) -> list[int]:
        under_way = [] if self.crew.gone else self.crew.all(Follower.under_way)
        return list(map(sum, zip((self.learnt, self.overhead, self.resume_steps), *under_way, strict=True)))

    def _as_played(self, lesson: Lesson, take: Take) -> Lesson:
        if not (start := lesson.start):
            return lesson
        if take.restored:
            anchored(start, take.anchor)
            return lesson
        if take.lost:
            # It is not tried again, and the next way to its cell takes its place.
            start.recipe, start.depth, start.copy, start.state = (), sys.maxsize // 2, None, None
            self.note(
                f"{self.profile.name} did not replay to a saved state. Such lessons start from a reset."
            )
        return Lesson(task=lesson.task, tag=lesson.tag, limit=lesson.limit, wander=lesson.wander)

    def _start(self) -> None:
        """Again whenever what it was told changes, up to the first reset."""
        codec, states = self.profile.codec, [rng.bit_generator.state for rng in self.streams.values()]
        context = Context(
            layout=codec.layout,
            rng=self.streams["curriculum"],
            decode=codec.decode,
            max_snapshots=SNAPSHOT_MEMORY
            // (codec.layout.columns * codec.dtype.itemsize + self.verdict.size),
            time_limit=self.profile.time_limit,
            view=self.trainer,
            aids=self.aids,
            note=self.note,
            tasks=self.plan.tasks.practised,
            steps=self.steps,
            discount=self.trainer.discount,
        )
        self.asker.start(context)
        self.started = True
        if self.saved is not None:
            self.asker.ask("load", self.saved)
            for rng, state in zip(self.streams.values(), states, strict=False):
                rng.bit_generator.state = state
        if self.asker.ask("rehearsal"):
            raise InputError(
                f"{self.plan.name} trains a learner on the side, which only upslope.train can do."
            )

    def _refuse_unattached(self) -> None:
        name = self.plan.name
        if not self.started:
            raise InputError(f"{name} needs a view of your policy. {ATTACH}, or env.attach(view=…).")
        if "values" in self.needs and not self.trainer.values:
            other = " Or set level-replay.score to 'success'." * ("level-replay" in self.plan.methods)
            raise InputError(f"{name} needs your learner's values. {ATTACH}, or env.attach(values=…).{other}")
        if self.budget and not self.budget.replay:
            raise InputError(f"Rewards are bought through the trainer's replay buffer. {ATTACH}.")
