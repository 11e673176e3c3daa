"""Kill runs and studies at random moments, and compare what they come to with unbroken ones.

    python experiments/faults/kills.py SCRATCH

Each trial is one folder, killed up to ten times and then left to finish. It adds a line to kills.jsonl, and
the script goes on from the trials that are there. Delete that file to start again.
"""

import csv
import json
import os
import random
import re
import select
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cyclopts
import psutil

from upslope.envs.key_lock.grid import BUILT_IN

HERE = Path(__file__).parent
RESULTS = HERE / "kills.jsonl"
PATIENCE = 180
"""Seconds of silence after which a command has hung."""
ALARM = r"Traceback|Warning: (?!resource_tracker)"
"""loky warns as it clears up after a killed study, which is no fault."""
LOCK = "upslope/KeyLock-v0 --set env.map=cave.txt"
ORACLE = "--oracle victim:score"
PACED = f"{ORACLE} --budget 2000 --set budget_half_life=3000 --set oracle_batch=8"
COMMANDS = {
    "solved": f"train {LOCK} --steps 20000",
    "budget": f"train {LOCK} {PACED} --eval-budget 1000 --steps 6000",
    "host": "train CartPole-v1 --learner ppo --until none --steps 12001",
    "spent": f"train {LOCK} {ORACLE} --feedback rate --budget 300 --set oracle_batch=8 --steps 6000",
    "tasks": f"train {LOCK} --set tasks.map=['cave.txt','other.txt'] --curriculum progress --steps 6000",
    "study": f"compare {LOCK} {PACED} --curriculum none,frontier --seeds 1 --jobs 1 --steps 3000",
}
COUNTS = {"reward_queries", "eval_queries", "queries_to_solve"}
"""A call that a kill cut short is charged, so these may be higher than in an unbroken run."""
VARYING = {"seconds", "resume_steps", *COUNTS}


class Aim(NamedTuple):
    """Kill this many seconds after the command has entered a phase this many times."""

    phase: str
    entries: int
    delay: float


class Life(NamedTuple):
    status: int
    phase: str
    """In which it ended."""
    seconds: dict[str, list[float]]
    """That each entry into each phase took."""


