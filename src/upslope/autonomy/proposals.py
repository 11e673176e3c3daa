"""Skills that the robot thinks of itself: rare sights that it has come upon again and again."""

from collections.abc import Iterator, Sequence

import numpy as np

from upslope.autonomy.goals import Goals
from upslope.autonomy.memory import Memory, Steps
from upslope.autonomy.repertoire import Repertoire
from upslope.autonomy.skills import PROPOSED, Skill
from upslope.core.lesson import Array

RARE, EXTREME = 0.08, 0.12
"""A sight is rare under the first share of usual ones. It is a column within the second of either bound."""
RETURNS, EXAMPLES, SEARCHED = 15, 30, 10_000
ALONGSIDE, OVERLAP = 4, 0.4
"""A sight is distinct from a goal if at most that share of its arrivals are within so many steps of it."""


def propose(memory: Memory, repertoire: Repertoire, names: Sequence[str]) -> Skill | None:
    """Of such sights, the most distinct from all goals, dropped ones too. `names` are the columns'."""
    from scipy.ndimage import maximum_filter1d

    (steps, states), goals = memory.latest(SEARCHED), Goals(*repertoire.goals)
    met = goals.judge(steps.after)[1][:, goals.decisive.any(0)]
    alongside = maximum_filter1d(met, 2 * ALONGSIDE + 1, axis=0)
    sights = [
        (alongside[arrivals].mean(0).max(initial=0), -len(arrivals), column, side, arrivals)
        for column, side, arrivals in _sights(memory, steps)
    ]
    if not sights:
        return None
    overlap, _, column, side, arrivals = min(sights, key=lambda sight: sight[:2])
    if overlap > OVERLAP:
        return None
    name = f"{PROPOSED}{1 + sum(skill.origin == 'proposed' for skill in repertoire.skills)}"
    about, chosen = f"{names[column]} is {side}", arrivals[:: 1 + len(arrivals) // EXAMPLES]
    return Skill(name, steps.after[chosen], (column,), (), "proposed", about, states[chosen])


def _sights(memory: Memory, steps: Steps) -> Iterator[tuple[int, str, Array]]:
    """A column, which end of it, and the steps that arrived there."""
    telling, lived = (memory.scale[2] > 0) & ~memory.ignored, (memory.usual, steps.before, steps.after)
    for bound, side in zip(memory.bounds, ("low", "high"), strict=True):
        usual, before, after = (abs(rows - bound) <= EXTREME * memory.scale[1] for rows in lived)
        arrived = after & ~before
        for column in np.flatnonzero((usual.mean(0) < RARE) & (arrived.sum(0) >= RETURNS) & telling).tolist():
            yield column, side, np.flatnonzero(arrived[:, column])
