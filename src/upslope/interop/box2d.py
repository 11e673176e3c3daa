"""Gymnasium's BipedalWalker, made to repeat from a seed."""

import sys
from typing import Any

import gymnasium as gym


class NewWorld(gym.Wrapper[Any, Any, Any, Any]):
    """Each episode is played in a new Box2D world, as Gymnasium's own LunarLander does.

    A world that has been emptied remembers its bodies in the order in which it finds contacts. About one
    episode in eight then differs from what a new instance would play with the same seed and actions.
    """

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        walker: Any = self.unwrapped
        old = walker.world
        walker._destroy()
        walker.world = type(old)(gravity=tuple(old.gravity))
        return super().reset(seed=seed, options=options)


def repeatable(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """A subclass is left alone, since it may keep bodies of its own in the world."""
    module = sys.modules.get("gymnasium.envs.box2d.bipedal_walker")
    return NewWorld(env) if module and type(env.unwrapped) is module.BipedalWalker else env
