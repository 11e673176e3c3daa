"""Laying out, starting and resuming a life. `runs` calls these for a config whose mode is `live`."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from upslope.core.summary import Summary
from upslope.training.config import Config
from upslope.training.folder import Folder, fresh_path, locked, refuse_if_used
from upslope.training.life import robot
from upslope.training.life.course import Living
from upslope.training.life.setup import LifeSetup, set_up
from upslope.training.life.wishes import Wishes
from upslope.training.loop import Hooks, Loop
from upslope.training.parts import Code


@contextmanager
def laid_out(
    config: Config, code: Code, out: Path | None, skills: Any = None
) -> Iterator[tuple[LifeSetup, Folder]]:
    """`skills` is a mapping of them, in place of those that the config names."""
    if out:
        refuse_if_used(out)
    initial = robot.read(Folder(Path(config.init))) if config.init else None
    with closing(set_up(config, code, config.life.skills if skills is None else skills)) as setup:
        if initial:
            robot.inherit(setup.session, setup.senses, initial, str(config.init))
        folder = Folder(out or fresh_path(config.environment))
        with locked(folder.path):
            refuse_if_used(folder.path)
            if initial:
                folder.save("init", initial)
            Wishes(setup.session.repertoire.skills, {}).save(folder)
            folder.write_config(setup.config, None)
            yield setup, folder


def start(
    config: Config, code: Code, out: Path | None, hooks: Hooks, skills: Any = None
) -> tuple[Path, Config, Summary]:
    started = time.perf_counter()
    with laid_out(config, code, out, skills) as (setup, folder):
        return folder.path, setup.config, Loop(Living(setup, folder), hooks, started).run()


@contextmanager
def reopened(folder: Folder, config: Config, code: Code, **keywords: Any) -> Iterator[tuple[LifeSetup, Any]]:
    """The life as it was before its first step, and its checkpoint if it has one."""
    state, given = folder.load("state", "session"), Wishes.of(folder).skills
    # The checkpoint holds the skills that it had by then, and its weights are for that many.
    skills = [] if state or config.init else given
    unjudged = config.changed(life=config.life.model_copy(update={"judged": ()}))
    with closing(set_up(unjudged, code, skills, **keywords)) as setup:
        setup.session.evaluator.judged = config.life.judged
        if config.init and not state:
            robot.inherit(setup.session, setup.senses, robot.read(folder, "init"), str(folder.path))
        yield setup._replace(config=config), state


def go_on(folder: Folder, config: Config, code: Code, hooks: Hooks, started: float) -> Summary:
    """In a folder that is locked. A solved life goes on only if it has been given more to learn."""
    summary = folder.read_summary()
    with reopened(folder, config, code) as (setup, state):
        folder.refuse_if_past(config.steps, summary, state)
        loop = Loop(living := Living(setup, folder), hooks, started, state)
        news = living.listen()
        if summary and (config.steps == summary.env_steps or (summary.solved and not news)):
            return summary
        setup.session.evaluator.history.solved &= not news
        folder.reopen(config, None)
        return loop.run()
