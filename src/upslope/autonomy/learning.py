"""The one batched update that trains every skill, drive and explorer from the same transitions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from upslope.autonomy import curiosity
from upslope.autonomy.brain import Brain, Marks, Policy, Reading, highest, scaled
from upslope.autonomy.encoder import Encoder
from upslope.autonomy.goals import Goals, total
from upslope.autonomy.memory import BATCH, EASED, PRACTISED, Steps
from upslope.autonomy.settings import LEARNT, URGENT
from upslope.numerics import networks
from upslope.numerics.networks import Weights

UPDATES = 8
"""In one call. The forward models and the encoder take one step for them all."""
TRACE, SALIENT, STRIDE = 0.9, 0.3, 0.1
HOP, NEAR, NAVHOP, FAR, ARRIVES = 0.2, 0.9, 0.1, 0.97, 2
NEARER, SHOP, AWAY = 0.1, 0.2, 2
DOUBT, NAVG = 0.02, 0.97
SHARP = 2
GAP = 0.7
"""Advantage learning (Bellemare et al., 2016) widens the gap to the best action by this share."""
FARSIGHTED = 0.97
"""The least discount of explorers and drives, whose ends lie rooms away."""
SETTLING, SENSES_RATE, CURIOUS, INITIATION = 0.1, 5e-3, 0.3, 0.05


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

    def learn(self, mind: Mind, policy: Policy, batches: Any, gains: Any) -> Mind:
        """`policy` gives all but the weights."""
        steps = Steps.of(batches, self.brain.columns)
        before, after = (scaled(policy.scale, each) for each in steps[:2])
        hot = (steps.action[..., None] == np.arange(self.brain.actions)).astype(np.float32)
        modelled = jnp.zeros((*steps.view.shape, 3))
        if set(self.explorers) & set(LEARNT[:3]):
            modelled = self.models.rewards(mind.senses[0], before, hot, after)
        intrinsic = jnp.concatenate([modelled, steps.view[..., None], steps.place[..., None]], -1)
        intrinsic = curiosity.relative(intrinsic, intrinsic.mean((0, 1)))

        aims = self._aims(policy._replace(weights=mind.weights), steps, hot, intrinsic, gains)

        def update(carry: Any, batch: Any) -> Any:
            gradient = self._gradient(carry[0], *batch)
            return networks.descend(optax.adam(self.learning_rate), carry[1], carry[0], gradient), None

        def senses_loss(senses: Any) -> Any:
            # Only rows that were drawn evenly from the whole life.
            x, action, y = (each[::4, PRACTISED + EASED :] for each in (before, hot, after))
            return self.models.loss(senses[0], x, action, y) + (self.encoder.misses(senses[1], y) ** 2).mean()

        learnt, _ = jax.lax.scan(update, (mind.weights, mind.optimiser), (before, hot, aims))
        gradient = jax.grad(senses_loss)(mind.senses)
        return Mind(
            *learnt,
            optax.incremental_update(learnt[0], mind.settled, SETTLING),
            *networks.descend(optax.adam(SENSES_RATE), mind.senses_optimiser, mind.senses, gradient),
        )

    def _aims(self, policy: Policy, steps: Steps, hot: Any, intrinsic: Any, gains: Any) -> Aims:
        """The weights as they are before a call's updates serve as the target network for them all."""
        brain = self.brain
        later = brain.read(policy, steps.after, steps.mask > 0)
        rewards, discounts = self._rewards(policy, steps, later, intrinsic, gains)
        own = steps.skill[..., None] == np.arange(brain.slots)
        trained = (
            Marks(*policy.marks).live * (own | self.off_policy) * ~Goals(*policy.goals).judge(steps.before)[1]
        )
        others = np.array([name in self.explorers for name in LEARNT] + [True] * len(brain.drives))
        trained = jnp.concatenate([np.broadcast_to(others, (*own.shape[:2], len(others))), trained], -1)
        ahead, ended = highest(later.values, later.allowed), steps.ended[..., None]
        greedy = total(jnp.roll(hot, -1, 0)[..., None] * later.values) >= ahead
        follows = (
            (ended == 0) * jnp.roll(trained, -1, 0) * (np.arange(len(hot)) < len(hot) - 1)[:, None, None]
        )
        values = traced(rewards, (ended <= 0) * discounts, ahead.clip(0, 1), follows * greedy)
        return Aims(values, trained, own * (np.arange(BATCH) < PRACTISED)[:, None], steps.outcome)

    def _gradient(self, weights: Weights, inputs: Any, hot: Any, aims: Aims) -> Any:
        """Of the values' squared error and the odds' cross-entropy. By hand, the last layer is twice as fast."""
        brain = self.brain
        outputs, backwards = jax.vjp(lambda weights: brain.outputs(weights, inputs), weights)
        values, odds = brain.heads(outputs)
        taken, allowed = total(hot[..., None] * values), jnp.ones_like(hot, bool)
        widening = np.full(taken.shape[-1], GAP, np.float32)
        for head, drive in enumerate(brain.drives, len(LEARNT)):
            allowed &= values[..., head] < URGENT / 2 if drive.reflex else True
            widening[head] *= not drive.reflex
        errors = aims.trained * (taken - aims.values + widening * (highest(values, allowed) - taken).clip(0))
        misjudged = aims.attempted * (jax.nn.sigmoid(odds) - aims.outcome[:, None])
        # Nothing else holds down the value of an action that is seldom taken, which would then be preferred.
        of_values = hot[..., None] * errors[:, None] + DOUBT * (
            np.arange(taken.shape[-1]) >= brain.first_skill
        ) * aims.trained[:, None] * values.clip(0)
        of_value = total(of_values)[:, None]
        of_odds = INITIATION * jnp.pad(misjudged, [(0, 0), (brain.first_skill, 0)])[:, None]
        return backwards(
            jnp.concatenate([of_values - of_value / brain.actions, of_value, of_odds], 1) / BATCH
        )[0]

    def _rewards(
        self, policy: Policy, steps: Steps, later: Reading, intrinsic: Any, hops: Any
    ) -> tuple[Any, Any]:
        """For each head, the reward and the discount. Reaching a goal or easing a drive pays 1, and ends."""
        gains, away = (
            jnp.nan_to_num(hops[:-1] - hops[1:]).clip(-1, 1),
            (hops[:-1, :, -self.brain.slots :] > AWAY)
            & (
                total(Goals(*policy.goals).weight * policy.scale[3][Goals(*policy.goals).column.astype(int)])
                > 0.5
            ),
        )
        far, wanted = max(FARSIGHTED, self.discount), Marks(*policy.marks).wanted
        moved = abs(scaled(policy.scale, steps.after) - scaled(policy.scale, steps.before)) * policy.scale[3]
        moved = jax.lax.optimization_barrier(moved).sum(-1).clip(max=STRIDE)  # type: ignore[no-untyped-call]
        # Paid only for getting somewhere, as in RIDE (Raileanu and Rocktäschel, 2020), it cannot idle.
        view, place = intrinsic[..., -2], intrinsic[..., -1] ** SHARP * moved / (moved.mean() + 1e-9)
        arrives = (wanted * (later.begins | later.met)).max(-1)
        roaming = jnp.where(policy.scale[3].any(), place, view).clip(max=6)
        navigation = (roaming + SALIENT * (view - 1).clip(0)).clip(max=6) + ARRIVES * arrives
        explorers = (
            CURIOUS
            * (1 - FAR)
            * jnp.concatenate([intrinsic[..., :3], jnp.stack([roaming, navigation], -1)], -1)
        )
        explorers = explorers.at[..., -1].add(NAVHOP * gains[..., 0])
        pairs = [(explorers, jnp.full_like(explorers, FAR).at[..., -1].set(NAVG))]
        for index, drive in enumerate(self.brain.drives, 1):
            level = drive.urgency(steps.after)[..., None]
            eased = level < drive.urgency(steps.before)[..., None]
            pairs.append(
                (level.clip(0, 1), 0 * level)
                if drive.reflex
                else (eased + HOP * gains[..., index, None] * ~eased, NEAR * ~eased)
            )
        nearer = Goals(*policy.goals).judge(steps.before)[0] - later.distance
        usual = abs(nearer).sum((0, 1)) / (nearer != 0).sum((0, 1)).clip(1)
        graded = jnp.where(
            later.met,
            1,
            jnp.where(
                away, SHOP * gains[..., -self.brain.slots :], NEARER * (nearer / (usual + 1e-9)).clip(-1, 1)
            ),
        )
        rewards, discounts = zip(
            *pairs,
            (graded, jnp.where(away, max(NEAR, self.discount), self.discount) * ~later.met),
            strict=True,
        )
        return jnp.concatenate(rewards, -1, dtype=np.float32), jnp.concatenate(
            discounts, -1, dtype=np.float32
        )


def widened(mind: Mind, brain: Brain, more: int) -> Mind:
    """With that many blank heads added."""

    def padded(weights: Weights) -> Weights:
        last = [np.reshape(array, (*array.shape[:-1], brain.actions + 2, -1)) for array in weights[-2:]]
        wider = [np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, more)]) for array in last]
        return [*weights[:-2], *(array.reshape(*array.shape[:-2], -1) for array in wider)]

    adam, *rest = mind.optimiser
    optimiser = adam._replace(mu=padded(adam.mu), nu=padded(adam.nu)), *rest
    return mind._replace(weights=padded(mind.weights), settled=padded(mind.settled), optimiser=optimiser)
