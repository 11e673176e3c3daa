"""Each library on equal terms: plain ReLU networks, plain targets, and the same updates for every step.

Each function gives the seconds spent before steady training, steps per second after it, and the number of
weights in the networks that really ran. Upslope also gives the products of two numbers that a step needs.
"""

import tempfile
import time
import timeit
from functools import partial

import gymnasium as gym
import numpy as np

import upslope

WARM_UP, IMAGES = 1000, 20_000
TRAINING = 3
"""Products for each weight and row in a gradient: one forwards and two backwards."""
GREEDY_SOON = {"exploration_fraction": 0.01}


def upslope_dqn(env, steps, hidden, batch, buffer):
    settings = {"hidden": hidden, "batch_size": batch, "buffer_size": buffer, "double": False}
    learner, result = _upslope("dqn", env, steps, 3 * WARM_UP, settings, curriculum="auto")
    weights = learner.network.parameters
    return result | {"weights": weights, "products": (1 + batch * (1 + TRAINING)) * weights}


def upslope_cnn(env, steps, convolutions, hidden, batch, every):
    settings = {"convolutions": convolutions, "hidden": hidden, "batch_size": batch, "update_every": every}
    settings |= {"buffer_size": IMAGES, "double": False}
    learner, result = _upslope("dqn", partial(_pixels, env), steps, WARM_UP, settings)
    return result | {"weights": learner.network.parameters}


def _pixels(env):
    return gym.make(env, observation="pixels")


def upslope_sac(env, steps, hidden, batch):
    settings = {"hidden": hidden, "batch_size": batch, "actor_every": 1, "n_step": 1, "warm_up": batch}
    learner, result = _upslope("sac", env, steps, WARM_UP, settings)
    actor, critics = learner.actor.parameters, 2 * learner.critic.parameters
    # The actor's gradient passes forwards and backwards through the critics.
    products = actor + batch * ((1 + TRAINING) * (actor + critics) + 2 * critics)
    return result | {"weights": actor + critics, "products": products}


def upslope_ppo(env, steps, hidden, batch, environments, rollout, epochs):
    settings = {"hidden": hidden, "batch_size": batch, "environments": environments, "rollout": rollout}
    learner, result = _upslope("ppo", env, steps, 8 * WARM_UP, settings | {"epochs": epochs})
    spreads = learner.layout.actions * learner.layout.continuous
    weights = learner.actor.parameters + learner.critic.parameters + spreads
    return result | {"weights": weights, "products": (1 + epochs * TRAINING) * weights}


def peak(size=512):
    """Products of two numbers a second, in the best of many large matrix products."""
    matrix = np.ones((size, size), np.float32)
    return {"products": size**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=200))}


def _upslope(learner, env, steps, warm_up, settings, curriculum="none"):
    """The whole of `train`: evaluation, records and checkpoints are all timed."""
    from upslope.training.runs import train

    marks = []
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        train(
            env,
            learner=learner,
            curriculum=curriculum,
            steps=steps + warm_up,
            until="none",
            out=out,
            set={learner: settings | {"layer_norm": False}},
            on_round=lambda now: marks.append((now.env_steps, time.perf_counter())),
        )
        trained = upslope.load(out).learner
    first, last = next(mark for mark in marks if mark[0] >= warm_up), marks[-1]
    speed = (last[0] - first[0]) / (last[1] - first[1])
    return trained, {"set_up": first[1] - began - first[0] / speed, "speed": speed}


def sb3_dqn(env, steps, hidden, batch, buffer):
    model, result = _replaying(_sb3().DQN, env, steps, hidden, batch, buffer_size=buffer, **GREEDY_SOON)
    return result | {"weights": _torch_weights(model.q_net)}


def sb3_cnn(env, steps, convolutions, hidden, batch, every):
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from torch import nn, zeros

    class Convolutions(BaseFeaturesExtractor):
        def __init__(self, space):
            layers = [each for layer in convolutions for each in (nn.LazyConv2d(*layer), nn.ReLU())]
            network = nn.Sequential(*layers, nn.Flatten())
            super().__init__(space, network(zeros(1, *space.shape)).shape[1])
            self.network = network

        def forward(self, images):
            return self.network(images)

    settings = {"batch_size": batch, "train_freq": every, "learning_starts": batch, "buffer_size": IMAGES}
    network = {"net_arch": hidden, "features_extractor_class": Convolutions}
    model, result = _timed(_sb3().DQN, _pixels(env), steps, batch + 200, settings | GREEDY_SOON, **network)
    return result | {"weights": _torch_weights(model.q_net)}


