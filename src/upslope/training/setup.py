"""From settings to a session that is ready to train. Everything that can be refused is refused here."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil

from upslope import curricula
from upslope.core.errors import InputError, RunError
from upslope.core.protocols import Agent, Aids, Context, Curriculum, Learner, Rehearsal
from upslope.curricula import CURRICULA
from upslope.feedback import answers
from upslope.feedback.informed import Informed
from upslope.feedback.ledger import EVALUATION, TRAINING, Ledger
from upslope.feedback.protocols import Market
from upslope.interop import check, vetting
from upslope.interop.adapter import Adapter
from upslope.interop.aiming import Aimed
from upslope.interop.driver import Driver
from upslope.interop.goals import GoalRules
from upslope.interop.spaces import Codec
from upslope.learners.settings import ReplaySettings
from upslope.training import aids, parts
from upslope.training.asking import Asker, own_curriculum, refuse_unmet
from upslope.training.compiled import CompiledCollector
from upslope.training.config import OBJECT, SECTIONS, Config
from upslope.training.evaluation import Evaluator, Goal
from upslope.training.hindsight import Hindsight
from upslope.training.host import HostCollector
from upslope.training.judge import Judge
from upslope.training.parts import Code, built_in
from upslope.training.players import HostPlayer
from upslope.training.rehearsals import Rehearsals
from upslope.training.rewards import Buyer
from upslope.training.rounds import SNAPSHOT_MEMORY, Collector, round_ticks
from upslope.training.session import Session, Streams, filled
from upslope.training.teachers import NO_OUTPUTS
from upslope.training.view import SessionView


class Inheritance(NamedTuple):
    """What a run takes over from earlier ones."""

    policy: tuple[Codec, list[Any]] | None = None
    answers: tuple[Path, ...] = ()
    """Files of answers."""
    borrowed: dict[str, Any] = {}  # noqa: RUF012
    """A teacher or a regressor."""


class Setup(NamedTuple):
    session: Session
    config: Config
    """With everything resolved."""
    drivers: list[Driver]
    verdict: check.Verdict | None
    """None if snapshots were not checked."""
    notes: list[str]
    rehearsals: Rehearsals

    @property
    def driver(self) -> Driver:
        return self.drivers[0]

    @property
    def unchecked(self) -> bool:
        """The run is too short to check snapshots, so a longer one cannot go on from it."""
        return bool(self.notes) and not self.verdict

    @property
    def map_text(self) -> str | None:
        env = self.driver.layers[-1]
        return env.map_text if isinstance(env, Adapter) else None

    def close(self) -> None:
        """A simulator may hold a process, a window or a licence."""
        self.rehearsals.close()
        # The curriculum's view refers back to the session, which would keep the buffers until a collection.
        self.session.agent = None
        player = self.session.evaluator.player
        for driver in {*self.drivers, player.driver if isinstance(player, HostPlayer) else self.driver}:
            driver.env.close()


def set_up(
    config: Config,
    code: Code,
    inherited: Inheritance,
    verdict: check.Verdict | None = None,
) -> Setup:
    """`verdict` is that of an earlier check of snapshots."""
    name, streams = config.chosen, Streams(config.seed)
    curriculum = own_curriculum(code.curriculum) if code.curriculum else curricula.build(name, config.section)
    driver = parts.drive(config, code, aims="goals" in curriculum.needs)
    refuse_unmet(curriculum, name, driver.tasks.practised, isinstance(driver.env, Aimed))
    doubts = vetting.vet(driver)
    config = _resolve(parts.with_learner(config, driver), driver, curriculum)
    learner = parts.make_learner(config, driver.codec, code.network)
    _refuse_unable(curriculum, learner, name)
    buyer = _buyer(config, code, learner, driver.codec, streams) if config.buys else None
    _refuse_if_too_large(config, learner.memory + (buyer.agent.model.memory if buyer else 0))
    drivers = _instances(config, code, driver, learner)
    state = _first_state(config, learner, buyer, inherited, driver.codec, streams)
    evaluator, notes = _evaluator(config, code, learner, driver, streams), []

    if "snapshots" in curriculum.needs and config.collector == "host":
        verdict = verdict or (
            check.find_way(drivers, streams["check"]) if config.steps > check.MAX_STEPS else None
        )
        if reason := _why_no_snapshots(config, verdict):
            name, curriculum, notes = "none", CURRICULA["none"].build(), [f"No curriculum: {reason}"]
    config = config.changed(curriculum=name)
    asker = Asker(curriculum, driver.tasks.target, streams["target"])
    collector = _collector(config, buyer.agent if buyer else learner, drivers, verdict, asker, streams)
    session = Session(learner, state, asker, collector, evaluator, streams, buyer, notes=doubts)
    if isinstance(learner.settings, ReplaySettings) and learner.traits.hindsight:
        session.hindsight = Hindsight(learner.settings, GoalRules(driver), streams["hindsight"])
    if buyer and config.oracle:
        evaluator.judge = Judge(
            lambda rows: buyer.predict(session.agent, rows).mean, buyer.ledger, EVALUATION
        )
    asker.start(_context(session, driver, verdict, aids.gather(config, code, driver, inherited.borrowed)))
    session.notes += [] if code.curriculum else aids.unused(config)
    if name in SECTIONS and hasattr(curriculum, "settings"):
        config = config.changed(**{name: curriculum.settings})
    rehearsals = Rehearsals(session, partial(_side, config, code, driver.codec, verdict))
    return Setup(session, config, drivers, verdict, notes, rehearsals)


def _context(session: Session, driver: Driver, verdict: check.Verdict | None, lent: Aids) -> Context:
    layout = session.learner.layout
    size = layout.columns * driver.codec.dtype.itemsize + (verdict.size if verdict else 0)
    return Context(
        layout=layout,
        rng=session.streams["curriculum"],
        decode=driver.codec.decode,
        max_snapshots=SNAPSHOT_MEMORY // size,
        time_limit=driver.time_limit,
        view=SessionView(session),
        aids=lent,
        note=session.notes.append,
        tasks=driver.tasks.practised,
        steps=lambda: session.collector.steps,
        discount=dict(session.learner.settings)["discount"],
    )


def _side(
    config: Config, code: Code, codec: Codec, verdict: check.Verdict | None, wanted: Rehearsal, number: int
) -> Setup:
    """A rehearsal is set up as a run of its own, which is never evaluated or saved by itself."""
    if config.buys:
        raise RunError(
            "The curriculum asked for a rehearsal, which would see for free what this run has to buy."
        )
    config, code = aids.for_task(wanted.task, config, code)
    seed = int(np.random.default_rng([config.seed, number]).integers(2**62))
    config = config.changed(seed=seed, curriculum=OBJECT, source=None, source_env={})
    code = replace(code, curriculum=wanted.curriculum, teacher=None)
    return set_up(config, code, Inheritance((codec, wanted.policy) if wanted.policy else None), verdict)


def _resolve(config: Config, driver: Driver, curriculum: Curriculum) -> Config:
    """Settle what depends on the environment."""
    obstacle = _why_not_compiled(config, driver, curriculum)
    if config.collector == "compiled" and obstacle:
        raise InputError(f"{obstacle} Use --set collector=host, or leave it to choose.")
    until, success, env = config.until, config.until_success, driver.layers[-1]
    if until == "auto":
        # A built-in environment's threshold is that of its own map.
        overruled = (
            config.until_success is not None or config.oracle or (config.tasks and isinstance(env, Adapter))
        )
        until = "none" if driver.threshold is None or overruled else float(driver.threshold)
        success = env.success_needed if isinstance(env, Adapter) and not overruled else success
    collector = "compiled" if config.collector != "host" and not obstacle else "host"
    return config.changed(until=until, until_success=success, collector=collector)


def _why_not_compiled(config: Config, driver: Driver, curriculum: Curriculum) -> str | None:
    if {"acting", "goals"} & set(curriculum.needs):
        return f"{config.chosen} sets goals or chooses actions in Python, which a compiled round cannot call."
    if built_in(driver):
        return None
    return (
        "collector = 'compiled' needs a built-in environment with no wrappers or success function, "
        "whose tasks, if any, are numbers in its state."
    )


def _instances(config: Config, code: Code, first: Driver, learner: Learner) -> list[Driver]:
    """Those that training steps."""
    count = learner.traits.environments if config.collector == "host" else 1
    return [first, *(_another(config, code, first, "step") for _ in range(count - 1))]


def _another(config: Config, code: Code, first: Driver, role: str) -> Driver:
    driver = parts.drive(config, code, role, isinstance(first.env, Aimed))
    if driver.env.unwrapped is first.env.unwrapped:
        raise InputError(f"{config.environment} gives the same instance every time. It must make a new one.")
    return driver


def _refuse_if_too_large(config: Config, memory: int) -> None:
    if memory > (free := psutil.virtual_memory().available) / 2:
        held = "rollout" if hasattr(config.section(config.learner), "rollout") else "buffer_size"
        raise InputError(
            f"The buffers and weights need {memory / 2**30:,.1f} GB, and as much again to be saved, but "
            f"{free / 2**30:,.1f} GB is free. Lower {config.learner}.{held}, or the size of the network."
        )


def _buyer(config: Config, code: Code, learner: Learner, codec: Codec, streams: Streams) -> Buyer:
    gate, model = parts.make_feedback(config, codec)
    budget = np.inf if config.budget is None else config.budget - config.eval_budget
    gate.start(Market(codec.layout, streams["gate"], budget, config.budget_half_life))
    ledger = Ledger(
        codec.layout,
        parts.make_oracle(config, code, codec),
        {TRAINING: budget, EVALUATION: config.eval_budget},
    )
    return Buyer(Informed(learner, model, gate.watches_entropy), gate, ledger, streams["reward model"])


def _first_state(
    config: Config,
    learner: Learner,
    buyer: Buyer | None,
    inherited: Inheritance,
    codec: Codec,
    streams: Streams,
) -> Any:
    policy = learner.first_policy(streams["weights"])
    if inherited.policy:
        if inherited.policy[0].layout != learner.layout:
            raise InputError(f"The policy in {config.init} was made for other observations or actions.")
        policy = filled(policy, inherited.policy[1], f"The policy in {config.init}")
    state = learner.start(policy)
    if buyer:
        length = round_ticks(learner) * learner.traits.environments
        state = buyer.agent.start(state, buyer.agent.model.start(buyer.rng), length)
    state = filled(state, jax.tree.leaves(state), "The learner")
    return (
        buyer.inherit(state, answers.answered(inherited.answers, codec.layout), codec.dtype)
        if buyer
        else state
    )


def _evaluator(config: Config, code: Code, learner: Learner, driver: Driver, streams: Streams) -> Evaluator:
    # Nothing steps a compiled run's driver for training.
    target = driver if config.collector == "compiled" else _another(config, code, driver, "evaluation step")
    goal = Goal(None if isinstance(config.until, str) else config.until, config.until_success)
    return Evaluator(
        parts.make_player(config, learner, target), goal, driver.tasks.target, streams["evaluation"]
    )


def _collector(
    config: Config,
    agent: Agent,
    drivers: list[Driver],
    verdict: check.Verdict | None,
    asker: Asker,
    streams: Streams,
) -> Collector:
    if config.collector == "compiled" and (env := built_in(drivers[0])) and (limit := drivers[0].time_limit):
        return CompiledCollector(agent, env.pure, limit, streams["environment"])
    return HostCollector(agent, drivers, verdict.way if verdict else None, asker.ask, streams["environment"])


def _refuse_unable(curriculum: Curriculum, learner: Learner, name: str) -> None:
    if "turns" in curriculum.needs and learner.traits.environments > 1:
        raise InputError(f"{name} needs each episode to end before the next. Use --set ppo.environments=1.")
    if "policy" in curriculum.needs and learner.traits.samples:
        raise InputError(f"{name} compares policies, and {NO_OUTPUTS}. Use --learner dqn.")


def _why_no_snapshots(config: Config, verdict: check.Verdict | None) -> str | None:
    """Raises instead if the curriculum was asked for by name."""
    if verdict is None:
        return f"{config.steps} steps are too few to check snapshots, which can take {check.MAX_STEPS}."
    if verdict.way:
        return None
    reason = f"{config.environment} {verdict.faults['replay']}. {check.ADVICE}"
    if config.curriculum != "auto":
        raise InputError(f"{config.curriculum} needs to restart from saved states, and {reason}")
    return reason
