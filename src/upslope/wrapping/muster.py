"""Getting the followers ready. Everything about the environment that can be refused is refused here."""

from typing import Any, NamedTuple

import numpy as np

from upslope.core.errors import InputError
from upslope.interop import check, vetting
from upslope.training.asking import refuse_unmet
from upslope.wrapping import stack, starts
from upslope.wrapping.crew import Crew
from upslope.wrapping.driving import Brief, Profile
from upslope.wrapping.follower import Follower
from upslope.wrapping.plan import Plan
from upslope.wrapping.starts import Terms


class Muster(NamedTuple):
    plan: Plan
    """With no curriculum, if `auto` found that states cannot be restored."""
    brief: Brief
    profile: Profile
    verdict: check.Verdict
    notes: list[str]
    keeps: bool
    """Observations and actions are wanted."""
    terms: Terms | None


def muster(plan: Plan, crew: Crew) -> Muster:
    needs, code = plan.curriculum.needs, plan.code
    rewarded = not (plan.borrowed and plan.borrowed.oracle)
    brief = Brief(plan.tasks, dict(code.options or {}), code.success, "goals" in needs, rewarded)
    profile, *others = crew.all(Follower.prepare, brief)
    if any(other.codec != profile.codec for other in others):
        raise InputError(
            "The instances in this vector have different spaces, and a curriculum needs them alike."
        )
    _refuse_unplayable(plan, crew, profile)
    notes, verdict, terms = crew.first(_vet), check.Verdict(), None
    if "snapshots" in needs:
        verdict, terms = _snapshots(plan, crew, profile.name)
    if "snapshots" in needs and not terms:
        reason = f"{profile.name} {verdict.faults['replay']}. {check.ADVICE}"
        if plan.chosen.curriculum != "auto":
            raise InputError(f"{plan.name} needs to restart from saved states, and {reason}")
        plan, notes = plan.without_curriculum(), [*notes, f"No curriculum: {reason}"]
    # The built-in curricula that need only tasks go by returns and success, except towards a goal.
    blind = plan.methods and plan.curriculum.needs <= {"tasks"} and not profile.codec.layout.goals
    return Muster(plan, brief, profile, verdict, notes, not blind or plan.buys or bool(plan.out), terms)


def _refuse_unplayable(plan: Plan, crew: Crew, profile: Profile) -> None:
    needs = plan.curriculum.needs
    if "tasks" in needs and not plan.tasks.practised:
        raise InputError(f"{plan.name} chooses among tasks. Declare some, as in tasks={{'size': [5, 7, 9]}}.")
    refuse_unmet(plan.curriculum, plan.name, plan.tasks.practised, profile.aimed)
    if "acting" in needs:
        raise InputError(f"{plan.name} chooses the learner's actions, which only upslope.train can allow.")
    if "turns" in needs and (crew.remote or crew.size > 1):
        raise InputError(f"{plan.name} needs each episode to end before the next. Wrap a single environment.")
    for name in sorted(plan.tasks.practised.parameters.keys() & (plan.code.options or {}).keys()):
        raise InputError(f"{name} is in both options and tasks. Keep it in one.")


def _snapshots(plan: Plan, crew: Crew, name: str) -> tuple[check.Verdict, Terms | None]:
    crew.all(stack.refuse_buried, plan.name)
    replays, own = crew.first(_replays), set[tuple[int, str]]()
    if crew.size > 1:
        (outcomes, numbers), *others = crew.all(_sample)
        if replays and any(theirs != outcomes for theirs, _ in others):
            raise InputError(
                f"{plan.name} moves states between the instances of {name}, and they do not behave alike "
                "from the same seed. Make them alike, and declare what varies as tasks."
            )
        own = {key for _, theirs in others for key in numbers if replays and theirs.get(key) != numbers[key]}
    if crew.remote:
        verdict = crew.first(_find_way, own)
    else:
        drivers: Any = [follower.driver for follower in crew.followers]
        verdict = starts.find_way(drivers, own, False, np.random.default_rng(0))
    return verdict, verdict.way and Terms(verdict.way, replays, own, crew.remote)


def _vet(follower: Follower) -> list[str]:
    return vetting.vet(follower.driver)


def _replays(follower: Follower) -> bool:
    return starts.replays(follower.driver, np.random.default_rng(0))


def _sample(follower: Follower) -> Any:
    return starts.sample(follower.driver)


def _find_way(follower: Follower, own: Any) -> check.Verdict:
    return starts.find_way([follower.driver], own, True, np.random.default_rng(0))
