"""One network with a head for each explorer, drive and skill, and how the robot acts by it."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from upslope.autonomy.goals import Goals, rows_of, total
from upslope.autonomy.settings import LEARNT, URGENT, Drive
from upslope.learners.dqn import best
from upslope.numerics.networks import MLP, Weights

GAIN = 3.0
"""A column's span, as the network sees it."""
ODDS = 4.0
"""Log-odds range this many times wider than values."""
TIE = 1e-4
"""Wherever a goal is out of sight its distance is the same, and reach stops short of that."""
HOPELESS = -1.4
"""The log-odds of success, about 1 in 5, under which a skill does not begin."""


class Marks(NamedTuple):
    """A number for each skill."""

    live: Any
    """1 if it has a goal to learn."""
    near: Any
    """Within this distance of the goal it can always begin."""
    reach: Any
    """Up to this one it can, if the initiation classifier agrees."""
    wanted: Any
    """How much practice it wants, from 0 to 1."""


class Policy(NamedTuple):
    """Fields that belong together are stacked, since each array costs microseconds to pass."""

    weights: Weights
    scale: Any
    """Each column's centre and span, 1 unless it is noise, and 1 if it changes slowly, as a place does."""
    goals: Any
    marks: Any


class Reading(NamedTuple):
    values: Any
    """For each action and head."""
    odds: Any
    """For each skill, the initiation classifier's log-odds that an attempt from here succeeds."""
    distance: Any
    met: Any
    begins: Any
    allowed: Any
    """The legal actions that no reflex forbids."""


class Order(NamedTuple):
    """What to do for one bout. A number that is not needed is −1."""

    limit: Any
    epsilon: Any
    head: Any = -1
    """Whose values to act on. With none, the mean of the skills'."""
    goal: Any = -1
    """Stop when this skill's goal is met."""
    drive: Any = -1
    """Stop when this drive is content."""
    least: Any = 0
    """From this many actions on, stop where a skill that is awake can begin."""
    patrols: Any = False
    daring: Any = 0
    """The chance of a random action that ignores the reflexes, which would otherwise never be corrected."""


def highest(values: Any, allowed: Any) -> Any:
    """For each head, the value of its best action."""
    return reduce(jnp.maximum, rows_of(jnp.where(allowed[..., None], values, -jnp.inf)))


def scaled(scale: Any, observations: Any) -> Any:
    return (GAIN * (observations - scale[0]) / scale[1]).clip(-2 * GAIN, 2 * GAIN)


@dataclass(frozen=True)
class Brain:
    """The heads are the explorers', the drives', and last the skills', so that more can be added."""

    columns: int
    actions: int
    hidden: tuple[int, ...]
    drives: tuple[Drive, ...]
    slots: int
    """Heads for skills, used or not."""
    blind: tuple[int, ...]
    """Columns that it is not shown. Seeing its battery, it would learn the way home afresh at each level."""

    @property
    def first_skill(self) -> int:
        return len(LEARNT) + len(self.drives)

    @property
    def reflexes(self) -> list[int]:
        return [head for head, drive in enumerate(self.drives, len(LEARNT)) if drive.reflex]

    @cached_property
    def network(self) -> MLP:
        """Each head gives advantages, a value, and the log-odds of success."""
        return MLP((self.columns, *self.hidden, (self.first_skill + self.slots) * (self.actions + 2)), True)

    def outputs(self, weights: Weights, inputs: Any) -> Any:
        shown = np.isin(np.arange(self.columns), self.blind, invert=True)
        return self.network(weights, inputs * shown).reshape(*inputs.shape[:-1], self.actions + 2, -1)

    def heads(self, outputs: Any) -> tuple[Any, Any]:
        """The action values, and the log-odds."""
        advantages = outputs[..., :-2, :]
        value = outputs[..., -2, :] - total(advantages) / self.actions
        return value[..., None, :] + advantages, ODDS * outputs[..., -1, self.first_skill :]

    def allowed(self, values: Any, mask: Any) -> Any:
        """The legal actions that no reflex forbids, or all of them if that leaves none."""
        allowed = mask
        for head in self.reflexes:
            allowed &= values[..., head] < URGENT / 2
        return jnp.where(allowed.any(-1, keepdims=True), allowed, mask)

    def read(self, policy: Policy, observation: Any, mask: Any) -> Reading:
        values, odds = self.heads(self.outputs(policy.weights, scaled(policy.scale, observation)))
        marks, (distance, met) = Marks(*policy.marks), Goals(*policy.goals).judge(observation)
        met, allowed = met & (marks.live > 0), self.allowed(values, mask)
        begins = ~met & ((distance <= marks.near) | ((distance < marks.reach - TIE) & (odds > HOPELESS)))
        return Reading(values, odds, distance, met, begins, allowed)

    def decide(self, policy: Policy, observation: Any, mask: Any, plan: Any, noise: Any, taken: Any) -> Any:
        """An action, whether to stop instead, the goal's distance, whether it is met, and who can begin.

        `plan` is an `Order` and then which skills are awake. `noise` is a draw, and a score for each action.
        """
        order, awake = Order(*plan[: len(Order._fields)]), plan[len(Order._fields) :] > 0
        seen = self.read(policy, observation, mask)
        skills = jnp.concatenate([jnp.zeros(self.first_skill), Marks(*policy.marks).live])
        heads = jnp.where(order.head < 0, skills, np.arange(len(skills)) == order.head)
        dares = noise[0] < order.daring
        scores = jnp.where(dares | (noise[0] < order.epsilon), noise[1:], seen.values @ heads)
        aimed = np.arange(self.slots) == order.goal
        met = (seen.met & aimed).any()
        stop = met | (taken >= order.limit) | ((taken >= order.least) & (seen.begins & awake).any())
        for index, drive in enumerate(self.drives):
            stop |= (order.drive == index) & (drive.urgency(observation) <= 0)
        verdict = jnp.stack(
            [best(scores, jnp.where(dares, mask, seen.allowed)), stop, (seen.distance * aimed).sum(), met]
        )
        return jnp.concatenate([verdict, seen.begins], dtype=np.float32)


ACTION, STOP, DISTANCE, MET, BEGINS = range(5)
"""Where `decide` puts each."""
