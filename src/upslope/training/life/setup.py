"""From settings to a life that is ready to begin. Everything that can be refused is refused here."""

from typing import Any, NamedTuple

import numpy as np

from upslope.autonomy.behaviour import Behaviour
from upslope.autonomy.repertoire import Repertoire
from upslope.autonomy.settings import Drive
from upslope.autonomy.skills import Skill
from upslope.core.errors import InputError, unknown
from upslope.curricula.starts.distance import DistanceSettings
from upslope.curricula.tasks.progress import ProgressSettings
from upslope.envs.rooms.dynamics import NAMES
from upslope.interop.driver import Driver
from upslope.interop.rooms import DRIVES, RoomsAdapter
from upslope.training import parts
from upslope.training.config import Config
from upslope.training.life import wishes
from upslope.training.life.bodies import Body, CompiledBody, HostBody
from upslope.training.life.exams import Examiner, HostTrials, RoomsTrials, Trials
from upslope.training.life.senses import Senses
from upslope.training.life.session import Life
from upslope.training.parts import Code
from upslope.training.session import Streams

PROPOSALS, HOLD = 8, 5
PACE = {"first": 0.15, "window": 4, "growth": 1.4}
"""A skill gets far fewer attempts than a run has episodes, so `distance` has these defaults in a life."""
CHOICES = {"auto": "progress", "progress": "progress", "none": "uniform", "uniform": "uniform"}
NO_REWARD = "it has no reward from the world"
UNFIT = {
    **dict.fromkeys(("oracle", "budget", "feedback", "answers"), NO_REWARD),
    **dict.fromkeys(("teacher", "regressor", "source", "tasks"), "it has no resets"),
    "objects": "its network and its tests of success are its own",
    "bonus": "its explorers have their own intrinsic rewards; see life.explorer",
}
"""Settings of `train` that mean nothing to a life, and why."""


class LifeSetup(NamedTuple):
    session: Life
    config: Config
    """With everything resolved."""
    senses: Senses
    drivers: list[Driver]

    @property
    def rooms(self) -> RoomsAdapter | None:
        return _rooms(self.drivers[0])

    def close(self) -> None:
        for driver in self.drivers:
            driver.env.close()


def set_up(config: Config, code: Code, given: Any, **keywords: Any) -> LifeSetup:
    """`given` is a list of skills or whatever names some. `keywords` go to the environment."""
    _refuse_unfit(config)
    drivers, streams, settings = [parts.drive(config, code, **keywords)], Streams(config.seed), config.life
    driver, senses, rooms = drivers[0], Senses(drivers[0].codec), _rooms(drivers[0])
    driver.rewarded = False
    ready = isinstance(given, list) and all(isinstance(each, Skill) for each in given)
    skills = given if ready else wishes.listed(given, senses, rooms)
    drives = _drives(config, len(senses.names), bool(rooms))
    ignored = np.zeros(len(senses.names), bool)
    ignored[[each.column for each in drives.values()] + senses.starting("observation['desired_goal']")] = True
    progress, distance = config.section("progress"), config.section("distance")
    assert isinstance(progress, ProgressSettings) and isinstance(distance, DistanceSettings)
    distance = distance.model_copy(update=PACE | distance.model_dump(exclude_unset=True))
    repertoire = Repertoire(progress, distance, ignored)
    repertoire.add(skills)
    if strange := [name for name in settings.judged if name not in repertoire.names and not config.init]:
        raise unknown("skill in life.judged", strange[0], repertoire.names)
    if settings.proposals is None:
        settings = settings.model_copy(update={"proposals": 0 if skills else PROPOSALS})

    hold = settings.hold or (HOLD if senses.codec.layout.continuous else 1)
    compiles, patrols = rooms and hold == 1, settings.explorer == "patrol"
    if (config.collector == "compiled" or patrols) and (not compiles or config.collector == "host"):
        what = "The patrol" if patrols else "A compiled life"
        raise InputError(
            f"{what} needs upslope/Rooms-v0, with no wrappers, life.hold = 1 and no host collector."
        )
    body: Body
    trials: Trials
    if rooms and compiles and config.collector != "host":
        body = CompiledBody(rooms, patrols, streams["environment"])
    else:
        body = HostBody(driver, senses, hold, streams["environment"])
    if rooms and compiles:
        trials = RoomsTrials(rooms, settings.attempt, streams["evaluation"])
    else:
        drivers.append(parts.drive(config, code, "evaluation step"))
        if drivers[1].env.unwrapped is driver.env.unwrapped:
            raise InputError(
                f"{config.environment} gives the same instance every time. It must make a new one."
            )
        trials = HostTrials(HostBody(drivers[1], senses, hold, streams["evaluation"]), settings.attempt)

    choice, collector = CHOICES[config.curriculum], "compiled" if isinstance(body, CompiledBody) else "host"
    heeded = list(drives) if settings.heed_drives else []
    behaviour = Behaviour(settings, repertoire, heeded, choice == "uniform", streams["curriculum"])
    examiner = Examiner(trials, settings.judged, config.until_success, settings.look_every)
    names = NAMES if rooms else senses.names
    life = Life(settings, body, behaviour, examiner, drives, names, len(senses.moves), streams)
    config = config.changed(
        life=settings, distance=distance, learner="dqn", curriculum=choice, collector=collector, until="none"
    )
    return LifeSetup(life, config, senses, drivers)


def _rooms(driver: Driver) -> RoomsAdapter | None:
    """Inside another wrapper, Rooms is like any environment, since its observations may have changed."""
    env = parts.built_in(driver)
    return env if isinstance(env, RoomsAdapter) else None


def _drives(config: Config, columns: int, ships: bool) -> dict[str, Drive]:
    if isinstance(drives := config.life.drives, str):
        own = DRIVES if drives == "own" and ships else {}
        return {name: Drive.model_validate(table) for name, table in own.items()}
    for name, drive in drives.items():
        if drive.column >= columns:
            raise InputError(
                f"Drive {name!r}: there is no column {drive.column}. They run from 0 to {columns - 1}."
            )
    return drives


def _refuse_unfit(config: Config) -> None:
    for name, reason in UNFIT.items():
        if getattr(config, name) != Config.model_fields[name].default:
            raise InputError(f"A life takes no {name}: {reason}.")
    if not isinstance(config.until, str):
        raise InputError(f"A life takes no --until: {NO_REWARD}. Use --until-success, for its skills.")
    if config.curriculum not in CHOICES:
        raise InputError(f"A life chooses among skills by progress or uniform, not by {config.curriculum}.")
    if config.learner not in ("auto", "dqn"):
        raise InputError(f"A life learns all its skills at once by Q-learning, not by {config.learner}.")
