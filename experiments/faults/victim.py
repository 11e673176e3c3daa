"""The `upslope` command, saying through a pipe what it is doing, and an oracle that keeps its own count.

A study's workers import this for the oracle, and so report too. Checkpoints are made frequent, so that a
short run has many.
"""

import json
import os
import time
import zlib
from functools import wraps
from pathlib import Path

import numpy as np

from upslope import cli
from upslope.studies import templates
from upslope.training import folder, loop, runs

PIPE = os.open(os.environ["FAULTS_PIPE"], os.O_WRONLY)


def phase(name, function):
    @wraps(function)
    def told(*arguments, **keywords):
        os.write(PIPE, f"enter {name}\n".encode())
        try:
            return function(*arguments, **keywords)
        finally:
            os.write(PIPE, f"leave {name}\n".encode())

    return told


def _score(observations, actions, next_observations):
    """For Key-Lock: 1 for each key and lock, less a little for each step."""
    rows = np.column_stack([observations, actions, next_observations])
    with Path("asked.jsonl").open("a") as file:
        print(json.dumps([zlib.crc32(row.tobytes()) for row in rows]), file=file)
    time.sleep(0.01)
    return (next_observations - observations)[:, 24:].sum(axis=1) - 0.01


score = phase("oracle", _score)
loop.CHECKPOINT_GAP, loop.CHECKPOINT_SHARE = 0.02, 0.4
for owner, attribute, name in [
    (folder.Folder, "write_config", "config"),
    (templates, "_copy", "config"),
    (loop.Loop, "_play", "round"),
    (loop.Loop, "_checkpoint", "checkpoint"),
    (loop.Loop, "_finish", "summary"),
    (runs, "reported", "report"),
]:
    setattr(owner, attribute, phase(name, getattr(owner, attribute)))


def main():
    # SciPy takes a second to load, and only a study needs it.
    if os.environ.get("FAULTS_STUDY"):
        from upslope.studies import page

        page.write_results = phase("verdict", page.write_results)
    cli.main()
