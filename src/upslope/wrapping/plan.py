"""The settings of `wrap`: those of `train` that bear on it, read without loading JAX."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from upslope import curricula
from upslope.core import declare
from upslope.core.errors import InputError
from upslope.core.protocols import Curriculum
from upslope.core.settings import Settings, validated
from upslope.curricula import CURRICULA
from upslope.interop.make import function_named, name_of
from upslope.interop.tasks import Tasks
from upslope.training import sections, tables
from upslope.training.asking import own_curriculum

if TYPE_CHECKING:
    from upslope.training.config import Config

BORROWED = {"teacher", "regressor", "feedback", "oracle", "oracle_batch", "budget", "eval_budget"}
BORROWED |= {"budget_half_life", "answers", "reward_model", "rate", "efd"}
"""Settings whose parts are built by `train`'s own code, which loads JAX."""
TRAINERS = {"environment", "env", "learner", "dqn", "a2c", "ppo", "sac", "steps", "init", "collector"}
TRAINERS |= {"until", "until_success", "source", "source_env"}
UNPLAYABLE = {
    "max-policy-change": "trains copies of the learner on the side",
    "self-play": "chooses the learner's actions",
}
SECTIONS = sections.sections_of(CURRICULA)


class Chosen(Settings):
    format: Literal[1] = 1
    curriculum: str = "auto"
    tasks: dict[str, Any] = {}  # noqa: RUF012
    target: dict[str, Any] = {}  # noqa: RUF012
    apply: Annotated[str, AfterValidator(sections.known_way)] = "options"
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] | None = None

    def section(self, method: str) -> Settings:
        return getattr(self, method.replace("-", "_")) if method in SECTIONS else CURRICULA[method].settings()


Full = sections.with_sections(Chosen, SECTIONS)


class Code(NamedTuple):
    """What was given from Python, or by a name that imports it."""

    curriculum: Any
    apply: Any
    success: Any
    teacher: Any
    oracle: Any
    options: Mapping[str, Any] | None


@dataclass(frozen=True)
class Plan:
    chosen: Chosen
    name: str
    """Of the curriculum, with `auto` resolved."""
    methods: list[str]
    """The built-in curricula that it is made of. The user's own has none."""
    curriculum: Curriculum
    tasks: Tasks
    code: Code
    borrowed: Config | None
    """The settings in `BORROWED`, if any was given."""
    out: Path | None

    @property
    def buys(self) -> bool:
        return bool(self.borrowed and self.borrowed.buys)

    def without_curriculum(self) -> Plan:
        return replace(self, name="none", methods=["none"], curriculum=CURRICULA["none"].build())

    def table(self) -> dict[str, Any]:
        """For config.toml."""
        unused = set(SECTIONS) - set(self.methods)
        unused |= set() if self.chosen.tasks else {"tasks", "target", "apply"}
        table = self.chosen.model_dump(by_alias=True, exclude_none=True) | {"curriculum": self.name}
        borrowed = self.borrowed.table() if self.borrowed else {}
        return {name: value for name, value in table.items() if name not in unused} | {
            name: value for name, value in borrowed.items() if name in BORROWED
        }


def read(
    file: str | Path | None,
    assignments: tables.Assignments,
    flags: dict[str, Any],
    named: dict[str, Any],
    code: Code,
    out: Path | None,
) -> Plan:
    """`named` holds the curriculum and the feedback, each as a name, its settings or an object."""
    flags = declare.plain(flags)
    for key in ("apply", "teacher", "oracle"):
        given = getattr(code, key)
        flags[key] = str(given) if isinstance(given, Path) else given and name_of(given)
    for kind, method in named.items():
        flags |= _as_settings(kind, method)
    table = tables.layered(file, assignments, flags)
    table |= {key: declare.plain(table[key]) for key in ("tasks", "target") if key in table}
    for key in sorted(TRAINERS & table.keys()):
        raise InputError(f"{key} is a setting of train. Under wrap, your own program settles that.")
    chosen = validated(Full, {key: value for key, value in table.items() if key not in BORROWED})
    tasks = Tasks(*declare.spaces(chosen.tasks, chosen.target), _how(chosen, code))
    borrowed = _borrow(table) if BORROWED & table.keys() else None
    name = curricula.fitting(tasks.practised) if chosen.curriculum == "auto" else chosen.curriculum
    if ":" in name:
        own = code.curriculum if isinstance(code.curriculum, Curriculum) else name
        return Plan(chosen, name, [], own_curriculum(own), tasks, code, borrowed, out)
    methods = curricula.methods(name, chosen.section)
    for method in UNPLAYABLE.keys() & methods:
        raise InputError(f"{method} {UNPLAYABLE[method]}, which only upslope.train can do.")
    if "read-c-td" in methods and "teacher" not in table:
        raise InputError("wrap cannot train a teacher for read-c-td. Give one as teacher=, or use read-c-sa.")
    return Plan(chosen, name, methods, curricula.build(name, chosen.section), tasks, code, borrowed, out)


def _borrow(table: Mapping[str, Any]) -> Config:
    from upslope.training import config

    return config.build({"environment": "wrapped", **{key: table[key] for key in BORROWED & table.keys()}})


def _as_settings(kind: str, method: Any) -> dict[str, Any]:
    if method is None or isinstance(method, str):
        return {kind: method}
    if kind == "curriculum" and isinstance(method, Curriculum):
        return {kind: f"object:{name_of(method)}"}
    for name in (name for name, known in CURRICULA.items() if type(method) is known.settings):
        return {kind: name} | ({name: method.model_dump(exclude_unset=True)} if name in SECTIONS else {})
    from upslope.training.runs import as_settings

    return as_settings(kind, method)


def _how(chosen: Chosen, code: Code) -> Any:
    sections.refuse_idle(chosen.apply, chosen.tasks)
    how = code.apply or chosen.apply
    return function_named(how, "apply function") if isinstance(how, str) and ":" in how else how
