"""Telling whether a run folder's text files are as Upslope wrote them. It loads no JAX.

Each small one has a copy in `checkpoint/`, which shows what has changed and can be put back. A file with no
copy is taken as it is: Upslope 0.1.0 kept none, and there is none while a file is being replaced.
"""

import json
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from upslope.core.errors import InputError
from upslope.core.files import write_text
from upslope.training.tables import dotted

CONFIG, SUMMARY, MAP, MAPS = "config.toml", "summary.json", "map.txt", "maps"
SEALS = "checkpoint/tables.json"
"""The checksum of each CSV file when the run ended."""
FREE = {CONFIG: "steps", SUMMARY: "folder"}
"""What may change, since no result depends on it."""


def copy_of(folder: Path, name: str) -> Path:
    return folder / "checkpoint" / f"{Path(name).name}.copy"


def write(folder: Path, name: str, text: str) -> None:
    paths = folder / name, copy_of(folder, name)
    if any(_text(path) != text for path in paths):
        paths[1].unlink(missing_ok=True)
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_text(path, text)


def remove(folder: Path, name: str) -> None:
    copy_of(folder, name).unlink(missing_ok=True)
    (folder / name).unlink(missing_ok=True)


def restore_if_missing(folder: Path, name: str) -> None:
    if not (folder / name).exists() and (text := _text(copy_of(folder, name))):
        write_text(folder / name, text)


def inputs(folder: Path) -> list[str]:
    """The files that a run trains with."""
    maps = sorted(copy.stem for copy in folder.glob("checkpoint/*-*.txt.copy"))
    return [CONFIG, MAP, *(f"{MAPS}/{name}" for name in maps)]


def refuse_if_changed(folder: Path, *names: str, within: str = "") -> None:
    """`within` limits it to one section of the settings."""
    for name in names:
        if change := _change(folder, name, within):
            copy = copy_of(folder, name)
            raise InputError(f"{change} Copy {copy} over it or, if the change is meant, delete that copy.")


def seal_tables(folder: Path) -> None:
    seals = {path.name: zlib.crc32(path.read_bytes()) for path in sorted(folder.glob("*.csv"))}
    write_text(folder / SEALS, json.dumps(seals) + "\n")


def changes(folder: Path) -> Iterator[str]:
    """A sentence for each file that is not as the run left it."""
    yield from filter(None, (_change(folder, name) for name in (*inputs(folder), SUMMARY)))
    seals = _values(SEALS, _text(folder / SEALS) or "") if (folder / SUMMARY).exists() else None
    for name, checksum in (seals or {}).items():
        if not (path := folder / Path(name).name).is_file():
            yield f"{path} is missing."
        elif zlib.crc32(path.read_bytes()) != checksum:
            yield f"{path} has been edited or cut short since the run ended."


def _change(folder: Path, name: str, within: str = "") -> str | None:
    """Comments, spacing and line ends do not count."""
    path = folder / name
    if (written := _text(copy_of(folder, name))) is None or (text := _text(path)) == written:
        return None
    if text is None:
        return f"{path} is missing or unreadable."
    if path.suffix == ".txt":
        same = text.upper().split() == written.upper().split()
        return None if same else f"{path} has changed since Upslope wrote it."
    before, after = _values(name, written), _values(name, text)
    if after is None:
        return f"{path} is damaged: it is not valid {path.suffix[1:].upper()}."
    # A copy that is damaged itself shows nothing.
    for key in before | after if before else ():
        was, now = (_shown(values or {}, key) for values in (before, after))
        if was != now and key.startswith(within) and key != FREE[name]:
            return f"{path} has changed since Upslope wrote it: {key} was {was:.200}, and is {now:.200}."
    return None


def _shown(values: dict[str, Any], key: str) -> str:
    return json.dumps(values[key], default=str, ensure_ascii=False) if key in values else "absent"


def _values(name: str, text: str) -> dict[str, Any] | None:
    """None unless the text is a table."""
    try:
        table = tomllib.loads(text) if name == CONFIG else json.loads(text)
        return dict(dotted(table)) if isinstance(table, dict) else None
    except ValueError, RecursionError:
        return None


def _text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None
