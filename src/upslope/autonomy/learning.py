"""The one batched update that trains every skill, drive and explorer from the same transitions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from upslope.autonomy import curiosity, rewards
from upslope.autonomy.brain import Brain, Marks, Policy, highest, scaled
from upslope.autonomy.encoder import Encoder
from upslope.autonomy.goals import Goals, total
from upslope.autonomy.memory import BATCH, EASED, PRACTISED, Steps
from upslope.autonomy.settings import LEARNT
from upslope.numerics import networks
from upslope.numerics.networks import Weights

UPDATES = 8
"""In one call. The forward models and the encoder take one step for them all."""
TRACE = 0.9
GAP = 0.7
"""Advantage learning (Bellemare et al., 2016) widens the gap to the best action by this share."""
DOUBT = 0.02
"""How hard a skill's values are pulled to 0. Nothing else holds down an action that is seldom taken."""
INITIATION = 0.05
"""The weight of the initiation classifiers' loss."""
SETTLING, SENSES_RATE = 0.1, 5e-3


class Mind(NamedTuple):
    weights: Weights
    optimiser: Any
    settled: Weights
    """A running average of the weights, which acts more steadily than they do."""
    senses: tuple[Weights, Weights]
    """The forward models' weights, and the encoder's."""
    senses_optimiser: Any


class Aims(NamedTuple):
    """For each transition and head."""

    values: Any
    trained: Any
    attempted: Any
    """Whether the skill's initiation classifier learns from it."""
    outcome: Any


def traced(rewards: Any, discounts: Any, ahead: Any, follows: Any) -> Any:
    """Watkins's Q(λ) targets along the first axis. `follows` is 1 where a head would have acted as the robot
    did next, and `ahead` is its estimate there.
    """

    def back(later: Any, step: Any) -> Any:
        reward, discount, estimate, follow = step
        value = reward + discount * (estimate + TRACE * follow * (later - estimate))
        return value, value

    return jax.lax.scan(back, jnp.zeros_like(ahead[0]), (rewards, discounts, ahead, follows), reverse=True)[1]


