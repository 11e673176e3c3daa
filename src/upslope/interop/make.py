"""Environments and other user code, from the names that users give them."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import gymnasium as gym

from upslope.core.errors import InputError, UpslopeError, cause, unknown
from upslope.interop import box2d, extras

Env = gym.Env[Any, Any]
Source = str | Callable[..., Env]
LIMIT = "max_episode_steps"


def import_module(name: str) -> Any:
    """A module by its dotted name, the working directory included, or by the path of its file."""
    folder = Path(name).resolve().parent if name.endswith(".py") else Path.cwd()
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        if not name.endswith(".py"):
            return importlib.import_module(name)
        if not Path(name).is_file():
            raise InputError(f"{name}: no such file.")
        return _import_file(Path(name).resolve(), Path(name).stat().st_mtime_ns)
    except UpslopeError:
        raise
    except Exception as error:
        raise InputError(f"Could not import {name}: {cause(error)}") from error


@lru_cache(maxsize=32)
def _import_file(path: Path, modified: int) -> Any:
    # Under its own name the file could displace a module that is already loaded.
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def name_of(source: Any) -> str:
    """How the command line would name an id or a function."""
    if isinstance(source, str):
        return source
    named = source if hasattr(source, "__qualname__") else type(source)
    return f"{named.__module__}:{named.__qualname__}"


def make(source: Source, keywords: Mapping[str, Any]) -> Env:
    """A new instance, from an id, `module:id`, `module:function`, `file.py:function` or a factory."""
    if isinstance(source, gym.Env):
        raise InputError(
            "Training and evaluation each need their own instance. Pass an id, or a function that makes one."
        )
    name, maker = name_of(source), _resolve(source) if isinstance(source, str) else source
    try:
        env = (
            _from_id(maker, dict(keywords))
            if isinstance(maker, str)
            else _from_factory(maker, dict(keywords))
        )
    except UpslopeError:
        raise
    except Exception as error:
        raise InputError(f"Could not make {name}: {cause(error)}") from error
    if not isinstance(env, gym.Env):
        raise InputError(f"{name} gave {type(env).__name__}, not a gymnasium.Env.")
    if not (hasattr(env, "observation_space") and hasattr(env, "action_space")):
        raise InputError(f"{name} must set observation_space and action_space.")
    return box2d.repeatable(env)


def function_named(name: str, role: str) -> Callable[..., Any]:
    module_name, _, member = name.rpartition(":")
    if not module_name:
        raise InputError(f"Name the {role} as module:function or file.py:function, not {name!r}.")
    if member not in (functions := _functions(module_name)):
        raise unknown(role, member, functions)
    return functions[member]


def _functions(module_name: str) -> dict[str, Callable[..., Any]]:
    return {name: value for name, value in vars(import_module(module_name)).items() if callable(value)}


def _resolve(name: str) -> Source:
    module_name, _, member = name.rpartition(":")
    if member in (own := _functions(module_name) if module_name else {}):
        return own[member]
    if member not in gym.registry and not module_name:
        extras.register(member)
    if member in gym.registry or any(known.rpartition("-v")[0] == member for known in gym.registry):
        return member
    if name.endswith(".py"):
        raise InputError(f"Name the function in {name} that makes the environment, as in {name}:make.")
    raise unknown("environment", member, [*own, *gym.registry])


def _from_id(name: str, keywords: dict[str, Any]) -> Env:
    if name.startswith("upslope/") and LIMIT in keywords:
        keywords["time_limit"] = keywords.pop(LIMIT)
    # Upslope checks every step itself, and names the step at fault.
    return gym.make(name, **{"disable_env_checker": True, **keywords})


def _from_factory(factory: Callable[..., Env], keywords: dict[str, Any]) -> Env:
    if LIMIT not in keywords or LIMIT in inspect.signature(factory).parameters:
        return factory(**keywords)
    limit = keywords.pop(LIMIT)
    return gym.wrappers.TimeLimit(factory(**keywords), limit)


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outermost in, and then the environment itself."""
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)
