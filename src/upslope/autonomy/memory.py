"""What the robot remembers, in a fixed amount of room."""

from typing import Any, NamedTuple

import numpy as np

from upslope.autonomy import curiosity, places
from upslope.autonomy.brain import scaled
from upslope.core.lesson import Array

MEMORY = 200 * 2**20
USUAL, RECENT, FEW = 2048, 4096, 512
"""Places for usual observations, for the latest steps of attempts, and for steps that eased a drive."""
BATCH = 48
PRACTISED, EASED = 16, 2
"""Rows at the head of a batch that come from those two, once there are any."""
FITTED, SCARCE, STRETCH = 4000, 50, 0.2
NOISY = 1.6
"""A column is noise if its mean squared change in one step is over this multiple of its variance."""


class Steps(NamedTuple):
    """Transitions, with any leading axes."""

    before: Any
    after: Any
    mask: Any
    """Which actions are legal after it."""
    action: Any
    ended: Any
    """1 if the environment terminated, and −1 if it was reset for another reason."""
    skill: Any
    """The slot of the skill that was acting, or −1."""
    outcome: Any
    """1 if that attempt succeeded."""
    view: Any
    """The cell that it led to. In a batch, that cell's novelty instead."""
    place: Any
    """The same, on the columns that change slowly."""

    @staticmethod
    def of(rows: Any, columns: int) -> Steps:
        parts = rows[..., :columns], rows[..., columns : 2 * columns], rows[..., 2 * columns : -6]
        return Steps(*parts, *(rows[..., column] for column in range(-6, 0)))


class Ring:
    def __init__(self, *shape: int, dtype: Any = np.float32) -> None:
        self.rows, self.added = np.zeros(shape, dtype), 0

    @property
    def held(self) -> Array:
        return self.rows[: self.added]

    def add(self, rows: Array) -> Array:
        """Gives their numbers, counted from the first row ever added."""
        numbers = np.arange(self.added, self.added + len(rows))
        self.rows[numbers % len(self.rows)], self.added = rows, self.added + len(rows)
        return numbers


