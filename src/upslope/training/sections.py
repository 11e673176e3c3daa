"""What the settings of `train` and of `wrap` have in common. It loads no JAX."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, create_model

from upslope.core.errors import InputError
from upslope.core.methods import Method
from upslope.core.settings import Settings

Sections = dict[str, type[Settings]]


def sections_of(methods: Mapping[str, Method[Any]]) -> Sections:
    """The settings of each method that has any."""
    return {name: method.settings for name, method in methods.items() if method.settings.model_fields}


def with_sections[S: Settings](base: type[S], sections: Sections) -> type[S]:
    """`base`, with a table under the name of each method."""
    tables: dict[str, Any] = {
        name.replace("-", "_"): (settings, Field(default_factory=settings, alias=name))
        for name, settings in sections.items()
    }
    return create_model(base.__name__, __base__=base, **tables)


def known_way(apply: str) -> str:
    if apply not in ("options", "attribute") and ":" not in apply:
        raise ValueError("it should be 'options', 'attribute' or module:function")
    return apply


def refuse_idle(apply: str, tasks: Mapping[str, Any]) -> None:
    if apply != "options" and not tasks:
        raise InputError("apply says how a task reaches the environment, and there are none. Declare tasks.")
