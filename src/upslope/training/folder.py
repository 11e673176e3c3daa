"""The run folder on disk."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import safetensors.numpy
import tomli_w
from pydantic import ValidationError

from upslope.core import tree
from upslope.core.errors import InputError, RunError, cause
from upslope.core.files import replacing, write_text
from upslope.core.summary import Summary, refuse_newer
from upslope.training import maps, originals, tables
from upslope.training.originals import CONFIG, MAP, MAPS, SUMMARY

if TYPE_CHECKING:
    from upslope.training.config import Config

LOCK = ".lock"
WRAPPED = "wrapped"
"""In the config.toml of a run of `wrap`, the key of a mark that tells it from any other."""
AWAY = ".away"
"""Holds a scheduler's address while the run buys rewards there, and so has answers that are not here."""
BEFORE_CONFIG = (
    *(LOCK, ".*.partial.*", "arms", MAP, MAPS, "earlier-answers.jsonl", "checkpoint"),
    *(
        f"checkpoint/{name}"
        for name in (".*", "*.txt.copy", "init.*", "teacher.*", "regressor.*", "skills.*")
    ),
)
"""All that a run writes before its config.toml, or a study before its index. None of it cost anything."""
AFRESH = "Resuming then trains again from the first step, and reads what was paid for from the ledger."


def fresh_path(environment: str) -> Path:
    """A new, empty folder under `runs/`."""
    stem = (
        re.sub(r"[^\w.-]+", "-", re.split(r"[:/\\]", environment)[-1])[:60]
        + f"-{datetime.now():%Y%m%d-%H%M%S}"
    )
    for number in count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            if path.parent.is_dir():
                continue
            raise InputError("runs is a file, so no run can go under it. Name a folder with --out.") from None
        except OSError as error:
            raise InputError(f"Cannot make {path}: {error.strerror}. Name a folder with --out.") from None
        return path
    raise AssertionError


def refuse_if_used(path: Path) -> None:
    if path.exists() and (not path.is_dir() or (any(path.iterdir()) and not _never_began(path))):
        advice = f", or go on with: upslope resume {path}" if (path / "config.toml").exists() else "."
        raise InputError(
            f"{path} is not an empty folder, and nothing is overwritten. Choose another --out{advice}"
        )


