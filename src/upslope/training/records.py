"""The tables of a run: episodes, evaluations, purchases, and the places that training went."""

import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from upslope.core.cells import projection
from upslope.core.errors import InputError
from upslope.core.files import as_csv, inert, write_text
from upslope.core.lesson import Array, Episode
from upslope.core.tasks import GOAL, GoalBox, TaskSpace
from upslope.core.transition import Layout
from upslope.training.coverage import Coverage
from upslope.training.folder import AFRESH, Folder
from upslope.training.rounds import Counts, Round

if TYPE_CHECKING:
    from upslope.training.rewards import Purchases

EPISODES = ("episode", "env_steps", "start", "depth", "length", "return", "terminated", "success", "value")
EVALUATIONS = (*Counts._fields, "seconds", "kind", "episodes", "return", "success", "estimated")
PURCHASES = ("env_steps", "transition", "action", "terminated", "reward", "predicted")
Kind = Literal["look", "confirmation", "final"]


@dataclass(frozen=True)
class Evaluation:
    kind: Kind
    episodes: int
    mean_return: float
    success: float | None
    estimated: bool
    """The reward model scored it."""
    passed: bool


class Table:
    """A CSV file that grows. A checkpoint holds its size and checksum, and resuming cuts it back to that."""

    def __init__(self, path: Path, header: Sequence[str]) -> None:
        self.path, self.size, self.checksum = path, 0, 0
        self.waiting: list[Sequence[Any]] = [header]

    def flush(self) -> None:
        data = as_csv(self.waiting).encode()
        with self.path.open("r+b" if self.size else "wb") as file:
            file.seek(self.size)
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())
        self.size, self.checksum, self.waiting = self.size + len(data), zlib.crc32(data, self.checksum), []

    def rewind(self, size: int, checksum: int | None) -> None:
        kept = self.path.read_bytes()[:size] if self.path.is_file() else b""
        self.size, self.checksum, self.waiting = size, zlib.crc32(kept), []
        if len(kept) < size:
            raise self._fault("is missing or shorter than at")
        if checksum not in (None, self.checksum):
            raise self._fault("has been edited since")

    def _fault(self, what: str) -> InputError:
        state = Folder(self.path.parent).checkpoint("state")
        otherwise = f", or delete {state}. {AFRESH}" if state.exists() else "."
        return InputError(f"{self.path} {what} the last checkpoint. Put back the file as it was{otherwise}")


class Records:
    def __init__(self, folder: Path, layout: Layout, on_map: bool, tasks: TaskSpace, aims: bool) -> None:
        """`aims` says that the curriculum sets goals of its own."""
        self.folder, self.layout = folder, layout
        self.sizes = {
            name: isinstance(each, GoalBox) * each.dimensions for name, each in tasks.parameters.items()
        }
        """For each parameter, the length of its vector, or 0."""
        self.sizes |= {GOAL: layout.goals.size} if aims and layout.goals else {}
        names = [
            f"task.{name}{part}"
            for name, size in self.sizes.items()
            for part in [f".{i}" for i in range(size)] or [""]
        ]
        self.episodes = Table(folder / "episodes.csv", (*EPISODES, *names))
        self.evaluations = Table(folder / "evaluations.csv", EVALUATIONS)
        self.purchases = Table(folder / "purchases.csv", PURCHASES)
        self.tables = self.episodes, self.evaluations, self.purchases
        self.coverage = Coverage(on_map)
        self.usual_reward: float | None = None
        self.reward_found = False

    def add_round(self, played: Round, counts: tuple[int, ...], episodes: int) -> None:
        """`counts` and `episodes` are as at the end of the round."""
        self.add_rewards(self.layout.transitions(played.rows).reward)
        for number, (steps, episode, *_) in enumerate(played.finished, episodes - len(played.finished) + 1):
            self.add_episode(number, steps, episode)

    def add_rewards(self, rewards: Array) -> None:
        if len(rewards) and not self.reward_found:
            if self.usual_reward is None:
                self.usual_reward = float(sorted(rewards)[len(rewards) // 2])
            self.reward_found = bool(rewards.max() > min(0, self.usual_reward))

    def add_episode(self, number: int, steps: int, episode: Episode) -> None:
        self.episodes.waiting.append((number, steps, *_describe(episode), *self._task(episode)))
        self.coverage.add(episode, steps)

    def add_purchases(self, purchases: Purchases, counts: tuple[int, ...]) -> None:
        table, steps = self.purchases, self.layout.transitions(purchases.rows)
        places = purchases.places @ projection(purchases.places.shape[1])
        if not table.size:
            table.waiting[0] = (*PURCHASES, *(f"x{axis}" for axis in range(places.shape[1])))
        actions = steps.action.tolist()
        if self.layout.continuous:
            actions = [f"({' '.join(f'{x:.4g}' for x in action)})" for action in steps.action.clip(-1, 1)]
        whole = zip(purchases.ids.tolist(), actions, steps.terminated.astype(int).tolist(), strict=True)
        real = np.column_stack([steps.reward, purchases.predicted, places]).tolist()
        table.waiting += [
            (Counts(*counts).env_steps, *a, *(f"{x:.7g}" for x in b))
            for a, b in zip(whole, real, strict=True)
        ]

    def add_evaluation(self, evaluation: Evaluation, counts: tuple[int, ...], seconds: float) -> None:
        results = (
            evaluation.kind,
            evaluation.episodes,
            evaluation.mean_return,
            evaluation.success,
            int(evaluation.estimated),
        )
        self.evaluations.waiting.append((*counts, round(seconds, 3), *results))

    def flush(self) -> Any:
        """Write everything, and give the state that `load` takes."""
        write_text(self.folder / "places.csv", as_csv(self.coverage.table()))
        bought = self.purchases.size or len(self.purchases.waiting) > 1
        for table in self.tables if bought else (self.episodes, self.evaluations):
            table.flush()
        sizes, checksums = zip(*((table.size, table.checksum) for table in self.tables), strict=True)
        return [sizes, self.coverage.state(), self.usual_reward, self.reward_found, *checksums]

    def load(self, state: Any) -> None:
        sizes, coverage, self.usual_reward, self.reward_found, *checksums = state
        # Upslope 0.1.0 saved no checksums.
        for table, size, checksum in zip(self.tables, sizes, checksums or [None] * 3, strict=True):
            if size:
                table.rewind(size, checksum)
        self.coverage.load(coverage)

    def _task(self, episode: Episode) -> Iterator[Any]:
        for name, size in self.sizes.items():
            value = (episode.lesson.task or {}).get(name)
            if size:
                yield from [None] * size if value is None else (f"{x:.6g}" for x in np.ravel(value))
            else:
                yield inert(value)


def _describe(episode: Episode) -> tuple[Any, ...]:
    start = episode.lesson.start
    success = None if episode.success is None else int(episode.success)
    where = ("snapshot", start.depth) if start else ("target", 0)
    value = None if episode.values is None else f"{episode.values[:-1].sum() / episode.length:.5g}"
    return *where, episode.length, f"{episode.total_reward:.9g}", int(episode.terminated), success, value
