"""The page of one run. A panel is a function of the records, and a line in `SECTIONS`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from upslope.core.summary import Summary
from upslope.report import figures, life, places, predictions, stages, tasks
from upslope.report.page import Block, Listing, Panel, Section, Table, write_page
from upslope.report.records import RunRecords

MAX_POINTS = 400
COSTS = {
    "env_steps": "Environment steps",
    "overhead_steps": "of which overhead",
    "eval_steps": "Steps to evaluate",
    "resume_steps": "Steps to resume",
    "reward_queries": "Rewards revealed",
    "episodes": "Episodes",
    "updates": "Gradient steps",
    "seconds": "Seconds",
}
SPENDING = {
    "reward_queries": "Rewards bought to train",
    "eval_queries": "Rewards bought to evaluate",
    "budget": "Budget for both",
}
"""In a run that buys rewards."""


def write_report(folder: Path) -> Path:
    """Write report.html in a run folder, finished or not."""
    run = RunRecords(Path(folder))
    title = str(run.config["environment"])
    if run.config.get("mode") == "live":
        lines = [life.outcome(run), *(run.summary.notes if run.summary else ())]
        last = Section("Costs and settings", [costs(run), versions(run), config(run)])
        return write_page(run.folder, title, lines, [*life.sections(run), last])
    lines = [_outcome(run.summary), _methods(run), *(run.summary.notes if run.summary else ())]
    sections = [Section(name, [block(run) for block in blocks]) for name, blocks in SECTIONS.items()]
    sections.insert(2, Section("Stages", [*stages.scores(run), stages.against_truth(run)]))
    sections.insert(1, Section("Tasks", list(tasks.panels(run))))
    return write_page(run.folder, title, lines, sections)


def learning_curve(
    run: RunRecords, cost: str = "env_steps", label: str = "environment steps"
) -> Panel | None:
    """The target return against any cost in evaluations.csv."""
    looks = run.evaluations_of("look").drop_nulls([cost, "return"])
    if looks.is_empty():
        return None
    final, until = run.evaluations_of("final").tail(1), run.config.get("until")
    estimated = run.evaluations["estimated"].any()

    def draw(axes: Axes) -> None:
        key: dict[str, Any] = {}
        if len(guessed := _thinned(looks.filter("estimated"))):
            style = ".:" if len(guessed) < 30 else ":"
            key["estimated looks"] = axes.plot(guessed[cost], guessed["return"], style, color=figures.GREEN)[
                0
            ]
        if len(true := _thinned(looks.filter(~pl.col("estimated")))):
            style = "." if len(guessed) else ".-" if len(true) < 30 else "-"
            key["looks"] = axes.plot(true[cost], true["return"], style, color=figures.BLUE)[0]
        if isinstance(until, int | float):
            key["threshold"] = axes.axhline(until, color=figures.GREY, linestyle="--", linewidth=1)
        if len(final):
            fill = "white" if final["estimated"].any() else figures.ORANGE
            key["saved policy"] = axes.plot(final[cost], final["return"], "o", c=figures.ORANGE, mfc=fill)[0]
        axes.set(xlabel=label, ylabel="target return", xlim=(0, None))
        figures.legend(axes, key.items())

    caption = "Mean return on the target, from its own start. The saved policy was scored on fresh episodes."
    caption += " A dotted line or a hollow mark is the reward model's estimate." if estimated else ""
    return Panel(f"Target return against {label}", caption, figures.svg(draw))


def return_for_rewards(run: RunRecords) -> Panel | None:
    return learning_curve(run, "reward_queries", "rewards bought") if run.buys else None


def _thinned(looks: pl.DataFrame) -> pl.DataFrame:
    return looks[np.linspace(0, len(looks) - 1, min(len(looks), MAX_POINTS)).round().astype(int)]


def costs(run: RunRecords) -> Table | None:
    if run.summary:
        counts, caption = run.summary.model_dump(), ""
    elif len(run.evaluations):
        counts, caption = run.evaluations.row(-1, named=True), "As at the last evaluation."
    else:
        return None
    counts |= {"budget": run.config.get("budget")}
    labels = {name: label for name, label in COSTS.items() if not (run.buys and name in SPENDING)}
    rows = [
        (label, f"{value:,.{int(name == 'seconds')}f}")
        for name, label in (labels | SPENDING if run.buys else labels).items()
        if isinstance(value := counts.get(name), int | float)
    ]
    return Table("Costs", rows, caption=caption)


def config(run: RunRecords) -> Listing:
    return Listing("config.toml", run.config_text)


def versions(run: RunRecords) -> Table | None:
    return Table("Versions", list(run.summary.versions.items())) if run.summary else None


SECTIONS: dict[str, list[Callable[[RunRecords], Block | None]]] = {
    "Learning": [learning_curve, costs, tasks.values],
    "Where training went": [places.starts, places.visits],
    "Rewards bought": [return_for_rewards, places.purchases, predictions.errors, predictions.against_answers],
    "Settings": [versions, config],
}


def _outcome(summary: Summary | None) -> str:
    if summary is None:
        return "This run has not finished. The page shows its records up to the last checkpoint."
    verb = {True: "Solved in", False: "Not solved in", None: "Trained for"}[summary.solved]
    scores = [] if summary.final_return is None else [f"a return of {summary.final_return:,.6g}"]
    scores += [] if summary.final_success is None else [f"{summary.final_success:.0%} success"]
    policy = f" The saved policy has {' and '.join(scores)}." if scores else ""
    policy += " This rests on the reward model's estimates, not on true scores." if summary.estimated else ""
    return f"{verb} {summary.env_steps:,} steps and {summary.seconds:,.1f} s.{policy}"


def _methods(run: RunRecords) -> str:
    values = run.summary.model_dump() if run.summary else run.config
    names = ("learner", "curriculum", "feedback", "oracle", "seed")
    return " · ".join(f"{name} {values[name]}" for name in names if values.get(name) is not None)
