"""The robot's skills: their goals, where each can begin, and how practice is going."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from upslope.autonomy import goals, skills
from upslope.autonomy.brain import Marks
from upslope.autonomy.goals import Goals
from upslope.autonomy.settings import MAX_SKILLS
from upslope.autonomy.skills import Skill
from upslope.core.lesson import Array
from upslope.curricula.starts.distance import DistanceSettings
from upslope.curricula.tasks.progress import ProgressSettings, Ranking

SLOTS = 8
"""Heads are added this many at a time, since each new size is compiled again."""
RELATED, UNUSUAL, NEAREST = 0.6, 0.75, 0.05
"""A skill begins nowhere until some sight is within the first share of the usual distance from its goal. It
then begins up to the second share of the way from there, or in the third share of the sights."""
MASTERED, RATED = 0.9, 10
"""A rate of success, and the attempts over which it is judged."""
NEED = 5
"""Appetite for each unit of the rate of failure."""
EAGER = 0.5
"""The appetite at which navigation heads for a skill."""
PATIENCE, BLIND_PATIENCE = 40, 8
"""Failures in a row after which a skill is hopeless. The second is for a goal that was never seen met."""


@dataclass
class Practice:
    share: float
    """It may begin in this share of the usual observations, the nearest to its goal."""
    results: list[bool] = field(default_factory=list)
    """Of the latest attempts."""
    attempts: int = 0
    failures: int = 0
    """Since the last success."""
    steps: int = 0
    vague: bool = False
    witnessed: bool = False
    """The robot has seen the goal met, if only by chance."""
    verdict: str = ""
    """The user's: `kept` or `dropped`."""

    @property
    def rate(self) -> float:
        return sum(self.results) / max(1, len(self.results))

    @property
    def need(self) -> float:
        """Of practice, where no progress shows: less the surer its success is, and none if it is hopeless."""
        if self.failures >= (PATIENCE if self.witnessed else BLIND_PATIENCE):
            return 0.0
        return 1.0 if self.attempts < RATED else min(1.0, NEED * (1 - self.rate))


