"""The simulator against cases worked out on paper, every planner against the validator, and the validator."""

from dataclasses import replace

import numpy as np
import pytest
from districts import PLANNERS, line, planned
from hypothesis import given, settings
from hypothesis import strategies as st

from upslope.outbreak import tables
from upslope.outbreak.campaign import SHORT_STAFFED, TOO_FAR
from upslope.outbreak.generate import generate
from upslope.outbreak.planners import routing
from upslope.outbreak.region import UNLIMITED, Labs, Visit
from upslope.outbreak.rules import Rules
from upslope.outbreak.schedule import Late
from upslope.outbreak.validate import validate

every_planner = pytest.mark.parametrize("planner", PLANNERS)


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(routing, "SOLUTIONS", 10)


@every_planner
@pytest.mark.parametrize(("sample", "minutes"), [("blood", 186), ("oral-fluid", 62)])
def test_one_visit_takes_the_drive_the_entry_and_the_samples(planner, sample, minutes):
    # 49.9 km at 65 km/h, by a road 1.3 times as long, is an hour to the minute.
    (stop,) = planned(line([49.9], [2]), Rules(sample=sample), [Visit(0, 5, 62)], planner).stops
    assert (stop.day, stop.depart, stop.arrive) == (5, 420, 480)
    assert (stop.leave, stop.deliver) == (510 + minutes, 570 + minutes)


@every_planner
@pytest.mark.parametrize(("downtime", "samplers"), [(72, 6), (24, 2), (0, 1)])
def test_downtime_multiplies_the_samplers(planner, downtime, samplers):
    visits = [Visit(farm, day, 10) for day in range(1, 7) for farm in (0, 1)]
    schedule = planned(line([5, 6], [1, 1]), Rules(downtime=downtime), visits, planner)
    assert schedule.totals()["samplers"] == schedule.staff()[0, -1] == samplers


