"""The scripted baseline: from the middle of one room to the next, by a map and the true pose."""

from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np

from upslope.core.lesson import Array
from upslope.envs.rooms import dynamics, plan

TOUR = np.array([4, 5, 3, 1, 0, 2])
CELL, ARRIVED, BERTH = 0.1, 0.6, 0.45


@cache
def headings() -> Array:
    """For each stop of the tour and each cell of the floor, the way to go."""
    from scipy import ndimage

    axes = (np.arange(CELL / 2, size, CELL) for size in (plan.WIDTH, plan.DEPTH))
    points = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    room = plan.clearance(points)
    toll = np.where(room < 0, 1e3, 1 + 20 * (BERTH - room).clip(0))
    far = np.linalg.norm(points - plan.CENTRES[TOUR][:, None, None], axis=-1)
    cost = np.where(far < ARRIVED / 2, 0, 1e6)
    cross = ndimage.generate_binary_structure(2, 1)[None]
    while True:
        straight = ndimage.minimum_filter(cost, footprint=cross) + toll
        slanting = ndimage.minimum_filter(cost, size=(1, 3, 3)) + np.sqrt(2) * toll
        if ((lower := np.minimum(cost, np.minimum(straight, slanting))) == cost).all():
            break
        cost = lower
    along, across = np.gradient(cost, axis=(1, 2))
    return np.asarray(np.arctan2(-across, -along), np.float32)


def patrol(state: Any, stop: Any) -> tuple[Any, Any]:
    """The action, and the stop of the tour that the robot is now bound for."""
    arrived = ((state[:2] - jnp.asarray(plan.CENTRES[TOUR])[stop]) ** 2).sum() < ARRIVED**2
    stop, (i, j) = (stop + arrived) % len(TOUR), (state[:2] / CELL).astype(int)
    error = dynamics.wrapped(jnp.asarray(headings())[stop, i, j] - state[dynamics.HEADING])
    turn = jnp.where(error > 0, dynamics.LEFT, dynamics.RIGHT)
    return jnp.where(abs(error) < 1.1 * dynamics.TURN, dynamics.FORWARD, turn), stop
