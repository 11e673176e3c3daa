"""The page of a plan, and that of a simulation."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from upslope.core.lesson import Array
from upslope.core.settings import Settings
from upslope.outbreak import charts, listings
from upslope.outbreak.region import UNLIMITED
from upslope.outbreak.schedule import Schedule
from upslope.report.page import Section, Table

MOST_ROWS = 200
SPREAD = {"5%": 5, "median": 50, "95%": 95, "most": 100}


def plan(schedule: Schedule, staff: Array, first_date: date | None) -> list[Section]:
    region, late = schedule.region, listings.late(schedule, first_date)
    more = f"The first {MOST_ROWS} of {len(late) - 1:,}. All are in late.csv." * (len(late) > MOST_ROWS + 1)
    header = [name.replace("_", " ") for name in late[0]]
    lateness = (
        Section("Late visits", [Table("", _text(late[1 : MOST_ROWS + 1]), header, more)])
        if schedule.late
        else Section("Late visits", [], ["None: every visit is made on its day."])
    )
    if not schedule.stops:
        return [lateness]
    caption = "How many each office has had to take on by each day."
    caption += f" Day 1 is {first_date}." if first_date else ""
    taken_on = charts.over_time(
        "Samplers over time", caption, "samplers", schedule.days, region.offices.ids, staff
    )
    return [
        Section("Samplers", [taken_on, charts.routes(schedule, staff[:, -1]), _offices(schedule, staff)]),
        _laboratories(schedule),
        lateness,
    ]


def simulation(
    outcomes: Sequence[Mapping[str, float]], offices: Mapping[str, Array], curves: Array
) -> list[Section]:
    """`offices` has each one's samplers in each epidemic, and `curves` their sum on each day."""
    measures = {name.replace("_", " "): np.array([each[name] for each in outcomes]) for name in outcomes[0]}
    tables = [
        Table(
            title,
            _text([[name, *spread(values).values()] for name, values in series.items()]),
            [first, *SPREAD],
        )
        for title, first, series in (("By office", "office", offices), ("", "measure", measures))
    ]
    panels = [charts.histogram(measures["samplers"]), charts.band("Samplers over time", "samplers", curves)]
    note = "An epidemic strikes some offices and spares others, so their figures do not add up to the total."
    return [Section("Samplers", [*panels, tables[0]], [note]), Section("The epidemics", [tables[1]])]


def assumptions(*groups: Settings) -> Section:
    rows = [
        [name, getattr(group, name), info.description]
        for group in groups
        for name, info in type(group).model_fields.items()
    ]
    return Section("Assumptions", [Table("", _text(rows), ["setting", "value", "meaning"])])


def spread(values: Array) -> dict[str, float]:
    return dict(zip(SPREAD, charts.percentiles(values, list(SPREAD.values())).tolist(), strict=True))


def _offices(schedule: Schedule, staff: Array) -> Table:
    offices, office_of = schedule.region.offices, schedule.region.office_of
    visits = Counter(office_of[visit.farm] for visit in schedule.visits)
    late = Counter(office_of[schedule.visits[index].farm] for index in schedule.late)
    rows = []
    for office, name in enumerate(offices.ids):
        needed, most = staff[office, -1], offices.staff[office]
        by = schedule.days[staff[office].argmax()] if needed else ""
        rows.append(
            [name, needed, by, "no limit" if most == UNLIMITED else most, visits[office], late[office]]
        )
    return Table(
        "By office", _text(rows), ["office", "samplers", "all needed by day", "available", "visits", "late"]
    )


def _laboratories(schedule: Schedule) -> Section:
    labs, days = schedule.region.labs, schedule.days
    backlog, received = np.zeros((len(labs), len(days)), int), Counter[int]()
    for record in schedule.lab_days:
        backlog[record.lab, record.day - days.start] = record.backlog
        received[record.lab] += record.received
    ends = {
        record.lab: record.day + math.ceil(record.backlog / labs.capacity[record.lab])
        for record in schedule.lab_days
    }
    rows = [
        [name, labs.capacity[n], received[n], backlog[n].max(), ends.get(n, "")]
        for n, name in enumerate(labs.ids)
    ]
    header = ["laboratory", "tests a day", "samples", "largest backlog", "last test on day"]
    panel = charts.over_time(
        "Backlog", "Samples still untested at the end of each day.", "samples", days, labs.ids, backlog
    )
    return Section("Laboratories", [panel, Table("By laboratory", _text(rows), header)])


def _text(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[cell if isinstance(cell, str) else f"{cell:,.12g}" for cell in row] for row in rows]
