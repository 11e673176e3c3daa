"""`check` and a short `train` on every id that Gymnasium registers, and on samples of other packages.

python experiments/foreign/sweep.py

Ids in sweep.csv are kept, unless a pattern names them. The status is 1 if any has a fault.
"""

import csv
import io
import json
import re
import signal
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import cyclopts
import gymnasium as gym
from restores import wrong_restore

from upslope import cli

TABLE = Path(__file__).with_name("sweep.csv")
COLUMNS = ["environment", "check", "train", "learner", "curriculum", "snapshots", "verified", "said", "fault"]
REGISTERED = [name for name in gym.registry if not name.startswith("upslope/")]
SAMPLES = {
    "minigrid": "MiniGrid-Empty-8x8-v0 MiniGrid-DoorKey-5x5-v0 MiniGrid-LavaGapS7-v0 MiniGrid-MemoryS7-v0 "
    "MiniGrid-Dynamic-Obstacles-6x6-v0 MiniGrid-ObstructedMaze-1Dlhb-v0 MiniGrid-Fetch-5x5-N2-v0 "
    "BabyAI-GoToLocal-v0 BabyAI-BossLevel-v0",
    "robotics": "FetchReach-v4 FetchPickAndPlace-v4 FetchSlideDense-v4 PointMaze_UMaze-v3 AntMaze_UMaze-v5 "
    "HandReach-v3 HandManipulateBlock-v1 AdroitHandDoor-v1 AdroitHandRelocate-v1 FrankaKitchen-v1",
    "highway": "highway-fast-v0 merge-v0 roundabout-v0 intersection-v0 intersection-multi-agent-v0 "
    "parking-v0 racetrack-v0 two-way-v0 lane-keeping-v0",
}
STEPS, SECONDS = 500, 300
SLOW = re.compile(r"CarRacing|Adroit|Hand|Franka|AntMaze|[-a-z]+-v")
SHORT = ["--set", "env.max_episode_steps=10"]
"""For slow environments, where a run's 20 whole episodes of evaluation would take minutes."""


class Hang(BaseException):
    """No `except Exception` can swallow it."""


def command(*arguments):
    """The exit status, the object printed if any, and the last line of the messages."""
    with redirect_stdout(printed := io.StringIO()), redirect_stderr(said := io.StringIO()):
        status = cli.run([*arguments, "--json"])
    return status, json.loads(printed.getvalue() or "{}"), said.getvalue().strip().rpartition("\n")[2]


def examine(name, row):
    row["check"], found, _ = command("check", name)
    short = SHORT if SLOW.match(name) else []
    with tempfile.TemporaryDirectory() as out:
        row["train"], summary, said = command("train", name, "--steps", str(STEPS), "--out", out, *short)
    row |= {key: summary.get(key) for key in ("learner", "curriculum", "snapshots")}
    row["said"] = said if row["train"] else " ".join(summary["notes"])
    if row["check"] not in (0, 2) or row["train"] != (0 if found.get("trainable") else 2):
        return "It must train if check says so, and otherwise be refused."
    if found.get("snapshots") != row["snapshots"]:
        return f"check chose {found.get('snapshots')} for snapshots."
    ways = [way for way, verdict in found.get("ways", {}).items() if verdict == "works"]
    faults = {way: wrong_restore(name, way, found["step_microseconds"]) for way in ways}
    row["verified"] = " ".join(way for way in ways if not faults[way])
    return " ".join(f"{way}: {fault}" for way, fault in faults.items() if fault)


def hang(*_):
    raise Hang(f"not done in {SECONDS} s")


def write(rows):
    with TABLE.with_suffix(".tmp").open("w") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows.values())
    TABLE.with_suffix(".tmp").replace(TABLE)


def main(again: str | None = None):
    """Sweep the ids that are not in the table, or those that match the regular expression `again`."""
    kept = csv.DictReader(TABLE.read_text().splitlines()) if TABLE.exists() else ()
    rows = {row["environment"]: row for row in kept}
    signal.signal(signal.SIGALRM, hang)
    for name in REGISTERED + " ".join(SAMPLES.values()).split():
        if re.search(again, name) if again else name not in rows:
            row = rows[name] = {"environment": name, "fault": "The process died."}
            write(rows)
            signal.alarm(SECONDS)
            try:
                row["fault"] = examine(name, row)
            except (Exception, Hang) as error:
                row["fault"] = repr(error)
            signal.alarm(0)
            write(rows)
            print(name, row["fault"] or ("refused" if row["train"] else "trains"), flush=True)
    sys.exit(any(row["fault"] for row in rows.values()))


if __name__ == "__main__":
    cyclopts.run(main)
