"""What the trainer is handed: a Gymnasium environment or vector, with a curriculum behind it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorActionWrapper, VectorObservationWrapper
from gymnasium.wrappers import vector as vector_wrappers

from upslope.core.errors import InputError
from upslope.core.protocols import Curriculum
from upslope.interop.make import Env
from upslope.training.rounds import Counts
from upslope.wrapping import exam, saving, stack
from upslope.wrapping.aids import Trainer
from upslope.wrapping.coach import Coach
from upslope.wrapping.crew import Crew, Order, Remote, refuse_unfollowed
from upslope.wrapping.pipes import Watched
from upslope.wrapping.plan import Plan
from upslope.wrapping.played import KEY


class Controls:
    """What every kind of wrapped environment adds to its own."""

    coach: Coach

    @property
    def curriculum(self) -> Curriculum:
        return self.coach.asker.curriculum

    @property
    def folder(self) -> Path | None:
        """The run folder: `out`, or where rewards are bought, a new one from the first reset on."""
        return self.coach.logbook.out if self.coach.logbook else None

    @property
    def counts(self) -> Counts:
        """`env_steps`, `overhead_steps`, `reward_queries` and `updates`, as in summary.json."""
        if not self.coach.crew.gone:
            self.coach.crew.gather()
        return self.coach.counts(under_way=True)

    def evaluate(
        self, policy: Any, episodes: int = 100, env: Env | None = None, pay: bool = False
    ) -> exam.Score:
        """The policy's score on the target, in a copy of the environment. Training is not disturbed.

        `policy` is a Stable-Baselines3 model, or a function from one observation, as the trainer would see
        it, to an action. `env` is an instance to use in place of the copy. Under an oracle, `pay` spends
        what is left of `eval_budget` on true scores.
        """
        if hasattr(policy, "get_vec_normalize_env") and policy.get_env():
            from upslope.wrapping.sb3.view import seen_by

            shown = seen_by(policy)
        else:
            shown = self.shown()
        return exam.evaluate(self.coach, exam.acting(policy, shown), episodes, env, pay)

    def save_curriculum(self, path: str | Path | None = None) -> Path:
        """To one file, by default in the run folder. Call it whenever the trainer saves its own state."""
        return saving.save(self.coach, path)

    def load_curriculum(self, path: str | Path | None = None) -> None:
        """Go on from what `save_curriculum` wrote, on an environment that was wrapped in the same way."""
        saving.load(self.coach, path)

    def attach(
        self,
        model: Any = None,
        *,
        values: Callable[[Any], Any] | None = None,
        view: Any = None,
        discount: float = 0.99,
    ) -> None:
        """Show the curriculum the learner, and put any reward budget into its replay buffer.

        `model` is a Stable-Baselines3 model. For any other learner, `values` gives the expected return of
        each of a batch of observations, and `view` has `outputs`, `freeze` and `updates`, as a `View` does.
        """
        if model is not None:
            from upslope.wrapping import sb3

            return sb3.attach(self.coach, model)
        decode = self.coach.profile.codec.decode
        return self.coach.attach(Trainer(view, values and (lambda rows: values(decode(rows))), discount))

    def shown(self) -> Callable[[Any], Any]:
        """What the wrappers of a vector do to one instance's observation."""
        return lambda observation: observation

    def finish(self) -> None:
        """Complete the run folder."""
        if (book := self.coach.logbook) and book.records:
            try:
                self.save_curriculum()
                book.summarise()
            finally:
                book.close()


class Wrapped(Controls, gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, plan: Plan) -> None:
        super().__init__(stack.follow(env))
        self.coach = Coach(plan, Crew([stack.follower_in(self.env)]))

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """What it makes is the target."""
        return stack.follower_in(self.env).spec

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.coach.begin(seed)
        return self.env.reset(seed=seed, options=options)

    def close(self) -> None:
        try:
            self.finish()
        finally:
            self.env.close()


class WrappedVector(Controls, gym.vector.VectorWrapper):
    def __init__(self, env: Any, plan: Plan) -> None:
        super().__init__(env)
        vector = env.unwrapped
        if isinstance(vector, SyncVectorEnv):
            crew = local(vector)
        elif not isinstance(vector, AsyncVectorEnv):
            raise InputError(
                f"{type(vector).__name__} steps all of its instances as one, so none can be given a lesson. "
                'Make the vector with gymnasium.make_vec(…, vectorization_mode="sync").'
            )
        elif any(isinstance(layer, vector_wrappers.DictInfoToList) for layer in self._within()):
            raise InputError("Episodes come back through info, so DictInfoToList goes outside upslope.wrap.")
        else:
            refuse_unfollowed(vector.call("has_wrapper_attr", "upslope_obey"))
            pipes: Any = [Watched(pipe, index, vector) for index, pipe in enumerate(vector.parent_pipes)]
            vector.parent_pipes, crew = pipes, Remote(vector, self._send)
        self.coach, self.remote = Coach(plan, crew), crew if isinstance(crew, Remote) else None

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        self.coach.begin(seed[0] if isinstance(seed, Sequence) else seed)
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        result: Any = self.env.step(actions)
        if self.remote:
            _, _, terminated, truncated, info = result
            parcels = [each.pop(KEY) for each in (info.get("final_info", {}), info) if KEY in each]
            for each in (info.get("final_info", {}), info):
                each.pop(f"_{KEY}", None)
            if (ended := (terminated | truncated).tolist()).count(True) or parcels:
                merged = [next(filter(None, own), None) for own in zip(*parcels, strict=True)]
                self.remote.receive(merged or [None] * self.num_envs, ended)
        return result

    def close(self, **keywords: Any) -> None:
        try:
            self.finish()
        finally:
            self.env.close(**keywords)

    def shown(self) -> Callable[[Any], Any]:
        normalisers = []
        for layer in [*reversed(self._within()), *stack.around(self, gym.vector.VectorWrapper)]:
            if isinstance(layer, vector_wrappers.NormalizeObservation):
                normalisers.append((layer.obs_rms.mean, np.sqrt(layer.obs_rms.var + layer.epsilon)))
            elif isinstance(layer, VectorObservationWrapper | VectorActionWrapper):
                raise InputError(inside_advice(type(layer).__name__))

        def shown(observation: Any) -> Any:
            for mean, spread in normalisers:
                observation = ((observation - mean) / spread).astype(np.float32)
            return observation

        return shown

    def _within(self) -> list[Any]:
        """The wrappers between this and the vector itself, from the outermost in."""
        found = [self.env]
        while isinstance(found[-1], gym.vector.VectorWrapper):
            found.append(found[-1].env)
        return found[:-1]

    def _send(self, orders: list[Order | None], answered: bool) -> Sequence[Any]:
        vector: Any = self.env.unwrapped
        vector.set_attr("upslope_order", orders)
        return vector.get_attr("upslope_order") if answered else ()


def local(vector: Any) -> Crew:
    """A follower on each of the `envs` of a vector in this process."""
    vector.envs[:] = map(stack.follow, vector.envs)
    return Crew(list(map(stack.follower_in, vector.envs)))


def inside_advice(wrapper: str) -> str:
    return (
        f"{wrapper} changes what the policy observes or chooses, and Upslope cannot do the same for it. "
        "Put a Gymnasium wrapper on each instance instead, inside upslope.wrap or upslope.follow."
    )
