"""The live parts of a life, and one round of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np

from upslope.autonomy import proposals
from upslope.autonomy.behaviour import INFANCY, Behaviour, Intent, Mood, daring
from upslope.autonomy.brain import ACTION, BEGINS, DISTANCE, MET, Brain, Policy
from upslope.autonomy.learning import UPDATES, Learning, widened
from upslope.autonomy.memory import Memory, Steps
from upslope.autonomy.settings import LEARNT, MAX_SKILLS, Drive, LifeSettings
from upslope.autonomy.skills import Skill
from upslope.learners.exploration import held
from upslope.training.compute import jit
from upslope.training.evaluation import History
from upslope.training.life.bodies import Body, Bout
from upslope.training.life.exams import Exam, Examiner
from upslope.training.rounds import ROUND, Counts, Diverged
from upslope.training.session import Streams, filled

CHARTED = 4000
"""Remembered steps among which the places of goals are looked for."""
MUSING = 1000
"""Actions between proposals, or a twentieth of the life so far if that is more."""


@cache
def _learner(learning: Learning) -> Any:
    return jit(learning.learn, donate_argnums=0)


class Deed(NamedTuple):
    """An intent, and how it went."""

    intent: Intent
    steps: int
    """The count of steps at which it ended."""
    length: int
    total: float | None
    success: bool | None
    bouts: list[Bout]


class Life:
    def __init__(
        self,
        settings: LifeSettings,
        body: Body,
        behaviour: Behaviour,
        evaluator: Examiner,
        drives: dict[str, Drive],
        names: Sequence[str],
        actions: int,
        streams: Streams,
    ) -> None:
        """`names` are those of an observation's columns."""
        self.settings, self.collector, self.behaviour, self.evaluator = settings, body, behaviour, evaluator
        self.repertoire, self.drives, self.names, self.streams = behaviour.repertoire, drives, names, streams
        heeded = tuple(drives.values()) if settings.heed_drives else ()
        blind = tuple(np.flatnonzero(self.repertoire.ignored).tolist())
        self.brain = Brain(len(names), actions, settings.hidden, heeded, self.repertoire.slots, blind)
        self.memory = Memory(self.repertoire.ignored, actions, body.state_size, settings.buffer_size)
        self.mind = jax.device_put(self.learning.start(streams["weights"]))
        self.begins = np.zeros(MAX_SKILLS)
        self.updates = self.episodes = self.fitted = self.centred = self.mused = 0
        """The last three are the ages at which it last fitted its goals, centred its inputs and proposed."""
        self.intent: Intent | None = None
        self.refresh()

    @property
    def learning(self) -> Learning:
        settings = self.settings
        # A drive that is lost searches by counts.
        explorers = tuple(name for name in LEARNT if settings.explorer in (name, "mix") or name == "counts")
        return Learning(self.brain, settings.learning_rate, settings.discount, settings.off_policy, explorers)

    @property
    def policy(self) -> Policy:
        return Policy(self.mind.settled, *self.bearings)

    @property
    def age(self) -> int:
        """Actions taken."""
        return self.memory.steps.added

    @property
    def counts(self) -> Counts:
        return Counts(self.collector.steps, 0, 0, self.updates)

    def propose(self) -> int:
        """The most steps that the next round could take."""
        stages = max(map(len, self.repertoire.stages), default=1)
        return ROUND + stages * self.settings.attempt * self.collector.hold

    def play(self, allowed: int) -> list[Deed]:
        """A round. Raises `Diverged`."""
        body, deeds = self.collector, []
        end, cap = body.steps + min(ROUND, allowed), body.steps + allowed
        while body.steps < end:
            self.intent = self.behaviour.choose(self.brain, body.observation, self.begins, self.age)
            if deed := self._carry_out(self.intent, cap):
                deeds.append(deed)
            self._learn()
        if not np.isfinite(np.asarray(self.mind.weights[-1])).all():
            raise Diverged
        self.episodes += len(deeds)
        self._muse()
        if self.age - self.fitted >= self.age / 50:
            self._fit()
        return deeds

    def look(self, forced: bool = False) -> list[Exam]:
        steps, examiner = self.collector.steps, self.evaluator
        wanted = examiner.history.last_look < steps if forced else examiner.due(steps)
        return examiner.look(self.brain, self.policy, self.repertoire, steps) if wanted else []

    def take_up(self, skills: list[Skill], verdicts: dict[str, str]) -> bool:
        """The skills that it does not yet have, and the user's word on any. False if nothing is new."""
        repertoire = self.repertoire
        new = [skill for skill in skills if skill.name not in repertoire.names]
        if new:
            repertoire.add(new)
        pairs = zip(repertoire.names, repertoire.practice, strict=True)
        changed = {name: each for name, each in pairs if verdicts.get(name, each.verdict) != each.verdict}
        for name, practice in changed.items():
            practice.verdict = verdicts[name]
        if new or changed:
            self._fit()
        return bool(new or changed)

    def state(self) -> dict[str, Any]:
        return {
            "mind": [np.asarray(leaf) for leaf in jax.tree.leaves(self.mind)],
            "memory": self.memory.state(),
            "repertoire": self.repertoire.state(),
            "mood": vars(self.behaviour.mood),
            "collector": self.collector.state(),
            "evaluator": vars(self.evaluator.history),
            "streams": {name: rng.bit_generator.state for name, rng in self.streams.items()},
            "position": [self.begins, self.updates, self.episodes, self.fitted, self.centred, self.mused],
        }

    def load(self, state: dict[str, Any]) -> bool:
        """False if the environment could not be brought back to where it was."""
        self.memory.load(state["memory"])
        self.repertoire.load(state["repertoire"])
        self.refresh()
        self.mind = filled(self.mind, state["mind"], "The checkpoint")
        self.behaviour.mood, self.evaluator.history = Mood(**state["mood"]), History(**state["evaluator"])
        for name, saved in state["streams"].items():
            self.streams[name].bit_generator.state = saved
        self.begins, self.updates, self.episodes, self.fitted, self.centred, self.mused = state["position"]
        return self.collector.load(state["collector"])

    def refresh(self) -> None:
        """Show compiled code what the host has changed."""
        repertoire = self.repertoire
        if self.brain.slots < repertoire.slots:
            self.mind = jax.device_put(widened(self.mind, self.brain, repertoire.slots - self.brain.slots))
            self.brain = replace(self.brain, slots=repertoire.slots)
        self.bearings = jax.device_put(
            [np.array(x) for x in (self.memory.scale, repertoire.goals, repertoire.marks)]
        )

    def _carry_out(self, intent: Intent, cap: int) -> Deed | None:
        body, brain, rng, began = self.collector, self.brain, self.streams["learner"], self.collector.steps
        awake = np.zeros(brain.slots) if intent.awake is None else intent.awake
        bouts, novelty, eased, total = list[Bout](), 0.0, [False] * len(brain.drives), 0.0
        for order in intent.orders:
            noise = held(rng, rng.random((self.settings.attempt + 1, 1 + brain.actions), np.float32))
            plan = np.concat([order._replace(daring=daring(self.age)), awake], dtype=np.float32)
            bouts.append(bout := body.walk(brain, self.policy, plan, noise, cap - body.steps))
            met, closeness = bool(bout.verdicts[-1, MET]), 1 - bout.verdicts[1:, DISTANCE]
            # An attempt earns the closeness at each step, and 1 for each that it had to spare.
            total += (float(closeness.sum()) + met * (order.limit - len(closeness))) / order.limit
            if len(bout.states):
                novelty, eased = self._remember(bout, order.goal, met)
            if bout.broken or not met:
                break
        self.begins = np.zeros(MAX_SKILLS)
        self.begins[: brain.slots] = bout.verdicts[-1, BEGINS:] * (not bout.broken)
        self.behaviour.observe(intent, eased, self.begins, novelty)
        if not (length := body.steps - began):
            return None
        if intent.skill < 0:
            return Deed(intent, body.steps, length, None, None, bouts)
        success, total = met and len(bouts) == len(intent.orders), total / len(intent.orders)
        self.repertoire.attempted(intent.skill, total, success, length)
        return Deed(intent, body.steps, length, total, success, bouts)

    def _remember(self, bout: Bout, goal: int, met: bool) -> tuple[float, list[bool]]:
        ended, relief, eased = np.zeros(len(bout.states)), np.zeros(len(bout.states), bool), []
        ended[-1] = bout.ended or -bout.broken
        for drive in self.brain.drives:
            falls = drive.eased(bout.seen[:-1], bout.seen[1:])
            eased.append(bool(falls.any()))
            relief |= falls
        steps = Steps(
            bout.seen[:-1], bout.seen[1:], bout.masks, bout.verdicts[:-1, ACTION], ended, goal, met, 0, 0
        )
        return self.memory.add(steps, bout.states, relief), eased

    def _learn(self) -> None:
        earned = self.age * self.collector.hold / self.settings.update_every
        while self.fitted and self.updates + UPDATES <= earned:
            batches = self.memory.batches(self.streams["learner"], UPDATES)
            self.mind = _learner(self.learning)(self.mind, Policy([], *self.bearings), *batches)
            self.updates += UPDATES

    def _fit(self) -> None:
        if self.age >= INFANCY:
            anew, self.fitted = self.age >= 1.5 * self.centred, self.age
            self.centred = self.age if anew else self.centred
            shown = [skill.examples for skill in self.repertoire.skills if skill.examples is not None]
            self.memory.rescale(shown, anew)
            self.repertoire.fit(self.memory.usual, self.memory.scale[1])
            self._chart()
        self.refresh()

    def _chart(self) -> None:
        """Find the ways to each drive's relief and each goal, and to the nearest that wants practice."""
        memory, repertoire = self.memory, self.repertoire
        some, held = memory.sample(CHARTED)[0], memory.held
        reliefs = [memory.haunts(held, drive.eased(held.before, held.after)) for drive in self.brain.drives]
        goals = [memory.haunts(some, there) for there in repertoire.arrivals(some.after).T]
        wanted = np.concat([np.zeros(0, int), *(goals[slot] for slot in repertoire.eager())])
        memory.chart([wanted, *reliefs, *goals])

    def _muse(self) -> None:
        repertoire = self.repertoire
        if self.age - self.mused < max(MUSING, self.age / 20) or len(repertoire.skills) == MAX_SKILLS:
            return
        pairs = zip(repertoire.skills, repertoire.practice, strict=True)
        self.mused, waiting = self.age, sum(s.origin == "proposed" and not p.verdict for s, p in pairs)
        if waiting < (self.settings.proposals or 0):
            skill = proposals.propose(self.memory, repertoire, self.names)
            self.take_up([skill] if skill else [], {})
