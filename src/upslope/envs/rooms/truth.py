"""The skills that Rooms ships: their examples, and their true tests, which the robot never sees."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from upslope.core.lesson import Array
from upslope.envs.rooms import dynamics, plan

GOALS = ("stop", "face", "approach", "table", "face-blue", "approach-blue")
SEQUENCES = {"face-then-approach": ("face", "approach")}
DEFAULT = ("stop", "face", "approach", "table", "face-then-approach")
SUBJECTS = np.array([plan.RED, plan.RED, plan.RED, plan.TABLE, plan.BLUE, plan.BLUE])
"""The thing that each goal is about."""
FACING, BESIDE = np.radians(15), 0.9
EXAMPLES, POSES = 30, 100_000
CARE = 0.75
"""Examples lie this far inside the true tolerances, as a person would show them."""


def reached(state: Any, tolerance: float = 1) -> Any:
    """Whether each of `GOALS` is truly met."""
    distance, bearing, seen, _ = dynamics.sightings(state)
    faces, beside = (
        seen & (abs(bearing) < tolerance * FACING),
        seen & (distance < tolerance * BESIDE) & (abs(bearing) < tolerance * FACING),
    )
    stopped, up = seen[plan.RED] & (state[dynamics.MOTION] == 0), state[dynamics.HEIGHT] > 0
    return jnp.stack([stopped, faces[plan.RED], beside[plan.RED], up, faces[plan.BLUE], beside[plan.BLUE]])


def poses(rng: np.random.Generator, count: int) -> Array:
    """States spread evenly over the free floor, with any heading, charge and heat."""
    states = np.zeros((2 * count, dynamics.FLICKER + dynamics.PIXELS), np.float32)
    states[:, :3] = rng.uniform((0, 0, -np.pi), (plan.WIDTH, plan.DEPTH, np.pi), (2 * count, 3))
    states[:, dynamics.MOTION] = rng.random(2 * count) < 0.75
    states[:, [dynamics.BATTERY, dynamics.HEAT]] = rng.uniform((0.4, 0), (1, 0.6), (2 * count, 2))
    return np.asarray(states[plan.clearance(states[:, :2]) > dynamics.BUMPER][:count])


@cache
def _survey() -> tuple[Array, Array, Array]:
    """Many states; whether each is an example of each goal; and whether it is a start for it."""

    def judged(state: Any) -> Any:
        return reached(state, CARE), dynamics.sightings(state).seen[SUBJECTS] & ~reached(state)

    states = poses(np.random.default_rng(0), POSES)
    shown, starts = jax.jit(jax.vmap(judged))(states)
    return states, np.asarray(shown), np.asarray(starts)


def examples(goal: str) -> Array:
    """States in which the goal is met."""
    states, shown, _ = _survey()
    if goal != "table":
        return np.asarray(states[shown[:, GOALS.index(goal)]][:EXAMPLES])
    lifted, rng = states[:EXAMPLES].copy(), np.random.default_rng(0)
    lifted[:, :2] = plan.THINGS[plan.TABLE] + plan.SIZES[plan.TABLE] * rng.uniform(-1, 1, (EXAMPLES, 2))
    towards = plan.THINGS[plan.TABLE] - lifted[:, :2]
    lifted[:, dynamics.HEADING] = np.arctan2(towards[:, 1], towards[:, 0]) + rng.uniform(-1.5, 1.5, EXAMPLES)
    lifted[:, dynamics.HEIGHT] = 1
    return lifted


def starts(goal: str) -> Array:
    """States to judge the skill from: anywhere that its subject is in sight and the goal is not yet met."""
    states, _, fit = _survey()
    return np.asarray(states[fit[:, GOALS.index(goal)]])
