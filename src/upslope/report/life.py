"""The page of a life."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from pydantic import BaseModel

from upslope.core.files import inert
from upslope.core.lesson import Array
from upslope.envs.rooms import picture
from upslope.report import figures
from upslope.report.page import Panel, Section, Table
from upslope.report.records import RunRecords, numbers, read_table, reading

PORTRAIT = "life.json"
DEEDS = dict.fromkeys(("doing", "what", "why"), pl.String) | numbers("env_steps", "length")
COMPETENCE = dict.fromkeys(("skill", "kind"), pl.String) | numbers("env_steps", "success")
DRIVES = {"drive": pl.String} | numbers("env_steps", "steps", "mean", "worst", "at_limit")
STRETCHES, MOST_MAPS, MOST_ROWS = 80, 12, 24
SHADES = {"drive": "Oranges", "practice": "Blues", "explore": "Greens"}


class SkillRecord(BaseModel):
    name: str
    origin: str = "given"
    about: str = ""
    status: str = "waiting for the life to go on"
    verdict: str = ""
    attempts: int = 0
    steps: int = 0
    competence: float | None = None
    true: bool = False
    """The simulator judged its competence, and not its own goal classifier."""
    begins: list[list[int]] | None = None
    """For each cell of the map, the remembered visits at which it could begin."""
    states: list[list[float]] | None = None
    """Where the robot was in the examples of a skill that it proposed."""


class Portrait(BaseModel):
    """A life as it was at its last checkpoint."""

    plan: bool = False
    """The map is the floor plan of Rooms."""
    box: tuple[tuple[float, float], tuple[float, float]] = ((0, 1), (0, 1))
    visits: list[list[int]] = [[0]]
    mix: dict[str, float] = {}
    skills: list[SkillRecord] = []

    @staticmethod
    def of(folder: Path) -> Portrait:
        with reading(path := folder / PORTRAIT):
            return Portrait.model_validate_json(path.read_bytes()) if path.exists() else Portrait()


def outcome(run: RunRecords) -> str:
    if not run.summary:
        return "This life has not finished. The page shows its records up to the last checkpoint."
    verdict = {True: " Its skills are learnt.", False: " Its skills are not all learnt.", None: ""}
    lived = f"Lived for {run.summary.env_steps:,} steps and {run.summary.seconds:,.1f} s."
    return lived + verdict[run.summary.solved]


def sections(run: RunRecords) -> list[Section]:
    portrait, deeds = Portrait.of(run.folder), read_table(run.folder / "episodes.csv", DEEDS)
    weights = [(name, f"{weight:.0%}") for name, weight in portrait.mix.items()]
    mix = Table("The mix of explorers", weights, caption="Each one's chance of acting.") if weights else None
    with reading(run.folder / PORTRAIT):
        maps, proposed = [coverage(portrait), *initiation(portrait)], list(proposals(portrait))
    return [
        Section("Skills", [skill_table(portrait), competence(run, portrait)]),
        Section("What the robot did, and why", [timeline(deeds), drives(run), reasons(deeds), mix]),
        Section("Where it went, and where each skill can begin", maps),
        Section(
            "Proposed skills", proposed, ["upslope skills DIR --keep NAME, or --drop NAME"] * bool(proposed)
        ),
    ]


def skill_rows(skills: list[SkillRecord]) -> list[tuple[str, ...]]:
    return [
        (
            each.name,
            "" if each.competence is None else f"{each.competence:.0%}{'' if each.true else '*'}",
            f"{each.attempts:,}",
            each.verdict
            if each.verdict == "dropped"
            else ", ".join(filter(None, (each.status, each.verdict))),
            each.about,
        )
        for each in skills
    ]


SKILL_HEADER = ("skill", "competence", "attempts", "in practice", "goal")
SELF_JUDGED = "* By its own goal classifier, since the environment has no true test of it."


def skill_table(portrait: Portrait) -> Table | None:
    caption = "" if all(each.true for each in portrait.skills) else SELF_JUDGED
    return Table("Now", skill_rows(portrait.skills), SKILL_HEADER, caption) if portrait.skills else None


def _binned(table: pl.DataFrame, end: float, count: int = STRETCHES) -> pl.DataFrame:
    return table.with_columns(stretch=(pl.col("env_steps") * count / (end + 1)).floor().cast(int))


def competence(run: RunRecords, portrait: Portrait) -> Panel | None:
    looks = read_table(run.folder / "competence.csv", COMPETENCE).filter(pl.col("kind") != "confirmation")
    if looks.is_empty():
        return None
    binned = _binned(looks, looks["env_steps"].to_numpy().max(), 40).group_by("skill", "stretch")
    means = binned.agg(pl.col("env_steps", "success").mean()).sort("env_steps")
    names = [each.name for each in portrait.skills][: 2 * len(figures.COLOURS)]

    def draw(axes: Axes) -> None:
        key = []
        for index, name in enumerate(names):
            own, (again, colour) = means.filter(skill=inert(name)), divmod(index, len(figures.COLOURS))
            style = "." * (len(own) < 20) + ("--" if again else "-")
            key.append(
                (name[:22], axes.plot(own["env_steps"], own["success"], style, c=figures.COLOURS[colour])[0])
            )
        axes.set(xlabel="environment steps", ylabel="success", xlim=(0, None), ylim=(-0.03, 1.03))
        figures.legend(axes, key, 3)

    rows = max(0, len(names) - 1) // 3
    caption = "Greedy trials apart from the life, which teach it nothing."
    return Panel("Competence", caption, figures.svg(draw, figures.HEIGHT + 0.2 * rows, 0.2 * rows))


def timeline(deeds: pl.DataFrame) -> Panel | None:
    if deeds.is_empty():
        return None
    end, count = deeds["env_steps"].to_numpy().max(), min(STRETCHES, 1 + len(deeds) // 4)
    kinds = (
        deeds.group_by("doing", "what").agg(pl.col("length").sum()).top_k(MOST_ROWS, by=["length", "what"])
    )
    rows, binned = kinds.sort("doing", "what").select("doing", "what").rows(), _binned(deeds, end, count)

    def spent(part: pl.DataFrame) -> Array:
        return np.bincount(part["stretch"], part["length"], count)

    def draw(axes: Axes) -> None:
        shares = [
            spent(binned.filter(doing=doing, what=what)) / spent(binned).clip(1) for doing, what in rows
        ]
        colours = [
            colormaps[SHADES.get(row[0], "Greys")](share**0.5)
            for row, share in zip(rows, shares, strict=True)
        ]
        axes.imshow(colours, aspect="auto", interpolation="none", extent=(0, end, len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), [what[:20] for _, what in rows])
        box = axes.get_position()
        axes.set(xlabel="environment steps", position=(0.27, box.y0, 0.69, box.height))
        axes.grid(False)

    caption = "Darker is more of the time. Orange: a drive was urgent. Green: exploring. Blue: practising."
    return Panel("Timeline", caption, figures.svg(draw, max(2.2, 1 + 0.2 * len(rows))))


def reasons(deeds: pl.DataFrame) -> Table | None:
    totals = deeds.group_by("doing", "why").agg(pl.col("length").sum()).sort("length", "why", descending=True)
    whole = totals["length"].sum()
    rows = [(f"{doing}, since {why}", f"{length / whole:.0%}") for doing, why, length in totals.rows()]
    return Table("Why", rows, caption="Shares of its steps. episodes.csv has every choice.") if rows else None


def drives(run: RunRecords) -> Panel | None:
    levels = read_table(run.folder / "drives.csv", DRIVES)
    if levels.is_empty():
        return None
    binned = _binned(levels, levels["env_steps"].to_numpy().max(), 5 * STRETCHES).group_by("drive", "stretch")
    means = binned.agg(pl.col("env_steps", "mean").mean()).sort("env_steps", "drive")

    def draw(axes: Axes) -> None:
        key: list[tuple[str, Any]] = []
        for colour, ((name,), own) in zip(
            figures.COLOURS, means.group_by("drive", maintain_order=True), strict=False
        ):
            key.append((str(name), axes.plot(own["env_steps"], own["mean"], c=colour, linewidth=1.2)[0]))
        key.append(("limit", axes.axhline(1, color=figures.GREY, linestyle="--", linewidth=1)))
        axes.set(xlabel="environment steps", ylabel="urgency", xlim=(0, None))
        figures.legend(axes, key)

    counts = levels.group_by("drive").agg(pl.col("at_limit").sum()).sort("drive").rows()
    caption = (
        f"0 is the set point. Steps at the limit: {', '.join(f'{name} {n:,.0f}' for name, n in counts)}."
    )
    return Panel("Drives", caption, figures.svg(draw))


def _map(portrait: Portrait, shares: Array | None, shade: str = "Blues", states: Array | None = None) -> str:
    """`shares` run from 0 to 1, and are NaN where the robot has not been."""
    extent = (*portrait.box[0], *portrait.box[1])

    def draw(axes: Axes) -> None:
        if portrait.plan:
            axes.imshow(picture.floor_plan() if states is None else picture.draw(states[0]), extent=extent)
        if shares is not None:
            alpha = np.nan_to_num(0.25 + 0.6 * shares.T) if portrait.plan else None
            style: dict[str, Any] = {
                "cmap": shade,
                "vmin": -0.2,
                "vmax": 1,
                "alpha": alpha,
                "origin": "lower",
            }
            axes.imshow(shares.T, extent=extent, interpolation="none", **style)
        if states is not None:
            axes.plot(states[:, 0], states[:, 1], ".", color=figures.INK, markersize=4)
        axes.set(xlim=extent[:2], ylim=extent[2:], aspect="equal" if portrait.plan else "auto")
        axes.grid(False)

    return figures.svg(draw)


def coverage(portrait: Portrait) -> Panel | None:
    if not (visits := np.array(portrait.visits)).any():
        return None
    shares = np.where(visits, np.log1p(visits) / np.log1p(visits.max()), np.nan)
    caption = (
        f"Darker is more visits among the steps that it remembers: {(visits > 0).mean():.0%} of the cells."
    )
    axes = (
        ""
        if portrait.plan
        else " The axes are the goal achieved, or else the observation's first two columns."
    )
    return Panel("Coverage", caption + axes, _map(portrait, shares, "Purples"))


def initiation(portrait: Portrait) -> Iterator[Panel]:
    visits = np.array(portrait.visits)
    for skill in [each for each in portrait.skills if np.any(each.begins or 0)][:MOST_MAPS]:
        begins = np.array(skill.begins)
        shares = np.where(begins, begins / visits.clip(1), np.nan)
        caption = f"It could begin at {begins.sum() / visits.sum():.0%} of visits. Darker is more often."
        yield Panel(f"Where {skill.name} can begin", caption, _map(portrait, shares))


def proposals(portrait: Portrait) -> Iterator[Panel]:
    for skill in [each for each in portrait.skills if each.states and each.verdict != "dropped"][-MOST_MAPS:]:
        caption = f"Dots are the examples that it collected. In practice: {skill.status}."
        shares = None if portrait.plan else np.where(np.array(portrait.visits), 0, np.nan)
        yield Panel(
            f"{skill.name}: {skill.about}", caption, _map(portrait, shares, states=np.array(skill.states))
        )
