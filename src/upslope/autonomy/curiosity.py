"""Intrinsic rewards: from visits counted on a grid, and from a small ensemble of forward models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from upslope.core.cells import AXES, projection
from upslope.numerics.networks import MLP, Weights

CELLS = 1 << 14
MEMBERS, HIDDEN = 3, 24
LEAST_VARIANCE = 0.01
_MIXERS = np.random.default_rng(0).integers(CELLS, size=AXES, dtype=np.int32) | 1


def cell(inputs: Any) -> Any:
    """The hash of each row's place on a grid, which is coarser the more axes it has (Tang et al., 2017).

    Inputs have a spread of about 1. NumPy or JAX.
    """
    axes = projection(inputs.shape[-1]).astype(np.float32)
    fineness = 0.7 * 1000 ** (1 / max(2, axes.shape[1])) / 2
    places = inputs.__array_namespace__().floor(inputs @ (fineness * axes) + 0.5).astype(np.int32)
    return (places * _MIXERS[: axes.shape[1]]).sum(-1) % CELLS


def bins(inputs: Any) -> Any:
    """The hash of each row's place on a grid along the columns themselves, in about ten bins a column."""
    return np.floor(3 * inputs).astype(int) @ 31 ** np.arange(inputs.shape[1]) % (CELLS - 3)


def novelty(visits: Any) -> Any:
    return visits.clip(1) ** -0.5


def prediction_error(means: Any, actual: Any) -> Any:
    """After Stadie et al. (2015). This and the next two are for each column."""
    return (means - actual) ** 2


def surprise(means: Any, variances: Any, actual: Any) -> Any:
    """The Gaussian's negative log-likelihood, above the least that it can be (Achiam and Sastry, 2017)."""
    return ((means - actual) ** 2 / variances + jnp.log(variances / LEAST_VARIANCE)) / 2


def uncertainty(means: Any) -> Any:
    """The members' disagreement, which fades where they have all seen enough (Pathak et al., 2019)."""
    return sum((mean - sum(means) / len(means)) ** 2 for mean in means) / len(means)


def relative(rewards: Any, usual: Any) -> Any:
    """Rewards as multiples of the usual one, capped so that one outlier does not swamp the rest."""
    return (rewards / (usual + 1e-12)).clip(max=4)


@dataclass(frozen=True)
class Models:
    """Each member predicts the next inputs. One more network of their shape gives the variances."""

    columns: int
    actions: int

    @cached_property
    def network(self) -> MLP:
        return MLP((self.columns + self.actions, HIDDEN, self.columns), False)

    def start(self, rng: np.random.Generator) -> Weights:
        members = [self.network.start(rng) for _ in range(MEMBERS + 1)]
        weights = [np.stack(arrays) for arrays in zip(*members, strict=True)]
        # Members that began alike, near zero, would agree about what they have never seen.
        return [*weights[:2], 100 * weights[2], weights[3]]

    def rewards(self, weights: Weights, before: Any, action: Any, after: Any) -> Any:
        """Prediction error, surprise and uncertainty for each row."""
        means, variances = self._predict(weights, before, action)
        mean = sum(means) / MEMBERS
        each = jnp.stack(
            [prediction_error(mean, after), surprise(mean, variances, after), uncertainty(means)]
        )
        # Fused with what comes before it, the reduction is several times slower.
        return jnp.moveaxis(jax.lax.optimization_barrier(each).mean(-1), 0, -1)  # type: ignore[no-untyped-call]

    def loss(self, weights: Weights, before: Any, action: Any, after: Any) -> Any:
        means, variances = self._predict(weights, before, action)
        likelihood = surprise(jax.lax.stop_gradient(sum(means) / MEMBERS), variances, after)
        return ((means - after) ** 2).mean() + likelihood.mean()

    def _predict(self, weights: Weights, before: Any, action: Any) -> tuple[Any, Any]:
        outputs = jax.vmap(self.network, (0, None))(weights, jnp.concatenate([before, action], -1))
        return before + outputs[:-1], LEAST_VARIANCE + outputs[-1] ** 2