@dataclass(frozen=True)
class Learning:
    brain: Brain
    learning_rate: float
    discount: float
    off_policy: bool
    explorers: tuple[str, ...]
    """Those whose heads are trained."""

    @property
    def models(self) -> curiosity.Models:
        return curiosity.Models(self.brain.columns, self.brain.actions)

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.brain.columns)

    def start(self, rng: np.random.Generator) -> Mind:
        senses, weights = (self.models.start(rng), self.encoder.start(rng)), self.brain.network.start(rng)
        optimiser = optax.adam(self.learning_rate)
        return Mind(
            weights,
            networks.blank_state(optimiser, weights),
            [*map(np.copy, weights)],
            senses,
            networks.blank_state(optimiser, senses),
        )

    def learn(self, mind: Mind, policy: Policy, batches: Any, hops: Any) -> Mind:
        """`policy` gives all but the weights. The last two are what `Memory.batches` gives."""
        steps = Steps.of(batches, self.brain.columns)
        before, after = (scaled(policy.scale, each) for each in steps[:2])
        hot = (steps.action[..., None] == np.arange(self.brain.actions)).astype(np.float32)
        modelled = jnp.zeros((*steps.view.shape, 3))
        if set(self.explorers) & set(LEARNT[:3]):
            modelled = self.models.rewards(mind.senses[0], before, hot, after)
        intrinsic = jnp.concatenate([modelled, steps.view[..., None], steps.place[..., None]], -1)
        intrinsic = curiosity.relative(intrinsic, intrinsic.mean((0, 1)))

        aims = self._aims(policy._replace(weights=mind.weights), steps, hot, intrinsic, hops)

        def update(carry: Any, batch: Any) -> Any:
            gradient = self._gradient(carry[0], *batch)
            return networks.descend(optax.adam(self.learning_rate), carry[1], carry[0], gradient), None

        def senses_loss(senses: Any) -> Any:
            # Only rows that were drawn evenly from the whole life.
            x, action, y = (each[::4, PRACTISED + EASED :] for each in (before, hot, after))
            return self.models.loss(senses[0], x, action, y) + (self.encoder.misses(senses[1], y) ** 2).mean()

        (weights, optimiser), _ = jax.lax.scan(update, (mind.weights, mind.optimiser), (before, hot, aims))
        gradient = jax.grad(senses_loss)(mind.senses)
        senses = networks.descend(optax.adam(SENSES_RATE), mind.senses_optimiser, mind.senses, gradient)
        return Mind(weights, optimiser, optax.incremental_update(weights, mind.settled, SETTLING), *senses)

    def _aims(self, policy: Policy, steps: Steps, hot: Any, intrinsic: Any, hops: Any) -> Aims:
        """The weights as they are before a call's updates serve as the target network for them all."""
        brain, (distance, met) = self.brain, Goals(*policy.goals).judge(steps.before)
        later = brain.read(policy, steps.after, steps.mask > 0)
        pays = [
            rewards.of_explorers(policy, steps, later, intrinsic, hops[..., 0]),
            *(rewards.of_drive(each, steps, hops[..., i]) for i, each in enumerate(brain.drives, 1)),
            rewards.of_skills(policy, distance, later, hops[..., -brain.slots :], self.discount),
        ]
        reward, discount = (jnp.concatenate(each, -1, np.float32) for each in zip(*pays, strict=True))
        own = steps.skill[..., None] == np.arange(brain.slots)
        # Where a goal is met already, waiting pays in full, and that lesson would spread to where it is not.
        skills = Marks(*policy.marks).live * (own | self.off_policy) * ~met
        others = np.array([name in self.explorers for name in LEARNT] + [True] * len(brain.drives))
        trained = jnp.concatenate([np.broadcast_to(others, (*own.shape[:2], len(others))), skills], -1)
        ahead, ended = highest(later.values, later.allowed), steps.ended[..., None]
        greedy = total(jnp.roll(hot, -1, 0)[..., None] * later.values) >= ahead
        follows = ((ended == 0) * jnp.roll(trained, -1, 0) * greedy).at[-1].set(0)
        values = traced(reward, (ended <= 0) * discount, ahead.clip(0, 1), follows)
        return Aims(values, trained, own * (np.arange(BATCH) < PRACTISED)[:, None], steps.outcome)

    def _gradient(self, weights: Weights, inputs: Any, hot: Any, aims: Aims) -> Any:
        """Of the values' squared error and the odds' cross-entropy. By hand, the last layer takes half."""
        brain = self.brain
        outputs, backwards = jax.vjp(lambda weights: brain.outputs(weights, inputs), weights)
        values, odds = brain.heads(outputs)
        taken, allowed = total(hot[..., None] * values), brain.allowed(values, jnp.ones_like(hot, bool))
        heads = np.arange(taken.shape[-1])
        widening, doubt = (
            GAP * np.isin(heads, brain.reflexes, invert=True),
            DOUBT * (heads >= brain.first_skill),
        )
        errors = taken - aims.values + widening * (highest(values, allowed) - taken).clip(0)
        of_values = aims.trained[:, None] * (hot[..., None] * errors[:, None] + doubt * values.clip(0))
        of_value = total(of_values)[:, None]
        misjudged = aims.attempted * (jax.nn.sigmoid(odds) - aims.outcome[:, None])
        of_odds = INITIATION * jnp.pad(misjudged, [(0, 0), (brain.first_skill, 0)])[:, None]
        slopes = jnp.concatenate([of_values - of_value / brain.actions, of_value, of_odds], 1)
        return backwards(slopes / BATCH)[0]


def widened(mind: Mind, brain: Brain, more: int) -> Mind:
    """With that many blank heads added."""

    def padded(weights: Weights) -> Weights:
        last = [np.reshape(array, (*array.shape[:-1], brain.actions + 2, -1)) for array in weights[-2:]]
        wider = [np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, more)]) for array in last]
        return [*weights[:-2], *(array.reshape(*array.shape[:-2], -1) for array in wider)]

    adam, *rest = mind.optimiser
    optimiser = adam._replace(mu=padded(adam.mu), nu=padded(adam.nu)), *rest
    return mind._replace(weights=padded(mind.weights), settled=padded(mind.settled), optimiser=optimiser)
