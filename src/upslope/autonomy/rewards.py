"""What each head is paid. Values stay between 0 and 1: reaching a goal or easing a drive pays 1, and ends."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from upslope.autonomy.brain import Marks, Policy, Reading, scaled
from upslope.autonomy.goals import Goals, total
from upslope.autonomy.memory import Steps
from upslope.autonomy.repertoire import EAGER
from upslope.autonomy.settings import Drive

CURIOUS, FARSIGHTED = 0.009, 0.97
"""An explorer's usual reward, and its discount."""
STRIDE, SALIENT, ARRIVED, MOST = 0.1, 0.3, 2, 6
"""The longest move that counts; and in usual rewards, what a rare view and a start add, and the cap."""
BOUND = 0.1
"""What is left of curiosity while it knows where each skill that wants practice can begin."""
HOP, HOPPING = 0.2, 0.9
"""For each place nearer on the map, and the discount on the way."""
NEARER, AWAY = 0.1, 2
"""For a usual step nearer to a goal, by its classifier. Beyond that many hops, the map knows better."""


class Pay(NamedTuple):
    """For each transition and head."""

    reward: Any
    discount: Any


def gained(hops: Any) -> Any:
    """1 for a step that leads nearer and −1 for one that leads away, from the hops before and after each."""
    return jnp.nan_to_num(hops[:-1] - hops[1:]).clip(-1, 1)


def of_explorers(policy: Policy, steps: Steps, later: Reading, intrinsic: Any, hops: Any) -> Pay:
    """`intrinsic` is the forward models' three rewards, and the novelty of the view and of the place."""
    slow, view, place = policy.scale[3], intrinsic[..., 3], intrinsic[..., 4]
    moved = abs(scaled(policy.scale, steps.after) - scaled(policy.scale, steps.before)) * slow
    moved = jax.lax.optimization_barrier(moved).sum(-1).clip(max=STRIDE)  # type: ignore[no-untyped-call]
    # Paid only for getting somewhere, as in RIDE (Raileanu and Rocktäschel, 2020), it cannot idle.
    counts = jnp.where(slow.any(), place**2 * moved / (moved.mean() + 1e-9), view).clip(max=MOST)
    marks = Marks(*policy.marks)
    arrives, eager = (marks.wanted * (later.begins | later.met)).max(-1), marks.wanted >= EAGER
    bound = eager.any() & ~(eager & (marks.near < 0)).any()
    sights = (counts + SALIENT * (view - 1).clip(0)).clip(max=MOST)
    navigation = jnp.where(bound, BOUND, 1) * sights + ARRIVED * arrives
    navigation = CURIOUS * navigation + HOP / 2 * gained(hops)
    reward = jnp.dstack([CURIOUS * intrinsic[..., :3], CURIOUS * counts, navigation])
    return Pay(reward, jnp.full_like(reward, FARSIGHTED))


def of_drive(drive: Drive, steps: Steps, hops: Any) -> Pay:
    """A reflex's values are the urgency that each action would cause."""
    if drive.reflex:
        level = drive.urgency(steps.after).clip(0, 1)[..., None]
        return Pay(level, 0 * level)
    eased = drive.eased(steps.before, steps.after)
    return Pay(jnp.where(eased, 1, HOP * gained(hops))[..., None], HOPPING * ~eased[..., None])


def of_skills(policy: Policy, distance: Any, later: Reading, hops: Any, discount: float) -> Pay:
    """`distance` is to each goal, before the step."""
    goals, nearer = Goals(*policy.goals), distance - later.distance
    usual = abs(nearer).sum((0, 1)) / (nearer != 0).sum((0, 1)).clip(1)
    # Only a goal that is a place may lie behind a wall while it seems near.
    is_place = total(goals.weight * policy.scale[3][goals.column.astype(int)]) > 0.5
    away = is_place & (hops[:-1] > AWAY)
    graded = jnp.where(away, HOP * gained(hops), NEARER * (nearer / (usual + 1e-9)).clip(-1, 1))
    return Pay(jnp.where(later.met, 1, graded), jnp.where(away, HOPPING, discount) * ~later.met)
