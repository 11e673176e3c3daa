"""The state of a MuJoCo environment, which has no `get_state()` and cannot be copied."""

import sys
from collections.abc import Sequence
from copy import copy
from itertools import chain
from typing import Any

import numpy as np

from upslope.interop.make import Env

POSES = ("xpos", "xquat", "xipos", "site_xpos")
"""After a step these lag the joints, and environments read them before the next, so they are state too."""
LARGEST_ATTRIBUTE = 256
SCALARS, ARRAYS = {bool, int, float, str}, (np.ndarray, np.generic)
COLLECTIONS = {list, tuple, set, dict}


def simulated(layers: Sequence[Env]) -> bool:
    mujoco = sys.modules.get("mujoco")
    return bool(mujoco and isinstance(getattr(layers[-1], "data", None), mujoco.MjData))


def take(layers: Sequence[Any]) -> Any:
    """The simulator's state, and each layer's small plain attributes, such as a goal or a list of jobs."""
    import mujoco

    model, data, kind = layers[-1].model, layers[-1].data, mujoco.mjtState.mjSTATE_INTEGRATION
    mujoco.mj_getState(model, data, state := np.empty(mujoco.mj_stateSize(model, kind)), kind)
    poses = np.concat([getattr(data, name).ravel() for name in POSES])
    attributes = [
        {
            name: value if type(value) in SCALARS else copy(value)
            for name, value in vars(layer).items()
            if _plain(value)
        }
        for layer in layers
    ]
    return [state, poses, attributes]


def put(layers: Sequence[Any], saved: Any) -> None:
    import mujoco

    model, data, kind = layers[-1].model, layers[-1].data, mujoco.mjtState.mjSTATE_INTEGRATION
    state, poses, attributes = saved
    mujoco.mj_setState(model, data, state, kind)
    mujoco.mj_forward(model, data)
    # That moved the solver's first guess, on which the last digits of the next step depend.
    mujoco.mj_setState(model, data, state, kind)
    for name in POSES:
        pose = getattr(data, name)
        pose.flat, poses = poses[: pose.size], poses[pose.size :]
    for layer, values in zip(layers, attributes, strict=True):
        for name, value in values.items():
            if not _same(vars(layer).get(name), value):
                vars(layer)[name] = copy(value)


def _plain(value: Any) -> bool:
    if type(value) in SCALARS:
        return True
    if type(value) in COLLECTIONS:
        items = chain(value, value.values()) if type(value) is dict else value
        return len(value) <= LARGEST_ATTRIBUTE and all(map(_single, items))
    return isinstance(value, ARRAYS) and value.dtype.kind in "biuf" and value.size <= LARGEST_ATTRIBUTE


def _single(value: Any) -> bool:
    return type(value) in SCALARS or (isinstance(value, np.generic) and _plain(value))


def _same(held: Any, saved: Any) -> bool:
    if isinstance(saved, ARRAYS):
        return np.array_equal(held, saved)
    return type(held) is type(saved) and _plain(held) and held == saved
