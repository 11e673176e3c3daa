"""Small environments, and one way of driving every kind of vector, for the tests of `wrap`."""

import multiprocessing
from collections import namedtuple
from functools import partial

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import upslope

MODES = ["NextStep", "SameStep", "Disabled"]
KINDS = [
    "single",
    *(f"{vector}-{mode}" for vector in ("sync", "async") for mode in MODES),
    "dummy",
    "subproc",
]
START = "forkserver"
"""Forking the tests' own process could deadlock, since JAX has threads in it."""
multiprocessing.set_forkserver_preload([__name__, "upslope.wrapping", "stable_baselines3.common.vec_env"])
SOME_KINDS = ["single", "sync-NextStep", "async-SameStep", "subproc"]
Seen = namedtuple("Seen", "observations actions rewards terminated")


class Trail(gym.Env):
    """Action 1 moves on and 0 falls back. It ends at `length`, paying that. It observes place and length."""

    observation_space = gym.spaces.Box(0, 1000, (2,), np.float32)
    action_space = gym.spaces.Discrete(2)
    calls = 0
    """Steps of every instance in this process."""

    def __init__(self, length=5, slip=0.0):
        self.length, self.slip = length, slip

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = (options or {}).get("place", 0), (options or {}).get("length", self.length)
        return self.seen(), {}

    def step(self, action):
        Trail.calls += 1
        forward = action and not (self.slip and self.np_random.random() < self.slip)
        self.place = self.place + 1 if forward else max(0, self.place - 1)
        ended = self.place >= self.goal
        return self.seen(), float(ended * self.goal), ended, False, {}

    def seen(self):
        return np.array([self.place, self.goal], np.float32)


class Telling(Trail):
    def get_state(self):
        return np.array([self.place, self.goal])

    def set_state(self, state):
        self.place, self.goal = state.tolist()


class Uncopyable(Trail):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.handle = (step for step in range(3))


def trail(length=5, slip=0.0, kind=Trail, limit=12):
    return gym.wrappers.TimeLimit(kind(length, slip), limit)


class Noting(upslope.Curriculum):
    """Proposes lengths in turn, each tagged with its number, and keeps every episode."""

    needs = frozenset({"tasks"})

    def start(self, context):
        self.proposed, self.episodes = 0, []

    def propose(self):
        self.proposed += 1
        return upslope.Lesson(task={"length": 1 + self.proposed % 6}, tag=self.proposed)

    def observe(self, episode):
        self.episodes.append(episode)

    def state(self):
        return self.proposed

    def load(self, state):
        self.proposed = state


class Watching(upslope.Frontier):
    def start(self, context):
        super().start(context)
        self.episodes = []

    def observe(self, episode):
        super().observe(episode)
        self.episodes.append(episode)


def bare(kind, make, count=3, follows=True):
    if kind == "single":
        return make()
    remote = kind.startswith(("async", "subproc"))
    makers = [(lambda: upslope.follow(make())) if remote and follows else make] * count
    if "-" in kind:
        vector = partial(AsyncVectorEnv, context=START) if remote else SyncVectorEnv
        return vector(makers, autoreset_mode=kind.partition("-")[2])
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    return SubprocVecEnv(makers, START) if remote else DummyVecEnv(makers)


def onward(observation):
    return 1


def drive(env, ticks, policy=None, seed=0):
    """The episodes that a trainer sees, in order of their ends, and the steps that it took in all."""
    rng = np.random.default_rng(seed)
    policy = policy or (lambda observation: int(rng.random() < 0.5))
    mode = env.metadata["autoreset_mode"].value if isinstance(env, gym.vector.VectorEnv) else None
    if isinstance(env, gym.Env):
        now = [env.reset(seed=seed)[0]]
    else:
        now = env.reset(seed=seed)[0] if mode else (env.seed(seed), env.reset())[1]
    episodes, paths, steps = [], [Seen([each], [], [], None) for each in now], 0
    for _ in range(ticks):
        actions = np.array(list(map(policy, now)))
        now, lasts, rewards, terminated, ended = _tick(env, mode, actions)
        for e, path in enumerate(paths):
            if not path:
                paths[e] = Seen([now[e]], [], [], None)
                continue
            steps += 1
            (
                path.observations.append(lasts[e]),
                path.actions.append(actions[e]),
                path.rewards.append(rewards[e]),
            )
            if ended[e]:
                episodes.append(Seen(*map(np.array, path[:3]), bool(terminated[e])))
                paths[e] = None if mode == "NextStep" else Seen([now[e]], [], [], None)
    return episodes, steps


def _tick(env, mode, actions):
    if isinstance(env, gym.Env):
        last, reward, terminated, truncated, _ = env.step(actions[0])
        ended = terminated or truncated
        return [env.reset()[0] if ended else last], [last], [reward], [terminated], [ended]
    if not mode:
        now, rewards, ended, infos = env.step(actions)
        assert not any("upslope" in info for info in infos)
        lasts = [info.get("terminal_observation", seen) for seen, info in zip(now, infos, strict=True)]
        return now, lasts, rewards, ended & ~np.array([info["TimeLimit.truncated"] for info in infos]), ended
    now, rewards, terminated, truncated, info = env.step(actions)
    assert "upslope" not in repr(info)
    lasts, ended = now, terminated | truncated
    if "final_obs" in info:
        lasts = [seen if last is None else last for seen, last in zip(now, info["final_obs"], strict=True)]
    if mode == "Disabled" and ended.any():
        now = env.reset(options={"reset_mask": ended})[0]
    return now, lasts, rewards, terminated, ended


def told(episode):
    """An episode, whether a trainer's or a curriculum's, in a form that compares."""
    return repr(
        [np.asarray(each, float).ravel().tolist() for each in (episode.observations, episode.rewards)]
    )
