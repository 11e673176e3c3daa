"""A small world with known geometry, for lives on the host."""

import gymnasium as gym
import numpy as np

SIZE = 9


class Yard(gym.Env):
    """Walk on a grid. Nothing pays, and nothing ends unless there is a pit."""

    action_space = gym.spaces.Discrete(4)
    observation_space = gym.spaces.Box(0, SIZE - 1, (2,))
    resets = steps = 0

    def __init__(self, pit=False):
        self.pit = pit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        Yard.resets += 1
        self.place = self.np_random.integers(3, 6, 2)
        return self.place.astype(np.float32), {}

    def step(self, action):
        Yard.steps += 1
        self.place = (self.place + [(1, 0), (-1, 0), (0, 1), (0, -1)][action]).clip(0, SIZE - 1)
        return self.place.astype(np.float32), 0.0, self.pit and self.place.tolist() == [0, 4], False, {}


def yard(**keywords):
    return gym.wrappers.TimeLimit(Yard(**keywords), 30)


def at(x, y, count=5):
    return [[x, y]] * count


def in_corner(observation, info):
    return observation.min() >= SIZE - 2
