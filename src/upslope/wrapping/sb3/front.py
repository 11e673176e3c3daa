"""A Stable-Baselines3 vector with a curriculum behind it."""

from collections.abc import Callable, Sequence
from typing import Any

from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper

from upslope.core.errors import InputError
from upslope.wrapping import stack
from upslope.wrapping.coach import Coach
from upslope.wrapping.crew import Order, Remote, refuse_unfollowed
from upslope.wrapping.fronts import Controls, local
from upslope.wrapping.pipes import Watched
from upslope.wrapping.plan import Plan
from upslope.wrapping.played import KEY
from upslope.wrapping.sb3.view import through


class WrappedVecEnv(Controls, VecEnvWrapper):
    def __init__(self, env: VecEnv, plan: Plan) -> None:
        super().__init__(env)
        vector = env.unwrapped
        if isinstance(vector, DummyVecEnv):
            crew = local(vector)
        elif isinstance(vector, SubprocVecEnv):
            refuse_unfollowed(vector.env_method("has_wrapper_attr", "upslope_obey"))
            pipes: Any = tuple(Watched(pipe, index, vector) for index, pipe in enumerate(vector.remotes))
            vector.remotes, crew = pipes, Remote(vector, self._send)
        else:
            raise InputError(f"wrap takes a DummyVecEnv or a SubprocVecEnv, not a {type(vector).__name__}.")
        self.coach, self.remote = Coach(plan, crew), crew if isinstance(crew, Remote) else None

    def reset(self) -> Any:
        self.coach.begin(self.unwrapped._seeds[0])
        return self.venv.reset()

    def step_wait(self) -> Any:
        result = self.venv.step_wait()
        if self.remote:
            self.remote.receive([info.pop(KEY, None) for info in result[3]], result[2].tolist())
        return result

    def close(self) -> None:
        try:
            self.finish()
        finally:
            self.venv.close()

    def shown(self) -> Callable[[Any], Any]:
        return through([self, *stack.around(self, VecEnvWrapper, "venv")][-1])

    def _send(self, orders: list[Order | None], answered: bool) -> Sequence[Any]:
        call = self.unwrapped.env_method
        return [order and call("upslope_obey", *order, indices=at)[0] for at, order in enumerate(orders)]
