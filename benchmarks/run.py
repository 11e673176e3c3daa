"""Upslope beside Stable-Baselines3, SBX and rejax, on one core. Prints Markdown tables."""

import subprocess
import sys
import time
from functools import partial
from statistics import median
from typing import Literal

import cyclopts
import numpy as np
from harness import call, pin, table
from scipy.stats import bootstrap

KEY_LOCK, SHOOTER = "upslope/KeyLock-v0", "upslope/Shooter-v0"
NAMES = {"upslope": "Upslope", "rejax": "rejax", "sbx": "SBX", "sb3": "Stable-Baselines3"}
SMALL = {"hidden": [64, 64], "batch": 32, "buffer": 100_000}
DEEP = {"hidden": [256, 256, 256], "batch": 16, "buffer": 100_000}
SMALL_CNN = {"convolutions": [[16, 8, 4], [32, 4, 2]], "hidden": [64, 64], "batch": 32, "every": 4}
NATURE_CNN = SMALL_CNN | {"convolutions": [[32, 8, 4], [64, 4, 2], [64, 3, 1]], "hidden": [512]}
OUR_PPO = {"hidden": [64, 64], "batch": 128, "environments": 8, "rollout": 128, "epochs": 6}
THEIR_PPO = {"hidden": [64, 64], "batch": 64, "environments": 1, "rollout": 2048, "epochs": 10}
CASES = {
    "dqn": [
        (KEY_LOCK, SMALL, {"upslope": 60_000, "rejax": 6000, "sbx": 4000, "sb3": 4000}),
        ("CartPole-v1", SMALL, {"upslope": 40_000, "sbx": 4000, "sb3": 4000}),
        (KEY_LOCK, DEEP, {"upslope": 15_000, "rejax": 4000, "sb3": 3000}),
        # rejax copies its buffer at every step, so it is shown with a small one too.
        (KEY_LOCK, SMALL | {"buffer": 10_000}, {"upslope": 60_000, "rejax": 30_000}),
    ],
    "cnn": [
        (SHOOTER, SMALL_CNN, {"upslope": 5000, "sb3": 2000}),
        (SHOOTER, NATURE_CNN, {"upslope": 3000, "sb3": 1500}),
    ],
    "ppo": [
        ("CartPole-v1", THEIR_PPO, {"upslope": 60_000, "sbx": 10_240, "sb3": 8192}),
        ("CartPole-v1", OUR_PPO, {"upslope": 100_000, "sbx": 40_000, "sb3": 30_000}),
        (KEY_LOCK, OUR_PPO, {"upslope": 200_000, "sbx": 30_000, "sb3": 20_000}),
    ],
    "sac": [
        ("Pendulum-v1", {"hidden": [256, 256], "batch": 256}, {"upslope": 2000, "sbx": 1000, "sb3": 600})
    ],
}
"""The environment, the settings, and for each library enough steps to take a few seconds."""
WAYS = "original", "twin through Gymnasium", "twin compiled"
Part = Literal[
    "dqn",
    "cnn",
    "ppo",
    "sac",
    "race",
    "parking-race",
    "twin",
    "choice",
    "proposals",
    "scaling",
    "start-up",
    "budget",
    "life",
]


def throughput(learner, repeats):
    rows, peak = [], call("trainers.peak")["products"]
    for env, settings, libraries in CASES[learner]:
        results = {library: [] for library in libraries}
        for _ in range(repeats):
            for library, steps in libraries.items():
                results[library].append(
                    call(f"trainers.{library}_{learner}", env=env, steps=steps, **settings)
                )
        weights = {library: runs[0]["weights"] for library, runs in results.items()}
        if len(set(weights.values())) > 1:
            raise SystemExit(f"The networks differ in size: {weights}")
        for library, runs in results.items():
            ratios = [
                ours["speed"] / theirs["speed"] for ours, theirs in zip(results["upslope"], runs, strict=True)
            ]
            ratio = (
                f"{median(ratios):.1f}× ({min(ratios):.1f}–{max(ratios):.1f})" if library != "upslope" else ""
            )
            speed, set_up = (median(run[key] for run in runs) for key in ("speed", "set_up"))
            limit = f"{speed * runs[0]['products'] / peak:.0%}" if "products" in runs[0] else ""
            case = ", ".join([f"`{env}`", *(f"{name} {value}" for name, value in settings.items())])
            rows.append([case, NAMES[library], f"{speed:,.0f}", f"{set_up:.1f}", ratio, limit])
    header = ["steps/s", "set-up and compilation, s", "Upslope's lead (range)", "of the arithmetic limit"]
    table([learner, "library", *header], rows)
    print(f"The limit is {2 * peak / 1e9:.0f} GFLOP/s.\n")