def _never_began(path: Path) -> bool:
    """A kill or a full disk stopped a command while it was laying this folder out."""
    entries = (entry.relative_to(path) for entry in (*path.iterdir(), *path.glob("checkpoint/*")))
    return (path / LOCK).exists() and all(any(map(entry.full_match, BEFORE_CONFIG)) for entry in entries)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Sole use of a folder. The system lifts the lock when the process ends, however it ends."""
    lock = filelock.FileLock(path / LOCK, blocking=False)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another process is writing {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None
    try:
        yield
    except (OSError, safetensors.SafetensorError) as error:
        raise RunError(
            f"Could not write to {path}: {getattr(error, 'strerror', None) or cause(error)}. "
            f"{_after_failed_write(path)}"
        ) from error
    finally:
        lock.release()


def _after_failed_write(path: Path) -> str:
    if _never_began(path):
        return "Nothing has started. Once there is room to write, give the same command again."
    return "The last checkpoint is intact. Once there is room to write, resume."


@dataclass(frozen=True)
class Folder:
    path: Path

    def read_config(self, as_named: bool = False) -> Config:
        """Its tasks name the folder's own copies of map files, unless `as_named`."""
        self.refuse_if_newer()
        try:
            config = self._built()
        except InputError:
            originals.refuse_if_changed(self.path, CONFIG)
            raise
        return config if as_named else maps.relocated(config, self.path)

    def _built(self) -> Config:
        # The table of learners loads JAX, which a folder written by `wrap` does without.
        from upslope.training import config as configs

        if not (self.path / "config.toml").is_file():
            early = self.path.is_dir() and _never_began(self.path)
            advice = " It was stopped before it began, so give the first command again." if early else ""
            raise InputError(f"{self.path} is not a run folder: it has no config.toml.{advice}")
        if WRAPPED in (table := tables.read(self.path / "config.toml")):
            raise InputError(
                f"{self.path} records another trainer's run, through upslope.wrap, and holds no policy. "
                "In that program, go on with env.load_curriculum(), and score with env.evaluate(policy)."
            )
        return configs.build(table)

    def write_config(self, config: Config, map_text: str | None) -> None:
        table = config.table()
        if map_text:
            maps.keep(config, self.path)
            originals.write(self.path, MAP, map_text)
            if Path(table["env"].get("map", "")).is_file():
                # The copy is of the variant, if there is one.
                table["env"] |= {"map": MAP} | ({"variant": 0} if "variant" in table["env"] else {})
        originals.write(self.path, CONFIG, tomli_w.dumps(table))

    def refuse_if_newer(self) -> None:
        try:
            version = tables.read(self.path / CONFIG).get("format")
        except InputError:
            return
        refuse_newer(self.path, version)

    def refuse_if_changed(self) -> None:
        """Its settings or maps are not those that it has trained with."""
        originals.refuse_if_changed(self.path, *originals.inputs(self.path))

    def refuse_if_past(self, steps: int, summary: Summary | None, state: Any) -> None:
        """Given its summary and its checkpoint, where it has them."""
        taken = summary.env_steps if summary else state["steps"] if state else 0
        if steps < taken:
            raise InputError(
                f"{self.path} has taken {taken:,} steps already. --steps is the total, so give more."
            )

    def reopen(self, config: Config, map_text: str | None) -> None:
        """Make it an unfinished run again."""
        # First what a full disk can stop, so that the result so far is not given up for nothing.
        self.write_config(config, map_text)
        (self.path / "report.html").unlink(missing_ok=True)
        self.write_summary(None)

    def tidy(self) -> None:
        """Make good what a kill or a slip has left. The folder must be locked."""
        # safetensors writes through a file of its own, with a new name each time.
        for scratch in self.path.glob("checkpoint/.tmp*"):
            scratch.unlink()
        # A solved run has no state to go on from, and would be trained again over its policy.
        originals.restore_if_missing(self.path, SUMMARY)

    def refuse_if_away(self) -> None:
        if (mark := self.path / AWAY).exists():
            address = mark.read_text(encoding="utf-8", errors="replace")
            raise RunError(
                f"{self.path} was buying rewards on the cluster at {address}, which holds its answers. "
                f"Resume the study with that --cluster. If it is gone, delete {mark} to pay for them again, "
                "beyond the budget."
            )

    def read_summary(self) -> Summary | None:
        """None until the run has finished."""
        originals.refuse_if_changed(self.path, SUMMARY)
        path = self.path / SUMMARY
        try:
            return Summary.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError as error:
            raise InputError(
                f"{path} is damaged: {error.errors()[0]['msg']}. Delete it, then resume."
            ) from None

    def write_summary(self, summary: Summary | None) -> None:
        if not summary:
            originals.remove(self.path, SUMMARY)
            return
        text = summary.model_dump_json(indent=2) + "\n"
        if summary.learner == "external":
            # Under `wrap`, the records go on growing after a summary.
            write_text(self.path / SUMMARY, text)
        else:
            originals.seal_tables(self.path)
            originals.write(self.path, SUMMARY, text)

    def checkpoint(self, name: str) -> Path:
        return self.path / "checkpoint" / f"{name}.safetensors"

    def save(self, name: str, value: Any) -> None:
        self.checkpoint(name).parent.mkdir(exist_ok=True)
        save_tree(self.checkpoint(name), value)

    def load(self, name: str, key: str | None = None) -> Any:
        """None if there is no such file. `key` is one that tells this kind of file from the others."""
        if not (path := self.checkpoint(name)).exists():
            return None
        try:
            value = load_tree(path)
            if key and not (isinstance(value, dict) and key in value):
                raise InputError(f"{path} holds something other than a run's {name}.")
        except InputError as error:
            raise InputError(f"{error} Put back the file as it was{self._otherwise(name)}") from error
        return value

    def _otherwise(self, name: str) -> str:
        """How to do without a damaged file."""
        if name == "state":
            return f", or delete it. {AFRESH}"
        if name in ("policy", "robot", "reward-model") and self.checkpoint("state").exists():
            return ", or resume the run, with more --steps if it has ended, which writes it again."
        return f", or train again with --config {self.path / CONFIG}."


def save_tree(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        safetensors.numpy.save_file(tree.tensors(value), scratch)


def load_tree(path: Path) -> Any:
    try:
        return tree.rebuild(safetensors.numpy.load_file(path))
    except (safetensors.SafetensorError, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged or unreadable: {error}.") from error
