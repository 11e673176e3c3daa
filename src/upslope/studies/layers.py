"""Layers of settings, as a study file, flags and keywords give them."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from upslope.core.errors import InputError
from upslope.interop.make import name_of
from upslope.studies import carry
from upslope.training import tables
from upslope.training.config import Config
from upslope.training.runs import as_settings
from upslope.training.tables import Assignments, dotted

METHODS = ("learner", "curriculum", "feedback")
MAX_NAME = 120


@dataclass(frozen=True)
class Layer:
    """Some settings, with any code that they name."""

    table: dict[str, Any] = field(default_factory=dict)
    code: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    group: str | None = None

    def __or__(self, over: Layer) -> Layer:
        name = ", ".join(filter(None, (self.name, over.name)))
        return Layer(
            tables.merged(self.table, over.table), self.code | over.code, name, over.group or self.group
        )


def layer(values: Mapping[str, Any], name: str = "") -> Layer:
    """Values are as in a TOML file, under nested or dotted names, or are objects as `train` takes them."""
    table: dict[str, Any] = {}
    for key, value in values.items():
        if key in METHODS:
            table = tables.merged(table, as_settings(key, value))
        elif key not in carry.SETTINGS or isinstance(value, str):
            plain = os.fspath(value) if isinstance(value, Path) else value
            table = tables.merged(table, tables.nested({key: plain}))
        elif not callable(value):
            raise InputError(f"{key} cannot be {value!r}: it should be a name or a function.")
        elif key in Config.model_fields:
            table[key] = name_of(value)
    return Layer(table, {carry.SETTINGS[key]: values[key] for key in values if key in carry.SETTINGS}, name)


def read(path: Path) -> dict[str, Any]:
    table = tables.read(path)
    for kind, slip in (("environments", "environment"), ("arms", "arm")):
        if isinstance(table.get(slip), list | dict):
            raise InputError(f"{path}: {slip} cannot be a list or a table. Did you mean [[{kind}]]?")
        if isinstance(table.get(kind), list):
            table[kind] = [tables.anchored(e, path.parent) if isinstance(e, dict) else e for e in table[kind]]
    return table


def entries_of(kind: str, entries: Any) -> list[Layer]:
    if isinstance(entries, list | tuple) and kind == "environments":
        entries = [each if isinstance(each, Mapping) else {"environment": each} for each in entries]
    if not (isinstance(entries, list | tuple) and all(isinstance(each, Mapping) for each in entries)):
        raise InputError(f"{kind} must be a list of tables. In a file, put [[{kind}]] above each.")
    layers = []
    for values in map(dict, entries):
        name, group = values.pop("name", None), values.pop("group", None) if kind == "environments" else None
        if "seed" in values or "seeds" in values:
            raise InputError(f"All {kind} share their seeds. Give seed and seeds at the top level.")
        own = layer(values)
        name = checked(", ".join(words(own.table)) or "default" if name is None else name)
        layers.append(Layer(own.table, own.code, name, None if group is None else checked(group)))
    return layers


def words(table: Mapping[str, Any]) -> Iterator[str]:
    """Each setting as it would appear in a name."""
    for key, value in dotted(table):
        if key in METHODS:
            yield str(value).rpartition(":")[2]
        else:
            yield str(value) if key == "environment" else f"{key}={value}"


def split(flags: dict[str, Any], set: Assignments) -> tuple[Layer, dict[str, list[Layer]]]:
    """What has one value, and the values of each setting that has several."""
    options: dict[str, list[Layer]] = {}
    for key in (key for key in METHODS if key in flags):
        given = flags.pop(key)
        values = (
            _parts(given) if isinstance(given, str) else given if isinstance(given, list | tuple) else [given]
        )
        layers = [layer({key: value}) for value in values]
        options[key] = [Layer(each.table, each.code, ", ".join(words(each.table))) for each in layers]
    fixed = layer(set) if isinstance(set, Mapping) else Layer()
    for text in [] if isinstance(set, Mapping) else [set] if isinstance(set, str) else set:
        tables.nested(text)  # Refuses what is not KEY=VALUE.
        key, _, listed = (part.strip() for part in text.partition("="))
        if key not in METHODS or key not in options:
            prefix = "" if key in (*METHODS, "environment") else f"{key}="
            options[key] = [
                layer(tables.nested(f"{key}={part}"), prefix + part) for part in _parts(listed) or [""]
            ]
    if empty := [key for key, values in options.items() if not values]:
        raise InputError(f"{empty[0]} has no values.")
    if len(options.get("seed", [])) > 1:
        raise InputError("All arms share their seeds. Give the first with --seed, and how many with --seeds.")
    fixed = reduce(Layer.__or__, [values[0] for values in options.values() if len(values) == 1], fixed)
    fixed |= layer(flags)
    return Layer(fixed.table, fixed.code), {key: values for key, values in options.items() if len(values) > 1}


def _parts(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token in "[{") - (token in "]}")
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def checked(name: Any) -> str:
    if not (isinstance(name, str) and name.strip() and len(name) <= MAX_NAME):
        raise InputError(f"A name is text of 1 to {MAX_NAME} characters, not {name!r:.200}.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Cn") for character in name):
        raise InputError(f"The name {name!r} holds a control character.")
    return name
