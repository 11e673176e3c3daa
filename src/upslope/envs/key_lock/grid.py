"""Key-Lock maps, read from text."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from upslope.core.errors import InputError, unknown
from upslope.core.lesson import Array

FLOOR, OBSTACLE, PIT, START, KEY, LOCK = CELLS = tuple(".#OSKL")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)], np.int32)
"""Up, right, down and left, as changes of row and column."""
STEP_REWARD, PIT_REWARD, KEY_REWARD, LOCK_REWARD = -10, -400, 500, 1000
MAX_SIDE = 256
MAX_ITEMS = 4
MAX_BYTES = 1 << 20
BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "maps").glob("*.txt"))}
COPIES: ContextVar[Mapping[str, Path] | None] = ContextVar("COPIES", default=None)
"""While a run is under way, its own copies of map files, which are read in place of the files named."""


@dataclass(frozen=True)
class Grid:
    rows: tuple[str, ...]

    @property
    def cells(self) -> Array:
        return np.array([list(row) for row in self.rows])

    @property
    def text(self) -> str:
        return "\n".join(self.rows) + "\n"

    def find(self, cell: str) -> Array:
        """The (row, column) of each such cell."""
        return np.argwhere(self.cells == cell).astype(np.int32)


def locate(name: str) -> Path:
    return BUILT_IN.get(name) or (COPIES.get() or {}).get(name) or Path(name)


def read(name: str) -> Grid:
    """A built-in map by its name, or a map file."""
    path = locate(name)
    try:
        if not path.is_file():
            raise (
                unknown("map", name, BUILT_IN)
                if path.stem == name
                else InputError(f"{name}: no such map file.")
            )
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{name} is too large: a map has at most {MAX_SIDE}×{MAX_SIDE} cells.")
        return parse(path.read_text(encoding="utf-8-sig"), name)
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None


def parse(text: str, source: str = "map") -> Grid:
    lines = {number: line.strip() for number, line in enumerate(text.splitlines(), 1) if line.strip()}
    if not lines:
        raise InputError(f"{source} is empty.")
    for number, line in lines.items():
        if strange := [cell for cell in line if cell.upper() not in CELLS]:
            raise InputError(
                f"{source}, line {number}: {strange[0]!r} is not a cell. "
                f"Use only {' '.join(CELLS)} (O is a letter)."
            )
    first, width = min(lines), len(lines[min(lines)])
    for number, line in lines.items():
        if len(line) != width:
            raise InputError(f"{source}, line {number}: {len(line)} cells, but line {first} has {width}.")
    if max(len(lines), width) > MAX_SIDE:
        raise InputError(f"{source} is {len(lines)}×{width}, but a map is at most {MAX_SIDE}×{MAX_SIDE}.")
    grid = Grid(tuple(line.upper() for line in lines.values()))
    _check_counts(grid.text, source)
    return grid


def _check_counts(text: str, source: str) -> None:
    starts, keys, locks = (text.count(cell) for cell in (START, KEY, LOCK))
    if starts != 1:
        raise InputError(f"{source} has {starts} starts (S), and needs exactly one.")
    if not 1 <= keys <= MAX_ITEMS or locks > MAX_ITEMS:
        raise InputError(
            f"{source} has {keys} keys (K) and {locks} locks (L). "
            f"It needs at least one key, and at most {MAX_ITEMS} of each."
        )
    if locks > keys:
        raise InputError(f"{source} cannot be finished: it has {locks} locks (L) but only {keys} keys (K).")
