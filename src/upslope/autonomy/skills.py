"""Skills as users define them: by example observations, or as sequences of other skills."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from upslope.autonomy.settings import MAX_SKILLS
from upslope.core.errors import InputError, cause, unknown
from upslope.core.lesson import Array

FEWEST, MOST = 5, 10_000
"""Examples of one goal."""
MAX_COLUMNS, MAX_STAGES, MAX_NAME, MAX_BYTES = 8, 16, 60, 64 * 2**20
KEYS = ("examples", "columns", "sequence")
PROPOSED = "proposed-"
"""How the names of the robot's own skills begin."""


class Skill(NamedTuple):
    name: str
    examples: Array | None = None
    """As the networks see observations."""
    columns: tuple[int, ...] = ()
    """Those that decide whether the goal is met. By default, all on which the examples stand out."""
    sequence: tuple[str, ...] = ()
    origin: str = "given"
    """`given`, `shipped` with the environment, or `proposed`."""
    about: str = ""
    states: Array | None = None
    """Where the robot was in each example, if it collected them itself."""


def defined(name: Any, table: Any, encode: Callable[[Any], Array], folder: Path = Path()) -> Skill:
    """From a table of a skills file, or from the examples alone. `encode` takes one observation."""
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME):
        raise InputError(f"A skill's name is printable text of 1 to {MAX_NAME} characters, not {name!r:.80}.")
    if name.startswith(PROPOSED):
        raise InputError(
            f"Skill {name!r}: names that begin with {PROPOSED!r} are the robot's. Choose another."
        )
    table = table if isinstance(table, Mapping) else {"examples": table}
    try:
        if strange := [key for key in table if key not in KEYS]:
            raise unknown("key", str(strange[0]), KEYS)
        if ("sequence" in table) == ("examples" in table) or {"sequence", "columns"} <= table.keys():
            raise InputError("give either examples, perhaps with columns, or a sequence.")
        if "sequence" in table:
            return Skill(name, sequence=_listed(table, "sequence", str, "names of skills"))
        examples = _examples(table["examples"], encode, folder)
        columns = _listed(table, "columns", int, "whole numbers") if "columns" in table else ()
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"it names {len(columns):,} columns, and a goal has at most {MAX_COLUMNS}.")
        if outside := [column for column in columns if not 0 <= column < examples.shape[1]]:
            raise InputError(f"there is no column {outside[0]}. They run from 0 to {examples.shape[1] - 1}.")
        return Skill(name, examples, columns)
    except InputError as error:
        raise InputError(f"Skill {name!r}: {error}") from None


def _listed(table: Mapping[str, Any], key: str, kind: type, words: str) -> tuple[Any, ...]:
    values = table[key]
    if not (isinstance(values, list | tuple | range) and values and all(type(v) is kind for v in values)):
        raise InputError(f"{key} should be a list of {words}, not {values!r:.80}.")
    return tuple(values)


def _examples(given: Any, encode: Callable[[Any], Array], folder: Path) -> Array:
    given = _read(folder / given) if isinstance(given, str | Path) else given
    if not (isinstance(given, list | tuple) or np.ndim(given)):
        raise InputError("examples should be a list of observations, or a .json or .npy file of them.")
    if not FEWEST <= len(given) <= MOST:
        raise InputError(f"it has {len(given):,} examples, and needs from {FEWEST} to {MOST:,}.")
    rows = []
    for number, observation in enumerate(given, 1):
        try:
            rows.append(encode(observation))
        except (TypeError, ValueError) as error:
            raise InputError(f"example {number} does not fit the environment: {error}.") from None
    return np.array(rows, np.float32)


def _read(path: Path) -> Any:
    if path.suffix.lower() not in (".json", ".npy"):
        raise InputError(f"{path} should be a .json or .npy file.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB, which is too large for examples.")
        return np.load(path, "r") if path.suffix.lower() == ".npy" else json.loads(path.read_bytes())
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (ValueError, EOFError, RecursionError) as error:
        raise InputError(f"{path} cannot be read ({cause(error)}).") from None


def stages(skills: Sequence[Skill]) -> dict[str, tuple[str, ...]]:
    """For each skill, the goals that it reaches in turn. Refuses skills that do not fit together."""
    parts: dict[str, tuple[str, ...]] = {}
    for skill in skills:
        if skill.name in parts:
            raise InputError(f"There is already a skill named {skill.name!r}. Give the new one another name.")
        parts[skill.name] = skill.sequence
    if len(parts) > MAX_SKILLS:
        raise InputError(f"{len(parts):,} skills are too many. A life holds at most {MAX_SKILLS}.")
    flat: dict[str, tuple[str, ...]] = {}
    for name in _parts_first(parts):
        flat[name] = tuple(goal for part in parts[name] for goal in flat[part]) or (name,)
        if len(flat[name]) > MAX_STAGES:
            raise InputError(f"Skill {name!r} has {len(flat[name]):,} stages. The most is {MAX_STAGES}.")
    return flat


def _parts_first(parts: Mapping[str, Iterable[str]]) -> list[str]:
    for name, sequence in parts.items():
        if missing := [part for part in sequence if part not in parts]:
            others = ", ".join(other for other in parts if other != name) or "none"
            raise InputError(
                f"Skill {name!r} names the unknown skill {missing[0]!r}. The others are: {others}."
            )
    try:
        return list(TopologicalSorter(parts).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(f"Skill {cycle[0]!r} names itself: {' → '.join(cycle)}.") from None
