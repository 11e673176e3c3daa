"""A restored snapshot against a new, bare Gymnasium instance that was never interrupted.

This shares nothing with the trials in `upslope check`, and goes further: states lie anywhere in an
episode, actions are held so that they lead somewhere, and each is restored twice in another instance.
"""

from copy import deepcopy

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from upslope.core.lesson import Segment, Snapshot
from upslope.interop.driver import Driver
from upslope.interop.make import make
from upslope.interop.snapshots import Snapshots

EPISODES, SHORTEST, LONGEST = 4, 12, 300
MICROSECONDS = 100_000
"""An episode is cut at about this much of the environment's time, within those lengths."""


def wrong_restore(name, way, step_microseconds):
    """What differed, if anything did."""
    source, target = (Snapshots(Driver(make(name, {}), name), way) for _ in range(2))
    length = int(np.clip(MICROSECONDS / step_microseconds, SHORTEST, LONGEST))
    with source.driver.env, target.driver.env:
        for seed in range(EPISODES):
            with gym.make(name, disable_env_checker=True) as bare:
                if fault := _episode(bare, source, target, seed, length):
                    return fault
    return None


def _episode(bare, source, target, seed, length):
    rng, moves = np.random.default_rng(seed), source.driver.codec.actions
    actions, results, lucks = [], [], []
    bare.reset(seed=seed)
    while len(actions) < length and not (results and any(results[-1][2:])):
        held = actions and rng.random() < 0.7
        actions.append(actions[-1] if held else moves.random(rng, source.driver.all_legal))
        lucks.append(bare.np_random.bit_generator.state)
        results.append(deepcopy(bare.step(moves.decode(actions[-1]))[:4]))
    depth = int(rng.integers(len(actions)))
    snapshot, driver = _snapshot(source, Segment(seed, np.array(actions[:depth]))), target.driver
    driver.reset(seed + EPISODES)
    for _ in range(2):
        if not target.restore(snapshot):
            return f"seed {seed} does not lead back to step {depth}."
        if not target.holds_luck:
            driver.env.np_random.bit_generator.state = lucks[depth]
        for step in range(depth, len(actions)):
            outcome = driver.step(actions[step])
            if not data_equivalence(_plain(driver.shown, *outcome), _plain(*results[step]), exact=True):
                return f"seed {seed}, restored at step {depth}, differs at step {step + 1}."
    return None


def _snapshot(source, segment):
    driver, depth = source.driver, len(segment.actions)
    driver.reset(segment.seed)
    for action in segment.actions.tolist():
        driver.step(action)
    snapshot = (
        Snapshot(driver.observation, depth, cost=depth) if source.way == "replay" else source.capture(depth)
    )
    snapshot.recipe = (segment,)
    return snapshot


def _plain(observation, reward, terminated, truncated):
    seen = observation if isinstance(observation, dict) else np.asarray(observation)
    return seen, float(reward), bool(terminated), bool(truncated)
