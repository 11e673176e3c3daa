"""Rooms behind Gymnasium's interface, with what it offers to a life."""

from typing import Any

import gymnasium as gym
import jax
import numpy as np

from upslope.core.lesson import Array
from upslope.core.settings import validated
from upslope.envs.rooms import dynamics, picture, truth
from upslope.interop.adapter import METADATA, Adapter
from upslope.interop.make import Env

DRIVES = {
    "charge": {"column": dynamics.NAMES.index("battery"), "set_point": 0.9, "limit": 0.0},
    "heat": {"column": dynamics.NAMES.index("heat"), "set_point": 0.2, "limit": 1.0},
    "collisions": {"column": dynamics.NAMES.index("bump"), "set_point": 0.0, "limit": 1.0, "reflex": True},
}
_views = jax.jit(jax.vmap(dynamics.Rooms.observe, (None, 0)))


class RoomsAdapter(Adapter):
    def views(self, states: Array) -> Array:
        """The observation in each state."""
        return np.asarray(_views(self.pure, states))

    def skill(self, name: str) -> dict[str, Any]:
        """One of its own, as a skills file would give it."""
        if name in truth.SEQUENCES:
            return {"sequence": truth.SEQUENCES[name]}
        told = {"columns": [dynamics.NAMES.index("motion")]} if name == "stop" else {}
        return {"examples": self.views(truth.examples(name)), **told}


def rooms(render_mode: str | None = None, **keywords: Any) -> Env:
    settings = validated(dynamics.RoomsSettings, keywords, "env.")
    spaces = gym.spaces.Box(-1, 1, (len(dynamics.NAMES),)), gym.spaces.Discrete(4)
    env = RoomsAdapter(dynamics.build(settings), spaces, picture.draw, render_mode)
    return gym.wrappers.TimeLimit(env, settings.time_limit)


rooms.metadata = METADATA  # type: ignore[attr-defined]
