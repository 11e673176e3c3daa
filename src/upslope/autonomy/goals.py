"""Goal classifiers: the box that a skill's examples span, on the columns that set them apart."""

import operator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from upslope.autonomy.skills import MAX_COLUMNS, Skill
from upslope.core.lesson import Array

MARGIN, LEAST_MARGIN = 0.2, 0.01
"""The box is widened on each side by this share of its own width, and this share of the column's span."""
RARE, COMMON = 0.5, 0.85
"""A column counts if the box holds under the first share of ordinary life on it. Up to the second, it counts
if it rules out half of what the others let through."""
RAREST = 0.01
VAGUE, HOLLOW = 0.4, 0.25
SAMPLE = 64


class Goals(NamedTuple):
    """Boxes. Each field has a row for each of `MAX_COLUMNS` sides, and a column for each skill."""

    column: Any
    low: Any
    high: Any
    span: Any
    weight: Any
    """Of the side in the distance. They sum to 1."""
    decisive: Any
    """1 if the goal is met only inside the box on this side."""

    def judge(self, observations: Any) -> tuple[Any, Any]:
        """The distance to each goal, from 0 to 1, and whether it is met. NumPy or JAX."""
        xp, values = observations.__array_namespace__(), observations[..., self.column.astype(int)]
        gaps = xp.maximum(xp.maximum(self.low - values, values - self.high), 0)
        # The root makes the last of the way count most.
        far, outside = xp.sqrt(xp.minimum(gaps / self.span, 1)) * self.weight, gaps * self.decisive
        return total(far), total(outside) == 0


def rows_of(array: Any) -> list[Any]:
    """Along the last axis but one. Compiled, a few slices combine several times faster than a reduction."""
    return [array[..., row, :] for row in range(array.shape[-2])]


def total(array: Any) -> Any:
    return reduce(operator.add, rows_of(array))


def blank(count: int) -> Array:
    """The stacked fields of that many goals that say nothing."""
    stacked = np.zeros((len(Goals._fields), MAX_COLUMNS, count), np.float32)
    Goals(*stacked).span[:] = 1
    return stacked


def fit(skill: Skill, usual: Array, span: Array, ignored: Array) -> Array | None:
    """Against the `usual` observations of a life. None if the examples do not describe one goal."""
    assert skill.examples is not None
    least, most = skill.examples.min(0), skill.examples.max(0)
    margin = MARGIN * (most - least) + LEAST_MARGIN * span
    low, high, sides = least - margin, most + margin, list(dict.fromkeys(skill.columns))
    inside = (usual >= low) & (usual <= high)
    shares, held = inside.mean(0), inside[:, sides].all(1)
    for column in shares.argsort(stable=True).tolist():
        if shares[column] >= COMMON or len(sides) == MAX_COLUMNS:
            break
        counts = shares[column] < RARE or 2 * inside[held, column].sum() < held.sum()
        if counts and not ignored[column] and column not in sides:
            sides, held = [*sides, column], held & inside[:, column]
    decisive = list(skill.columns) or sides
    met = inside[:, decisive].all(1)
    if met.mean() > VAGUE or _hollow(skill.examples[:, decisive], usual[met][:, decisive], span[decisive]):
        return None
    weight, goal = np.log(shares[sides].clip(RAREST)) ** 2, blank(1)
    goal[:, : len(sides), 0] = Goals(
        sides, low[sides], high[sides], span[sides], weight / weight.sum(), np.isin(sides, decisive)
    )
    return goal


def _hollow(examples: Array, inside: Array, span: Array) -> bool:
    """Most of what the box holds is far from every example, as when they show two goals."""
    if len(inside) < SAMPLE // 4:
        return False
    examples, inside = (rows[:: 1 + len(rows) // SAMPLE] / span for rows in (examples, inside))
    among, beyond = (abs(rows[:, None] - examples).max(-1) for rows in (examples, inside))
    spacing = np.median(np.sort(among, axis=1)[:, 1])
    return bool(np.median(beyond.min(1)) > max(4 * spacing, HOLLOW * among.max(), 4 * LEAST_MARGIN))
