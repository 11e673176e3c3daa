"""A trained policy, saved and loaded."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from upslope.core.errors import InputError
from upslope.core.protocols import Learner
from upslope.interop.spaces import Codec
from upslope.numerics.networks import NetworkFactory
from upslope.training import compute, originals
from upslope.training.folder import Folder
from upslope.training.life import robot
from upslope.training.parts import make_learner
from upslope.training.session import filled


class Policy:
    """`policy(observation, mask=None)` gives the action for one raw observation, or for a batch.

    It is the greedy one, except that discrete `ppo` draws it, from `seed`.
    """

    def __init__(self, learner: Learner, codec: Codec, weights: Any, seed: int = 0) -> None:
        self.learner, self.codec, self.weights = learner, codec, weights
        self._choose, self._rng = compute.jit(learner.choose), np.random.default_rng(seed)

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        codec, layout = self.codec, self.codec.layout
        if layout.continuous and mask is not None:
            raise InputError("The policy cannot act: its actions are continuous, so it takes no mask.")
        try:
            batch = codec.batch_shape(observation)
            rows = codec.encode(observation, batch).reshape(-1, layout.columns)
            legal = True if mask is None else codec.mask(mask, batch).reshape(-1, layout.actions)
        except (TypeError, ValueError) as error:
            raise InputError(f"The policy cannot act: {error}.") from None
        chosen = np.asarray(self._choose(self.weights, rows, legal, self._rng.random(len(rows), np.float32)))
        if layout.continuous:
            return codec.actions.decode(chosen.reshape(*batch, layout.actions))
        return codec.actions.decode(chosen.astype(int).reshape(batch) if batch else int(chosen[0]))


def save(folder: Folder, codec: Codec, weights: Any, name: str = "policy") -> None:
    folder.save(
        name, {"spaces": codec.table(), "weights": [np.asarray(leaf) for leaf in jax.tree.leaves(weights)]}
    )


def read(folder: Folder, name: str = "policy") -> tuple[Codec, list[Any]]:
    """The spaces that a saved policy was made for, and its arrays."""
    folder.refuse_if_newer()
    if (saved := folder.load(name, "weights")) is None:
        raise InputError(f"{folder.path} holds no policy: it has no checkpoint/{name}.safetensors.")
    return Codec.from_table(saved["spaces"]), saved["weights"]


def load(folder: str | Path, *, network: NetworkFactory | None = None, seed: int = 0) -> Any:
    """The `Policy` saved in a run folder, or a life's `Robot`. Nothing that the folder names is imported."""
    config = Folder(Path(folder)).read_config()
    if config.mode == "live":
        return robot.Robot(robot.read(Folder(Path(folder))))
    if "network" in config.objects and not network:
        raise InputError(
            f"{folder} was trained with its own network. Load it with upslope.load(…, network=…)."
        )
    originals.refuse_if_changed(Path(folder), originals.CONFIG, within=config.learner)
    compute.prepare()
    codec, leaves = read(Folder(Path(folder)))
    learner = make_learner(config, codec, network)
    template = learner.first_policy(np.random.default_rng(0))
    return Policy(learner, codec, filled(template, leaves, f"The policy in {folder}"), seed)
