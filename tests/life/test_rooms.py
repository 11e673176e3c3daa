"""The environment, and the geometry by which skills are judged."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import upslope  # noqa: F401
from upslope.envs.rooms import dynamics, plan, truth
from upslope.envs.rooms.patrol import patrol


def placed(x, y, heading, **keywords):
    env = gym.make("upslope/Rooms-v0", **keywords).unwrapped
    env.reset(seed=0)
    state = np.array(env.get_state())
    state[:3] = x, y, heading
    env.set_state(state)
    return env


def sensed(env, action=dynamics.WAIT):
    return dict(zip(dynamics.NAMES, env.step(action)[0].tolist(), strict=True))


def test_it_passes_gymnasiums_check():
    check_env(gym.make("upslope/Rooms-v0").unwrapped, skip_render_check=True)
    assert placed(2, 2, 0, render_mode="rgb_array").render().shape == (320, 480, 3)


def test_a_ball_is_seen_ahead_but_not_through_a_wall():
    seen = sensed(placed(9.2, 6.5, 0))
    assert (seen["red ahead"], seen["red brightness"]) == pytest.approx((1, 0.8))
    assert seen["range 0"] == pytest.approx((1 - 0.12) / plan.SIGHT)
    assert sensed(placed(10.2, 3.8, np.pi / 2))["red brightness"] == 0


def test_a_wall_stops_the_robot():
    env = placed(0.4, 2, np.pi)
    assert sensed(env, dynamics.FORWARD)["bump"] == 1
    assert env.get_state()[:2] == pytest.approx([0.4, 2])


def test_the_battery_fills_only_on_the_charger():
    assert sensed(placed(6, 0.7, 0))["battery"] > 0.5 > sensed(placed(6, 3, 0))["battery"]


@pytest.mark.parametrize(("x", "noise", "flickers"), [(2, True, True), (2, False, False), (10, True, False)])
def test_the_screen_is_in_one_room(x, noise, flickers):
    assert bool(sensed(placed(x, 2, 0, noise=noise))["screen 0"]) == flickers


def test_the_patrol_visits_every_room_without_leaving_the_floor():
    env, stop, visited, steer = placed(6, 1, 0), 0, [], jax.jit(patrol)
    for _ in range(400):
        action, stop = steer(env.get_state(), stop)
        env.step(int(action))
        visited.append(np.array(env.get_state()[:2]))
    assert set(plan.room_of(np.array(visited))) == set(range(6))
    assert plan.clearance(np.array(visited)).min() > 0


def test_examples_meet_their_goals_and_starts_do_not():
    reached = jax.jit(jax.vmap(truth.reached))
    for index, goal in enumerate(truth.GOALS):
        assert reached(truth.examples(goal))[:, index].tolist() == [True] * truth.EXAMPLES
        assert not reached(truth.starts(goal)[: truth.EXAMPLES])[:, index].any()
