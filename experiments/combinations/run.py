"""Train and resume every combination, in one process. It goes on from the rows of results.csv.

python experiments/combinations/run.py

First come cells that between them hold every pair of choices, which also draw their reports; then those that
complete every triple; then the rest.
"""

import csv
import tempfile
from pathlib import Path

import polars as pl
from combinations import CELLS, Cell, cover, differences, refusal

from upslope.report.run import write_report

RESULTS = Path(__file__).with_name("results.csv")
COUNTS = "overhead_steps", "reward_queries", "updates", "episodes"


def trial(cell, reported):
    """The outcome, and counts that show the curriculum and the gate at work."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            run, differing = differences(cell, Path(scratch))
            if reported:
                write_report(run.folder)
        except Exception as error:
            return [f"failed: {error!r}"]
        starts = pl.read_csv(run.folder / "episodes.csv", infer_schema=False)["start"]
    outcome = f"differs: {' '.join(differing)}" if differing else "exact"
    return [outcome, *(getattr(run.summary, name) for name in COUNTS), (starts == "snapshot").sum()]


def main():
    accepted = [cell for cell in CELLS if not refusal(cell)]
    pairs, header = cover(accepted, 2), [*Cell._fields, "outcome", *COUNTS, "from_snapshots"]
    with RESULTS.open("a+", newline="", buffering=1) as file:
        file.seek(0)
        done, writer = {Cell(*row[:5]) for row in csv.reader(file)}, csv.writer(file, lineterminator="\n")
        if not done:
            writer.writerow(header)
        refused = [cell for cell in CELLS if cell not in accepted]
        triples = sorted(cover(accepted, 3, done | set(pairs)))
        for cell in dict.fromkeys(refused + pairs + triples + CELLS):
            if cell not in done:
                row = [*cell, *(trial(cell, cell in pairs) if cell in accepted else ["refused"])]
                writer.writerow(row + [None] * (len(header) - len(row)))
    print(pl.read_csv(RESULTS)["outcome"].value_counts())


if __name__ == "__main__":
    main()
