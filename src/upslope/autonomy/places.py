"""A rough map: places are cells on the columns that change slowly, joined where the robot has walked."""

import numpy as np

from upslope.autonomy.curiosity import CELLS
from upslope.core.lesson import Array

HELD, SLOW, MOST = 3, 0.2, 4
"""With one action held that long, a slow column's squared change is under that share of its variance.
Of those, only so many make a place."""
SAMPLE, GLIMPSE = 500, 15


def slow_columns(before: Array, after: Array, action: Array, ignored: Array) -> Array:
    """Marks those of consecutive steps that say where the robot is, and not which way it faces.

    Each action counts the same, so that the answer does not depend on the robot's habits.
    """
    runs = np.lib.stride_tricks.sliding_window_view(action, HELD)
    starts = np.flatnonzero((runs == runs[:, :1]).all(1))
    groups = (starts[action[starts] == each][-SAMPLE:] for each in np.unique(action[starts]))
    changes = [((after[rows + HELD - 1] - before[rows]) ** 2).mean(0) for rows in groups]
    some = after[:: 1 + len(after) // (8 * SAMPLE)]
    variance, unusual = some.var(0), (some != np.median(some, 0)).sum(0)
    # A thing that was only glimpsed has had no chance to show how quickly it changes.
    pace = np.mean(changes or [variance], 0) / np.maximum(variance, 1e-12) + GLIMPSE / unusual.clip(1)
    pace[ignored | (variance < 1e-12)] = np.inf
    return np.asarray((pace < max(SLOW, 2 * pace.min())) & (pace.argsort(stable=True).argsort() < MOST))


def hops(route: Array, joined: Array, ends: list[Array]) -> Array:
    """For each place and each of `ends`, the fewest moves there, or NaN. Every way is taken to lead back.

    `route` is the places in the order of their visits, and `joined` marks those that lead on to the next.
    """
    from scipy.sparse import csgraph, csr_array

    moves = np.flatnonzero(joined[:-1] & (route[:-1] != route[1:]))
    # The graph holds only the places visited, which are few.
    visited = np.unique(np.concat([route[moves], route[moves + 1], *ends]))
    pairs = visited.searchsorted(route[np.array([[moves, moves + 1], [moves + 1, moves]]).reshape(2, -1)])
    ways = csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(visited),) * 2)
    found = np.full((CELLS, len(ends)), np.nan, np.float32)
    for column, places in enumerate(ends):
        if len(places):
            lengths = csgraph.dijkstra(
                ways, indices=visited.searchsorted(places), unweighted=True, min_only=True
            )
            found[visited, column] = np.where(np.isfinite(lengths), lengths, np.nan)
    return found


def haunts(route: Array, happened: Array) -> Array:
    """The places where it happened at least half as regularly as anywhere."""
    rates = np.bincount(route, happened, CELLS) / (np.bincount(route, minlength=CELLS) + 5)
    return np.flatnonzero(rates > rates.max() / 2)
