"""A schedule as tables for people: ids in place of indices, and times of day."""

from collections import Counter
from datetime import date, timedelta
from typing import Any

from upslope.core.lesson import Array
from upslope.outbreak.schedule import Schedule

Rows = list[list[Any]]
"""The first is the header."""


def stops(schedule: Schedule, first_date: date | None) -> Rows:
    region = schedule.region
    header = "day date office sampler stop farm zone due_day samples leave_office arrive leave lab reach_lab"
    rows: Rows = [header.split()]
    for (day, office, sampler), tour in sorted(schedule.tours.items()):
        for number, stop in enumerate(tour, 1):
            visit = schedule.visits[stop.visit]
            who = [day, dated(day, first_date), region.offices.ids[office], sampler + 1, number]
            what = [region.farms.ids[visit.farm], visit.zone, visit.day, stop.samples]
            times = map(_clock, (stop.depart, stop.arrive, stop.leave))
            rows.append([*who, *what, *times, region.labs.ids[stop.lab], _clock(stop.deliver)])
    return rows


def late(schedule: Schedule, first_date: date | None) -> Rows:
    region, taken = schedule.region, Counter[int]()
    for stop in schedule.stops:
        taken[stop.visit] += stop.samples
    rows: Rows = [
        ["farm", "office", "due_day", "due_date", "samples", "samples_taken", "finished_day", "reason"]
    ]
    for index, (finished, reason) in sorted(schedule.late.items()):
        farm, day, samples, _ = schedule.visits[index]
        where = [region.farms.ids[farm], region.offices.ids[region.office_of[farm]]]
        ending = "never" if finished is None else finished
        rows.append([*where, day, dated(day, first_date), samples, taken[index], ending, reason])
    return rows


def samplers(schedule: Schedule, staff: Array, first_date: date | None) -> Rows:
    """For each office and each day on which it sends anybody: those at work, and those taken on so far."""
    working = Counter(key[:2] for key in schedule.tours)
    ids, start = schedule.region.offices.ids, schedule.days.start
    return [["day", "date", "office", "at_work", "needed_so_far"]] + [
        [day, dated(day, first_date), ids[office], count, int(staff[office, day - start])]
        for (day, office), count in sorted(working.items())
    ]


def laboratories(schedule: Schedule, first_date: date | None) -> Rows:
    ids = schedule.region.labs.ids
    return [["day", "date", "lab", "received", "tested", "backlog"]] + [
        [day, dated(day, first_date), ids[lab], *counts] for day, lab, *counts in sorted(schedule.lab_days)
    ]


def dated(day: int, first_date: date | None) -> str:
    return str(first_date + timedelta(day - 1)) if first_date else ""


def _clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"