def live(name: str, place: Path, aim: Aim | None) -> Life:
    """Start or resume the command, and kill it as aimed."""
    words = [*COMMANDS[name].split(), "--out", "out"]
    if (place / "out/config.toml").exists() or (place / "out/study.json").exists():
        words = [
            "resume",
            "out",
            *ORACLE.split() * ("--oracle" in words),
            *["--jobs", "1"] * (name == "study"),
        ]
    # Its own cache of compiled code, since a kill may damage that too.
    env = {"FAULTS_PIPE": place / "pipe", "XDG_CACHE_HOME": place.parent / "cache", "TMPDIR": place}
    env |= {"PYTHONPATH": os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")])}
    env |= {"FAULTS_STUDY": "yes" * (name == "study")}
    with (place / "said.txt").open("a") as said, (place / "pipe").open("r+b", buffering=0) as pipe:
        process = subprocess.Popen(
            [sys.executable, "-c", "import victim; victim.main()", *words],
            cwd=place,
            env=os.environ | {key: str(value) for key, value in env.items()},
            stdout=said,
            stderr=said,
        )
        return follow(process, pipe, aim)


def follow(process: subprocess.Popen, pipe, aim: Aim | None) -> Life:
    began = heard = time.monotonic()
    stack, entries, seconds = [], Counter(), defaultdict(list)
    due = began + aim.delay if aim and aim.phase == "start-up" else float("inf")

    def listen(wait: float) -> None:
        nonlocal due, heard
        if not select.select([pipe], [], [], wait)[0]:
            return
        heard = time.monotonic()
        for line in pipe.read(1 << 16).decode().splitlines():
            event, phase = line.split()
            if event == "leave":
                seconds[phase].append(heard - stack.pop()[1])
                continue
            seconds.setdefault("start-up", [heard - began])
            stack.append((phase, heard))
            entries[phase] += 1
            if aim and (phase, entries[phase]) == aim[:2]:
                due = heard + aim.delay

    while process.poll() is None and time.monotonic() < min(due, heard + PATIENCE):
        listen(max(0, min(0.05, due - time.monotonic())))
    if process.returncode is None:
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        process.wait()
        listen(0)
        outlive(workers)
        if time.monotonic() < due:
            raise TimeoutError("The command hung.")
    return Life(process.returncode, stack[-1][0] if stack else "between" if entries else "start-up", seconds)


def outlive(workers: list[psutil.Process]) -> None:
    """A study's workers must stop by themselves."""
    for _ in range(200):
        try:
            if not (workers := [each for each in workers if each.is_running() and each.status() != "zombie"]):
                return
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    for worker in workers:
        worker.kill()
    raise TimeoutError("A worker outlived its study.")


def prepared(place: Path) -> Path:
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir(parents=True)
    os.mkfifo(place / "pipe")
    (place / "asked.jsonl").touch()
    (place / "cave.txt").write_text(text := BUILT_IN["small"].read_text())
    (place / "other.txt").write_text("\n".join(reversed(text.split())))
    return place


def calls(place: Path) -> list[list[int]]:
    """What the oracle was asked, by its own count."""
    return list(map(json.loads, (place / "asked.jsonl").read_text().splitlines()))


def summaries(place: Path) -> dict[Path, dict]:
    """Of each finished run."""
    paths = (path for path in place.glob("out/**/summary.json") if path.with_name("config.toml").exists())
    return {path: json.loads(path.read_text()) for path in paths}


def results(place: Path) -> dict[str, object]:
    """All that must be the same as in an unbroken run, by file."""
    found = {}
    for summary, values in summaries(place).items():
        found[summary] = {key: value for key, value in values.items() if key not in VARYING}
        for table in summary.parent.glob("*.csv"):
            rows = csv.DictReader(table.read_text().splitlines())
            found[table] = [{key: row[key] for key in row.keys() - VARYING} for row in rows]
        found[policy] = (policy := summary.parent / "checkpoint/policy.safetensors").read_bytes()
    return {str(path.relative_to(place)): value for path, value in found.items()}


def files(place: Path) -> set[str]:
    return {str(path.relative_to(place)) for path in (place / "out").rglob("*")}


def aims(name: str, seconds: dict[str, list[float]], rng: random.Random) -> list[Aim]:
    """From the first moment of the command to its last."""
    middle = [
        phase for phase in ("round", "checkpoint", "checkpoint", "oracle", "oracle") if phase in seconds
    ]
    end = ["summary", "report", *["verdict"] * (name == "study")]
    phases = ["start-up", "config", *rng.choices(middle, k=7 - len(end)), "start-up", *end]
    return [
        Aim(
            phase,
            rng.randint(1, 1 + len(seconds[phase]) // 8) + (phase == "checkpoint"),
            rng.uniform(0, statistics.median(seconds[phase])),
        )
        for phase in phases
    ]


def trial(number: int, scratch: Path, most: int) -> dict:
    name = list(COMMANDS)[number % len(COMMANDS)]
    if not (timings := scratch / name / "seconds.json").exists():
        # Twice, so that the timings are with compiled code at hand.
        for _ in range(2):
            life = live(name, prepared(timings.parent), None)
            assert life.status == 0, f"See {timings.parent}/said.txt"
        timings.write_text(json.dumps(life.seconds))
    unbroken, place = timings.parent, prepared(scratch / f"trial-{number}")
    kills, faults, in_flight, finished = [], [], [], {}
    for aim in aims(name, json.loads(timings.read_text()), random.Random(number))[-most:]:
        before = len(calls(place))
        if (life := live(name, place, aim)).status == -9:
            kills.append(life.phase)
            in_flight += calls(place)[before:][-1:]
        elif life.status:
            faults.append(f"exit {life.status}")
        finished = summaries(place) | finished
    if status := live(name, place, None).status:
        faults.append(f"exit {status} at the end")
    asked, usual = (Counter(row for call in calls(each) for row in call) for each in (place, unbroken))
    again, ended = asked - usual, summaries(place)
    charged = sum(each["reward_queries"] + each["eval_queries"] for each in ended.values() if each["oracle"])
    ours, theirs = results(place), results(unbroken)
    differing = sorted(file for file in ours | theirs if ours.get(file) != theirs.get(file))
    # Where the cap binds, a lost call leaves fewer answers to learn from.
    excused = name == "spent" and (again or charged > asked.total())
    checks = {
        f"{differing} differ": differing and not excused,
        "a finished run changed": any(ended.get(path) != summary for path, summary in finished.items()),
        "more than the calls in flight were asked again": again - Counter(sum(in_flight, [])),  # noqa: RUF017
        "the oracle was asked more than was charged": asked.total() > charged,
        "over budget": charged > sum(each["budget"] or 0 for each in ended.values()),
        f"files {sorted(files(place) ^ files(unbroken))}": files(place) != files(unbroken),
        "a traceback or a warning": re.search(ALARM, (place / "said.txt").read_text()),
    }
    faults += [words for words, failed in checks.items() if failed]
    if not faults:
        shutil.rmtree(place)
    counts = {"asked": asked.total(), "asked_again": again.total(), "charged": charged}
    return {"trial": number, "case": name, "kills": kills, "same": not differing, **counts, "faults": faults}


def campaign(scratch: Path, /, *, kills: int = 200) -> None:
    """Run trials until there have been this many kills. A trial with a fault keeps its folder in SCRATCH."""
    RESULTS.touch()
    done = list(map(json.loads, RESULTS.read_text().splitlines()))
    for number in (number for number in count() if all(each["trial"] != number for each in done)):
        if (left := kills - sum(len(each["kills"]) for each in done)) <= 0:
            break
        done.append(trial(number, scratch.absolute(), left))
        with RESULTS.open("a") as file:
            print(line := json.dumps(done[-1]), file=file)
        print(line, flush=True)
    print("Kills:", dict(Counter(phase for each in done for phase in each["kills"])))
    print(f"{sum(bool(each['faults']) for each in done)} of {len(done)} trials had a fault.")


if __name__ == "__main__":
    cyclopts.run(campaign)
