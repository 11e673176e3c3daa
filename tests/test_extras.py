"""Other people's environments, from their ids alone."""

import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from outputs import launch

import upslope
from upslope.core import tree
from upslope.core.lesson import Segment
from upslope.interop import check
from upslope.interop.driver import Driver
from upslope.interop.make import make
from upslope.interop.snapshots import Snapshots
from upslope.training.catalogue import catalogue


@pytest.mark.parametrize(
    "name",
    ["FetchReach-v4", "FetchPush-v4", "FetchPickAndPlace-v4", "PointMaze_Medium-v3", "Hopper-v5", "Ant-v5"],
)
def test_mujoco_states_pass_the_check_in_another_instance(name):
    drivers = [Driver(make(name, {}), name) for _ in range(2)]
    assert check.find_way(drivers, np.random.default_rng(0)).way == "state"


def test_a_mujoco_snapshot_keeps_a_goal_that_changed_after_the_reset():
    driver = Driver(make("PointMaze_Medium-v3", {}), "maze")
    driver.reset(0)
    driver.env.unwrapped.goal = np.array([1.5, 2.5])
    snapshot = Snapshots(driver, "state").capture(0)
    snapshot.recipe = (Segment(0, np.zeros(0)),)
    driver.reset(1)
    Snapshots(driver, "state").restore(tree.loads(tree.dumps(snapshot)))
    driver.step([0, 0])
    assert driver.shown["desired_goal"].tolist() == [1.5, 2.5]


def test_a_mujoco_snapshot_keeps_what_is_left_to_do():
    """Random play seldom changes such attributes, so the check would not miss them."""
    driver = Driver(make("InvertedPendulum-v5", {}), "kitchen")
    env, snapshots = driver.env.unwrapped, Snapshots(driver, "state")
    driver.reset(0)
    vars(env).update(left={"kettle"}, done=["oven"], tries={"oven": 2}, phase="fetch")
    snapshot = snapshots.capture(0)
    snapshot.recipe = (Segment(0, np.zeros(0)),)
    for each in (snapshot, snapshot, tree.loads(tree.dumps(snapshot))):
        env.done.append(env.left.pop())
        env.tries["kettle"], env.phase = 1, "rest"
        snapshots.restore(each)
        assert (env.left, env.done, env.tries, env.phase) == ({"kettle"}, ["oven"], {"oven": 2}, "fetch")


def test_a_walker_plays_the_same_episode_whatever_it_played_before():
    def walk(env, seed):
        env.reset(seed=seed)
        return [env.step(np.ones(4, np.float32))[0].tolist() for _ in range(10)]

    name, seeds = "BipedalWalkerHardcore-v3", range(40)
    new, used = [walk(gym.make(name), seed) for seed in seeds], make(name, {})
    assert [walk(used, seed) for seed in seeds] == new


def test_every_registered_environment_of_ours_is_listed():
    listed = {entry.name: entry.settings for entry in catalogue()["environments"]}
    assert listed.keys() == {name for name in gym.registry if name.startswith("upslope/")}
    assert "env.slots" in [setting.name for setting in listed["upslope/Outbreak-v0"]]


@pytest.mark.parametrize(
    ("name", "options", "ran"),
    [
        ("FetchReach-v4", [], ["sac", "state"]),
        ("parking-v0", ["--curriculum", "none"], ["sac", None]),
        ("MiniGrid-Fetch-5x5-N2-v0", ["--learner", "ppo"], ["ppo", "copy"]),
    ],
)
def test_it_trains_and_prints_nothing_but_its_summary(name, options, ran):
    small = ["--set", "sac.hidden=[16]", "--set", "sac.batch_size=16", "--set", "env.max_episode_steps=15"]
    output, errors = launch("train", name, "--steps", 600, "--json", *options, *small).communicate()
    assert [json.loads(output)[key] for key in ("learner", "snapshots")] == ran, errors


def test_an_oracle_is_refused_text_that_it_could_not_be_shown():
    with pytest.raises(upslope.InputError, match=r"observation\['mission'\] is a text.*FilterObservation"):
        upslope.train("MiniGrid-Empty-5x5-v0", oracle=lambda a, b, c: 0, budget=9)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("FetchPush-v4", "gymnasium_robotics", "robotics"),
        ("parking-v0", "highway_env", "highway"),
        ("MiniGrid-DoorKey-8x8-v0", "minigrid", "minigrid"),
    ],
)
def test_a_missing_extra_names_its_install_command(name, module, extra):
    program = f"import sys; sys.modules[{module!r}] = None; from upslope.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "train", name], capture_output=True, text=True)
    assert done.returncode == 2
    assert f"pip install '.[{extra}]'" in " ".join(done.stderr.split())
