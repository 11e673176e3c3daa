"""Any environment's observations and actions, as a life takes them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from upslope.core.errors import InputError
from upslope.core.lesson import Array
from upslope.interop.spaces import Codec
from upslope.numerics import normalise

MAX_COLUMNS, MAX_ACTIONS = 1024, 64


@dataclass(frozen=True)
class Senses:
    """An observation is flat: its quantities, and then each category one-hot. An action is one of `moves`."""

    codec: Codec

    def __post_init__(self) -> None:
        layout = self.codec.layout
        columns = sum(max(1, size) for size in layout.categories)
        actions = 2 * layout.actions + 1 if layout.continuous else layout.actions
        if columns > MAX_COLUMNS or actions > MAX_ACTIONS:
            raise InputError(
                f"A life takes observations of up to {MAX_COLUMNS:,} numbers and {MAX_ACTIONS} actions, "
                f"and here there are {columns:,} and {actions:,}. Reduce them with a Gymnasium wrapper."
            )

    @cached_property
    def names(self) -> list[str]:
        plain, hot = list[str](), list[str]()
        for field in self.codec.fields:
            for index in range(field.size):
                name = f"{field.name}[{index}]" if field.shape else field.name
                if field.categories:
                    hot += [
                        f"{name} = {field.first[index] + value}" for value in range(field.categories[index])
                    ]
                else:
                    plain.append(name)
        return plain + hot

    @cached_property
    def moves(self) -> list[Any]:
        """Continuous actions become the middle and the ends of each axis, in all pairs if there are two."""
        size = self.codec.layout.actions
        if not self.codec.layout.continuous:
            return list(range(size))
        grid = np.array(list(product((0.0, -1.0, 1.0), repeat=size))) if size <= 2 else None
        return list(np.vstack([np.zeros(size), np.eye(size), -np.eye(size)]) if grid is None else grid)

    def flat(self, rows: Array) -> Array:
        """From the codec's rows."""
        return np.asarray(normalise.features(self.codec.layout, rows, rows), np.float32)

    def encode(self, observation: Any) -> Array:
        """Raises ValueError if it does not fit."""
        return self.flat(self.codec.encode(observation))

    def starting(self, prefix: str) -> list[int]:
        return [column for column, name in enumerate(self.names) if name.startswith(prefix)]