def race(task, seeds, patience):
    """An unsolved run counts with the time that it took to reach a cap, which flatters it."""
    rows, seconds = [], []
    for library in ("upslope", "sb3"):
        cap = {"seconds": patience * median(seconds[0])} if seconds else {}
        runs = [call(f"race.{library}_run", task=task, seed=1000 + seed, **cap) for seed in range(seeds)]
        seconds.append([run["process_seconds"] - run["evaluating"] for run in runs])
        solved, steps = sum(run["solved"] for run in runs), median(run["steps"] for run in runs)
        rows.append([NAMES[library], f"{solved} of {seeds}", f"{steps:,.0f}", f"{median(seconds[-1]):.1f}"])
    table([task, "solved", "median steps", "median seconds"], rows)

    def ratio(ours, theirs):
        return np.median(theirs) / np.median(ours)

    low, high = bootstrap(seconds, ratio, method="percentile", rng=0).confidence_interval
    print(f"Upslope is {ratio(*seconds):.1f}× sooner (95% interval {low:.1f}–{high:.1f}).\n")


def twin():
    speeds = call("parking.step_times")
    rows = [[way, f"{1e6 * speeds[way]:,.2f}", f"{speeds['original'] / speeds[way]:,.0f}×"] for way in WAYS]
    table(["Parking", "µs a step", "against the original"], rows)


def choice():
    rows = []
    for clustering, select in (("ward", "highest"), ("ward", "proximity"), ("none", "max-distance")):
        found = call("choice.run", clustering=clustering, select=select)
        rows.append(
            [f"{clustering}, {select}", *(f"{x:.2f}" for x in found["seconds"]), f"{found['megabytes']:.0f}"]
        )
    table(["a start among 40,000 states", "first choice, s", "later ones, s", "peak MB allocated"], rows)


def proposals():
    cases = [(name, 100, 20_000) for name in ("uniform", "schedule", "progress", "level-replay")]
    rows = []
    for name, count, episodes in [*cases, ("alp-gmm", 100, 4000), ("level-replay", 100_000, 400_000)]:
        found = call("proposals.run", name=name, count=count, episodes=episodes)
        rows.append([f"`{name}`", f"{count:,}", f"{found['microseconds']:.0f}"])
    table(["curriculum", "tasks", "µs an episode of 100 steps"], rows)


def scaling():
    rows = []
    for env in (KEY_LOCK, "CartPole-v1"):
        short, long = (call("scaling.run", env=env, steps=steps) for steps in (150_000, 1_500_000))
        times = f"{short['process_seconds']:.1f}, {long['process_seconds']:.1f}"
        ratio = f"{long['process_seconds'] / short['process_seconds']:.1f}×"
        rows.append([f"`{env}`", times, ratio, f"{short['megabytes']:.0f}, {long['megabytes']:.0f}"])
    table(["150,000 and 1,500,000 steps", "seconds", "ratio", "peak MB"], rows)


def life():
    rows = []
    for skills, steps in ((0, 200_000), (5, 200_000), (20, 200_000), (0, 2_000_000)):
        found = call("life.run", skills=skills, steps=steps)
        rows.append(
            [
                skills or "its own 5",
                f"{steps:,}",
                f"{found['process_seconds']:.0f}",
                f"{found['megabytes']:.0f}",
            ]
        )
    table(["skills", "steps", "seconds", "peak MB"], rows)


def budget():
    rows = []
    for env in (KEY_LOCK, "MountainCar-v0", "Taxi-v4", "LunarLander-v3"):
        free, capped = (call("scaling.pace", env=env, budget=cap)["microseconds"] for cap in (None, 500))
        extra = np.subtract(capped, free)
        rows.append(
            [f"`{env}`", f"{np.mean(free):.0f}", f"{extra.mean():.0f}", ", ".join(f"{x:.0f}" for x in extra)]
        )
    table(
        ["60,000 steps", "µs a step, all rewards", "added by `--budget 500`", "in each third of the run"],
        rows,
    )


def start_up():
    def seconds():
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "upslope", "--help"], capture_output=True, check=True)
        return time.perf_counter() - began

    print(f"`upslope --help` takes {median(seconds() for _ in range(7)):.2f} s.\n")


def main(*parts: Part, repeats: int = 3, seeds: int = 10, patience: float = 30):
    """Run the named parts, or all. In a race, the peer gets `patience` times Upslope's median time."""
    pin()
    work = {
        **{learner: partial(throughput, learner, repeats) for learner in CASES},
        "race": partial(race, "MountainCar", seeds, patience),
        "parking-race": partial(race, "Parking", seeds, patience),
        "twin": twin,
        "choice": choice,
        "proposals": proposals,
        "scaling": scaling,
        "start-up": start_up,
        "budget": budget,
        "life": life,
    }
    for part in parts or work:
        work[part]()


if __name__ == "__main__":
    cyclopts.run(main)
