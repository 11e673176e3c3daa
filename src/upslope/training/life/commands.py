"""What a user does with lives: start one, record examples for it, and change its skills."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from upslope.autonomy.skills import FEWEST, MOST, stages
from upslope.core.errors import InputError, RunError, cause, unknown
from upslope.core.files import write_text
from upslope.interop.make import Source, function_named, name_of
from upslope.learners.exploration import held
from upslope.report.life import Portrait, SkillRecord
from upslope.training import config as configs
from upslope.training import parts, runs, tables
from upslope.training.folder import Folder
from upslope.training.life import lives, robot, wishes
from upslope.training.life.bodies import HostBody
from upslope.training.life.senses import Senses
from upslope.training.life.wishes import Wishes
from upslope.training.loop import Hooks, Progress
from upslope.training.parts import Code
from upslope.training.tables import Assignments

Skills = str | Path | Sequence[str] | Mapping[str, Any]
RESET_EVERY, APART = 500, 20
"""In recording, steps between resets, and the fewest between two examples, so that they differ."""


def live(
    env: Source | None = None,
    *,
    skills: Skills | None = None,
    init: str | Path | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    set: Assignments = (),
    on_evaluation: Callable[[Progress], bool | None] | None = None,
    on_round: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> runs.Run:
    """Live one unbroken life, and write a run folder. The other keywords are those of `train`.

    `skills` is a skills file, a mapping like one, `none`, or a list of skills that the environment ships.
    """
    given = skills if isinstance(skills, Mapping) else None
    flags = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    flags |= {"mode": "live", "environment": env and name_of(env), "init": init and str(init)}
    if skills is not None:
        named = wishes.GIVEN if given is not None else str(skills) if isinstance(skills, Path) else skills
        flags["life"] = {"skills": named}
    built, hooks = configs.build(tables.layered(config, set, flags)), Hooks(on_evaluation, on_round)
    code, folder = Code(env or built.environment), Path(out) if out else None
    runs.refuse_unsaveable(built, folder)
    return runs.reported(runs.Run(*lives.start(built, code, folder, hooks, given)))


def skills(
    folder: str | Path,
    *,
    add: str | Path | Mapping[str, Any] | None = None,
    keep: Iterable[str] = (),
    drop: Iterable[str] = (),
) -> list[SkillRecord]:
    """A life's skills, after any changes. A running life takes those up at once, and another on resume."""
    place = Folder(Path(folder))
    Wishes.of(place)
    keep, drop = ([names] if isinstance(names, str) else list(names) for names in (keep, drop))
    if both := [name for name in keep if name in drop]:
        raise InputError(f"Skill {both[0]!r} cannot be both kept and dropped.")
    known = {skill.name: skill for skill in Portrait.of(place.path).skills}
    if add is not None or keep or drop:
        try:
            with filelock.FileLock(place.path / "checkpoint" / ".lock"):
                _changed(place, add, dict.fromkeys(keep, "kept") | dict.fromkeys(drop, "dropped")).save(place)
        except OSError as error:
            raise InputError(f"Cannot write to {place.path}: {error.strerror}.") from None
    wanted = Wishes.of(place)
    known |= {each.name: SkillRecord(name=each.name) for each in wanted.skills if each.name not in known}
    return [
        each.model_copy(update={"verdict": wanted.verdicts.get(name, each.verdict)})
        for name, each in known.items()
    ]


def _changed(folder: Folder, add: Any, verdicts: dict[str, str]) -> Wishes:
    saved, wanted = robot.Robot(robot.read(folder)), Wishes.of(folder)
    had = saved.repertoire.skills
    new = [] if add is None else wishes.listed(Path(add) if isinstance(add, str) else add, saved.senses)
    names = stages([*had, *(each for each in wanted.skills if each.name not in saved.repertoire.names), *new])
    if strange := [name for name in verdicts if name not in names]:
        raise unknown("skill", strange[0], names)
    return Wishes(wanted.skills + new, wanted.verdicts | verdicts)


def record(
    env: Source,
    when: str | Callable[[Any, dict[str, Any]], bool],
    *,
    count: int = 30,
    out: str | Path | None = None,
    steps: int = 200_000,
    seed: int = 0,
    set: Assignments = (),
) -> list[Any]:
    """Examples of a goal: observations from a random walk at which `when(observation, info)` is true.

    `out` is a .json file to write them to. `steps` caps the walk.
    """
    if not FEWEST <= count <= MOST:
        raise InputError(f"--count is from {FEWEST} to {MOST:,}, not {count}.")
    if out and (Path(out).suffix != ".json" or Path(out).exists() or not Path(out).parent.is_dir()):
        raise InputError(f"--out takes a new .json file in a folder that exists, not {out}.")
    test = function_named(when, "test of the goal") if isinstance(when, str) else when
    config = configs.build(
        tables.layered(None, set, {"environment": name_of(env), "steps": steps, "seed": seed})
    )
    driver, rng, found = parts.drive(config, Code(env)), np.random.default_rng(seed), list[Any]()
    with closing(driver.env):
        body, last = HostBody(driver, Senses(driver.codec), 1, rng), -APART
        while len(found) < count and driver.steps < steps:
            for scores in held(rng, rng.random((RESET_EVERY, len(body.senses.moves))), 5)[
                : steps - driver.steps
            ]:
                over = any(body.step(int((scores * body.mask).argmax())))
                if driver.steps - last >= APART and _passes(test, driver.shown, driver.info):
                    found, last = [*found, driver.codec.decode(driver.observation)], driver.steps
                if over or len(found) == count:
                    break
            body.begin(int(rng.integers(2**31)))
    if len(found) < count:
        raise RunError(
            f"{steps:,} random steps found {len(found)} of {count} examples. Raise --steps, or lower --count."
        )
    if out:
        write_text(Path(out), json.dumps(found, default=lambda array: array.tolist()) + "\n")
    return found


def _passes(test: Callable[[Any, dict[str, Any]], bool], observation: Any, info: dict[str, Any]) -> bool:
    try:
        return bool(test(observation, info))
    except Exception as error:
        raise InputError(f"when(observation, info) must give True or False: {cause(error)}") from error
