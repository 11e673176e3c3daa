"""The settings of a life, and of the bonus that ordinary runs can borrow from it."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from upslope.core.settings import Count, Positive, Probability, Settings
from upslope.learners.settings import Discount, Hidden, LearningRate

Intrinsic = Literal["prediction-error", "surprise", "uncertainty", "counts"]
INTRINSIC = get_args(Intrinsic)
LEARNT = (*INTRINSIC, "navigation")
"""The explorers that have action values of their own."""
Explorer = Literal["mix", "navigation", Intrinsic, "average", "patrol", "random"]
MAX_SKILLS = 64
URGENT = 0.5
"""The urgency at which a drive takes over."""


class Drive(Settings):
    column: Annotated[int, Field(ge=0, strict=True)]
    """Where a flat observation holds the level."""
    set_point: float
    """The level at which the drive is content."""
    limit: float
    """The level that must not be reached. The drive takes over halfway there."""
    reflex: bool = False
    """The level jumps in one step, as a bump does, so the drive forbids actions instead of taking over."""

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if self.set_point == self.limit:
            raise ValueError("its set_point and limit should differ")
        return self

    def urgency(self, observations: Any) -> Any:
        """0 at the set point and 1 at the limit."""
        return (observations[..., self.column] - self.set_point) / (self.limit - self.set_point)

    def eased(self, before: Any, after: Any) -> Any:
        """Whether each step brought relief. A reflex seeks none."""
        return (self.urgency(after) < self.urgency(before)) & (not self.reflex)


class LifeSettings(Settings):
    skills: str | tuple[str, ...] = "own"
    """A skills file, `none`, `own` for those that the environment ships, or a list of some of those."""
    judged: tuple[str, ...] = ()
    """The skills that must each reach `until_success`. By default all that you gave or kept."""
    explorer: Explorer = "navigation"
    """Who acts where no skill can begin: `navigation`, `counts`, `prediction-error`, `surprise`,
    `uncertainty`, their adaptive `mix`, the `average` of the skills, `patrol` or `random`.
    """
    off_policy: bool = True
    """Every transition trains every skill. Otherwise it trains only the one that was acting."""
    proposals: Annotated[int, Field(ge=0, le=MAX_SKILLS, strict=True)] | None = None
    """The most proposed skills that await your word at once. By default 8 with no skills given, or else 0."""
    drives: Literal["own", "none"] | dict[str, Drive] = "own"
    """`own`, `none`, or for each name a table of `column`, `set_point`, `limit` and perhaps `reflex`."""
    heed_drives: bool = True
    """If not, their levels are only recorded."""
    attempt: Annotated[Count, Field(ge=4, le=1000)] = 40
    """The most actions in one attempt at a goal."""
    hold: Annotated[Count, Field(le=100)] | None = None
    """Steps for which each action is held. By default 1, or 5 if actions are continuous."""
    epsilon: Probability = 0.3
    """The chance of a random action."""
    hidden: Annotated[Hidden, Field(min_length=1)] = (64, 64)
    learning_rate: LearningRate = 2e-3
    discount: Discount = 0.8
    """What reaching a goal one action later is worth."""
    update_every: Annotated[Count, Field(le=1000)] = 4
    """Steps between updates, each of which trains every skill, drive and explorer on 48 transitions."""
    buffer_size: Annotated[Count, Field(ge=2000)] = 50_000
    """Transitions kept for replay, or as many as fit in 200 MB."""
    look_every: Count | None = None
    """Steps between looks at the skills. By default looks cost at most a third of the life's steps."""


class BonusSettings(Settings):
    kind: Literal["none", Intrinsic] = "none"
    """An intrinsic reward to add in training: `counts`, `prediction-error`, `surprise` or `uncertainty`."""
    weight: Positive = 0.05
    """What a step twice as novel as usual earns, as a share of the largest reward seen, or else of 1."""
