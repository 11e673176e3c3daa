"""Settings as plain tables: from a TOML file, from dotted names, and one over another. It loads no JAX."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from upslope.core.errors import InputError
from upslope.envs.key_lock.grid import BUILT_IN

MAX_BYTES, MAX_DEPTH = 1 << 20, 32
Assignments = Mapping[str, Any] | Iterable[str]


def layered(file: str | Path | None, assignments: Assignments, flags: Mapping[str, Any]) -> dict[str, Any]:
    """One table from all three sources. A flag of None was not given."""
    table = merged(read(Path(file)) if file else {}, nested(assignments))
    return merged(table, {name: value for name, value in flags.items() if value is not None})


def read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 1024:,} kB, which is too large for settings.")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    _refuse_odd(table, str(path))
    return anchored(table, path.parent)


def _refuse_odd(value: Any, source: str, depth: int = 0) -> None:
    """TOML allows these, and Python's stack and file names do not."""
    if depth > MAX_DEPTH:
        raise InputError(f"{source:.200} nests lists or tables more than {MAX_DEPTH} deep.")
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{source:.200} holds a null character, in {value!r:.200}.")
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _refuse_odd(each, source, depth + 1)


def anchored(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A map or skills file that lies beside the file that names it is found from any working directory."""
    skills = table["life"].get("skills") if isinstance(table.get("life"), dict) else None
    if isinstance(skills, str) and skills.endswith(".toml") and os.path.isfile(folder / skills):  # noqa: PTH113
        table = merged(table, {"life": {"skills": str(folder / skills)}})
    name = table["env"].get("map") if isinstance(table.get("env"), dict) else None
    if isinstance(name, str) and name not in BUILT_IN and os.path.isfile(folder / name):  # noqa: PTH113
        return merged(table, {"env": {"map": str(folder / name)}})
    return table


def nested(assignments: Assignments) -> dict[str, Any]:
    """Dotted names with values, or `KEY=VALUE` texts, as a table."""
    if isinstance(assignments, str):
        assignments = [assignments]
    pairs = assignments.items() if isinstance(assignments, Mapping) else map(_assignment, assignments)
    table: dict[str, Any] = {}
    for name, value in pairs:
        for key in reversed(name.split(".")):
            value = {key: value}
        _refuse_odd(value, f"The setting {name}")
        table = merged(table, value)
    return table


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    table = dict(under)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(table.get(key), Mapping)
        table[key] = merged(table[key], value) if both else value
    return table


def _assignment(text: str) -> tuple[str, Any]:
    """The value is read as TOML, and is text if it is not that."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (equals and all(name.split("."))):
        raise InputError(f"--set takes KEY=VALUE, as in --set dqn.batch_size=64, not {text!r}.")
    # As text, Python's False would be true to the environment.
    spelt = value.lower() if value.lower() in ("true", "false") else value
    try:
        return name, tomllib.loads(f"value = {spelt}")["value"]
    except ValueError, RecursionError:
        return name, value
