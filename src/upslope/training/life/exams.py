"""How competent the robot is at each skill, found apart from its life and never told to it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from upslope.autonomy.brain import MET, Brain, Order, Policy
from upslope.autonomy.goals import Goals
from upslope.autonomy.repertoire import Repertoire
from upslope.core.lesson import Array
from upslope.envs.rooms import truth
from upslope.interop.rooms import RoomsAdapter
from upslope.learners.dqn import best
from upslope.training.compute import jit
from upslope.training.evaluation import CONFIRMATION, LOOK, LOOK_SHARE, SHORTEST_GAP, Evaluation, History
from upslope.training.life.bodies import HostBody
from upslope.training.records import Kind

POOL, AROUND, NEAREST = 4000, 1.0, 0.05
"""In Rooms, trials start from so many poses. For a proposed goal, those within so many metres of an example;
for a user's, that share of them, the nearest by its classifier."""


class Trials(Protocol):
    def true(self, repertoire: Repertoire, slot: int) -> bool:
        """Whether the simulator judges the skill, and not its goal classifier."""

    def run(self, brain: Brain, policy: Policy, repertoire: Repertoire, slot: int) -> tuple[Array, int]:
        """Whether each of a look's greedy attempts succeeded, and the steps that they took."""


def _trial(brain: Brain, policy: Policy, env: Any, states: Any, goal: Any, test: Any, keys: Any) -> Any:
    """Each lane acts until the classifier says that it has arrived. `test` is the true goal, or −1."""

    def advance(carry: Any, keys: Any) -> Any:
        states, passed, steps = carry
        seen = brain.read(policy, jax.vmap(env.observe)(states), np.ones((len(states), brain.actions), bool))
        met, action = seen.met[:, goal], best(seen.values[..., brain.first_skill + goal], seen.allowed)
        passed |= jnp.where(test < 0, met, jax.vmap(truth.reached)(states)[:, test])
        states = jnp.where(met[:, None], states, jax.vmap(env.step)(states, action, keys).state)
        return (states, passed, steps + (~met).sum()), None

    return jax.lax.scan(advance, (states, np.zeros(len(states), bool), 0), keys)[0]


@cache
def _trier(brain: Brain) -> Any:
    return jit(partial(_trial, brain))


class RoomsTrials:
    def __init__(self, env: RoomsAdapter, limit: int, rng: np.random.Generator) -> None:
        self.env, self.limit, self.rng = env, limit, rng
        self.poses = truth.poses(np.random.default_rng(0), POOL)
        self.views = env.views(self.poses)

    def true(self, repertoire: Repertoire, slot: int) -> bool:
        return all(repertoire.skills[goal].origin == "shipped" for goal in repertoire.stages[slot])

    def run(self, brain: Brain, policy: Policy, repertoire: Repertoire, slot: int) -> tuple[Array, int]:
        goals = repertoire.stages[slot]
        states = self.rng.choice(self._starts(repertoire, goals[0]), LOOK)
        passed, steps = np.ones(LOOK, bool), 0
        for goal in goals:
            test = truth.GOALS.index(repertoire.names[goal]) if self.true(repertoire, goal) else -1
            keys = self.rng.bit_generator.random_raw((self.limit, LOOK, 1)).view(np.uint32)
            states, arrived, taken = _trier(brain)(
                policy, self.env.pure, np.asarray(states), goal, test, keys
            )
            passed, steps = passed & np.asarray(arrived), steps + int(taken)
        return passed, steps

    def _starts(self, repertoire: Repertoire, goal: int) -> Array:
        if self.true(repertoire, goal):
            return truth.starts(repertoire.names[goal])
        distance, met = (each[:, 0] for each in Goals(*repertoire.goals[..., goal, None]).judge(self.views))
        if (shown := repertoire.skills[goal].states) is not None:
            around = (np.linalg.norm(self.poses[:, None, :2] - shown[:, :2], axis=-1) < AROUND).any(1) & ~met
            return np.asarray(self.poses[around])
        return np.asarray(self.poses[(distance + met).argsort(stable=True)[: int(NEAREST * POOL)]])


