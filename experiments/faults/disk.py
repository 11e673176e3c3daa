"""Fill a real disk under a run and a study, make room, go on, and compare with unbroken ones.

    unshare -rm sh -c 'mount -t tmpfs -o size=16m tmpfs DISK && python experiments/faults/disk.py DISK'

DISK must be a small, empty file system, since it is filled to the last byte. The outcome is disk.jsonl.
"""

import io
import json
import os
import shutil
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import cyclopts
from kills import HERE, LOCK, ORACLE, PACED, calls, prepared, results

os.environ["FAULTS_PIPE"] = os.devnull
import victim

SMALL = (
    f"{LOCK} {PACED} --set dqn.hidden=[8] --set dqn.buffer_size=100 --set reward_model.trees=2 --steps 800"
)
COMMANDS = {"run": f"train {SMALL}", "study": f"compare {SMALL} --curriculum none --seeds 1 --jobs 1"}
LARGEST = 64 << 20


def fill(disk: Path, leaving: int) -> None:
    with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass
    os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - leaving)


def command(words: str) -> tuple[int, str]:
    """The exit status, and the last line of stderr."""
    with redirect_stderr(said := io.StringIO()), redirect_stdout(io.StringIO()):
        return victim.cli.run(words.split()), said.getvalue().strip().rpartition("\n")[2]


def trial(case: str, disk: Path, place: Path, kilobytes: int | None, call: int | None) -> dict:
    """The disk has so many kilobytes free at the start, or fills during that call of the oracle."""
    first, score = f"{COMMANDS[case]} --out out/it", victim.score
    (prepared(place) / "out").symlink_to(disk)

    def filling(*batch):
        if len(calls(place)) + 1 == call:
            fill(disk, 0)
        return score(*batch)

    with chdir(place):
        if kilobytes is not None:
            fill(disk, 1024 * kilobytes)
        with patch.object(victim, "score", filling):
            status, said = command(first)
        (disk / "ballast").unlink(missing_ok=True)
        began = any((disk / "it" / name).exists() for name in ("config.toml", "study.json"))
        then = command(f"resume out/it {ORACLE}" if began else first)[0] if status else None
    (place / "out").unlink()
    shutil.move(disk / "it", place / "out/it")
    return {"case": case, "free_kb": kilobytes, "call": call, "exit": status, "said": said, "then": then}


def main(disk: Path, /) -> None:
    if shutil.disk_usage(disk).total > LARGEST or any(disk.iterdir()):
        raise SystemExit(f"{disk} must be an empty file system of at most {LARGEST >> 20} MB.")
    trials = {
        "run": [(size, None) for size in (0, 4, 8, 12, 16, 24, 32, 64, 200, 500, 800, 1000, 1200)],
        "study": [(size, None) for size in (0, 12, 24, 40, 300)],
    }
    trials["run"] += [(None, call) for call in (1, 2, 3, 4)]
    with tempfile.TemporaryDirectory() as scratch, (HERE / "disk.jsonl").open("w") as file:
        unbroken, place = Path(scratch, "unbroken"), Path(scratch, "filled")
        for case, moments in trials.items():
            trial(case, disk.absolute(), unbroken, None, None)
            for moment in moments:
                found = trial(case, disk.absolute(), place, *moment)
                found["same"] = results(place) == results(unbroken) != {}
                found["asked_again"] = sum(map(len, calls(place))) - sum(map(len, calls(unbroken)))
                print(json.dumps(found), file=file, flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
