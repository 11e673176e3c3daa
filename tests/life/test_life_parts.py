"""Formulas and classifiers, against values worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upslope.autonomy import curiosity, goals, places
from upslope.autonomy.behaviour import mix_weights
from upslope.autonomy.learning import traced
from upslope.autonomy.repertoire import Repertoire
from upslope.autonomy.skills import Skill, stages
from upslope.curricula.starts.distance import DistanceSettings
from upslope.curricula.tasks.progress import ProgressSettings

USUAL = np.random.default_rng(0).random((2000, 3), np.float32)


def fitted(examples):
    return goals.fit(Skill("goal", examples), USUAL, np.ones(3), np.zeros(3, bool))


def test_a_goal_ignores_the_columns_on_which_its_examples_vary_freely():
    goal = goals.Goals(*fitted(USUAL[USUAL[:, 1] > 0.9][:30]))
    distance, met = goal.judge(np.array([[0, 0.95, 1], [0.5, 0.7, 0.5], [0.5, 0.1, 0.5]]))
    assert met[:, 0].tolist() == [True, False, False]
    assert 0 == distance[0, 0] < distance[1, 0] < distance[2, 0] <= 1


def test_examples_of_opposite_things_make_no_goal():
    assert fitted(USUAL[abs(USUAL[:, 1] - 0.5) > 0.45][:30]) is None


def test_hops_go_both_ways_but_not_across_a_reset():
    route, joined = np.array([5, 6, 6, 7, 9, 8]), np.array([1, 1, 1, 0, 1, 1], bool)
    found = places.hops(route, joined, [np.array([5]), np.array([8]), np.zeros(0, int)])[5:10]
    np.testing.assert_array_equal(found.T, [[0, 1, 2, np.nan, np.nan], [np.nan] * 3 + [0, 1], [np.nan] * 5])


def test_position_is_slow_and_heading_is_not():
    action = np.random.default_rng(0).integers(2, size=1000).repeat(4)
    heading = np.cumsum(action) * 0.5
    seen = np.stack([np.cumsum((1 - action) * np.cos(heading)), np.cos(heading), 0 * heading], 1)
    assert places.slow_columns(seen[:-1], seen[1:], action[1:], np.zeros(3, bool)).tolist() == [1, 0, 0]


def test_a_trace_stops_where_the_robot_did_something_else():
    rewards, halves, ahead = np.array([0.0, 0, 1]), np.full(3, 0.5), np.array([0.2, 0.4, 0])
    assert traced(rewards, halves, ahead, np.array([0, 1, 0])) == pytest.approx([0.1, 0.47, 1])


def test_intrinsic_rewards():
    assert curiosity.novelty(np.array([0, 4])) == pytest.approx([1, 0.5])
    assert curiosity.prediction_error(1, 3) == 4
    assert curiosity.surprise(1, curiosity.LEAST_VARIANCE, 1.2) == pytest.approx(2)
    assert curiosity.uncertainty(np.array([1.0, 3.0])) == 1


@given(st.lists(st.floats(0, 10), min_size=2, max_size=5))
def test_the_mix_favours_what_yields_and_starves_none(yields):
    weights = mix_weights(yields)
    assert weights.sum() == pytest.approx(1)
    assert weights[np.argmax(yields)] == weights.max()
    assert weights.min() >= 0.1 / len(yields) - 1e-9


def test_sequences_of_sequences_flatten():
    skills = [Skill("c", sequence=("b", "a")), Skill("b", sequence=("a", "a")), Skill("a")]
    assert stages(skills)["c"] == ("a", "a", "a")


def test_practice_goes_to_what_is_neither_learnt_nor_hopeless():
    repertoire = Repertoire(ProgressSettings(), DistanceSettings(), np.zeros(3, bool))
    repertoire.add([*map(Skill, ("learnt", "half", "hopeless", "new"))])
    for attempt in range(20):
        for slot, success in enumerate((True, attempt % 2 == 0, False)):
            repertoire.attempted(slot, float(success), success, 1)
    assert repertoire.appetites().tolist() == [0, 1, 0, 1]
    assert [repertoire.status(slot)[:15] for slot in (0, 2)] == ["mastered", "not progressing"]
    assert repertoire.practice[0].share > repertoire.practice[1].share