class HostTrials:
    """From the environment's own reset, in another instance, with its time limit if that is the longer."""

    def __init__(self, body: HostBody, limit: int) -> None:
        self.body, self.limit = body, max(limit, min(body.driver.time_limit or 0, 1000) // body.hold)

    def true(self, repertoire: Repertoire, slot: int) -> bool:
        return False

    def run(self, brain: Brain, policy: Policy, repertoire: Repertoire, slot: int) -> tuple[Array, int]:
        before = self.body.steps
        passed = [self._attempt(brain, policy, repertoire.stages[slot]) for _ in range(LOOK)]
        return np.array(passed), self.body.steps - before

    def _attempt(self, brain: Brain, policy: Policy, goals: list[int]) -> bool:
        self.body.begin(int(self.body.rng.integers(2**31)))
        for stage, goal in enumerate(goals, 1):
            plan = np.concat([Order(self.limit, 0, brain.first_skill + goal, goal), np.zeros(brain.slots)])
            bout = self.body.walk(brain, policy, plan, np.ones((1, 1 + brain.actions)), 2**62)
            if not bout.verdicts[-1, MET] or (bout.broken and stage < len(goals)):
                return False
        return True


class Exam(NamedTuple):
    evaluation: Evaluation
    """Its return is the mean competence of the judged skills, and its success the least."""
    competence: dict[int, float]


class Examiner:
    def __init__(
        self, trials: Trials, judged: tuple[str, ...], until: float | None, every: int | None
    ) -> None:
        self.trials, self.judged, self.until, self.every, self.history = (
            trials,
            judged,
            until,
            every,
            History(),
        )

    def due(self, steps: int) -> bool:
        history = self.history
        if self.every:
            return steps // self.every > history.last_look // self.every
        affordable = history.look_steps + history.last_cost <= LOOK_SHARE * steps
        return affordable and steps - history.last_look >= max(2 * SHORTEST_GAP, steps / 100)

    def look(self, brain: Brain, policy: Policy, repertoire: Repertoire, steps: int) -> list[Exam]:
        """A look, and a confirmation if it passes."""
        history, before = self.history, self.history.steps
        exams = [self.measure("look", brain, policy, repertoire)]
        history.last_look, history.last_cost = steps, history.steps - before
        history.look_steps += history.last_cost
        if exams[0].evaluation.passed:
            exams.append(self.measure("confirmation", brain, policy, repertoire))
            history.solved = exams[1].evaluation.passed
        return exams

    def measure(
        self, kind: Kind, brain: Brain, policy: Policy, repertoire: Repertoire, episodes: int = 0
    ) -> Exam:
        batches = 1 if kind == "look" else -(-(episodes or CONFIRMATION) // LOOK)
        present, usable = repertoire.present(), repertoire.usable()
        judged = (
            [slot for slot in present if repertoire.names[slot] in self.judged]
            or repertoire.adopted()
            or present
        )
        competence, needed = dict[int, float](), (self.until or 0) * (kind == "confirmation")
        for slot in judged if kind == "confirmation" else present:
            trial = partial(self.trials.run, brain, policy, repertoire, slot)
            competence[slot] = self._rate(trial, batches, needed) if usable[slot] else 0.0
            if competence[slot] < needed:
                break
        scores = [competence[slot] for slot in judged if slot in competence]
        estimated = not all(self.trials.true(repertoire, slot) for slot in judged)
        least, mean = min(scores, default=None), float(np.mean(scores or 0))
        passed = least is not None and self.until is not None and least >= self.until
        return Exam(Evaluation(kind, batches * LOOK, mean, least, estimated, passed), competence)

    def _rate(self, trial: Callable[[], tuple[Array, int]], batches: int, needed: float) -> float:
        """Of success. It stops early once the rate that is `needed` is out of reach."""
        tried = failed = 0
        while tried < batches * LOOK and (batches * LOOK - failed) / (batches * LOOK) >= needed:
            passed, steps = trial()
            tried, failed = tried + LOOK, failed + int((~passed).sum())
            self.history.steps += steps
        return (tried - failed) / tried