def sbx_dqn(env, steps, hidden, batch, buffer):
    import sbx

    model, result = _replaying(sbx.DQN, env, steps, hidden, batch, buffer_size=buffer, **GREEDY_SOON)
    return result | {"weights": _jax_weights(model.policy.qf_state)}


def sb3_sac(env, steps, hidden, batch):
    model, result = _replaying(_sb3().SAC, env, steps, hidden, batch)
    return result | {"weights": _torch_weights(model.actor, model.critic)}


def sbx_sac(env, steps, hidden, batch):
    import sbx

    model, result = _replaying(sbx.SAC, env, steps, hidden, batch)
    return result | {"weights": _jax_weights(model.policy.actor_state, model.policy.qf_state)}


def sb3_ppo(env, steps, **settings):
    from torch.nn import ReLU

    model, result = _on_policy(_sb3().PPO, ReLU, env, steps, **settings)
    return result | {"weights": _torch_weights(model.policy)}


def sbx_ppo(env, steps, **settings):
    import jax
    import sbx

    model, result = _on_policy(sbx.PPO, jax.nn.relu, env, steps, **settings)
    return result | {"weights": _jax_weights(model.policy.actor_state, model.policy.vf_state)}


def _sb3():
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return stable_baselines3


def _torch_weights(*modules):
    return sum(weights.numel() for module in modules for weights in module.parameters())


def _jax_weights(*states):
    import jax

    return sum(leaf.size for state in states for leaf in jax.tree.leaves(state.params))


def _replaying(algorithm, env, steps, hidden, batch, **settings):
    settings |= {"batch_size": batch, "train_freq": 1, "gradient_steps": 1, "learning_starts": batch}
    return _timed(algorithm, gym.make(env), steps, batch + 200, settings, net_arch=hidden)


def _on_policy(algorithm, activation, env, steps, hidden, batch, environments, rollout, epochs):
    from stable_baselines3.common.env_util import make_vec_env

    settings = {"batch_size": batch, "n_steps": rollout, "n_epochs": epochs}
    vector, warm_up = make_vec_env(env, environments), 2 * environments * rollout
    return _timed(algorithm, vector, steps, warm_up, settings, net_arch=hidden, activation_fn=activation)


def _timed(algorithm, env, steps, warm_up, settings, **network):
    began = time.perf_counter()
    model = algorithm("MlpPolicy", env, policy_kwargs=network, seed=0, device="cpu", **settings)
    first, warm = model.learn(warm_up).num_timesteps, time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    speed = (model.num_timesteps - first) / (time.perf_counter() - warm)
    return model, {"set_up": max(0, warm - began - first / speed), "speed": speed}


def rejax_dqn(env, steps, hidden, batch, buffer):
    import jax
    import rejax
    from rejax.networks import DiscreteQNetwork, EpsilonGreedyPolicy

    began = time.perf_counter()
    algorithm = rejax.DQN.create(
        env=_as_gymnax(gym.make(env)),
        batch_size=batch,
        buffer_size=buffer,
        fill_buffer=batch,
        ddqn=False,
        total_timesteps=steps,
        eval_freq=steps,
        target_update_freq=200,
        polyak=0.0,
        skip_initial_evaluation=True,
    )
    # rejax fixes its hidden layers at 64 and 64, whatever it is given.
    network = EpsilonGreedyPolicy(DiscreteQNetwork)(hidden, jax.nn.relu, int(algorithm.action_dim))
    algorithm = algorithm.replace(agent=network, eval_callback=lambda *_: ())
    train = jax.jit(algorithm.train).lower(jax.random.key(0)).compile()
    warm = time.perf_counter()
    state, _ = jax.block_until_ready(train(jax.random.key(0)))
    speed = int(state.global_step) / (time.perf_counter() - warm)
    weights = sum(leaf.size for leaf in jax.tree.leaves(state.q_ts.params))
    return {"set_up": warm - began, "speed": speed, "weights": weights}


def _as_gymnax(env):
    """The same pure functions that Upslope compiles, behind gymnax's interface."""
    from gymnax.environments import environment, spaces

    pure, limit = env.unwrapped.pure, env.spec.max_episode_steps

    class Env(environment.Environment):
        @property
        def default_params(self):
            return environment.EnvParams(max_steps_in_episode=limit)

        def reset_env(self, key, params):
            state = pure.reset(key)
            return pure.observe(state), (state, 0)

        def step_env(self, key, state, action, params):
            step, age = pure.step(state[0], action, key), state[1] + 1
            return (
                pure.observe(step.state),
                (step.state, age),
                step.reward,
                step.terminated | (age >= limit),
                {},
            )

        def action_space(self, params=None):
            return spaces.Discrete(int(env.action_space.n))

        def observation_space(self, params):
            box = env.observation_space
            return spaces.Box(box.low, box.high, box.shape)

    return Env()
