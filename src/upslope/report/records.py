"""A run folder's records, read as data. Nothing that they name is imported."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from upslope.core.errors import InputError
from upslope.core.lesson import Array
from upslope.core.summary import Summary, refuse_newer
from upslope.envs.key_lock import grid

Columns = dict[str, type[pl.DataType]]


def numbers(*names: str) -> Columns:
    return dict.fromkeys(names, pl.Float64)


EVALUATIONS = {"kind": pl.String} | numbers(
    "env_steps", "overhead_steps", "reward_queries", "seconds", "return", "success"
)
EPISODES = {"start": pl.String} | numbers("env_steps", "depth", "episode", "return", "value")
PLACES = {"kind": pl.String} | numbers("weight", "env_steps", "x0")
PURCHASES = numbers("env_steps", "reward", "predicted", "x0")
STAGES = numbers("stage", "learnt_steps", "region", "score", "chosen", "x0")
STRETCHES = 500


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong with this file becomes one message that names it."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{part}: " for part in fault["loc"])
        raise InputError(f"{path} is damaged: {where}{fault['msg']}.") from None
    except (ValueError, RecursionError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} is damaged: {str(error).partition(chr(10))[0]}.") from None


def read_table(path: Path, columns: Columns) -> pl.DataFrame:
    """A table with at least these columns. It is empty until the run has written it."""
    with reading(path):
        if not (path.exists() and (data := path.read_bytes())):
            return pl.DataFrame(schema=columns)
        table = pl.read_csv(data, infer_schema=False)
        if missing := [name for name in columns if name not in table.columns]:
            raise ValueError(f"it has no column {missing[0]}")
        return table.with_columns(table[name].cast(kind) for name, kind in columns.items()).drop_nulls(
            list(columns)[:2]
        )


def _located(path: Path, columns: Columns) -> pl.DataFrame:
    """With any count of x columns."""
    table = read_table(path, columns)
    with reading(path):
        return table.with_columns(pl.col(r"^x\d+$").cast(pl.Float64)).drop_nulls().drop_nans()


def _curves(episodes: pl.DataFrame) -> Array:
    stretch = pl.int_range(pl.len()).floordiv(1 + len(episodes) // STRETCHES).alias("stretch")
    means = episodes["episode", "return", "value"].group_by(stretch, maintain_order=True).mean()
    return means.drop("stretch").to_numpy().T


def _starts(episodes: pl.DataFrame) -> Array:
    steps, snapshot = episodes["env_steps"].to_numpy(), (episodes["start"] == "snapshot").to_numpy()
    columns = np.array([steps, np.ones(len(steps)), snapshot, episodes["depth"].fill_null(0).to_numpy()])
    sums = np.add.reduceat(columns, np.arange(0, len(steps), 1 + len(steps) // STRETCHES), axis=1)
    return np.vstack([sums[0] / sums[1], sums[1:]])


@dataclass(frozen=True)
class RunRecords:
    """Each file is read when it is first wanted."""

    folder: Path

    @cached_property
    def config_text(self) -> str:
        if not (path := self.folder / "config.toml").is_file():
            raise InputError(f"{self.folder} is not a run folder: it has no config.toml.")
        with reading(path):
            return path.read_text(encoding="utf-8-sig")

    @cached_property
    def config(self) -> dict[str, Any]:
        with reading(self.folder / "config.toml"):
            config = tomllib.loads(self.config_text)
            refuse_newer(self.folder, config.get("format"))
            if "environment" not in config:
                raise ValueError("it names no environment")
        return config

    @cached_property
    def summary(self) -> Summary | None:
        """None until the run has finished."""
        with reading(path := self.folder / "summary.json"):
            summary = Summary.model_validate_json(path.read_bytes()) if path.exists() else None
        refuse_newer(path, summary and summary.format)
        return summary

    @cached_property
    def evaluations(self) -> pl.DataFrame:
        table = read_table(self.folder / "evaluations.csv", EVALUATIONS)
        marked = pl.col("estimated").eq_missing("1") if "estimated" in table.columns else pl.lit(False)
        return table.with_columns(estimated=marked)

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """The columns of tasks are text."""
        return read_table(self.folder / "episodes.csv", EPISODES)

    @property
    def task_columns(self) -> list[str]:
        return self._digest[0]

    @property
    def curves(self) -> Array:
        """Rows of the episode's number, its return and its value, as means over short stretches of tasks."""
        return self._digest[1]

    @property
    def starts(self) -> Array:
        """Rows of steps, episodes, those from a snapshot, and their depths, summed over short stretches."""
        return self._digest[2]

    @cached_property
    def _digest(self) -> tuple[list[str], Array, Array]:
        """All that a study wants of the episodes, from one reading. It has too many runs to keep them."""
        episodes = self.episodes if "episodes" in vars(self) else RunRecords(self.folder).episodes
        tasks = [name for name in episodes.columns if name.startswith("task.")]
        return tasks, _curves(episodes) if tasks else np.zeros((3, 0)), _starts(episodes)

    @cached_property
    def places(self) -> pl.DataFrame:
        return _located(self.folder / "places.csv", PLACES)

    @cached_property
    def purchases(self) -> pl.DataFrame:
        table = _located(self.folder / "purchases.csv", PURCHASES)
        return table.filter(pl.col("reward").is_finite(), pl.col("predicted").is_finite())

    @cached_property
    def stages(self) -> pl.DataFrame:
        return _located(self.folder / "stages.csv", STAGES)

    @cached_property
    def tested(self) -> pl.DataFrame:
        """READ-C-SA's regressor, on states that it was not fitted to."""
        return read_table(self.folder / "regressor.csv", numbers("true", "predicted"))

    @property
    def buys(self) -> bool:
        """Rewards were hidden from training until they were bought."""
        return self.config.get("feedback", "all") != "all" or bool({"oracle", "budget"} & self.config.keys())

    @cached_property
    def map(self) -> grid.Grid | None:
        """The map that places lie on. The host collector's places are observations, and lie on none."""
        path = self.folder / "map.txt"
        return grid.read(str(path)) if path.exists() and self.config.get("collector") != "host" else None

    def evaluations_of(self, kind: str) -> pl.DataFrame:
        return self.evaluations.filter(pl.col("kind") == kind)
