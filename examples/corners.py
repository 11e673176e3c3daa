"""Tests of two goals in PointMaze_UMaze-v3, for `upslope record --when`."""

import numpy as np


def top(observation, info):
    return np.linalg.norm(observation["achieved_goal"] - (-1, 1)) < 0.3


def bottom(observation, info):
    return np.linalg.norm(observation["achieved_goal"] - (-1, -1)) < 0.3