class Repertoire:
    """A skill's slot is its place in the list. A sequence acts by the heads of its stages."""

    def __init__(self, progress: ProgressSettings, distance: DistanceSettings, ignored: Array) -> None:
        """`ignored` marks the columns that no goal is about unless it says so."""
        self.distance, self.ignored, self.ranking = distance, ignored, Ranking(progress, MAX_SKILLS)
        self.skills: list[Skill] = []
        self.practice: list[Practice] = []
        self.goals = goals.blank(0)
        self.add([])

    def add(self, new: list[Skill]) -> None:
        """They cannot begin until the next `fit`."""
        flat = skills.stages([*self.skills, *new])
        self.skills += new
        self.practice += [Practice(self.distance.first) for _ in self.skills[len(self.practice) :]]
        self.names = [skill.name for skill in self.skills]
        self.stages = [[self.names.index(goal) for goal in flat[name]] for name in self.names]
        self.slots = SLOTS * max(1, -(-len(self.skills) // SLOTS))
        # A dropped skill is not fitted again, and its goal must still keep it from being proposed anew.
        self.goals = np.concat([self.goals, goals.blank(self.slots - self.goals.shape[-1])], -1)
        self.marks = np.zeros((len(Marks._fields), self.slots), np.float32)
        self.marks[1:3] = -1

    def fit(self, usual: Array, span: Array) -> None:
        for slot, (skill, practice) in enumerate(zip(self.skills, self.practice, strict=True)):
            self.marks[:, slot] = Marks(0, -1, -1, 0)
            if skill.sequence or practice.verdict == "dropped":
                continue
            goal = goals.fit(skill, usual, span, self.ignored)
            practice.vague = goal is None
            if goal is not None:
                self.goals[..., slot, None] = goal
                self.marks[:, slot] = Marks(1, *self._range(practice, *Goals(*goal).judge(usual)), 0)
        Marks(*self.marks).wanted[: len(self.skills)] = self.appetites() * self.usable()

    def _range(self, practice: Practice, distances: Array, met: Array) -> tuple[float, float]:
        """A goal's `near` and `reach`, from its verdicts on the usual observations."""
        practice.witnessed |= bool(met.any())
        shares = [self.distance.first, practice.share, 0.5, NEAREST]
        (first, reach, middle, nearest), least = np.quantile(distances[~met], shares), distances.min()
        unusual = least + UNUSUAL * (middle - least) if least < RELATED * middle else -1
        near = min(first, max(unusual, nearest if practice.witnessed else -1))
        return (min(near, nearest), reach) if practice.share > self.distance.first else (near, near)

    def arrivals(self, observations: Array) -> Array:
        """For each of them and each goal, whether it is met; or is near, if none of them meets it."""
        distance, met = Goals(*self.goals).judge(observations)
        near = distance <= Marks(*self.marks).near
        return np.asarray(near & (met | ~(near & met).any(0)))

    def eager(self) -> list[int]:
        """The first goals of the skills that want practice."""
        pairs = zip(self.stages, Marks(*self.marks).wanted, strict=False)
        return [stages[0] for stages, wanted in pairs if wanted >= EAGER]

    def present(self) -> list[int]:
        return [slot for slot, each in enumerate(self.practice) if each.verdict != "dropped"]

    def adopted(self) -> list[int]:
        """Those that the user gave or kept."""
        return [s for s in self.present() if self.skills[s].origin != "proposed" or self.practice[s].verdict]

    def usable(self) -> Array:
        live = self.marks[0].tolist()
        pairs = zip(self.stages, self.practice, strict=True)
        return np.array(
            [all(live[s] for s in stages) and p.verdict != "dropped" for stages, p in pairs], bool
        )

    def appetites(self) -> Array:
        """How much practice each skill wants, from 0 to 1."""
        pairs = zip(self.practice, self.ranking.slopes.tolist(), strict=False)
        return np.array([1.0 if slope else practice.need for practice, slope in pairs])

    def attempted(self, slot: int, total: float, success: bool, steps: int) -> None:
        practice, settings = self.practice[slot], self.distance
        self.ranking.add(slot, total)
        practice.results = [*practice.results, success][-max(RATED, settings.window) :]
        practice.attempts, practice.steps = practice.attempts + 1, practice.steps + steps
        practice.failures = 0 if success else practice.failures + 1
        recent = practice.results[-settings.window :]
        if not practice.attempts % settings.window and sum(recent) >= settings.success * len(recent):
            practice.share = min(1.0, practice.share * settings.growth)

    def status(self, slot: int) -> str:
        practice = self.practice[slot]
        if practice.verdict == "dropped":
            return "dropped"
        if any(self.practice[stage].vague for stage in self.stages[slot]):
            return "not progressing: its examples do not set one goal apart from ordinary life"
        if any(self.practice[stage].verdict == "dropped" for stage in self.stages[slot]):
            return "not progressing: one of its stages was dropped"
        if practice.failures >= BLIND_PATIENCE:
            return "not progressing: its latest attempts all failed"
        if practice.attempts < RATED:
            return "hardly tried" if practice.attempts else "not tried: it has found nowhere to begin"
        if practice.rate >= MASTERED:
            return "mastered"
        return "progressing" if self.ranking.slopes[slot] else "partly learnt"

    def state(self) -> Any:
        listed = list(map(tuple, self.skills)), list(map(vars, self.practice))
        return [*listed, self.goals, self.marks, self.ranking.returns, self.ranking.slopes]

    def load(self, state: Any) -> None:
        self.skills, self.practice = (
            [Skill(*each) for each in state[0]],
            [Practice(**each) for each in state[1]],
        )
        self.add([])
        self.goals, self.marks, self.ranking.returns, self.ranking.slopes = state[2:]
