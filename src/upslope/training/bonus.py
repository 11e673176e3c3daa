"""Any learner, with an intrinsic reward added to what it learns from. Records and looks never see it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from upslope.autonomy import curiosity
from upslope.autonomy.settings import INTRINSIC, BonusSettings
from upslope.core.errors import InputError
from upslope.core.protocols import Learner
from upslope.core.transition import Transition
from upslope.numerics import networks, normalise

MAX_COLUMNS = 4096
KEPT, BATCH, RATE, FORGETTING = 1024, 16, 1e-3, 1e-3
"""The forward models learn from batches of the latest transitions. The usual bonus is a running mean."""


class Wonder(NamedTuple):
    moments: normalise.Moments
    usual: Any
    largest: Any
    """Of the environment's rewards."""
    ticks: Any
    source: Any
    """Counts of visits; or the models' weights, their optimiser and recent transitions."""


class State(NamedTuple):
    """The learner's own policy and buffers are brought to the top, where the loop looks for them."""

    policy: Any
    buffers: Any
    rest: Any
    wonder: Wonder

    @staticmethod
    def around(inner: Any, wonder: Wonder) -> State:
        return State(inner.policy, inner.buffers, inner._replace(policy=None, buffers=None), wonder)

    @property
    def inner(self) -> Any:
        return self.rest._replace(policy=self.policy, buffers=self.buffers)


@dataclass(frozen=True)
class Curious:
    """A `Learner`. All that does not touch its state is the wrapped one's."""

    learner: Learner
    bonus: BonusSettings

    def __post_init__(self) -> None:
        if self._models.columns > MAX_COLUMNS:
            raise InputError(
                f"A bonus takes observations of up to {MAX_COLUMNS:,} numbers, not {self._models.columns:,}."
            )

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "learner"), name)

    def start(self, policy: Any) -> State:
        layout = self.learner.layout
        first: Any = np.zeros(curiosity.CELLS, np.float32)
        if self.bonus.kind != "counts":
            weights = self._models.start(np.random.default_rng(0))
            recent = np.zeros((KEPT, 2 * self._models.columns + layout.actions), np.float32)
            first = weights, networks.blank_state(optax.adam(RATE), weights), recent
        wonder = Wonder(normalise.no_observations(layout), np.float32(0), np.float32(0), np.int32(0), first)
        return State.around(self.learner.start(policy), wonder)

    def settled(self, state: State) -> Any:
        return self.learner.settled(state.inner)

    def digest(self, state: State, batches: Any) -> State:
        return State.around(self.learner.digest(state.inner, batches), state.wonder)  # type: ignore[attr-defined]

    def update(self, state: State, transition: Transition, noise: Any) -> State:
        layout, wonder = self.learner.layout, state.wonder
        moments = normalise.track_observations(layout, wonder.moments, transition.observation)
        before, after = (
            normalise.inputs(layout, moments, each).astype(np.float32) for each in transition[:2]
        )
        if self.bonus.kind == "counts":
            cells = self._cells(transition[1], after)
            source = wonder.source.at[cells].add(1)
            raw = curiosity.novelty(source[cells])
        else:
            action = normalise.action_features(layout, transition.action).astype(np.float32)
            raw, source = self._modelled(wonder, before, action, after)
        usual = wonder.usual + jnp.maximum(FORGETTING, 1 / (wonder.ticks + 1)) * (raw.mean() - wonder.usual)
        largest = jnp.maximum(wonder.largest, abs(transition.reward).max())
        # Paid at every step, even a small bonus would outweigh a prize that ends the episode.
        bonus = self.bonus.weight * jnp.where(largest > 0, largest, 1) * (curiosity.relative(raw, usual) - 1)
        inner = self.learner.update(state.inner, transition._replace(reward=transition.reward + bonus), noise)
        return State.around(inner, Wonder(moments, usual, largest, wonder.ticks + 1, source))

    def _cells(self, observations: Any, inputs: Any) -> Any:
        """Whole numbers and categories count exactly, and other quantities on a grid."""
        layout = self.learner.layout
        exact = np.flatnonzero(np.array(layout.categories) + layout.discrete)
        mixers = np.random.default_rng(0).integers(curiosity.CELLS, size=len(exact)) | 1
        cells = (observations[..., exact].astype(int) * mixers).sum(-1)
        if len(exact) < layout.columns:
            cells += curiosity.cell(inputs[..., : inputs.shape[-1] - sum(layout.categories)])
        return cells % curiosity.CELLS

    def _modelled(self, wonder: Wonder, before: Any, action: Any, after: Any) -> tuple[Any, Any]:
        (weights, optimiser, recent), models, count = wonder.source, self._models, len(before)
        raw = models.rewards(weights, before, action, after)[:, INTRINSIC.index(self.bonus.kind)]
        places = (wonder.ticks % KEPT * count + np.arange(count)) % KEPT
        recent = recent.at[places].set(jnp.concatenate([before, action, after], -1))
        held = jnp.minimum(jnp.minimum(wonder.ticks + 1, KEPT) * count, KEPT)
        batch = recent[(wonder.ticks % KEPT * 389 + np.arange(BATCH) * held // BATCH) % held]
        gradient = jax.grad(models.loss)(weights, *jnp.split(batch, [models.columns, -models.columns], 1))
        return raw, (*networks.descend(optax.adam(RATE), optimiser, weights, gradient), recent)

    @property
    def _models(self) -> curiosity.Models:
        layout = self.learner.layout
        return curiosity.Models(normalise.feature_count(layout), layout.actions)
