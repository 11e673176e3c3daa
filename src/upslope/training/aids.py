"""What a curriculum is lent besides episodes: a teacher, a regressor, easier tasks, a goal state."""

from dataclasses import replace
from typing import Any

import numpy as np

from upslope.core.errors import InputError, cause
from upslope.core.lesson import Segment, Snapshot
from upslope.core.protocols import Aids, Venue
from upslope.interop.adapter import Adapter
from upslope.interop.check import random_action
from upslope.interop.driver import Driver
from upslope.interop.make import name_of
from upslope.interop.snapshots import Snapshots, tells_state
from upslope.interop.sources import SOURCES, VARIANTS
from upslope.training import parts, teachers
from upslope.training.config import Config
from upslope.training.parts import Code

TRIES = 20
USERS = {"teacher": "read-c-td", "regressor": "read-c-sa", "source": "read-c-sa", "source_env": "read-c-sa"}


def gather(config: Config, code: Code, driver: Driver, borrowed: dict[str, Any]) -> Aids:
    """Each is checked against the target's spaces."""
    settings = {name: value for each in config.curricula for name, value in config.section(each)}
    teacher, own, goal = None, settings.get("variants", ()), settings.get("goal")
    if "teacher" in borrowed:
        teacher = teachers.from_saved(borrowed["teacher"], config, driver.codec)
    elif code.teacher:
        driver.reset(0)
        teacher = teachers.from_function(code.teacher, config.teacher, driver.codec, driver.observation)
    named = bool(config.source or config.source_env)
    if named and config.buys:
        raise InputError(
            "A source task is trained on free rewards, and this run has to buy them. "
            "Fit the regressor in a run of its own, and give that as --regressor."
        )
    for task in own:
        _check(task, config, code, driver)
    has_source = named or (config.environment in SOURCES and not config.buys)
    if named or (has_source and "read-c-sa" in config.curricula and not config.regressor):
        _check("source", config, code, driver)
    return Aids(
        teacher=teacher,
        regressor=teachers.regressor(borrowed.get("regressor"), config, driver.codec),
        rehearses=not config.buys,
        has_source=has_source,
        variants=own or VARIANTS.get(config.environment, ()),
        goal=None if goal is None else goal_state(goal, driver, config.collector == "compiled"),
    )


def unused(config: Config) -> list[str]:
    """These are not refused, since the arms of a study share their flags."""
    leans = any(getattr(config.section(each), "favour", None) == "read-c" for each in config.curricula)
    return [
        f"{name} is for --curriculum {user}, so {config.curriculum} does not use it."
        for name, user in USERS.items()
        if getattr(config, name) and user not in config.curricula and not (leans and name == "teacher")
    ]


def for_task(task: Venue, config: Config, code: Code) -> tuple[Config, Code]:
    """As they would be for a run on that task."""
    env, keywords = code.env, config.env
    if isinstance(task, dict):
        keywords = keywords | task
    elif task == "source" and config.source:
        env, keywords = code.source or config.source, config.source_env
    elif task == "source":
        env, changes = (env, config.source_env) if config.source_env else SOURCES[config.environment]
        keywords = keywords | changes
    collector = "host" if config.collector == "host" and not config.source else "auto"
    name = config.environment if env is code.env else name_of(env)
    if task == "source":
        config, code = config.changed(tasks={}, target={}, apply="options"), replace(code, apply=None)
    return config.changed(environment=name, env=keywords, collector=collector), replace(code, env=env)


def _check(task: Venue, config: Config, code: Code, target: Driver) -> None:
    name = "The source task" if task == "source" else f"The variant {task}"
    try:
        driver = parts.drive(*for_task(task, config, code))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    driver.env.close()
    if driver.codec.layout != target.codec.layout:
        raise InputError(f"{name} has other observations or actions than {config.environment}.")


def goal_state(numbers: tuple[float, ...], driver: Driver, compiled: bool) -> Snapshot:
    """Only a step shows what an environment of the user's own observes in a state."""
    if not tells_state(driver):
        raise InputError(f"reverse.goal needs get_state() and set_state(state), which {driver.name} lacks.")
    driver.reset(0)
    env, rng = driver.layers[-1], np.random.default_rng(0)
    try:
        usual = np.asarray(driver.env.get_wrapper_attr("get_state")())
        state = np.array(numbers).astype(usual.dtype, casting="unsafe" if usual.dtype != object else "no")
        state = state.reshape(usual.shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"reverse.goal must be numbers like those of get_state(): {cause(error)}") from None
    if isinstance(env, Adapter) and compiled:
        return Snapshot(np.asarray(env.pure.observe(state)), 0, state=state)
    for _ in range(TRIES):
        driver.reset(0)
        driver.env.get_wrapper_attr("set_state")(state.copy()[()])
        if not any(driver.step(random_action(driver, rng))[1:]):
            return replace(Snapshots(driver, "state").capture(0), recipe=(Segment(0, np.zeros(0)),))
    raise InputError(
        f"Every step from reverse.goal ended the episode, in {TRIES} tries. Give a state before it."
    )
