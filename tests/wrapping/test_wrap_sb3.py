import json
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize
from trails import START, Noting, Watching, bare, drive, trail

import upslope
from upslope import InputError, RunError
from upslope.interop.make import function_named
from upslope.wrapping.sb3 import Checkpoints, Looks

torch.set_num_threads(1)
EXAMPLES = Path(__file__).parents[2] / "examples"
SEEDED = {"seed": 0, "device": "cpu"}
SELDOM = {"buffer_size": 600, "train_freq": 50, **SEEDED}


def dqn(env, policy="MlpPolicy"):
    return DQN(policy, env, exploration_final_eps=1.0, **SELDOM)


def test_the_monitors_of_make_vec_env_see_no_hidden_step(wrap):
    keywords = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": START}}
    env = wrap(make_vec_env(lambda: upslope.follow(trail(40)), 2, **keywords), "frontier")
    local = wrap(make_vec_env(partial(trail, 40), 2), "frontier")
    for each in (env, local):
        seen, steps = drive(each, 240)
        assert sum(each.env_method("get_total_steps")) == steps < each.counts.env_steps - 200
        assert sum(map(len, each.env_method("get_episode_lengths"))) == len(seen)


class Valuing(Noting):
    needs = frozenset({"tasks", "values"})


def test_values_are_those_of_the_policy_through_its_normaliser(wrap):
    env = VecNormalize(wrap(bare("dummy", trail), curriculum := Valuing(), tasks={"length": range(1, 7)}))
    model = PPO("MlpPolicy", env, n_steps=16, batch_size=48, n_epochs=1, gamma=0.9, **SEEDED)
    with pytest.raises(InputError, match=r"env\.attach\(model\)"):
        model.learn(1)
    env.attach(model), model.learn(48)
    env.training = False
    drive(env, 13)
    seen = torch.tensor(env.normalize_obs(curriculum.episodes[-1].observations))
    expected = env.unnormalize_reward(model.policy.predict_values(seen).detach().numpy().ravel())
    assert curriculum.episodes[-1].values == pytest.approx(expected, rel=1e-4)
    assert env.coach.asker.context.discount == 0.9


def test_level_replay_takes_values_from_any_learner(wrap):
    env = wrap(trail(), "level-replay", tasks={"length": range(1, 7)})
    env.attach(values=lambda seen: 100.0 * (seen[:, 1] == 4) * (seen[:, 0] % 2))
    lengths = [episode.observations[0, 1] for episode in drive(env, 600)[0]]
    assert lengths.count(4) > len(lengths) / 2


@pytest.mark.parametrize("name", ["read-c-sa", "read-c-td"])
def test_read_c_runs_on_a_dqn_and_resumes(wrap, name):
    settings = {f"{name}.pretrain": 100, f"{name}.regions": 3, f"{name}.stages": 2}
    keywords = {"set": settings, "teacher": dqn(trail(9)) if name == "read-c-td" else None}
    env = wrap(bare("subproc", partial(trail, 9), 2), name, out="run", **keywords)
    env.attach(model := dqn(env))
    model.learn(600), env.close()
    assert "snapshot" in Path("run/episodes.csv").read_text()
    assert Path("run/stages.csv").read_text().splitlines()[-1].startswith("2,")
    again = wrap(trail(9), name, **keywords)
    again.load_curriculum("run/checkpoint/curriculum.safetensors"), again.attach(dqn(again))
    assert len(again.curriculum.course.stages) == 2


@pytest.mark.parametrize("learner", [SAC, PPO])
def test_a_gaussian_is_shown_from_minus_one_to_one_and_can_be_frozen(wrap, learner):
    env = wrap(gym.make("Pendulum-v1"), "read-c-sa")
    env.attach(model := learner("MlpPolicy", env, **SEEDED))
    view, seen = env.coach.trainer, np.array([[1, 0, 0.5], [0, 1, -1]], np.float32)
    before, frozen = view.outputs(seen), view.freeze()
    assert 2 * before[:, :1] == pytest.approx(model.predict(seen, deterministic=True)[0], abs=1e-5)
    for weights in model.policy.parameters():
        weights.data += 0.1
    after = view.outputs(seen)
    assert np.array_equal(view.outputs(seen, frozen), before)
    assert np.array_equal(view.outputs(seen), after)
    assert not np.allclose(before, after)
    assert view.values_of(seen).shape == (2,)


def test_a_model_that_cannot_be_viewed_is_refused(wrap):
    env = wrap(bare("dummy", trail), "read-c-sa")
    for model, message in [
        (PPO("MlpPolicy", env, **SEEDED), "action values or a Gaussian"),
        (dqn(VecFrameStack(env, 2)), "VecFrameStack changes what the policy observes"),
        (dqn(trail()), "does not train on a wrapped environment"),
    ]:
        with pytest.raises(InputError, match=message):
            env.attach(model)


def test_the_callbacks_save_beside_the_model_and_look_at_the_target(wrap):
    keywords = {"tasks": {"length": [1, 2]}, "target": {"length": 50}}
    env = wrap(trail(), "uniform", **keywords)
    dqn(env).learn(100, [Checkpoints(50, "saved"), looks := Looks(50, episodes=2)])
    assert [score.returns for score in looks.scores] == [(0, 0)] * 2
    again = wrap(trail(), "uniform", **keywords)
    again.load_curriculum("saved/rl_model_curriculum_50_steps.safetensors")
    assert again.counts.env_steps == DQN.load("saved/rl_model_50_steps.zip", again).num_timesteps == 50


