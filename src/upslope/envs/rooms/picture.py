"""Rooms as an RGB picture, from above."""

from functools import cache

import numpy as np

from upslope.core.lesson import Array
from upslope.envs.rooms import plan

PIXELS_A_METRE, RADIUS = 40, 0.2
INK, ROBOT = (40, 44, 52), (240, 180, 20)
PAINTS = (215, 50, 45), (40, 100, 215), (150, 105, 60), (70, 160, 95)
_X = (np.arange(plan.WIDTH * PIXELS_A_METRE) + 0.5) / PIXELS_A_METRE
_Y = (plan.DEPTH - (np.arange(plan.DEPTH * PIXELS_A_METRE) + 0.5) / PIXELS_A_METRE)[:, None]


def _disc(x: float, y: float, radius: float) -> Array:
    return np.asarray((_X - x) ** 2 + (_Y - y) ** 2 <= radius**2)


def _box(left: float, bottom: float, right: float, top: float) -> Array:
    return np.asarray((left <= _X) & (right >= _X) & (bottom <= _Y) & (top >= _Y))


@cache
def floor_plan() -> Array:
    rooms = plan.room_of(np.stack(np.broadcast_arrays(_X, _Y), -1))
    picture = (232 + 18 * plan.FLOORS[rooms]).astype(np.uint8)
    for thing, radius in ((plan.CHARGER, plan.MAT), (plan.RED, 0.16), (plan.BLUE, 0.16)):
        picture[_disc(float(plan.THINGS[thing, 0]), float(plan.THINGS[thing, 1]), radius)] = PAINTS[thing]
    picture[_box(*plan.SOLIDS[-1])] = PAINTS[plan.TABLE]
    for wall in plan.WALLS:
        picture[_box(*wall)] = INK
    return np.asarray(picture)


def draw(state: Array) -> Array:
    """The robot with its field of view, the screen, and bars for charge and heat."""
    x, y, heading, _, bump, battery, heat, _, *flicker = state.tolist()
    picture, dx, dy = floor_plan().copy(), _X - x, _Y - y
    ahead = dx * np.cos(heading) + dy * np.sin(heading) > np.cos(plan.SECTORS[-1]) * np.hypot(dx, dy)
    view = ahead & _disc(x, y, 4 * RADIUS)
    picture[view] = 0.75 * picture[view] + 0.25 * np.array(ROBOT)
    for pixel, value in enumerate(flicker):
        picture[_box(0.8 + 0.2 * pixel, 0.06, 1 + 0.2 * pixel, 0.25)] = round(128 + 127 * value)
    picture[_disc(x, y, RADIUS + 0.04)] = PAINTS[plan.RED] if bump else INK
    picture[_disc(x, y, RADIUS)] = ROBOT
    picture[_disc(x + 0.13 * np.cos(heading), y + 0.13 * np.sin(heading), 0.07)] = INK
    for bottom, level, paint in ((0.45, battery, PAINTS[plan.CHARGER]), (0.2, heat, PAINTS[plan.RED])):
        picture[_box(10.3, bottom, 11.8, bottom + 0.15)] = 255
        picture[_box(10.3, bottom, 10.3 + 1.5 * level, bottom + 0.15)] = paint
    return picture
