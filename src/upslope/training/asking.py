"""Calling a curriculum, which may be the user's own, and making whole what it proposes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from upslope.core.errors import InputError, RunError, UpslopeError, cause
from upslope.core.files import as_csv, write_text
from upslope.core.lesson import Lesson, Task
from upslope.core.protocols import NEEDS, Context, Curriculum
from upslope.core.tasks import GOAL, TaskSpace, label
from upslope.interop.make import function_named
from upslope.interop.spaces import Codec
from upslope.training.folder import Folder

DECLARED = {"start": "snapshots", "guided": "acting", "brief": "goals"}
"""The need that goes with each field of a lesson."""


def own_curriculum(given: Curriculum | str) -> Curriculum:
    """From an object, or from `module:Class`."""
    if not isinstance(given, str):
        return given
    make = function_named(given, "curriculum")
    try:
        curriculum = make()
    except Exception as error:
        raise InputError(f"Could not make {given}, with no arguments: {cause(error)}") from error
    if not isinstance(curriculum, Curriculum):
        raise InputError(f"{given} gave {type(curriculum).__name__}, not an upslope.Curriculum.")
    return curriculum


def refuse_unmet(curriculum: Curriculum, name: str, tasks: TaskSpace, aimed: bool) -> None:
    """Of the needs that do not depend on the learner."""
    if unmet := set(curriculum.needs) - set(NEEDS):
        raise InputError(f"The curriculum needs {', '.join(sorted(unmet))}. Choose from: {', '.join(NEEDS)}.")
    if "tasks" in curriculum.needs and not tasks:
        raise InputError(f"{name} chooses among tasks. Declare some, as in --set 'tasks.size=[5, 7, 9]'.")
    if "goals" in curriculum.needs and not aimed:
        raise InputError(
            f"{name} sets goals, so it needs a goal environment: one that observes achieved_goal and "
            "desired_goal, and has compute_reward(achieved_goal, desired_goal, info)."
        )


@dataclass
class Asker:
    curriculum: Curriculum
    target: TaskSpace
    rng: np.random.Generator
    """For the target's tasks."""

    def start(self, context: Context) -> None:
        self.context = context
        try:
            self.ask("start", context)
        except RunError as error:
            raise InputError(str(error)) from error

    def ask(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self.curriculum, method)(*arguments)
        except UpslopeError:
            raise
        except Exception as error:
            where = f"The curriculum's {method}() failed at step {self.context.steps():,}"
            raise RunError(f"{where}: {cause(error)}") from error

    def write_records(self, folder: Folder, codec: Codec) -> None:
        for name, content in self.ask("records").items():
            if name.endswith(".csv"):
                write_text(folder.path / name, as_csv(content))
            elif content:
                folder.save(name, {"spaces": codec.table(), "content": content})

    def lesson(self) -> Lesson:
        lesson = self.ask("propose")
        if not isinstance(lesson, Lesson):
            raise RunError(f"The curriculum's propose() gave {type(lesson).__name__}, not a Lesson.")
        for field, need in DECLARED.items():
            if getattr(lesson, field) and need not in self.curriculum.needs:
                raise RunError(
                    f"A curriculum that sets a lesson's {field} must declare: needs = {{{need!r}}}"
                )
        if not (self.target or lesson.task):
            return lesson
        if not isinstance(lesson.task, dict | None):
            raise RunError(f"A lesson's task is a dict of parameters, not {lesson.task!r:.100}.")
        if lesson.task and not lesson.start and lesson.task.keys() == self.target.parameters.keys():
            return lesson
        return replace(lesson, task=self._whole(lesson))

    def _whole(self, lesson: Lesson) -> Task:
        given = dict(lesson.task or {})
        goal = {GOAL: given.pop(GOAL)} if GOAL in given and "goals" in self.curriculum.needs else {}
        for name in given.keys() - self.target.parameters.keys():
            raise RunError(f"The curriculum proposed a task with {name!r}, which is not declared in tasks.")
        if not lesson.start:
            return self.target.draw(self.rng) | given | goal
        own = lesson.start.task or self.target.at(np.zeros(self.target.dimensions))
        if given and label(own | given) != label(own):
            raise RunError(f"The curriculum proposed {label(given)} with a start from {label(own)}.")
        return own | goal
