"""A life's two collectors. Each carries out one order at a time, and calls that a bout."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from upslope.autonomy.brain import ACTION, STOP, Brain, Order, Policy
from upslope.core.lesson import Array
from upslope.envs.rooms.patrol import patrol
from upslope.interop.driver import Driver
from upslope.interop.rooms import RoomsAdapter
from upslope.training.compute import jit
from upslope.training.life.senses import Senses

REPLAYED = 200_000
"""The most steps since a reset that are kept, to be replayed on resume."""


class Bout(NamedTuple):
    seen: Array
    """The first observation, and that after each action."""
    verdicts: Array
    """What `Brain.decide` made of each."""
    states: Array
    """After each action. The first two columns are a place."""
    masks: Any
    ended: bool = False
    """The environment terminated at the last action."""
    broken: bool = False
    """It was reset after that action."""


def _walk(brain: Brain, patrols: bool, policy: Policy, env: Any, given: Any, noise: Any, keys: Any) -> Any:
    """`given` is the plan, the patrol's stop and the state. Each row of the result ends with the last two."""
    size = len(Order._fields) + brain.slots
    plan, legal = given[:size], np.ones(brain.actions, bool)

    def advance(carry: Any) -> Any:
        trace, stop, state, taken, _ = carry
        seen = env.observe(state)
        verdict, bound = brain.decide(policy, seen, legal, plan, noise[taken], taken), stop
        if patrols:
            action, bound = patrol(state, stop)
            on = Order(*plan[: len(Order._fields)]).patrols > 0
            verdict, bound = (
                verdict.at[ACTION].set(jnp.where(on, action, verdict[ACTION])),
                jnp.where(on, bound, stop),
            )
        row = jnp.concatenate([seen, verdict, stop[None], state], dtype=np.float32)
        trace = jax.lax.dynamic_update_index_in_dim(trace, row, taken, 0)
        return (
            trace,
            bound,
            env.step(state, verdict[ACTION].astype(int), keys[taken]).state,
            taken + 1,
            verdict[STOP],
        )

    width = brain.columns + 4 + brain.slots + len(given) - size
    first = jnp.zeros((len(noise), width)), given[size].astype(int), given[size + 1 :], 0, 0.0
    return jax.lax.while_loop(lambda carry: carry[-1] == 0, advance, first)[0]


@cache
def _walker(brain: Brain, patrols: bool) -> Any:
    return jit(partial(_walk, brain, patrols))


@cache
def _decider(brain: Brain) -> Any:
    edges = np.cumsum([brain.columns, brain.actions, len(Order._fields) + brain.slots, 1 + brain.actions])

    def decide(policy: Policy, row: Any) -> Any:
        seen, mask, plan, noise, taken = jnp.split(row, edges)
        return brain.decide(policy, seen, mask > 0, plan, noise, taken[0])

    return jit(decide)


class CompiledBody:
    """In Rooms, where a whole bout is one compiled call."""

    resume_steps, hold = 0, 1

    def __init__(self, env: RoomsAdapter, patrols: bool, rng: np.random.Generator) -> None:
        env.reset(seed=int(rng.integers(2**31)))
        self.env, self.patrols, self.rng, self.steps = env, patrols, rng, 0
        self.place = np.append(np.float32(0), env.get_state())
        self.observation: Array = env.views(self.place[None, 1:])[0]
        self.state_size = len(self.place) - 1
        self.watch: Callable[[], None] | None = None
        """Called after each step, when the environment can be rendered."""

    def walk(self, brain: Brain, policy: Policy, plan: Array, noise: Array, allowed: int) -> Bout:
        plan[0] = min(plan[0], allowed)
        keys = self.rng.bit_generator.random_raw((len(noise), 1)).view(np.uint32)
        walker, given = _walker(brain, self.patrols), np.concat([plan, self.place])
        trace = np.asarray(walker(policy, self.env.pure, given, noise, keys))
        trace = trace[: 1 + trace[:, brain.columns + STOP].argmax()]
        seen, states = trace[:, : brain.columns], trace[1:, -self.state_size :]
        self.observation, self.place = seen[-1], trace[-1, -len(self.place) :]
        self.steps += len(states)
        if self.watch:
            for state in states:
                self.env.set_state(state)
                self.watch()
        return Bout(seen, trace[:, brain.columns : -len(self.place)], states, 1)

    def state(self) -> Any:
        return [self.steps, self.place, self.observation]

    def load(self, state: Any) -> bool:
        self.steps, self.place, self.observation = state
        return True


