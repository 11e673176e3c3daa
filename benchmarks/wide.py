"""Every feature through each interface, at a small size and at ten times that. Prints Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from typing import Any

import cyclopts
import gymnasium as gym
from harness import pin, table

import upslope

MAP = {"env.map": "random:77:16"}
RUNS: dict[str, tuple[str, str, int, dict[str, Any]]] = {
    "train, compiled": ("train", "upslope/KeyLock-v0", 5000, MAP),
    "train, host": ("train", "Acrobot-v1", 3000, {}),
    "train, ppo": ("train", "Acrobot-v1", 8000, {"learner": "ppo"}),
    "train, sac": ("train", "Pendulum-v1", 1200, {}),
    "train, budget": ("train", "Acrobot-v1", 3000, {"budget": 200}),
    "train, tasks": ("train", "upslope/KeyLock-v0", 5000, MAP | {"tasks.level.integers": [0, 9]}),
    "live": ("live", "upslope/Rooms-v0", 4000, {}),
}
"""The command, the environment, the small number of steps, and settings."""
Job = tuple[str, str, str, dict[str, Any]]
"""A label, a command, its argument and its keywords."""


def jobs(scale: int) -> Iterator[Job]:
    for index, (label, (name, env, steps, settings)) in enumerate(RUNS.items()):
        yield label, name, env, {"steps": scale * steps, "until": "none", "set": settings, "out": str(index)}
    yield "resume", "resume", "1", {"steps": scale * 3000 + 100}
    yield "evaluate", "evaluate", "1", {"episodes": 10 * scale}
    yield "report", "report", "0", {}
    study = {"curriculum": "none,auto", "seeds": scale, "steps": 5000, "jobs": 1, "set": MAP, "out": "study"}
    yield "compare", "compare", "upslope/KeyLock-v0", study


def by_command(name: str, argument: str, keywords: dict[str, Any], **variables: str) -> None:
    flags = [f"--{key}={value}" for key, value in keywords.items() if key != "set"]
    flags += [f"--set={key}={value}" for key, value in keywords.get("set", {}).items()]
    line = [sys.executable, "-m", "upslope", name, argument, *flags]
    subprocess.run(line, env=os.environ | variables, capture_output=True, check=True)


def by_python(name: str, argument: str, keywords: dict[str, Any]) -> None:
    from upslope.report.run import write_report

    (write_report if name == "report" else getattr(upslope, name))(argument, **keywords)


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def column(way: Callable[..., None], scale: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return [f"{seconds(way, *job[1:]):.1f}" for job in jobs(scale)]


def wrapped(curriculum: str | None, steps: int) -> None:
    env = gym.make("Acrobot-v1")
    env = upslope.wrap(env, curriculum) if curriculum else env
    env.reset(seed=0)
    for step in range(steps):
        if any(env.step(step // 7 % 3)[2:4]):
            env.reset()


def main() -> None:
    pin()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        cold = column(partial(by_command, JAX_ENABLE_COMPILATION_CACHE="false"), 1)
        # This fills the cache, and loads all that a second call from Python finds loaded.
        column(by_python, 1)
        warm = [column(way, scale) for way in (by_command, by_python) for scale in (1, 10)]
    header = ["seconds", "command, no cache", "command", "× 10", "Python, called again", "× 10"]
    table(header, list(map(list, zip((job[0] for job in jobs(1)), cold, *warm, strict=True))))
    rows = [
        [name, *(f"{seconds(wrapped, name, n):.2f}" for n in (10_000, 100_000))]
        for name in (None, "frontier")
    ]
    table(["seconds under wrap", "10,000 steps", "× 10"], rows)


if __name__ == "__main__":
    cyclopts.run(main)
