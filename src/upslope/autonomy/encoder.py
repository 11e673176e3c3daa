"""The sensory encoder: a few numbers from which a view can be rebuilt."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.numerics.networks import MLP, Weights

CODE, HIDDEN = 16, 48


@dataclass(frozen=True)
class Encoder:
    columns: int

    @property
    def halves(self) -> tuple[MLP, MLP]:
        return MLP((self.columns, HIDDEN, CODE), False), MLP((CODE, HIDDEN, self.columns), False)

    def start(self, rng: np.random.Generator) -> Weights:
        inward, outward = (half.start(rng) for half in self.halves)
        # An MLP's outputs start near zero, which here would leave the decoder nothing to learn from.
        return [*inward[:2], 100 * inward[2], inward[3], *outward]

    def encode(self, weights: Weights, inputs: Any) -> Any:
        return self.halves[0](weights[:4], inputs)

    def misses(self, weights: Weights, inputs: Any) -> Any:
        """What is rebuilt, less the inputs."""
        return self.halves[1](weights[4:], self.encode(weights, inputs)) - inputs
