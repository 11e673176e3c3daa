"""Stable-Baselines3 at its defaults on a study's tasks, seeds and caps. Finished runs in the table are kept.

Upslope's own evaluator looks at it, confirms it and chooses its policy, as in the other arms.
"""

import csv
import tomllib
from copy import deepcopy
from pathlib import Path

import cyclopts
import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN, SAC, HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback

from upslope.interop.driver import Driver
from upslope.interop.make import make
from upslope.training.evaluation import Evaluator, Goal
from upslope.training.players import ENDLESS_LIMIT, PATIENCE, Outcome
from upslope.training.session import Streams

HERE = Path(__file__).parent
COLUMNS = "environment,seed,env_steps,steps_to_solve,final_return,final_success"


def readable(name):
    """It takes no text, and its CNN cannot take MiniGrid's 7×7 view. These tasks have one mission each."""
    env = make(name, {})
    if isinstance(env.observation_space, gym.spaces.Dict) and "mission" in env.observation_space.spaces:
        env = gym.wrappers.FilterObservation(env, ["direction", "image"])
    elif not isinstance(env.observation_space, gym.spaces.Tuple):
        return env
    return gym.wrappers.FlattenObservation(env)


def model_for(env, seed):
    """The algorithm that Upslope would choose, with hindsight replay where Upslope would use it."""
    algorithm = DQN if isinstance(env.action_space, gym.spaces.Discrete) else SAC
    if not env.has_wrapper_attr("compute_reward"):
        return algorithm("MlpPolicy", env, seed=seed, device="cpu")
    # Hindsight needs a finished episode to draw from.
    settings = {"replay_buffer_class": HerReplayBuffer}
    settings["learning_starts"] = max(100, env.spec.max_episode_steps + 1)
    return algorithm("MultiInputPolicy", env, seed=seed, device="cpu", **settings)


class Player:
    """Plays as Upslope's `HostPlayer` does. A policy is the list of its arrays."""

    deterministic = endless = False

    def __init__(self, model, driver):
        self.network, self.driver = deepcopy(model.policy), driver

    def play(self, policy, seed, task):
        driver, rewards, ends = self.driver, [], ()
        self.network.load_from_vector(*policy)
        limit = np.inf if driver.time_limit else ENDLESS_LIMIT if self.endless else PATIENCE
        driver.reset(seed, task)
        while not (any(ends) or len(rewards) >= limit):
            reward, *ends = driver.step(self._action())
            rewards.append(reward)
        self.endless |= not any(ends)
        total = sum(rewards if any(ends) else rewards[:ENDLESS_LIMIT])
        return Outcome(total, driver.success(np.array(rewards), ends[0]), len(rewards))

    def _action(self):
        action = self.network.predict(self.driver.shown, deterministic=True)[0]
        return self.network.scale_action(action) if self.driver.codec.layout.continuous else int(action)


class Looks(BaseCallback):
    def __init__(self, evaluator):
        super().__init__()
        self.evaluator, self.episodes = evaluator, 0

    def look(self):
        self.evaluator.look([self.model.policy.parameters_to_vector()], self.num_timesteps)

    def _on_step(self):
        self.episodes += int(self.locals["dones"][0])
        if self.evaluator.due(self.num_timesteps, self.episodes):
            self.look()
        return not self.evaluator.history.solved


def run(task, seed):
    name = task["environment"]
    model, target = model_for(readable(name), seed), Driver(readable(name), name)
    evaluator = Evaluator(
        Player(model, target), Goal(target.threshold), target.tasks.target, Streams(seed)["evaluation"]
    )
    looks, history = Looks(evaluator), evaluator.history
    steps = model.learn(task["steps"], looks).num_timesteps
    if history.last_look < steps:
        looks.look()
    final = evaluator.final(history.best, steps)
    return task["name"], seed, steps, steps if history.solved else None, final.mean_return, final.success


def main(experiment: Path = HERE, seeds: int | None = None):
    """Seed by seed, so that a table cut short has every task."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    plan, table = tomllib.loads((experiment / "study.toml").read_text()), experiment / "sb3.csv"
    if not table.exists():
        table.write_text(COLUMNS + "\n")
    done = {tuple(row[:2]) for row in csv.reader(table.read_text().splitlines())}
    for seed in range(plan["seed"], plan["seed"] + (seeds or plan["seeds"])):
        for task in plan["environments"]:
            if (task["name"], str(seed)) not in done:
                row = run(plan | task, seed)
                with table.open("a") as file:
                    csv.writer(file, lineterminator="\n").writerow(row)


if __name__ == "__main__":
    cyclopts.run(main)
