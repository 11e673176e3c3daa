"""Every learner × curriculum × feedback × collector as a tiny run, and how to try one."""

import random
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import polars as pl

from upslope.core.errors import InputError
from upslope.curricula import CURRICULA
from upslope.feedback import FEEDBACK
from upslope.interop.check import Verdict
from upslope.learners import LEARNERS
from upslope.training import config, runs, tables
from upslope.training.folder import Folder
from upslope.training.loop import Hooks
from upslope.training.parts import Code
from upslope.training.setup import Inheritance, set_up

STOPS = 530, 810, 1100
"""A broken run stops at each of these in turn, and an unbroken one at the last."""
LIMIT = 12
ROOM = str(Path(__file__).with_name("room.txt"))
SPOTS = [[0.02, side * 0.01, 0, 0, 0, side] for side in (1, -1)]
NEARLY_PARKED = [0, 0.5, 1.2, 0, 2, 1, 1.57, 0]
RESTORES = Verdict(way="state")
"""All of these environments do, and checking that again for each cell is slow."""

STAGES = {"pretrain": 100, "stages": 6, "stage_steps": 100}
SMALL = {"hidden": [8], "batch_size": 8}
TINY = {
    "dqn": SMALL | {"buffer_size": 400},
    "sac": SMALL | {"buffer_size": 400, "warm_up": 50},
    "a2c": SMALL | {"buffer_size": 400},
    "ppo": SMALL | {"environments": 2, "rollout": 48, "epochs": 1},
    "read-c-td": STAGES | {"regions": 5, "teacher_steps": 300},
    "read-c-sa": STAGES | {"regions": 5, "source_steps": 300},
    "random-start": STAGES,
    "max-policy-change": {"pretrain": 100, "variants": [{"time_limit": 8}, {"time_limit": 10}]},
    "reverse": {"walk": 5, "new": 4, "old": 2},
    "schedule": {"at": [50]},
    "alp-gmm": {"refit": 20, "components": 2},
    "goal-gan": {"new": 4, "old": 2, "tries": 2, "gan_steps": 2},
    "self-play": {"batch": 2},
    "mix": {"shares": {"frontier": 1, "none": 1}},
    "sequence": {"stages": [{"curriculum": "frontier", "steps": 700}, {"curriculum": "random-start"}]},
    "reward_model": {"hidden": [8], "batch_size": 8, "trees": 2},
    "budget_half_life": 500,
}
"""Small enough that buffers wrap round, and curricula move on, between the stops."""


def steered(**keywords):
    """No built-in goal environment has discrete actions."""
    return gym.wrappers.DiscretizeAction(gym.make("upslope/Parking-v0", **keywords), bins=3)


class Cell(NamedTuple):
    learner: str
    actions: str
    curriculum: str
    feedback: str
    collector: str

    def __str__(self):
        return " ".join(self)

    def problem(self):
        """The environment, and any tasks, that the curriculum is meant for."""
        parking = {"environment": "upslope/Parking-v0", "env": {"spots": 2, "distance": 1}}
        if self.curriculum in ("goal-gan", "self-play"):
            parking |= {"environment": f"{__name__}:steered"} if self.actions == "discrete" else {}
            box = {"desired_goal": {"goals": [[-0.05] * 6, [0.05] * 6]}}
            return parking | {"tasks": box} if self.curriculum == "goal-gan" else parking
        if self.curriculum.partition("+")[0] in TASK_CURRICULA:
            shooter = {"environment": "upslope/Shooter-v0", "tasks": {"x": [60, 30]}}
            return shooter if self.actions == "discrete" else parking | {"tasks": {"desired_goal": SPOTS}}
        room = {"environment": "upslope/KeyLock-v0", "env": {"map": ROOM}}
        return room if self.actions == "discrete" else parking

    def settings(self, steps):
        flags = {name: value for name, value in self._asdict().items() if name != "actions"}
        flags |= {"steps": steps, "until": "none"} | ({"budget": 60} if self.feedback == "budget" else {})
        if (self.curriculum, self.feedback) == ("read-c-sa", "all"):
            flags["source_env"] = {"time_limit": 10}
        if (self.curriculum, self.actions) == ("reverse", "continuous"):
            flags["reverse"] = TINY["reverse"] | {"goal": NEARLY_PARKED}
        return config.build(tables.merged(self.problem(), TINY | flags | {"env": {"time_limit": LIMIT}}))


TASK_CURRICULA = {name for name, method in CURRICULA.items() if ".tasks." in method.settings.__module__}
ACTORS = [(name, kind) for kind in ("discrete", "continuous") for name in LEARNERS]
ABLE = [(name, kind) for name, kind in ACTORS if kind in LEARNERS[name].settings.takes]
NAMES, COLLECTORS = [*CURRICULA, "progress+frontier"], ["compiled", "host"]
CELLS = [Cell(*actor, *rest) for actor, *rest in product(ABLE, NAMES, FEEDBACK, COLLECTORS)]


def refusal(cell):
    """What `train` would refuse it with, if anything. No training takes place."""
    try:
        settings = cell.settings(STOPS[-1])
        set_up(settings, Code(settings.environment), Inheritance(), RESTORES).close()
    except InputError as error:
        return str(error)
    return None


def cover(cells, strength, given=()):
    """Few cells, chosen greedily, that with those `given` hold every `strength` choices that any does."""
    held = {
        cell: set(combinations(enumerate([cell[:2], *cell[2:]]), strength))
        for cell in random.Random(0).sample(cells, len(cells))
    }
    left, chosen = set().union(*held.values()), []
    left -= set().union(*(held[cell] for cell in given if cell in held))
    while left:
        chosen.append(max(held, key=lambda cell: len(held[cell] & left)))
        left -= held[chosen[-1]]
    return chosen


def differences(cell, scratch):
    """The unbroken run, and the files in which one that was stopped and resumed differs from it."""
    code, broken = Code(cell.problem()["environment"]), scratch / "broken"
    whole = runs.start(cell.settings(STOPS[-1]), code, scratch / "whole", Hooks())
    runs.start(cell.settings(STOPS[0]), code, broken, Hooks())
    for steps in STOPS[1:]:
        runs.go_on(broken, code, steps, Hooks())
    ours, theirs = _contents(whole.folder), _contents(broken)
    return whole, sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name))


def _contents(path):
    folder = Folder(path)
    return {
        "summary": folder.read_summary().model_dump(exclude={"seconds", "resume_steps", "folder"}),
        "policy": [array.tobytes() for array in folder.load("policy")["weights"]],
        "learner": [array.tobytes() for array in folder.load("state")["session"]["agent"]],
    } | {
        file.name: pl.read_csv(file, infer_schema=False).drop("seconds", strict=False).rows()
        for file in path.glob("*.csv")
    }
