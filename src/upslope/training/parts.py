"""The parts of a run, each built from its settings and the user's own code."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import gymnasium as gym

from upslope.core.errors import InputError
from upslope.core.protocols import Curriculum, Learner
from upslope.core.tasks import GOAL
from upslope.core.transition import Layout
from upslope.feedback import FEEDBACK, models
from upslope.feedback.oracle import Oracle, RewardFunction
from upslope.feedback.protocols import Gate, RewardModel
from upslope.interop.adapter import Adapter
from upslope.interop.aiming import Aimed, can_aim
from upslope.interop.driver import Driver, SuccessFunction
from upslope.interop.goals import relabels
from upslope.interop.make import Env, Source, function_named, make
from upslope.interop.spaces import Codec
from upslope.interop.tasks import ApplyFunction, Tasks
from upslope.learners import DEFAULTS, LEARNERS
from upslope.learners.settings import LearnerSettings
from upslope.numerics.networks import NetworkFactory
from upslope.training import compute
from upslope.training.bonus import Curious
from upslope.training.config import Config
from upslope.training.players import CompiledPlayer, HostPlayer, Player

PLAIN_WRAPPERS = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


@dataclass(frozen=True)
class Code:
    """The user's own code for a run. None of it is ever taken from a run folder."""

    env: Source
    curriculum: Curriculum | str | None = None
    network: NetworkFactory | None = None
    success: SuccessFunction | None = None
    oracle: str | RewardFunction | None = None
    teacher: str | Callable[[Any], Any] | None = None
    source: Source | None = None
    apply: str | ApplyFunction | None = None


def drive(config: Config, code: Code, role: str = "step", aims: bool = False, **keywords: Any) -> Driver:
    """`aims` says that the curriculum sets goals of its own."""
    compute.prepare()
    return driving(make(code.env, config.env | keywords), config, code, role, aims)


def driving(env: Env, config: Config, code: Code, role: str = "step", aims: bool = False) -> Driver:
    how = code.apply if "apply" in config.own_code else config.apply
    assert how
    how = function_named(how, "apply function") if isinstance(how, str) and ":" in how else how
    env = Aimed(env) if (aims or GOAL in config.tasks) and can_aim(env) else env
    return Driver(env, config.environment, role, code.success, not config.oracle, Tasks(*config.spaces, how))


def built_in(driver: Driver) -> Adapter | None:
    """The environment, if it is built in and nothing around it would be lost by compiling it."""
    *wrappers, env = driver.layers
    plain = all(type(wrapper) in PLAIN_WRAPPERS for wrapper in wrappers) and driver.clocks
    if not (isinstance(env, Adapter) and plain) or driver.success_function:
        return None
    tasks = driver.tasks
    in_state = tasks.practised.parameters.keys() <= env.pure.parameters.keys()
    return env if in_state and tasks.how == "options" and not tasks.seeds else None


def default_learner(layout: Layout) -> str:
    return DEFAULTS[_action_kind(layout)]


def with_learner(config: Config, driver: Driver) -> Config:
    """The config with its learner, and those of the learner's settings that depend on the environment."""
    layout = driver.codec.layout
    name = default_learner(layout) if config.learner == "auto" else config.learner
    settings = config.section(name)
    assert isinstance(settings, LearnerSettings)
    if (kind := _action_kind(layout)) not in settings.takes:
        able = [other for other, method in LEARNERS.items() if kind in getattr(method.settings, "takes", ())]
        raise InputError(
            f"{name} cannot choose {kind} actions, and {config.environment} has {driver.env.action_space}. "
            f"Use --learner {' or '.join(able)}."
        )
    suited = settings.suited(layout, driver.time_limit, relabels(driver))
    return config.changed(learner=name, **{name: suited})


def _action_kind(layout: Layout) -> str:
    return "continuous" if layout.continuous else "discrete"


def make_learner(config: Config, codec: Codec, network: NetworkFactory | None) -> Learner:
    learner = LEARNERS[config.learner].build(config.section(config.learner), codec.layout, network)
    return learner if config.bonus.kind == "none" else cast(Learner, Curious(learner, config.bonus))


def make_player(config: Config, learner: Learner, driver: Driver) -> Player:
    if config.collector != "host" and not config.oracle and (env := built_in(driver)) and driver.time_limit:
        return CompiledPlayer(learner, env.pure, driver.time_limit)
    return HostPlayer(learner, driver)


def make_feedback(config: Config, codec: Codec) -> tuple[Gate, RewardModel]:
    gate = FEEDBACK[config.feedback].build(config.section(config.feedback))
    return gate, models.build(config.reward_model, codec.layout, gate)


def make_oracle(config: Config, code: Code, codec: Codec) -> Oracle | None:
    if not (config.oracle and code.oracle):
        return None
    if worded := [field.name for field in codec.fields if field.text]:
        raise InputError(
            f"{worded[0]} is a text, which training does not keep, so an oracle cannot be shown it. "
            "Drop it with gymnasium.wrappers.FilterObservation, or turn it into numbers."
        )
    function = function_named(code.oracle, "oracle") if isinstance(code.oracle, str) else code.oracle
    try:
        inspect.signature(function).bind(None, None, None)
    except TypeError as error:
        raise InputError(
            f"The oracle {config.oracle} must take (observations, actions, next_observations): {error}."
        ) from None
    except ValueError:
        pass  # Some compiled functions have no signature.
    return Oracle(function, config.oracle, codec.decode, codec.actions.decode, config.oracle_batch)
