"""Time and peak memory of a whole life in Rooms."""

import resource
import sys
import tempfile

import gymnasium as gym
import numpy as np

import upslope
from upslope.envs.rooms import dynamics, truth


def sights(count):
    """That many skills, each to have something in one sector of view."""
    views = gym.make("upslope/Rooms-v0").unwrapped.views(truth.poses(np.random.default_rng(0), 20_000))
    first = dynamics.NAMES.index("red far right")
    return {dynamics.NAMES[each]: views[views[:, each] > 0][:30] for each in range(first, first + count)}


def run(skills, steps):
    with tempfile.TemporaryDirectory() as out:
        upslope.live("upslope/Rooms-v0", skills=sights(skills) if skills else None, steps=steps, out=out)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10)}