@every_planner
def test_a_large_farm_takes_several_samplers(planner):
    # 720 minutes, less 120 on the road and 30 to get in, is time for six barns of 93.
    schedule = planned(line([49.9], [13]), Rules(), [Visit(0, 1, 13 * 31)], planner)
    assert sorted(stop.samples // 31 for stop in schedule.stops) == [1, 6, 6]
    assert schedule.totals()["overtime_hours"] == 7.6


@every_planner
def test_an_office_short_of_samplers_takes_the_urgent_farm_first_and_lists_the_rest(planner):
    region = line([5, 30, 400], [1, 1, 1], types=[4, 1, 0], staff=1)
    schedule = planned(region, Rules(), [Visit(farm, 1, 31) for farm in range(3)], planner)
    assert [(stop.visit, stop.day) for stop in schedule.stops] == [(1, 1), (0, 4)]
    assert schedule.late == {0: Late(4, SHORT_STAFFED), 2: Late(None, TOO_FAR)}


def test_visits_still_waiting_after_a_year_are_listed():
    visits = [Visit(farm, 1, 31) for farm in range(20)]
    schedule = planned(line([5] * 20, [1] * 20, staff=1), Rules(downtime=720), visits)
    assert sum(late.finished is None for late in schedule.late.values()) == 20 - len(schedule.stops) == 7
    assert validate(schedule) == []


def test_hill_climbing_gives_each_farm_its_closest_free_sampler():
    region = line([40, -40, -41, 41], [4, 4, 1, 1], types=[0, 1, 2, 3])
    visits = [Visit(farm, 1, 31 * barns) for farm, barns in enumerate([4, 4, 1, 1])]
    tours = planned(region, Rules(downtime=0, overtime=2.5), visits).tours.values()
    assert [[stop.visit for stop in tour] for tour in tours] == [[0, 3], [1, 2]]


def test_a_laboratory_keeps_the_excess_for_the_next_days():
    schedule = planned(line([5], [9], capacity=100), Rules(), [Visit(0, 1, 250), Visit(0, 4, 30)])
    assert [day[2:] for day in schedule.lab_days] == [(250, 100, 150), (0, 100, 50), (0, 50, 0), (30, 30, 0)]


@pytest.mark.parametrize("planner", ["learnt", "or-tools"])
@pytest.mark.parametrize("rules", [Rules(downtime=24), Rules(downtime=0, sample="oral-fluid")])
def test_on_the_sample_the_others_need_no_more_samplers_than_hill_climbing_and_with_downtime_fewer(
    planner, rules
):
    region, visits, _ = tables.read()
    ours, theirs = (planned(region, rules, visits, name).totals() for name in (planner, "hill-climbing"))
    assert ours["samplers"] <= theirs["samplers"] - bool(rules.downtime)


@st.composite
def problems(draw):
    """With several laboratories, and perhaps offices short of samplers and farms out of reach."""
    region, rng = generate(40, draw(st.integers(0, 99))), np.random.default_rng(draw(st.integers(0, 999)))
    staff = rng.choice([0, 1, 3, UNLIMITED, UNLIMITED, UNLIMITED], len(region.offices))
    labs = Labs(list("abc"), region.farms.latitude[:3], region.farms.longitude[:3], np.array([50, 0, 900]))
    rules = Rules(
        downtime=draw(st.sampled_from([0, 0.5, 2, 11.9, 24, 72])),
        blood_minutes=draw(st.sampled_from([0.1, 1.7, 3])),
        hours=draw(st.sampled_from([3.3, 8])),
        overtime=draw(st.sampled_from([0, 4])),
        speed=draw(st.sampled_from([8, 65])),
    )
    count = draw(st.integers(0, 30))
    visits = np.column_stack(
        [rng.integers(most, size=count) for most in (40, 3)] + [rng.choice([0, 1, 40, 155, 333], count)]
    )
    region = replace(region, labs=labs, offices=replace(region.offices, staff=staff))
    return region, rules, [Visit(*row) for row in visits.tolist()]


@every_planner
@settings(max_examples=40)
@given(problems(), st.sampled_from([2, 100]))
def test_every_schedule_keeps_every_constraint_and_drops_no_visit(planner, problem, batch):
    schedule = planned(*problem, planner, batch=batch)
    assert validate(schedule) == []
    assert sorted(schedule.visits) == sorted(problem[2])
    for index, late in schedule.late.items():
        office = schedule.region.office_of[schedule.visits[index].farm]
        assert late.reason == TOO_FAR or schedule.region.offices.staff[office] < UNLIMITED


def sound():
    region = generate(60, 3)
    visits = [Visit(farm, 1 + farm % 2, 31 * int(region.farms.barns[farm])) for farm in range(60)]
    return planned(region, Rules(), visits)


FAULTS = {
    "another company": lambda stop: {"office": (stop.office + 1) % 6, "sampler": 99},
    "drive to a farm": lambda stop: {"depart": stop.depart + 1},
    "take the samples": lambda stop: {"leave": stop.leave - 1},
    "drive to the laboratory": lambda stop: {"deliver": stop.deliver - 1},
    "outside the working day": lambda stop: {"deliver": 19 * 60 + 1},
    "too many samples": lambda stop: {"samples": stop.samples + 1},
    "not finished when": lambda stop: {"samples": stop.samples - 1},
    "unknown": lambda stop: {"lab": 5},
}


@pytest.mark.parametrize("fault", FAULTS)
@settings(max_examples=8)
@given(st.integers(0, 59))
def test_the_validator_finds_the_least_change_to_any_stop(fault, place):
    schedule = sound()
    stops = list(schedule.stops)
    stops[place] = stops[place]._replace(**FAULTS[fault](stops[place]))
    assert any(fault in line for line in validate(replace(schedule, stops=stops)))


def test_the_validator_finds_faults_of_the_whole():
    schedule = sound()
    region, (first, *rest) = schedule.region, schedule.stops
    one_sampler = [stop._replace(sampler=0) for stop in schedule.stops]
    crowd = [first._replace(sampler=100 + n, samples=0) for n in range(30)]
    cases = [
        ("during downtime", {"stops": one_sampler}),
        ("more than one tour", {"stops": one_sampler}),
        ("not finished when", {"stops": rest}),
        ("not finished when", {"late": {0: Late(1, "")}}),
        ("not finished when", {"visits": [visit._replace(day=1) for visit in schedule.visits]}),
        ("made early", {"visits": [visit._replace(day=2) for visit in schedule.visits]}),
        ("more samplers than its barns", {"stops": schedule.stops + crowd}),
        ("more than it has", {"region": replace(region, offices=replace(region.offices, staff=np.ones(6)))}),
        ("its capacity", {"region": replace(region, labs=replace(region.labs, capacity=np.array([999])))}),
    ]
    assert validate(schedule) == []
    for fault, changes in cases:
        assert any(fault in line for line in validate(replace(schedule, **changes))), fault
