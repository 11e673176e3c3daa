"""What a life has learnt, saved and loaded: skills that can be called, and the sensory encoder."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import numpy as np

from upslope.autonomy.brain import GAIN, Brain, Policy, Reading, scaled
from upslope.autonomy.encoder import Encoder
from upslope.autonomy.repertoire import Repertoire
from upslope.autonomy.settings import Drive
from upslope.core.errors import InputError, unknown
from upslope.core.lesson import Array
from upslope.curricula.starts.distance import DistanceSettings
from upslope.curricula.tasks.progress import ProgressSettings
from upslope.interop.spaces import Codec
from upslope.numerics.blocks import blocks
from upslope.training.compute import jit, prepare
from upslope.training.folder import Folder
from upslope.training.life.senses import Senses
from upslope.training.life.session import Life

NAME = "robot"


@cache
def _reader(brain: Brain) -> Any:
    return jit(brain.read)


def reading(brain: Brain, policy: Policy, seen: Array, masks: Array) -> Reading:
    """Of any number of flat observations."""
    padded = [np.concat([rows, np.zeros((1, rows.shape[1]), rows.dtype)]) for rows in (seen, masks)]
    parts = [
        _reader(brain)(policy, rows, legal)
        for (rows, _), (legal, _) in zip(*map(blocks, padded), strict=True)
    ]
    return Reading(*(np.concat(each)[: len(seen)] for each in zip(*parts, strict=True)))


def saved(life: Life, senses: Senses) -> dict[str, Any]:
    return {
        "spaces": senses.codec.table(),
        "hidden": life.brain.hidden,
        "blind": life.brain.blind,
        "drives": [drive.model_dump() for drive in life.brain.drives],
        "weights": jax.tree.map(np.asarray, [life.mind.settled, *life.mind.senses]),
        "scale": life.memory.scale,
        "bounds": life.memory.bounds,
        "repertoire": life.repertoire.state(),
    }


def read(folder: Folder, name: str = NAME) -> dict[str, Any]:
    folder.refuse_if_newer()
    if (content := folder.load(name, "repertoire")) is None:
        raise InputError(f"{folder.path} holds no robot: it has no checkpoint/{name}.safetensors.")
    return dict(content)


class Robot(Mapping[str, "LearntSkill"]):
    """A life's skills by name. Each look-up gives a fresh one, at its first stage."""

    def __init__(self, content: dict[str, Any]) -> None:
        prepare()
        self.senses = senses = Senses(Codec.from_table(content["spaces"]))
        self.repertoire = Repertoire(
            ProgressSettings(), DistanceSettings(), np.zeros(len(senses.names), bool)
        )
        self.repertoire.load(content["repertoire"])
        drives = tuple(Drive(**table) for table in content["drives"])
        self.brain = Brain(
            len(senses.names),
            len(senses.moves),
            content["hidden"],
            drives,
            self.repertoire.slots,
            content["blind"],
        )
        (weights, _, self._encoder), self._scale = content["weights"], content["scale"]
        self.policy = jax.device_put(
            Policy(weights, self._scale, self.repertoire.goals, self.repertoire.marks)
        )

    def __getitem__(self, name: str) -> LearntSkill:
        if name not in self:
            raise unknown("skill", name, self)
        slot = self.repertoire.names.index(name)
        if not self.repertoire.usable()[slot]:
            raise InputError(f"Skill {name!r} has not been learnt ({self.repertoire.status(slot)}).")
        return LearntSkill(self, self.repertoire.stages[slot])

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        pairs = zip(self.repertoire.names, self.repertoire.practice, strict=True)
        return (name for name, practice in pairs if practice.verdict != "dropped")

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def encode(self, observations: Any) -> Array:
        """The sensory encoder's code for one observation, or for a batch."""
        return np.asarray(Encoder(self.brain.columns).encode(self._encoder, self._inputs(observations)))

    def encoding_error(self, observations: Any) -> float:
        """The mean squared error of rebuilding them from their codes, in their own units."""
        misses = Encoder(self.brain.columns).misses(self._encoder, self._inputs(observations))
        return float(((misses * self._scale[1] / GAIN) ** 2).mean())

    def read(self, observation: Any, mask: Any = None) -> Reading:
        seen, legal = self._flat(observation, single=True), np.ones(self.brain.actions, bool)
        try:
            legal = legal if mask is None else self.senses.codec.mask(mask)
        except ValueError as error:
            raise InputError(f"The robot cannot act: {error}.") from None
        return Reading(*map(np.asarray, _reader(self.brain)(self.policy, seen, legal)))

    def _inputs(self, observations: Any) -> Any:
        return scaled(self._scale, self._flat(observations))

    def _flat(self, observations: Any, single: bool = False) -> Array:
        codec = self.senses.codec
        try:
            return self.senses.flat(
                codec.encode(observations, () if single else codec.batch_shape(observations))
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"The robot cannot read that: {error}.") from None


class LearntSkill:
    """`skill(observation, mask=None)` gives the greedy action for one raw observation."""

    def __init__(self, robot: Robot, stages: list[int]) -> None:
        self._robot, self._stages = robot, list(stages)

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        robot, seen = self._robot, self._advanced(observation, mask)
        values = seen.values[:, robot.brain.first_skill + self._stages[0]]
        move = robot.senses.moves[np.where(seen.allowed, values, -np.inf).argmax()]
        return robot.senses.codec.actions.decode(move)

    def done(self, observation: Any) -> bool:
        """Whether the goal classifier finds the goal met; in a sequence, the last after all the others."""
        return bool(self._advanced(observation).met[self._stages[0]])

    def can_begin(self, observation: Any) -> bool:
        return bool(self._robot.read(observation).begins[self._stages[0]])

    def _advanced(self, observation: Any, mask: Any = None) -> Reading:
        seen = self._robot.read(observation, mask)
        while len(self._stages) > 1 and seen.met[self._stages[0]]:
            del self._stages[0]
        return seen


def inherit(life: Life, senses: Senses, content: dict[str, Any], source: str) -> None:
    """Begin with another life's weights and skills, but none of its memories. Skills given now come after."""
    robot, given = Robot(content), life.repertoire.skills
    if robot.senses.codec.layout != senses.codec.layout or robot.brain != replace(
        life.brain, slots=robot.brain.slots
    ):
        raise InputError(f"The robot in {source} was made for other spaces, drives or life.hidden.")
    theirs = dict(zip(robot.repertoire.names, robot.repertoire.skills, strict=True))
    for skill in (skill for skill in given if skill.name in theirs):
        old = theirs[skill.name]
        if skill[2:4] != old[2:4] or not np.array_equal(np.asarray(skill.examples), np.asarray(old.examples)):
            raise InputError(
                f"The robot in {source} has another skill named {skill.name!r}. Rename the new one."
            )
    life.repertoire.load(content["repertoire"])
    life.brain, life.memory.scale, life.memory.bounds = robot.brain, content["scale"], content["bounds"]
    weights, *senses_weights = content["weights"]
    mind = life.learning.start(np.random.default_rng(0))._replace(
        weights=weights, settled=weights, senses=tuple(senses_weights)
    )
    life.mind = jax.device_put(jax.tree.map(np.array, mind))
    life.take_up(given, {})
    life.refresh()
