"""Measure a finished study of lives in Rooms: write results.csv and figure.svg, and print the medians."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import cyclopts
import gymnasium as gym
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy import stats

import upslope
from upslope.envs.rooms import plan, truth

LEARNT, HELD_OUT = 0.9, 2000


def order(run: Path) -> Iterator[tuple[str, float]]:
    """When each skill was practised, for how much of the life, and when it was learnt."""
    deeds = pl.read_csv(run / "episodes.csv", infer_schema_length=None)
    for skill in upslope.skills(run):
        own = deeds.filter(doing="practice", what=skill.name)
        yield f"{skill.name}: first attempt", own["env_steps"].min() or np.inf
        yield f"{skill.name}: median attempt", own["env_steps"].median() or np.inf
        yield f"{skill.name}: % of steps", 100 * own["length"].sum() / deeds["length"].sum()
        looks = pl.read_csv(run / "competence.csv").filter(kind="look", skill=skill.name)
        # One look is 10 trials, so it takes two in a row.
        passed = looks.filter(pl.col("success").rolling_mean(2) >= LEARNT)
        yield f"{skill.name}: learnt at", passed["env_steps"].min() or np.inf


def views(run: Path) -> Iterator[tuple[str, float]]:
    """Time in the screen's room, and the encoder's error on poses spread evenly over the flat."""
    visits = np.array(json.loads((run / "life.json").read_text())["visits"])
    columns, rows = (np.array(visits.shape) * plan.SIDE / (plan.WIDTH, plan.DEPTH)).astype(int)
    yield "% in the screen's room", 100 * visits[:columns, :rows].sum() / visits.sum()
    unseen = gym.make("upslope/Rooms-v0").unwrapped.views(truth.poses(np.random.default_rng(1), HELD_OUT))
    yield "encoder's error ×1000", 1000 * upslope.load(run).encoding_error(unseen)


def alone(run: Path) -> Iterator[tuple[str, float]]:
    """The first fifth of the life is left for learning."""
    levels = pl.read_csv(run / "drives.csv")
    late = levels.filter(pl.col("env_steps") > levels["env_steps"].max() / 5)
    charge, bumps = late.filter(drive="charge"), late.filter(drive="collisions")
    yield "steps flat", charge["at_limit"].sum()
    yield "steps flat, whole life", levels.filter(drive="charge")["at_limit"].sum()
    yield "bumps in 1,000 steps", 1000 * bumps["at_limit"].sum() / bumps["steps"].sum()
    skills = upslope.skills(run)
    yield "proposed", len(skills)
    yield "mastered", sum(skill.competence >= LEARNT for skill in skills)


def interval(values: np.ndarray) -> str:
    if np.isinf(values).any() or not np.ptp(values):
        return f"{np.median(values):,.1f} (from {values.min():,.1f} to {values.max():,.1f})"
    found = stats.bootstrap([values], np.median, method="percentile", rng=0).confidence_interval
    return f"{np.median(values):,.1f} (95%: {found.low:,.1f} to {found.high:,.1f})"


def draw(results: pl.DataFrame, path: Path) -> None:
    """A panel for each kind of measure, with a dot for each seed."""
    parts = pl.col("measure").str.split(": ")
    row = pl.concat_str(
        "arm", parts.list.reverse().list.get(1, null_on_oob=True), separator=", ", ignore_nulls=True
    )
    named = results.with_columns(kind=parts.list.last(), row=row).filter(pl.col("value").is_finite())
    panels = named.partition_by("kind")
    figure = Figure((7, 0.6 * len(panels) + 0.25 * named.n_unique(["kind", "row"])), layout="constrained")
    for axes, own in zip(figure.subplots(len(panels)), panels, strict=True):
        axes.plot(own["value"], own["row"], "o", alpha=0.5)
        axes.set(title=own["kind"][0], ymargin=0.3)
    figure.savefig(path, metadata={"Date": None})


def main(study: Path, experiment: Path, measure: Literal["order", "views", "alone"], /) -> None:
    measured = {"order": order, "views": views, "alone": alone}[measure]
    runs = [path.parent for path in sorted(study.glob("runs/*/*/config.toml"))]
    rows = [
        (run.parent.name.removeprefix("Rooms-v0_"), run.name, *found)
        for run in runs
        for found in measured(run)
    ]
    results = pl.DataFrame(rows, {"arm": str, "seed": str, "measure": str, "value": float}, orient="row")
    results.write_csv(experiment / "results.csv", float_precision=3)
    draw(results, experiment / "figure.svg")
    for (arm, name), own in results.group_by("arm", "measure", maintain_order=True):
        print(f"{arm}, {name}: {interval(own['value'].to_numpy())}")


if __name__ == "__main__":
    cyclopts.run(main)