class Memory:
    def __init__(self, ignored: Array, actions: int, state_size: int, capacity: int) -> None:
        """`ignored` marks the columns that say nothing about where the robot is."""
        columns, self.ignored = len(ignored), ignored
        width = 2 * columns + actions + 6
        capacity = min(capacity, MEMORY // (4 * (width + state_size)))
        self.columns, self.steps, self.states = columns, Ring(capacity, width), Ring(capacity, state_size)
        self.practised, self.eased = Ring(min(RECENT, capacity), dtype=int), Ring(FEW, dtype=int)
        self.visits = np.zeros(2 * curiosity.CELLS, np.float32)
        self.sights, self.filled = np.zeros((USUAL, columns), np.float32), np.zeros(USUAL, bool)
        self.hops = np.zeros(0)
        """For each place, as `chart` last found them."""
        self.bounds = np.full((2, columns), [[np.inf], [-np.inf]], np.float32)
        self.scale = np.array(
            [np.zeros(columns), np.ones(columns), np.ones(columns), np.zeros(columns)], np.float32
        )

    @property
    def held(self) -> Steps:
        return Steps.of(self.steps.held, self.columns)

    @property
    def usual(self) -> Array:
        """One observation for each cell visited, so that a place where the robot lingers counts once."""
        return np.asarray(self.sights[self.filled])

    def add(self, steps: Steps, states: Array, eased: Array) -> float:
        """The cells are filled in here. Gives the mean novelty of the places that the steps led to."""
        cells = self._cells(steps.after)
        rows = np.empty((len(cells), self.steps.rows.shape[1]), np.float32)
        for part, values in zip(Steps.of(rows, self.columns), (*steps[:-2], *cells.T), strict=True):
            part[...] = values
        numbers = self.steps.add(rows)
        self.states.add(states)
        if steps.skill >= 0:
            self.practised.add(numbers)
        if eased.any():
            # The step before relief matters most, and a long charge must not crowd it out.
            self.eased.add(numbers[eased][:1])
        np.add.at(self.visits, cells, 1)
        self.sights[cells[:, 0] % USUAL], self.filled[cells[:, 0] % USUAL] = steps.after, True
        return float(curiosity.novelty(self.visits[cells[:, 1]]).sum() / len(cells))

    def haunts(self, steps: Steps, happened: Array) -> Array:
        """The places where it usually happened, given at which of those steps it did."""
        return places.haunts(steps.place.astype(int) - curiosity.CELLS, happened)

    def chart(self, ends: list[Array]) -> None:
        """Find the ways to each of those sets of places."""
        route, joined = self.held.place.astype(int) - curiosity.CELLS, self.held.ended == 0
        joined[(self.steps.added - 1) % len(joined)] = False
        self.hops = places.hops(route, joined, ends)

    def batches(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Each batch holds the steps that followed those of the one before. Also gives their hops."""
        draws, newest, held = rng.random(BATCH), self.steps.added - 1, len(self.steps.held)
        lasts = newest - (draws * held).astype(int)
        for ring, part in (
            (self.practised, slice(PRACTISED)),
            (self.eased, slice(PRACTISED, PRACTISED + EASED)),
        ):
            if ring.added:
                lasts[part] = ring.held[(draws[part] * len(ring.held)).astype(int)] + rng.integers(count // 2)
        lasts = lasts.clip(newest - held + count + 1, newest)
        rows = self.steps.rows.take((lasts + np.arange(-count, 1)[:, None]) % held, 0)
        steps = Steps.of(rows, self.columns)
        hops = self.hops[steps.place.astype(int) - curiosity.CELLS]
        hops[:-1][steps.ended[:-1] != 0] = np.nan
        rows[..., -2:] = curiosity.novelty(self.visits[rows[..., -2:].astype(int)])
        return rows[1:], hops

    def sample(self, count: int) -> tuple[Steps, Array]:
        """Up to that many steps, evenly spaced, and the states that they led to."""
        stride = 1 + len(self.steps.held) // count
        return Steps.of(self.steps.held[::stride], self.columns), self.states.held[::stride]

    def latest(self, count: int) -> tuple[Steps, Array]:
        """Up to that many steps in a row, and the states that they led to."""
        held = len(self.steps.held)
        rows = np.arange(self.steps.added - min(count, held), self.steps.added) % held
        return Steps.of(self.steps.rows[rows], self.columns), self.states.rows[rows]

    def rescale(self, examples: list[Array], anew: bool) -> None:
        """Spans follow all that was seen or shown, and centres move only `anew`. Visits are recounted."""
        seen = np.vstack([self.usual, *examples])
        self.bounds = np.array(
            [np.minimum(self.bounds[0], seen.min(0)), np.maximum(self.bounds[1], seen.max(0))]
        )
        span = np.where(self.bounds[1] > self.bounds[0], self.bounds[1] - self.bounds[0], 1)
        if not anew and (abs(span / self.scale[1] - 1) < STRETCH).all():
            return
        steps = self.sample(FITTED)[0]
        # For steps that are independent, this is twice the variance.
        change, variance = ((steps.after - steps.before) ** 2).mean(0), steps.after.var(0)
        whole = self.held
        slow = places.slow_columns(whole.before, whole.after, whole.action, self.ignored)
        scarce = (steps.after != steps.before).sum(0) < SCARCE
        self.scale[1:] = span, scarce | (change <= NOISY * variance), slow
        self.scale[0] = self.usual.mean(0) if anew else self.scale[0]
        self.steps.held[:, -2:] = cells = self._cells(whole.after)
        self.visits = np.bincount(cells.ravel(), minlength=len(self.visits)).astype(np.float32)
        self.filled[:] = False
        self.sights[cells[:, 0] % USUAL] = whole.after
        self.filled[cells[:, 0] % USUAL] = True

    def _cells(self, observations: Array) -> Array:
        inputs = scaled(self.scale, observations)
        views = curiosity.cell(inputs * (self.scale[2] * ~self.ignored))
        return np.stack([views, curiosity.CELLS + curiosity.bins(inputs[:, self.scale[3] > 0])], 1)

    def state(self) -> Any:
        return {name: vars(part) if isinstance(part, Ring) else part for name, part in vars(self).items()}

    def load(self, state: Any) -> None:
        for name, part in state.items():
            if isinstance(part, dict):
                vars(getattr(self, name)).update(part)
            else:
                setattr(self, name, part)