class Oracle:
    """It disagrees with the environment, which pays 5 at the end."""

    asked = 0

    def __call__(self, observations, actions, next_observations):
        self.asked += len(actions)
        return np.where(next_observations[:, 0] == 5, 2.0, -0.25)


def test_a_budget_is_kept_across_a_resume_and_nothing_else_is_learnt_from(wrap):
    keywords = {"oracle": (oracle := Oracle()), "budget": 45, "eval_budget": 15, "out": "run"}
    keywords["set"] = {"budget_half_life": 100}
    env = wrap(bare("subproc", trail, 2), curriculum := Watching(), **keywords)
    with pytest.raises(InputError, match=r"env\.attach\(model\)"):
        env.reset()
    env.attach(model := dqn(env))
    model.learn(500, Checkpoints(250, "saved", save_replay_buffer=True)).learn(500, reset_num_timesteps=False)
    held, batch = model.replay_buffer.rewards, model.replay_buffer.sample(256)
    assert set(held[~np.isnan(held)]) <= {2, -0.25}
    assert batch.rewards[:, 0].numpy() == pytest.approx(np.where(batch.dones[:, 0], 2, -0.25), abs=1e-3)
    assert max(episode.rewards.max() for episode in curriculum.episodes) == pytest.approx(2)
    assert 0 < env.counts.reward_queries == oracle.asked <= 30
    estimate, true = (env.evaluate(lambda seen: 1, 3, pay=pay) for pay in (False, True))
    assert (estimate.estimated, true.estimated, true.returns) == (True, False, (1, 1, 1))
    env.close()

    again = wrap(bare("dummy", trail, 2), Watching(), **keywords)
    again.load_curriculum("saved/rl_model_curriculum_500_steps.safetensors")
    model = DQN.load("saved/rl_model_500_steps.zip", again)
    model.load_replay_buffer("saved/rl_model_replay_buffer_500_steps.pkl"), again.attach(model)
    model.learn(500, reset_num_timesteps=False), again.evaluate(model, 1)
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["reward_queries"] + summary["eval_queries"] == oracle.asked <= 45


def pictured(env):
    """As a dictionary of a picture, which Stable-Baselines3 transposes, and a category."""
    space = gym.spaces.Dict(picture=gym.spaces.Box(0, 255, (5, 4, 3), np.uint8), place=gym.spaces.Discrete(6))
    picture = np.arange(60, dtype=np.uint8).reshape(5, 4, 3)
    return gym.wrappers.TransformObservation(env, lambda x: {"picture": picture, "place": int(x[0])}, space)


def test_the_oracle_is_shown_observations_as_the_environment_gave_them(wrap):
    def oracle(observations, actions, next_observations):
        assert (observations["picture"].reshape(len(actions), -1) == np.arange(60)).all()
        return 10 * observations["place"] + actions

    class Flat(torch.nn.Module):
        features_dim = 6

        def __init__(self, space):
            super().__init__()

        def forward(self, observations):
            return observations["place"].flatten(1)

    keywords = {"feedback": "rate", "set": {"reward_model.kind": "trees"}}
    env = wrap(pictured(trail()), "none", oracle=oracle, **keywords)
    model = DQN("MultiInputPolicy", env, **SELDOM | {"policy_kwargs": {"features_extractor_class": Flat}})
    env.attach(model), model.learn(1000)
    buffer = model.replay_buffer
    bought = ~np.isnan(buffer.rewards)
    assert bought.sum() == pytest.approx(600 / 4, abs=2)
    assert np.array_equal(
        buffer.rewards[bought], (10 * buffer.observations["place"] + buffer.actions)[bought, 0]
    )


def test_efd_buys_the_environments_rewards_for_sac(wrap):
    env = wrap(gym.make("Pendulum-v1"), "none", feedback="efd", budget=20)
    env.attach(model := SAC("MlpPolicy", env, learning_starts=240, **SELDOM))
    with pytest.warns(UserWarning, match="budget is spent"):
        model.learn(250)
    assert np.count_nonzero(model.replay_buffer.rewards < 0) == env.counts.reward_queries == 20
    env.close()
    assert len((env.folder / "purchases.csv").read_text().splitlines()) == 21


def test_what_would_leak_rewards_is_refused(wrap):
    env = wrap(bare("dummy", partial(gym.make, "Pendulum-v1")), "none", budget=10)
    for model, message in [
        (PPO("MlpPolicy", env, **SEEDED), "PPO has none"),
        (TD3("MlpPolicy", VecNormalize(env), **SELDOM), "norm_reward=False"),
        (TD3("MlpPolicy", env, n_steps=3, **SELDOM), "not NStepReplayBuffer"),
    ]:
        with pytest.raises(InputError, match=message):
            env.attach(model)
    env.attach(model := TD3("MlpPolicy", env, **SELDOM))
    model.save_replay_buffer("buffer"), model.load_replay_buffer("buffer")
    with pytest.raises(RunError, match=r"env\.attach\(model\) again"):
        model.learn(1)


@pytest.mark.parametrize("name", ["wrap_sb3_dqn", "wrap_sb3_ppo", "wrap_torch"])
def test_the_examples_run(name):
    score = function_named(f"{EXAMPLES / name}.py:main", "example")(steps=1024, episodes=2)
    assert score.episodes == 2
    assert len(next(Path("runs").glob("*/episodes.csv")).read_text().splitlines()) > 2
