"""The rules of Key-Lock, as pure JAX functions."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from upslope.core.lesson import Array
from upslope.core.protocols import Step
from upslope.envs.key_lock import grid as maps
from upslope.envs.key_lock.grid import MAX_ITEMS, MOVES, Grid

KEYS, LOCKS = slice(0, MAX_ITEMS), slice(MAX_ITEMS, None)


class KeyLock(NamedTuple):
    """A map as arrays, so that all maps of one size share compiled code.

    A state is ten integers: row, column, then whether each of four keys and four locks is still there.
    """

    surroundings: Any
    """For each cell and direction: the edge or an obstacle, an obstacle, a pit, a pit two cells away."""
    items: Any
    """The (row, column) of four keys and then four locks."""
    first: Any

    @property
    def deterministic(self) -> bool:
        return True

    @property
    def parameters(self) -> dict[str, int]:
        return {}

    def reset(self, key: Any) -> jax.Array:
        return jnp.asarray(self.first)

    def step(self, state: Any, action: Any, key: Any) -> Step:
        blocked, _, fell, _ = self.surroundings[state[0], state[1], :, action]
        position = state[:2] + jnp.where(blocked, 0, jnp.asarray(MOVES)[action])
        keys, locks = self._done(state)
        usable = (np.arange(2 * MAX_ITEMS) < MAX_ITEMS) | (keys > locks)
        met = (state[2:] > 0) & usable & (self.items == position).all(-1)
        remaining = state[2:] - met
        reward = jnp.where(met[KEYS].any(), maps.KEY_REWARD, maps.STEP_REWARD)
        reward = jnp.where(met[LOCKS].any(), maps.LOCK_REWARD, reward)
        reward = jnp.where(fell, maps.PIT_REWARD, reward)
        finished = ~remaining.any()
        return Step(jnp.concat([position, remaining]), reward.astype(jnp.float32), fell | finished, finished)

    def observe(self, state: Any) -> jax.Array:
        offsets = (state[:2] + MOVES)[:, None] - self.items
        distance = jnp.where(state[2:] > 0, jnp.sqrt((offsets**2).sum(-1)), jnp.inf)
        nearest = distance.reshape(len(MOVES), 2, MAX_ITEMS).min(-1).T
        _, obstacle, pit, far_pit = self.surroundings[state[0], state[1]]
        beside = (nearest == 0).any(0)
        nearest = jnp.where(nearest < jnp.inf, nearest, 0).ravel()
        return jnp.concat([nearest, obstacle, beside, pit, far_pit, self._done(state)]).astype(jnp.float32)

    def place(self, states: Array) -> Array:
        return states[:, 1::-1]

    def _done(self, state: Any) -> jax.Array:
        """Keys taken and locks opened."""
        return jnp.sum((self.first - state)[2:].reshape(2, MAX_ITEMS), axis=-1)


def build(grid: Grid) -> KeyLock:
    edge = "|"
    padded = np.pad(grid.cells, 2, constant_values=edge)
    near, far = (
        np.stack([np.roll(padded, tuple(-reach * move), (0, 1))[2:-2, 2:-2] for move in MOVES], axis=-1)
        for reach in (1, 2)
    )
    flags = [np.isin(near, [edge, maps.OBSTACLE]), near == maps.OBSTACLE, near == maps.PIT, far == maps.PIT]
    found = [grid.find(maps.KEY), grid.find(maps.LOCK)]
    items = np.concat([np.pad(cells, ((0, MAX_ITEMS - len(cells)), (0, 0))) for cells in found])
    present = [np.arange(MAX_ITEMS) < len(cells) for cells in found]
    return KeyLock(np.stack(flags, axis=2), items, np.concat([grid.find(maps.START)[0], *present]))


def upper_bounds(grid: Grid) -> Array:
    """The largest value of each observation."""
    reach = np.hypot(len(grid.rows) + 1, len(grid.rows[0]) + 1)
    return np.repeat([reach, 1, MAX_ITEMS], [8, 16, 2]).astype(np.float32)
