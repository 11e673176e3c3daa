"""The flat, in metres. Every dimension is assumed.

3 | 4 | 5      3 has the blue ball, 5 the red ball and the table,
0 | 1 | 2      1 the charger and 0 the screen.
"""

from typing import Any

import numpy as np

SIDE, WIDTH, DEPTH = 4.0, 12.0, 8.0
DOOR, WALL = 1.4, 0.06
"""A doorway's width, and half of a wall's thickness."""
COLOURS = ("red", "blue", "table", "charger")
THINGS = np.array([(10.2, 6.5), (1.4, 6.6), (11.0, 5.1), (6.0, 0.7)], np.float32)
SIZES = np.array([(0.12, 0.12), (0.12, 0.12), (0.45, 0.35), (0, 0)], np.float32)
"""Half of each thing's width and depth. The charger is a mat, and blocks nothing."""
RED, BLUE, TABLE, CHARGER = range(4)
MAT = 0.7
"""The charger's radius."""
SCREEN_ROOM = 0
FLOORS = np.array([(0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1), (1, 0, 0), (0, 1, 0)], np.float32)
"""The colour of each room's floor."""
CENTRES = np.array([(x, y) for y in (2, 6) for x in (2, 6, 10)], np.float32)

SIGHT = 3.0
RAYS = np.radians([0, 22.5, -22.5, 45, -45, 90, -90, 135, -135, 180]).astype(np.float32)
"""The range finders, anticlockwise from straight ahead."""
SECTORS = np.radians([-102, -57, -34, -12, 12, 34, 57, 102]).astype(np.float32)
"""The edges of what each colour sensor sees."""


def _walls() -> list[tuple[float, float, float, float]]:
    jamb = (SIDE - DOOR) / 2
    lines = [(0, 0, WIDTH, 0), (0, DEPTH, WIDTH, DEPTH), (0, 0, 0, DEPTH), (WIDTH, 0, WIDTH, DEPTH)]
    across = [(0, SIDE, SIDE + jamb, SIDE), (2 * SIDE - jamb, SIDE, WIDTH, SIDE)]
    spans = (0, jamb), (SIDE - jamb, SIDE + jamb), (DEPTH - jamb, DEPTH)
    along = [(x, low, x, high) for x in (SIDE, 2 * SIDE) for low, high in spans]
    return [(a - WALL, b - WALL, c + WALL, d + WALL) for a, b, c, d in [*lines, *across, *along]]


WALLS = np.array(_walls(), np.float32)
SOLIDS = np.vstack([WALLS, np.hstack([THINGS - SIZES, THINGS + SIZES])[:CHARGER]])
"""Rectangles, as left, bottom, right and top."""


def clearance(points: Any) -> Any:
    """From each point to the nearest solid, along an axis. It is negative inside one. NumPy or JAX."""
    xp, points = points.__array_namespace__(), points[..., None, :]
    return xp.maximum(SOLIDS[:, :2] - points, points - SOLIDS[:, 2:]).max(-1).min(-1)


def room_of(points: Any) -> Any:
    x, y = points[..., 0], points[..., 1]
    return 1 * (x > SIDE) + 1 * (x > 2 * SIDE) + 3 * (y > SIDE)
