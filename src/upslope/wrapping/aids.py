"""What a curriculum is lent under `wrap`: the user's policy, a teacher, a regressor, a goal state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.core.errors import RunError
from upslope.core.lesson import Array, Snapshot
from upslope.core.protocols import Aids, Frozen
from upslope.interop.spaces import Codec
from upslope.wrapping.crew import Crew
from upslope.wrapping.driving import Verbatim
from upslope.wrapping.follower import Follower
from upslope.wrapping.plan import Plan
from upslope.wrapping.starts import anchored


@dataclass
class Trainer:
    """The user's learner, as a curriculum's `View`. What is behind it can be replaced in mid-run."""

    view: Any = None
    values: Callable[[Array], Any] | None = None
    """Of flat observations."""
    discount: float = 0.99

    @property
    def updates(self) -> int:
        return int(self.view.updates) if self.view else 0

    def freeze(self) -> Frozen:
        return list(self.view.freeze())

    def outputs(self, observations: Array, frozen: Frozen | None = None) -> Array:
        return np.asarray(self.view.outputs(observations, frozen))

    def adopt(self, frozen: Frozen) -> None:
        raise RunError("The curriculum would replace the policy, which only upslope.train can allow.")

    def values_of(self, observations: Array) -> Array:
        assert self.values
        values = np.asarray(self.values(observations), float).ravel()
        if len(values) != len(observations) or not np.isfinite(values).all():
            raise RunError(
                f"values= must give a finite number for each of {len(observations)} observations, "
                f"and gave {values!r:.100}."
            )
        return values


def scaled(codec: Codec) -> Codec:
    """As `train` would have it, with actions from −1 to 1."""
    return Codec(codec.fields, codec.actions.bounded) if isinstance(codec.actions, Verbatim) else codec


def gather(plan: Plan, crew: Crew, codec: Codec) -> Aids:
    goal = getattr(plan.chosen.section("reverse"), "goal", None) if "reverse" in plan.methods else None
    aids = Aids(rehearses=False, goal=None if goal is None else crew.first(_goal, goal))
    if not (config := plan.borrowed) or not (config.teacher or config.regressor):
        return aids
    from upslope.training import teachers

    borrowed, codec = teachers.borrowed(config), scaled(codec)
    aids = aids._replace(regressor=teachers.regressor(borrowed.get("regressor"), config, codec))
    if "teacher" in borrowed:
        return aids._replace(teacher=teachers.from_saved(borrowed["teacher"], config, codec))
    source = plan.code.teacher or config.teacher
    if hasattr(source, "predict"):
        from upslope.wrapping.sb3.view import ModelView

        return aids._replace(teacher=ModelView(source, codec, outputs=True).outputs)
    sample = np.zeros(codec.layout.columns, codec.dtype)
    return aids._replace(
        teacher=teachers.from_function(source, config.teacher, codec, sample) if source else None
    )


def _goal(follower: Follower, numbers: tuple[float, ...]) -> Snapshot:
    from upslope.training.aids import goal_state

    state = goal_state(numbers, follower.driver, compiled=False)
    state.mask = np.zeros(0)
    return anchored(Snapshot(state.observation, 0, recipe=state.recipe), state)
