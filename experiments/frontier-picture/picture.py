"""The README's picture: where episodes start on Key-Lock as training goes on.

python experiments/frontier-picture/picture.py

It is drawn from places.csv. Delete that to train again.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import upslope
from upslope.envs.key_lock import grid

HERE = Path(__file__).parent
MAP, SEED, STOPS = "hard-1", 1000, (1000, 4000, 70_000)
COLOURS = {grid.PIT: "#22252b", grid.OBSTACLE: "#9aa0a8"}
FLOOR, VISITED, STARTED = "#f6f5f1", "#c9def2", "#1f66b0"


def records(curriculum):
    """The run's places.csv at each stop."""
    with tempfile.TemporaryDirectory() as out:
        settings = {"curriculum": curriculum, "seed": SEED, "set": {"env.map": MAP}}
        upslope.train("upslope/KeyLock-v0", steps=STOPS[0], out=out, **settings)
        for stop in STOPS:
            summary = upslope.resume(out, steps=stop).summary
            labels = {"curriculum": pl.lit(curriculum), "steps": summary.env_steps, "solved": summary.solved}
            yield pl.read_csv(Path(out, "places.csv")).select("kind", "weight", "x0", "x1", **labels)


def panel(axes, board, places):
    image = np.full((*board.cells.shape, 3), to_rgb(FLOOR))
    visits, starts = places.filter(kind="visit"), places.filter(pl.col("kind") != "visit")
    image[visits["x1"], visits["x0"]] = to_rgb(VISITED)
    for cell, colour in COLOURS.items():
        image[board.cells == cell] = to_rgb(colour)
    axes.imshow(image, interpolation="none")
    axes.scatter(starts["x0"], starts["x1"], s=(3 * starts["weight"]).clip(upper_bound=45), c=STARTED, lw=0)
    disc = {"boxstyle": "circle,pad=0.1", "facecolor": "white", "edgecolor": "#d9730d"}
    for cell in (grid.START, grid.KEY, grid.LOCK):
        for row, column in board.find(cell):
            axes.text(column, row, cell, ha="center", va="center", size=6, weight="bold", bbox=disc)
    name, steps, solved = places.select("curriculum", "steps", "solved").row(0)
    ending = ": solved" if solved else ": not solved" if steps == STOPS[-1] else ""
    axes.set_title(f"{name}, {steps:,} steps{ending}", size=9)
    axes.set_axis_off()


def main():
    if not (file := HERE / "places.csv").exists():
        pl.concat([list(records("none"))[-1], *records("frontier")]).write_csv(file)
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    stages = pl.read_csv(file).partition_by("curriculum", "steps", maintain_order=True)
    for axes, places in zip(figure.subplots(1, len(stages)), stages, strict=True):
        panel(axes, grid.read(MAP), places)
    figure.savefig(HERE / "figure.png", dpi=110)


if __name__ == "__main__":
    main()