class HostBody:
    """In any environment. Its time limit is lifted, and it is reset only when it ends by itself."""

    def __init__(self, driver: Driver, senses: Senses, hold: int, rng: np.random.Generator) -> None:
        self.driver, self.senses, self.hold, self.rng, self.resume_steps = driver, senses, hold, rng, 0
        self.watch: Callable[[], None] | None = None
        self.axes = (
            senses.starting("observation['achieved_goal']") or list(range(len(senses.names))) * 2
        ) * 2
        self.begin(int(rng.integers(2**31)))
        self.state_size = len(self._where())

    @property
    def steps(self) -> int:
        return self.driver.steps

    def begin(self, seed: int) -> None:
        self.driver.reset(seed)
        self.seed, self.actions = seed, bytearray()
        self.observation = self.senses.flat(self.driver.observation)

    def walk(self, brain: Brain, policy: Policy, plan: Array, noise: Array, allowed: int) -> Bout:
        decide, end = _decider(brain), self.steps + allowed
        seen, verdicts, states, masks = [self.observation], list[Array](), list[Array](), [self.mask]
        ended = cut = False
        while True:
            taken = len(states)
            row = np.concat(
                [seen[-1], masks[-1], plan, noise[min(taken, len(noise) - 1)], [taken]], dtype=np.float32
            )
            verdicts.append(np.asarray(decide(policy, row)))
            if verdicts[-1][STOP] or ended or cut or self.steps >= end:
                break
            for _ in range(min(self.hold, end - self.steps)):
                ended, cut = self.step(int(verdicts[-1][ACTION]))
                if ended or cut:
                    break
            seen.append(self.observation)
            states.append(self._where())
            masks.append(self.mask)
        if ended or cut:
            self.begin(int(self.rng.integers(2**31)))
        return Bout(
            np.array(seen), np.array(verdicts), np.array(states), np.array(masks[1:]), ended, ended or cut
        )

    def state(self) -> Any:
        return [self.steps, self.resume_steps, self.seed, np.array(self.actions, np.uint8), self.observation]

    def load(self, state: Any) -> bool:
        """False if replaying the actions does not lead back to where the life was."""
        steps, self.resume_steps, seed, actions, observation = state
        self.begin(seed)
        same = len(actions) < REPLAYED and not any(any(self.step(action)) for action in actions.tolist())
        self.resume_steps, self.driver.steps = self.resume_steps + len(self.actions), steps
        if not (same := same and np.array_equal(observation, self.observation)):
            self.begin(int(self.rng.integers(2**31)))
        return same

    def step(self, action: int) -> tuple[bool, bool]:
        for clock in self.driver.clocks:
            clock._elapsed_steps = -1
        _, ended, cut = self.driver.step(self.senses.moves[action])
        if len(self.actions) < REPLAYED:
            self.actions.append(action)
        self.observation = self.senses.flat(self.driver.observation)
        if self.watch:
            self.watch()
        return ended, cut

    @property
    def mask(self) -> Array:
        return self.driver.mask if self.driver.mask.size else np.ones(len(self.senses.moves), bool)

    def _where(self) -> Array:
        env = self.driver.layers[-1]
        return env.get_state() if isinstance(env, RoomsAdapter) else self.observation[self.axes[:2]]


Body = CompiledBody | HostBody
