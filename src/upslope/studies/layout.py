"""The study folder on disk: its index, and how each of its runs stands."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from upslope.core.errors import InputError
from upslope.core.files import write_text
from upslope.core.summary import FORMAT, Summary, refuse_newer
from upslope.report.records import RunRecords, reading
from upslope.training import originals
from upslope.training.tables import dotted

INDEX, ERROR = "study.json", "error.txt"


class Arm(BaseModel):
    """The runs of a study that share a config: one arm on one environment."""

    model_config = ConfigDict(frozen=True)

    name: str
    environment: str
    """The environment's name in this study."""
    group: str | None = None
    folder: Annotated[str, Field(pattern=r"^\w[\w.=-]*$")] = "unplaced"
    code: dict[str, str] = {}
    """What each piece of the user's own code was called. These are only ever compared, never imported."""

    @property
    def key(self) -> tuple[str, str]:
        return self.environment, self.name


class Index(BaseModel):
    format: int = FORMAT
    id: str
    """Tells this study's runs from another's on a cluster."""
    seeds: Annotated[list[int], Field(min_length=1)]
    arms: Annotated[list[Arm], Field(min_length=1)]
    """On each environment, the first is the baseline."""


class _Version(BaseModel):
    format: int


class Outcome(NamedTuple):
    """A run has a summary if it finished, an error if it failed, and neither until then."""

    seed: int
    folder: Path
    summary: Summary | None = None
    error: str | None = None

    @property
    def status(self) -> str:
        if self.summary:
            return {True: "solved", False: "unsolved", None: "finished"}[self.summary.solved]
        return "failed" if self.error else "unfinished"


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / INDEX).is_file()

    @cached_property
    def index(self) -> Index:
        with reading(path := self.path / INDEX):
            refuse_newer(self.path, _Version.model_validate_json(text := path.read_bytes()).format)
            return Index.model_validate_json(text)

    def write_index(self, index: Index) -> None:
        write_text(self.path / INDEX, index.model_dump_json(indent=2) + "\n")
        vars(self)["index"] = index

    def template(self, arm: Arm) -> Path:
        """A run folder before its first step, of which each seed's is a copy."""
        return self.path / "arms" / arm.folder

    def run(self, arm: Arm, seed: int) -> Path:
        return self.path / "runs" / arm.folder / f"seed-{seed}"

    def cap(self, arm: Arm) -> int:
        if not isinstance(steps := RunRecords(self.template(arm)).config.get("steps"), int):
            raise InputError(f"{self.template(arm) / 'config.toml'} is damaged: steps is not a number.")
        return steps

    def outcomes(self, arm: Arm) -> list[Outcome]:
        # With several environments, a run ends a few steps short of its cap.
        config = RunRecords(self.template(arm)).config
        count = dict(dotted(config)).get(f"{config.get('learner')}.environments")
        end = self.cap(arm) - (count - 1 if isinstance(count, int) else 0)
        return [_outcome(seed, self.run(arm, seed), end) for seed in self.index.seeds]


def _outcome(seed: int, folder: Path, end: int) -> Outcome:
    try:
        if (folder / originals.SUMMARY).exists():
            originals.refuse_if_changed(folder, originals.SUMMARY)
        summary = RunRecords(folder).summary
    except InputError as error:
        return Outcome(seed, folder, error=str(error))
    if summary and (summary.solved or summary.env_steps >= end):
        return Outcome(seed, folder, summary)
    if (folder / ERROR).is_file():
        return Outcome(
            seed, folder, error=(folder / ERROR).read_text("utf-8", "replace").strip() or "Unknown."
        )
    return Outcome(seed, folder)


def file_name(words: Iterable[str], taken: Iterable[str]) -> str:
    """A name like these words that is safe on any file system, and differs from those taken in any case."""
    stem = "_".join(re.sub(r"[^\w.=-]+", "-", word)[:28].strip(".=-") or "x" for word in words)
    used, name, number = {name.casefold() for name in taken}, stem, 1
    while name.casefold() in used:
        name = f"{stem}-{(number := number + 1)}"
    return name
