import signal
import time
from pathlib import Path

import pytest
import toys
from outputs import fingerprint, launch

import upslope
from upslope.training.folder import Folder, locked

pytestmark = pytest.mark.usefixtures("no_report")
CASES = {
    "compiled": ("upslope/KeyLock-v0", {"env.map": "small"}),
    "grid of cells": (toys.line, {}),
    **{
        kind: (toys.chain, {"env": {"kind": kind, "length": 30, "slip": 0.1}})
        for kind in ("state", "copy", "replay")
    },
}


@pytest.mark.parametrize("case", CASES)
def test_an_extended_run_equals_an_unbroken_one(case):
    env, settings = CASES[case]
    unbroken = upslope.train(env, set=settings, until="none", steps=4000)
    upslope.train(env, set=settings, until="none", steps=90, out="parts")
    for steps in (1111, 2500, 4000):
        upslope.resume("parts", env=env, steps=steps)
    assert fingerprint("parts") == fingerprint(unbroken.folder)


def test_a_run_stopped_by_its_hook_resumes_and_counts_the_rebuilding_apart():
    env, settings = CASES["copy"]
    unbroken = upslope.train(env, set=settings, steps=4000)
    stopped = upslope.train(env, set=settings, steps=4000, on_evaluation=lambda now: now.env_steps > 1000)
    assert 1000 < stopped.summary.env_steps < 3000
    assert upslope.resume(stopped.folder, env=env).summary.resume_steps > 0
    assert fingerprint(stopped.folder) == fingerprint(unbroken.folder)


def test_an_environment_that_does_not_replay_resumes_and_says_so():
    upslope.train(
        toys.chain,
        set={"env": {"kind": "unseeded", "length": 30, "slip": 0.5, "limit": 150}},
        steps=800,
        out="run",
    )
    summary = upslope.resume("run", env=toys.chain, steps=1000).summary
    assert summary.env_steps == 1000
    assert "differs from an unbroken one" in summary.notes[-1]


def wait_for(path, process):
    while not Path(path).exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("env", "settings"), [("upslope/KeyLock-v0", "env.map=small"), ("toys:chain", "env.length=30")]
)
def test_signals_and_kills_lose_nothing(env, settings):
    command = ["train", env, "--set", settings, "--until", "none", "--steps", 10**9, "--out", "run"]
    for number, status, delay in [
        (signal.SIGKILL, -9, 0),
        (signal.SIGINT, 130, 0.8),
        (signal.SIGTERM, 143, 0.1),
        (signal.SIGKILL, -9, 0.3),
    ]:
        # A fresh episodes.csv shows that this process has reached its loop.
        marker = Path("run/config.toml" if command[0] == "train" else "run/places.csv")
        marker.unlink(missing_ok=True)
        process = launch(*command)
        wait_for(marker, process)
        time.sleep(delay)
        process.send_signal(number)
        _, said = process.communicate()
        assert process.returncode == status, said
        command = ["resume", "run", *(["--env", env] if ":" in env else [])]
        assert status < 0 or f"Go on with: upslope {' '.join(command)}" in said
    steps = Folder(Path("run")).load("state")["steps"] + 1000
    upslope.resume("run", env=env, steps=steps)
    unbroken = upslope.train(env, set=settings, until="none", steps=steps)
    assert fingerprint("run") == fingerprint(unbroken.folder)


def test_a_finished_run_is_left_as_it_is():
    run = upslope.train(toys.chain, until=1)
    assert upslope.resume(run.folder, env=toys.chain, steps=10**6).summary == run.summary
    unsolved = upslope.train(toys.chain, steps=600)
    with pytest.raises(upslope.InputError, match="600 steps already"):
        upslope.resume(unsolved.folder, env=toys.chain, steps=500)


def test_nothing_is_overwritten():
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    with pytest.raises(upslope.InputError, match="not an empty folder"):
        upslope.train(toys.chain, out="mine")
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_two_processes_cannot_write_one_run():
    run = upslope.train(toys.chain, steps=600)
    with locked(run.folder):
        other = launch("resume", run.folder, "--env", "toys:chain", "--steps", 900)
        assert "Another process is writing" in other.communicate()[1]
    assert other.returncode == 2


def test_a_folder_cannot_make_us_import_anything():
    run = upslope.train(toys.chain, steps=600)
    Path("trap.py").write_text("open('sprung', 'w')")
    config = run.folder / "config.toml"
    config.write_text(config.read_text().replace("toys:chain", "trap:make"))
    upslope.load(run.folder)
    for command in (upslope.resume, upslope.evaluate):
        with pytest.raises(upslope.InputError, match="--env trap:make"):
            command(run.folder)
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("checkpoint/state.safetensors", lambda data: data[:-100], "state.safetensors is damaged"),
        ("episodes.csv", lambda data: data[:10], "episodes.csv is missing or shorter"),
        ("config.toml", lambda data: data.replace(b"format = 1", b"format = 2"), "Upgrade"),
        ("config.toml", lambda data: data.replace(b"    64,", b"    8,"), "dqn.hidden was"),
    ],
)
def test_damage_is_named_and_nothing_more_is_lost(name, damage, message):
    run = upslope.train(toys.chain, steps=900)
    (run.folder / name).write_bytes(damage((run.folder / name).read_bytes()))
    with pytest.raises(upslope.InputError, match=message):
        upslope.resume(run.folder, env=toys.chain, steps=2000)
    assert (run.folder / "summary.json").exists()
