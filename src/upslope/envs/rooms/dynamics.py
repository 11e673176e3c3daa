"""How the robot moves, and what it senses."""

from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from pydantic import Field

from upslope.core.lesson import Array
from upslope.core.protocols import Step
from upslope.core.settings import Count, Settings
from upslope.envs.rooms import plan

WAIT, FORWARD, LEFT, RIGHT = range(4)
X, Y, HEADING, MOTION, BUMP, BATTERY, HEAT, HEIGHT, FLICKER = range(9)
"""A state's columns. The screen takes the last `PIXELS`."""
PIXELS = 12
TURN, SLIP, BUMPER = np.pi / 8, 0.03, 0.15
CHARGING, CRAWL = 0.03, 0.5
WARMING = np.array([-0.03, 0.004, 0.001, 0.001], np.float32)
DIMMEST = 0.4
"""How bright a thing is at the limit of sight. It is 1 at the robot."""

NAMES = (
    *(f"range {round(np.degrees(angle))}" for angle in plan.RAYS),
    *(
        f"{colour} {side}"
        for colour in plan.COLOURS
        for side in ("far right", "right", "just right", "ahead", "just left", "left", "far left")
    ),
    *(f"{colour} brightness" for colour in plan.COLOURS),
    *("floor red", "floor green", "floor blue", "beacon ahead", "beacon left", "beacon distance"),
    *("motion", "bump", "battery", "heat", "height"),
    *(f"screen {pixel}" for pixel in range(PIXELS)),
)
"""Of an observation's columns."""


class RoomsSettings(Settings):
    """A wheeled robot in six rooms, with two balls, a table and a charger. It has no reward and no end."""

    noise: bool = False
    """The screen in one room shows pure noise."""
    stride: Annotated[float, Field(ge=0.05, le=0.5)] = 0.3
    """Metres in one step forward (assumed). With a flat battery or hot motors it is half of that."""
    battery_steps: Count = 3000
    """Steps for which a full battery lasts (assumed)."""
    time_limit: Count = 1000
    """Steps in an episode, for trainers that need one. A life has no limit."""


def luck(key: Any, count: int) -> Any:
    """Numbers in [0, 1), by an integer hash. JAX's generator would cost more than the rest of a step."""
    bits = key[0] + (key[1] | 1) * np.arange(1, count + 1, dtype=np.uint32)
    for factor in (0x7FEB352D, 0x846CA68B):
        bits = (bits ^ (bits >> 16)) * np.uint32(factor)
    return (bits >> 8).astype(np.float32) / 2**24


def ranges(point: Any, angles: Any) -> Any:
    """The distance to the first solid in each direction."""
    per_x, per_y = (1 / (along[:, None] + 1e-9) for along in (jnp.cos(angles), jnp.sin(angles)))
    left, bottom, right, top = plan.SOLIDS.T
    xs = (left - point[0]) * per_x, (right - point[0]) * per_x
    ys = (bottom - point[1]) * per_y, (top - point[1]) * per_y
    enters = jnp.maximum(jnp.minimum(*xs), jnp.minimum(*ys))
    leaves = jnp.minimum(jnp.maximum(*xs), jnp.maximum(*ys))
    return jnp.where((enters <= leaves) & (enters > 0), enters, plan.WIDTH).min(-1)


def wrapped(angle: Any) -> Any:
    return (angle + np.pi) % (2 * np.pi) - np.pi


class Sightings(NamedTuple):
    """Of each thing, and then the range finders' readings."""

    distance: Any
    bearing: Any
    seen: Any
    ranges: Any


def sightings(state: Any) -> Sightings:
    offsets = plan.THINGS - state[:2]
    distance, direction = jnp.sqrt((offsets**2).sum(-1)), jnp.arctan2(offsets[:, 1], offsets[:, 0])
    found = ranges(state[:2], jnp.concat([direction, state[HEADING] + plan.RAYS]))
    bearing = wrapped(direction - state[HEADING])
    clear = found[: len(distance)] >= distance - np.hypot(*plan.SIZES.T) - 1e-3
    seen = clear & (distance < plan.SIGHT) & (abs(bearing) < plan.SECTORS[-1])
    return Sightings(distance, bearing, seen, found[len(distance) :])


class Rooms(NamedTuple):
    numbers: Any
    """The screen's strength, the stride, and what a step takes from the battery."""

    @property
    def deterministic(self) -> bool:
        return False

    @property
    def parameters(self) -> dict[str, int]:
        return {}

    def reset(self, key: Any) -> Any:
        """On the charger, half full."""
        middle = np.pad(plan.THINGS[plan.CHARGER], (0, 1))
        pose = middle + (2 * luck(key, 3) - 1) * np.array([0.4, 0.4, np.pi])
        return jnp.concatenate([pose, (np.arange(MOTION, FLICKER + PIXELS) == BATTERY) / 2], dtype=np.float32)

    def step(self, state: Any, action: Any, key: Any) -> Step:
        (noise, stride, drain), drawn = self.numbers, 2 * luck(key, 1 + PIXELS) - 1
        heading, moves = state[HEADING], action != WAIT
        stride *= jnp.where((state[BATTERY] <= 0) | (state[HEAT] >= 1), CRAWL, 1)
        bump = (action == FORWARD) & (ranges(state[:2], heading[None])[0] < stride + BUMPER)
        way = jnp.stack([jnp.cos(heading), jnp.sin(heading)])
        point = state[:2] + ((action == FORWARD) & ~bump) * stride * way
        heading = wrapped(
            heading + TURN * (1 * (action == LEFT) - (action == RIGHT)) + moves * SLIP * drawn[0]
        )
        docked = ((point - plan.THINGS[plan.CHARGER]) ** 2).sum() < plan.MAT**2
        battery = (state[BATTERY] + jnp.where(docked, CHARGING, -drain)).clip(0, 1)
        heat = (state[HEAT] + jnp.asarray(WARMING)[action]).clip(0, 1)
        body = jnp.stack([heading, moves, bump, battery, heat, 0], dtype=np.float32)
        flicker = noise * (plan.room_of(point) == plan.SCREEN_ROOM) * drawn[1:]
        return Step(jnp.concat([point, body, flicker]), jnp.float32(0), jnp.bool(False), jnp.bool(False))

    def observe(self, state: Any) -> Any:
        distance, bearing, seen, found = sightings(state)
        sectors = (
            seen[:, None] & (bearing[:, None] >= plan.SECTORS[:-1]) & (bearing[:, None] < plan.SECTORS[1:])
        )
        brightness = seen * (1 - (1 - DIMMEST) * distance / plan.SIGHT)
        home = bearing[plan.CHARGER]
        beacon = jnp.stack([jnp.cos(home), jnp.sin(home), distance[plan.CHARGER] / plan.WIDTH])
        floor = jnp.asarray(plan.FLOORS)[plan.room_of(state)]
        parts = [(found / plan.SIGHT).clip(max=1), sectors.ravel(), brightness, floor, beacon, state[MOTION:]]
        return jnp.concatenate(parts, dtype=np.float32)

    def place(self, states: Array) -> Array:
        return states[..., :2]


def build(settings: RoomsSettings) -> Rooms:
    return Rooms(np.array([settings.noise, settings.stride, 1 / settings.battery_steps], np.float32))
