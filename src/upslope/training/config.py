"""A run's settings."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from upslope import curricula
from upslope.autonomy.settings import BonusSettings, LifeSettings
from upslope.core import declare
from upslope.core.errors import InputError, unknown
from upslope.core.settings import Count, Probability, Settings, validated
from upslope.core.summary import FORMAT
from upslope.core.tasks import TaskSpace
from upslope.curricula import CURRICULA
from upslope.feedback import FEEDBACK
from upslope.feedback.models import RewardModelSettings
from upslope.learners import DEFAULTS, LEARNERS
from upslope.training import sections

OBJECT = "object:"
"""Marks a method that was given from Python, and so cannot be built from its name."""
METHODS = LEARNERS | CURRICULA | FEEDBACK
LIVING = {"progress", "distance"}
"""The methods whose settings a life uses."""
Whole = Annotated[int, Field(ge=0, lt=2**63, strict=True)]


class Config(Settings):
    format: Literal[1] = 1
    """The version of the run folder's format."""
    environment: str
    """A Gymnasium id, `module:id`, `module:function` or `file.py:function`."""
    mode: Literal["train", "live"] = "train"
    """`live` is one unbroken life, as `upslope live` runs. Any `life` setting implies it."""
    learner: str = "auto"
    """How the agent learns. `auto` is `dqn` for discrete actions and `sac` for continuous."""
    curriculum: str = "auto"
    """What the agent practises: a name, two as in `progress+frontier`, or your own `module:Class`."""
    tasks: dict[str, Any] = {}  # noqa: RUF012
    """For each parameter, a list of values, or `{integers = [1, 9]}`, `{reals = [0, 1]}`, `{seeds = 100}` or
    `{goals = [low, high]}`.
    """
    target: dict[str, Any] = {}  # noqa: RUF012
    """For any of those parameters, the value or values to evaluate on. By default all."""
    apply: str = "options"
    """How a task reaches the environment: `options` of `reset`, an `attribute`, or your `module:function`."""
    feedback: str = "all"
    """Which rewards training buys. It is `budget` if there is one and no other is named."""
    oracle: str | None = None
    """Your own reward function, as `module:function` or `file.py:function`. It replaces the environment's."""
    oracle_batch: Count = 64
    """The most transitions in one call of the oracle, and so the most that a crash can waste."""
    budget: Whole | None = None
    """The most rewards to buy, `eval_budget` included."""
    eval_budget: Whole = 0
    """The part of `budget` set aside for true scores on the target, under an oracle."""
    budget_half_life: Count = 20_000
    """Steps by which the `budget` gate has made half of its routine purchases."""
    answers: str | None = None
    """A run folder, or its answers.jsonl, whose answers to start from. They are free."""
    steps: Annotated[Count, Field(le=2 * 10**9)] = 500_000
    """The most environment steps to take for training, overhead included."""
    until: float | Literal["auto", "none"] = "auto"
    """Stop at this mean return. `auto` is the environment's `reward_threshold`, unless `until_success` or
    `oracle` is set.
    """
    until_success: Probability | None = None
    """Stop at this rate of success."""
    seed: Whole = 0
    """Fixes all randomness."""
    init: str | None = None
    """A run folder whose policy to start from."""
    teacher: str | None = None
    """READ-C's reference policy: a run folder, `module:function` or `file.py:function`."""
    regressor: str | None = None
    """A run folder of `read-c-sa` whose regressor to reuse."""
    source: str | None = None
    """An easier environment with the same spaces, on which `read-c-sa` fits its regressor."""
    source_env: dict[str, Any] = {}  # noqa: RUF012
    """Keywords for `source`. With no `source`, those in which the source task differs from the target."""
    collector: Literal["auto", "compiled", "host"] = "auto"
    """Where the environment steps. `auto` is `compiled` for built-in environments and `host` for others."""
    objects: tuple[Literal["network", "success"], ...] = ()
    """Which of `network=` and `success=` were given from Python. Upslope fills this in."""
    env: dict[str, Any] = {}  # noqa: RUF012
    """Keywords for the environment, as in `env.map`. `env.max_episode_steps` gives any a time limit."""
    reward_model: RewardModelSettings = RewardModelSettings()
    bonus: BonusSettings = BonusSettings()
    life: LifeSettings = LifeSettings()

    @field_validator("until", mode="before")
    @classmethod
    def _word_or_number(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("tasks", "target", mode="before")
    @classmethod
    def _as_in_a_file(cls, value: Any) -> Any:
        return declare.plain(value)

    @field_validator("apply")
    @classmethod
    def _a_way(cls, way: str) -> str:
        return sections.known_way(way)

    @property
    def spaces(self) -> tuple[TaskSpace, TaskSpace]:
        """The tasks to practise, and those of the target."""
        return declare.spaces(self.tasks, self.target)

    @property
    def chosen(self) -> str:
        """The curriculum, with what `auto` first tries."""
        return curricula.fitting(self.spaces[0]) if self.curriculum == "auto" else self.curriculum

    @property
    def curricula(self) -> list[str]:
        """The methods that it is made of. The user's own has none."""
        return [] if ":" in self.curriculum else curricula.methods(self.chosen, self.section)

    @property
    def buys(self) -> bool:
        """Rewards are hidden from training until they are bought."""
        return self.feedback != "all" or self.oracle is not None or self.budget is not None

    @property
    def names_code(self) -> bool:
        """Making the environment from its name would import something."""
        return ":" in self.environment

    @property
    def own_code(self) -> list[str]:
        """The keywords whose values are the user's code, and must be given again to resume."""
        own = {
            "env": self.names_code,
            "curriculum": ":" in self.curriculum,
            "apply": ":" in self.apply,
            "oracle": bool(self.oracle),
            "teacher": bool(re.search(r":[\w.<>]+$", self.teacher or "")),
            "source": ":" in (self.source or ""),
        }
        return [name for name, is_own in own.items() if is_own] + list(self.objects)

    @property
    def from_python(self) -> bool:
        """Some of that code has no name that a command could import."""
        names = [self.environment, self.curriculum, self.apply, self.oracle, self.teacher, self.source]
        unnamed = (
            name.startswith((OBJECT, "__main__:", "functools:")) or "<" in name for name in names if name
        )
        return any(unnamed) or bool(self.objects)

    def section(self, method: str) -> Settings:
        """The settings of a method."""
        return getattr(self, method.replace("-", "_")) if method in SECTIONS else METHODS[method].settings()

    def changed(self, **changes: Any) -> Config:
        return self.model_copy(update={name.replace("-", "_"): value for name, value in changes.items()})

    def table(self) -> dict[str, Any]:
        """Every setting that bears on the run, in the form of the TOML file."""
        learners = DEFAULTS.values() if self.learner == "auto" else [self.learner]
        unused = set(SECTIONS) - {*learners, self.feedback, *self.curricula}
        unused |= set() if self.buys else {"reward_model", "eval_budget", "budget_half_life", "oracle_batch"}
        unused |= set() if self.source_env else {"source_env"}
        unused |= set() if self.tasks else {"tasks", "target", "apply"}
        unused |= {"bonus"} if self.bonus.kind == "none" else set()
        unused = (unused | set(SECTIONS)) - LIVING if self.mode == "live" else unused | {"mode", "life"}
        table = self.model_dump(by_alias=True, exclude_none=True)
        return {name: value for name, value in table.items() if name not in unused}


SECTIONS = sections.sections_of(METHODS)
FullConfig = sections.with_sections(Config, SECTIONS)


def build(table: Mapping[str, Any]) -> Config:
    if isinstance(version := table.get("format"), int) and version > FORMAT:
        raise InputError(f"This is format {version}, and this Upslope reads up to {FORMAT}. Upgrade Upslope.")
    if "environment" not in table:
        raise InputError("Name an environment, as in: upslope train CartPole-v1")
    if "feedback" not in table and table.get("budget") is not None:
        table = {**table, "feedback": "budget"}
    config = validated(FullConfig, {"mode": "live", **table} if "life" in table else table)
    for kind, name, known in (
        ("learner", config.learner, ["auto", *LEARNERS]),
        ("feedback", config.feedback, FEEDBACK),
    ):
        if name not in known:
            raise unknown(kind, name, known)
    sections.refuse_idle(config.apply, config.tasks)
    _ = config.spaces, config.curricula
    if fault := _spending_fault(config, feedback_named="feedback" in table):
        raise InputError(fault)
    return config


def _spending_fault(config: Config, feedback_named: bool) -> str | None:
    if config.oracle and not feedback_named:
        return "--oracle would be asked about every step. Give --budget N, or --feedback all to allow that."
    if config.feedback == "budget" and config.budget is None:
        return "--feedback budget needs a cap: give --budget N."
    if config.eval_budget and not config.oracle:
        return "--eval-budget needs --oracle. Without one, evaluation uses the environment's reward for free."
    if config.eval_budget > (math.inf if config.budget is None else config.budget):
        return (
            f"--eval-budget {config.eval_budget} is part of --budget {config.budget}, so it cannot be larger."
        )
    if config.budget == config.eval_budget and not config.answers:
        return f"--budget {config.budget} leaves no rewards to learn from. Raise it, or give --answers."
    if config.buys and config.bonus.kind != "none":
        return (
            "A bonus is added to the environment's own rewards, so it cannot go with rewards that are bought."
        )
    if config.answers and not config.buys:
        return "--answers is for a run that buys rewards. Give --budget or --feedback too."
    return None
