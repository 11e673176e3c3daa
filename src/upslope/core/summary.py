"""What a run came to: `summary.json`."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from upslope.core.errors import InputError

FORMAT = 1
"""The version of run and study folders."""


class Summary(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    format: int = FORMAT
    """The version of the run folder's format."""
    folder: str
    """Where the run was written."""
    environment: str
    """The environment, as it was named."""
    learner: str
    """The learner that ran."""
    curriculum: str
    """The curriculum that ran, with `auto` resolved."""
    feedback: str
    """The feedback that ran."""
    seed: int
    """The run's seed."""
    collector: str
    """`compiled` or `host`."""
    snapshots: str | None
    """How states were restored: `state`, `copy` or `replay`; null if they were not."""
    env_steps: int
    """Every `step` on any environment for the sake of training. `steps` caps it."""
    overhead_steps: int
    """The part of `env_steps` that the learner did not learn from: snapshots, teachers, source tasks."""
    eval_steps: int
    """Every `step` taken to evaluate. With `env_steps`, all calls of `step` in an unbroken run."""
    resume_steps: int
    """Steps spent rebuilding open episodes and snapshots on resume. They are in no other count."""
    reward_queries: int
    """Every reward bought for training, or revealed to it for free. A batch lost in a crash counts."""
    eval_queries: int = 0
    """Rewards bought for true scores. With `reward_queries`, all that the oracle was asked."""
    oracle: str | None = None
    """The oracle, as it was named."""
    budget: int | None = None
    """The cap on both kinds of query together."""
    episodes: int
    """Training episodes finished."""
    updates: int
    """Gradient steps."""
    seconds: float
    """Wall time, compilation included."""
    until: float | None
    """The mean return that solves the target, if any."""
    until_success: float | None
    """The rate of success that solves the target, if any."""
    solved: bool | None
    """A look reached the threshold, and the same policy did on 100 fresh episodes. Null with no threshold."""
    steps_to_solve: int | None
    """`env_steps` when solved; null unless solved."""
    queries_to_solve: int | None
    """`reward_queries` when solved; null unless solved."""
    final_return: float
    """The saved policy's mean return, on episodes that played no part in choosing it."""
    final_success: float | None
    """Its rate of success on those episodes; null where success has no meaning."""
    estimated: bool = False
    """The reward model, not the oracle, gave `final_return` or the confirmation behind `solved`."""
    reward_found: bool
    """Training met a positive reward, or one above the usual reward of its first round."""
    coverage_growing: bool
    """At least 2% of the places visited were first reached in the last fifth of the run."""
    notes: list[str]
    """Anything unusual about the run, in words."""
    versions: dict[str, str]
    """Of Python and the packages that the result depends on."""


def refuse_newer(path: Path, version: object) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} is format {version}, and this Upslope reads up to {FORMAT}. Upgrade Upslope."
        )
