"""What to do next: see to a drive, practise a skill, or explore."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from upslope.autonomy.brain import Brain, Marks, Order
from upslope.autonomy.repertoire import Repertoire
from upslope.autonomy.settings import LEARNT, URGENT, LifeSettings
from upslope.core.lesson import Array

INFANCY = 200
"""Actions taken at random before there is anything to compare a goal with."""
STEP_AWAY = 2, 16
"""After an attempt the explorer takes about this many actions, so that the next one starts elsewhere."""
ASTRAY = 3
"""While it finds nothing to practise, navigation takes turns of this many bouts with counts."""
GREEDY = 0.5
"""The share of attempts that take no random action."""
LOST = 2
"""While it finds no relief, a drive follows its values for this many bouts, then searches for as many."""
PATIENCE = 16
"""After twice this many it gives way for this many, so that it cannot starve the rest."""
FORGETTING, TEMPERATURE, FLOOR = 0.1, 0.25, 0.1
"""Of the mix."""


class Intent(NamedTuple):
    doing: str
    """`drive`, `practice` or `explore`."""
    what: str
    why: str
    orders: list[Order]
    """Each is carried out if the one before met its goal."""
    skill: int = -1
    awake: Array | None = None
    """The goals for whose sake an explorer stops."""


@dataclass
class Mood:
    """The first three have an entry for each drive."""

    roused: list[bool]
    """It became urgent, and is not yet content."""
    fruitless: list[int]
    """Bouts since then without relief."""
    eased: list[bool]
    """It has ever found relief."""
    attempted: bool = False
    wandered: int = 0
    """Bouts of exploring in a row."""
    awake: list[bool] = field(default_factory=list)
    yields: list[float] = field(default_factory=lambda: [0.0] * len(LEARNT))
    """What each explorer of the mix has lately brought in one bout."""


def daring(age: int) -> float:
    return 1.0 if age < INFANCY else INFANCY / 2 / age


def mix_weights(yields: list[float]) -> Array:
    weights = np.exp((np.array(yields) - max(yields)) / (TEMPERATURE * max(yields) + 1e-9))
    return np.asarray(FLOOR / len(yields) + (1 - FLOOR) * weights / weights.sum())


class Behaviour:
    def __init__(
        self,
        settings: LifeSettings,
        repertoire: Repertoire,
        drives: list[str],
        even: bool,
        rng: np.random.Generator,
    ) -> None:
        """`even` chooses at random among the skills that can begin, whatever their progress."""
        self.settings, self.repertoire, self.drives, self.even, self.rng = (
            settings,
            repertoire,
            drives,
            even,
            rng,
        )
        self.mood = Mood([False] * len(drives), [0] * len(drives), [False] * len(drives))

    def choose(self, brain: Brain, observation: Array, begins: Array, age: int) -> Intent:
        if age < INFANCY:
            return Intent("explore", "random", "it is new to the world", [Order(self.settings.attempt, 1)])
        return self._drive(brain, observation) or self._practice(brain, begins) or self._explore()

    def observe(self, intent: Intent, eased: list[bool], begins: Array, novelty: float) -> None:
        """`eased` says which drives found relief in the bout, and `begins` which skills can now begin."""
        mood = self.mood
        mood.eased = [before or now for before, now in zip(mood.eased, eased, strict=True)]
        mood.attempted = intent.doing == "practice"
        mood.wandered = mood.wandered + 1 if intent.doing == "explore" else 0
        counts = zip(mood.fruitless, mood.roused, eased, strict=True)
        mood.fruitless = [count + 1 if roused and not relief else 0 for count, roused, relief in counts]
        if intent.doing == "explore" and intent.what in LEARNT:
            # With nothing to make progress on, what is new is the only yield.
            wanted = Marks(*self.repertoire.marks).wanted
            found = float((begins[: len(wanted)] * wanted).max()) + novelty
            index = LEARNT.index(intent.what)
            mood.yields[index] += FORGETTING * (found - mood.yields[index])

    def _drive(self, brain: Brain, observation: Array) -> Intent | None:
        mood, settings = self.mood, self.settings
        levels = [0.0 if drive.reflex else float(drive.urgency(observation)) for drive in brain.drives]
        pairs = zip(levels, mood.roused, strict=True)
        mood.roused = [level >= URGENT or (roused and level > 0) for level, roused in pairs]
        ready = [
            i for i, roused in enumerate(mood.roused) if roused and not mood.fruitless[i] // PATIENCE % 3 // 2
        ]
        if not ready:
            return None
        drive = max(ready, key=levels.__getitem__)
        # With no relief to remember its values say nothing, and they can lead into a dead end.
        lost = not mood.eased[drive] or mood.fruitless[drive] // LOST % 2
        head, why = (
            (LEARNT.index("counts"), "it is searching") if lost else (len(LEARNT) + drive, "it is urgent")
        )
        order = Order(settings.attempt, settings.epsilon, head, drive=drive)
        return Intent("drive", self.drives[drive], why, [order])

    def _practice(self, brain: Brain, begins: Array) -> Intent | None:
        repertoire, settings = self.repertoire, self.settings
        if self.mood.attempted:
            return None
        # The user may have dropped a skill since it woke.
        pairs = zip(self.mood.awake, repertoire.usable(), strict=False)
        among = [slot for slot, fit in enumerate(pairs) if all(fit) and begins[repertoire.stages[slot][0]]]
        if not among:
            return None
        if self.even:
            slot, why = among[self.rng.integers(len(among))], "it was drawn at random"
        else:
            slot = repertoire.ranking.choose(self.rng, np.array(among))
            why = "it is progressing" if repertoire.ranking.slopes[slot] else "it can begin here"
        # Random actions would hide a loop in which the skill is stuck, and it would seem learnt.
        epsilon = settings.epsilon * (self.rng.random() >= GREEDY)
        orders = [
            Order(settings.attempt, epsilon, brain.first_skill + goal, goal)
            for goal in repertoire.stages[slot]
        ]
        return Intent("practice", repertoire.names[slot], why, orders, slot)

    def _explore(self) -> Intent:
        settings, repertoire, rng, name = (
            self.settings,
            self.repertoire,
            self.rng,
            str(self.settings.explorer),
        )
        floor = repertoire.ranking.settings.floor
        chances = 1 if self.even else repertoire.appetites().clip(floor)
        self.mood.awake = (repertoire.usable() & (rng.random(len(repertoire.skills)) < chances)).tolist()
        awake = np.zeros(repertoire.slots)
        awake[[stages[0] for stages, up in zip(repertoire.stages, self.mood.awake, strict=True) if up]] = 1
        if name == "navigation" and self.mood.wandered // ASTRAY % 2:
            name = "counts"
        if name == "mix":
            name = LEARNT[mix_weights(self.mood.yields).cumsum()[:-1].searchsorted(rng.random())]
        epsilon = {"random": 1, "patrol": 0}.get(name, settings.epsilon)
        least = rng.integers(*STEP_AWAY) if self.mood.attempted else 1
        head = LEARNT.index(name) if name in LEARNT else -1
        order = Order(settings.attempt, epsilon, head, least=least, patrols=name == "patrol")
        why = "it is between attempts" if self.mood.attempted else "no skill that wants practice can begin"
        return Intent("explore", name, why, [order], awake=awake)
