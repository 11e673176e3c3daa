"""Teachers, from a run folder or a function, and regressors from earlier runs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from upslope.core.errors import InputError, RunError, UpslopeError, cause
from upslope.core.lesson import Array
from upslope.interop.actions import Ranges
from upslope.interop.make import function_named
from upslope.interop.spaces import Codec
from upslope.training import config as configs
from upslope.training.config import Config
from upslope.training.folder import Folder
from upslope.training.parts import make_learner
from upslope.training.session import filled
from upslope.training.view import outputs

Teacher = Callable[[Array], Array]
NO_OUTPUTS = "discrete ppo has neither action values nor a Gaussian"


def borrowed(config: Config) -> dict[str, Any]:
    """What a run takes from others' folders, by the name under which it keeps a copy."""
    found = {}
    if config.teacher and "teacher" not in config.own_code:
        theirs = (folder := Folder(Path(config.teacher))).read_config()
        if "network" in theirs.objects:
            raise InputError(f"{config.teacher} has its own network. Give the teacher as a function instead.")
        settings = theirs.section(theirs.learner).model_dump(exclude_none=True)
        table = {"environment": "teacher", "learner": theirs.learner, theirs.learner: settings}
        found["teacher"] = {"config": table, **(folder.load("policy") or {})}
        if "weights" not in found["teacher"]:
            raise InputError(f"{config.teacher} holds no policy to be a teacher.")
    if config.regressor:
        found["regressor"] = Folder(Path(config.regressor)).load("regressor")
        if not found["regressor"]:
            raise InputError(
                f"{config.regressor} holds no regressor. Name a run of read-c-sa that fitted one."
            )
    return found


def kept(config: Config, folder: Folder) -> dict[str, Any]:
    """The run's own copies of those."""
    names = [
        name for name in ("teacher", "regressor") if getattr(config, name) and name not in config.own_code
    ]
    found = {name: folder.load(name) for name in names}
    if lost := [name for name in names if not found[name]]:
        raise InputError(f"{folder.checkpoint(lost[0])} is missing, and the run cannot go on without it.")
    return found


def regressor(saved: Any, config: Config, codec: Codec) -> Any:
    if saved and Codec.from_table(saved["spaces"]).layout != codec.layout:
        raise InputError(f"The regressor in {config.regressor} was made for other observations or actions.")
    return saved and saved["content"]


def from_saved(saved: Any, config: Config, codec: Codec) -> Teacher:
    theirs = Codec.from_table(saved["spaces"])
    if (theirs.layout, theirs.actions) != (codec.layout, codec.actions):
        raise InputError(f"The teacher in {config.teacher} was made for other observations or actions.")
    learner = make_learner(configs.build(saved["config"]), theirs, None)
    if learner.traits.samples:
        raise InputError(f"{config.teacher} cannot be a teacher: {NO_OUTPUTS}.")
    template = learner.first_policy(np.random.default_rng(0))
    return partial(outputs, learner, filled(template, saved["weights"], f"The teacher in {config.teacher}"))


def from_function(source: Any, name: str | None, codec: Codec, sample: Array) -> Teacher:
    """It is tried at once, on three of `sample`, so that one for other spaces is refused before training."""
    function = function_named(source, "teacher") if isinstance(source, str) else source
    wanted = "a pair of means and spreads" if codec.layout.continuous else "action values"

    def teacher(observations: Array, fault: type[UpslopeError] = RunError) -> Array:
        try:
            return _as_outputs(function(codec.decode(observations)), len(observations), codec)
        except Exception as error:
            raise fault(
                f"The teacher {name} must give {wanted} for a batch of observations: {cause(error)}"
            ) from error

    teacher(np.tile(sample, (3, 1)), InputError)
    return teacher


def _as_outputs(answer: Any, count: int, codec: Codec) -> Array:
    actions = codec.actions
    shape = (2, count, *actions.shape) if isinstance(actions, Ranges) else (count, actions.size)
    if (array := np.asarray(answer, float)).shape != shape:
        raise ValueError(f"it gave shape {array.shape}, where this environment needs {shape}")
    if not np.isfinite(array).all():
        raise ValueError("it gave NaN or infinity")
    if not isinstance(actions, Ranges):
        return array
    (mean, spread), reach = array.reshape(2, count, -1), np.subtract(actions.high, actions.low) / 2
    unit = np.where(reach > 0, reach, 1)
    return np.hstack([(mean - actions.low - reach) / unit, spread / unit])
