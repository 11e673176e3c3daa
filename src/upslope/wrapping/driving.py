"""A driver for an environment whose actions are somebody else's, in whatever form the environment takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from random import Random
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from upslope.core.errors import InputError
from upslope.core.lesson import Array, Task
from upslope.core.tasks import GOAL
from upslope.interop.actions import MAX_RANGE, Actions, Choices, Ranges, actions_for
from upslope.interop.aiming import Aimed, can_aim
from upslope.interop.driver import Driver, SuccessFunction
from upslope.interop.make import Env
from upslope.interop.spaces import Codec
from upslope.interop.tasks import Tasks

DICE = (np.random.Generator, np.random.RandomState, Random)
Shown = tuple[Any, dict[str, Any]]


class Brief(NamedTuple):
    """What each follower is told before training."""

    tasks: Tasks
    options: Mapping[str, Any]
    success: SuccessFunction | None
    aims: bool
    """The curriculum sets goals of its own."""
    rewarded: bool


class Profile(NamedTuple):
    name: str
    codec: Codec
    packing: np.dtype[Any]
    time_limit: int | None
    aimed: bool
    entropy: int
    """From the environment's own generator, so that one that was seeded before `wrap` stays repeatable."""


@dataclass(frozen=True)
class Verbatim(Ranges):
    """Arrays as the environment takes them. Its bounds are those of random actions."""

    def decode(self, action: Any) -> Any:
        return np.array(action, self.dtype).reshape(self.shape)

    def random(self, rng: np.random.Generator, mask: Array) -> Any:
        low, high = self._arrays[:2]
        real = np.dtype(self.dtype).kind == "f"
        return rng.uniform(low, high) if real else rng.integers(low, high, endpoint=True)

    def scaled(self, actions: Array) -> Array:
        """A batch, as curricula see it: from −1 to 1."""
        *_, middle, reach = self._arrays
        return np.asarray((actions.reshape(len(actions), -1) - middle) / np.where(reach > 0, reach, 1))

    @property
    def bounded(self) -> Ranges:
        return Ranges(self.low, self.high, self.shape, self.dtype)


def _actions(space: gym.Space[Any]) -> Actions:
    """More kinds than Upslope's own learners can choose."""
    match space:
        case spaces.Box():
            low, high = space.low.astype(float), space.high.astype(float)
            low = np.where(low > -MAX_RANGE, low, np.minimum(high, 1) - 2)
            high = np.where(high < MAX_RANGE, high, low + 2)
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case spaces.MultiBinary():
            low, high = np.zeros(space.shape), np.ones(space.shape)
        case spaces.Discrete():
            return actions_for(space)
        case _:
            raise InputError(
                f"The action space is {space}. wrap supports Discrete, Box, MultiDiscrete and MultiBinary. "
                "Give the environment one of those with gymnasium.wrappers.TransformAction."
            )
    return Verbatim(tuple(low.ravel().tolist()), tuple(high.ravel().tolist()), low.shape, str(space.dtype))


class Optioned(gym.Wrapper[Any, Any, Any, Any]):
    """Adds the user's options to a task's: those for every reset, and those `once`."""

    def __init__(self, env: Env, always: Mapping[str, Any]) -> None:
        super().__init__(env)
        self.always, self.once = always, dict[str, Any]()
        # `Driver` would refuse some action spaces, and `Hands` brings its own account of the actions.
        self.action_space = spaces.Discrete(1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if self.always or self.once:
            options = {**self.always, **self.once, **(options or {})}
        return self.env.reset(seed=seed, options=options) if options else self.env.reset(seed=seed)


class Hands(Driver):
    """Its `steps` are those that the trainer did not see."""

    def __init__(self, env: Env, brief: Brief) -> None:
        self.optioned = Optioned(env, brief.options)
        aims = (brief.aims or GOAL in brief.tasks.practised.parameters) and can_aim(env)
        self.aimed = Aimed(self.optioned) if aims else None
        name = env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
        super().__init__(
            self.aimed or self.optioned, name, "step", brief.success, brief.rewarded, brief.tasks
        )
        self.layers.remove(self.optioned)
        self.codec = replace(self.codec, actions=_actions(env.action_space))
        self.all_legal = np.ones(self.codec.layout.mask_columns, bool)
        self.play = (self.aimed or env).step
        field, *others = self.codec.fields
        self.plain = None if others or field.path or field.categories or field.text else np.dtype(field.dtype)
        """The type of an observation that is one array of quantities, which is kept as it is."""
        self.packing = self.codec.dtype if self.plain is None else self.plain

    def packed(self, observation: Any) -> bytes:
        """A copy of a flat observation, as bytes of the type `packing`."""
        if self.plain is not None:
            return np.asarray(observation, self.plain).tobytes()
        try:
            return self.codec.encode(observation).tobytes()
        except ValueError as error:
            raise self.fault(str(error)) from error

    def walker(self, dice: Random) -> Callable[[dict[str, Any]], Any]:
        """For one random walk: gives a legal action, from the latest `info`."""
        actions, generator = self.codec.actions, None

        def choose(info: dict[str, Any]) -> Any:
            nonlocal generator
            if isinstance(actions, Choices) and "action_mask" not in info:
                return actions.first + int(dice.random() * actions.size)
            generator = generator or np.random.default_rng(dice.getrandbits(63))
            mask = self.codec.mask(info["action_mask"]) if self.all_legal.size else self.all_legal
            return actions.decode(actions.random(generator, mask))

        return choose

    def aimed_at(self, shown: Shown, task: Task | None) -> Shown:
        """What the trainer is shown of a restored state, once any goal in the task is set."""
        if not (self.aimed and task and GOAL in task):
            return shown
        self.aimed.aim = task[GOAL]
        return self.aimed.shown(shown[0]), shown[1]

    def renew(self, seed: int) -> None:
        """As a driver's, without the cost of seeding NumPy's usual generator afresh."""
        dice = [
            (name, value)
            for layer in self.layers
            for name, value in vars(layer).items()
            if type(value) not in SCALARS and isinstance(value, DICE)
        ]
        for clock in self.clocks:
            clock._elapsed_steps = 0
        for index, (_, die) in enumerate(sorted(dice, key=lambda named: named[0])):
            _reseed(die, int.from_bytes(blake2b(b"%d %d" % (seed, index), digest_size=32).digest()))


SCALARS = frozenset(
    {int, float, bool, str, bytes, type(None), *np.sctypeDict.values()} - {np.void, np.object_}
)


def _reseed(die: Any, bits: int) -> None:
    if not isinstance(die, np.random.Generator):
        die.seed(bits % 2**32)
    elif type(source := die.bit_generator) is np.random.PCG64:
        state = {"state": bits >> 128, "inc": bits % 2**128 | 1}
        source.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}  # type: ignore[typeddict-item]
    else:
        source.state = type(source)(bits).state
