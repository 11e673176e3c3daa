"""What a campaign of sampling comes to: who went where and when, and what was late."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from upslope.core.lesson import Array
from upslope.outbreak.labs import LabDay
from upslope.outbreak.region import Region, Visit
from upslope.outbreak.rules import Rules


class Stop(NamedTuple):
    """One sampler at one farm. Times are minutes of the day."""

    day: int
    office: int
    sampler: int
    """Counted from 0 in each office, in the order in which they are taken on."""
    visit: int
    samples: int
    depart: int
    """From the office, at the start of the tour."""
    arrive: int
    leave: int
    lab: int
    deliver: int
    """At that laboratory, at the end of the tour."""


class Late(NamedTuple):
    finished: int | None
    """The day on which the last sample was taken, if it ever was."""
    reason: str


@dataclass
class Schedule:
    region: Region
    rules: Rules
    days: range
    visits: list[Visit] = field(default_factory=list)
    stops: list[Stop] = field(default_factory=list)
    late: dict[int, Late] = field(default_factory=dict)
    """By visit."""
    lab_days: list[LabDay] = field(default_factory=list)

    def staff(self) -> Array:
        """How many samplers each office has taken on by each day."""
        counts = np.zeros((len(self.region.offices), len(self.days)), np.int32)
        for stop in self.stops:
            place = stop.office, stop.day - self.days.start
            counts[place] = max(int(counts[place]), stop.sampler + 1)
        return np.maximum.accumulate(counts, axis=1)

    @cached_property
    def tours(self) -> dict[tuple[int, int, int], list[Stop]]:
        """By day, office and sampler. Ask only once the campaign is over."""
        tours: dict[tuple[int, int, int], list[Stop]] = {}
        for stop in self.stops:
            tours.setdefault(stop[:3], []).append(stop)
        return tours

    def totals(self) -> dict[str, float]:
        lengths = np.array([stops[0].deliver - stops[0].depart for stops in self.tours.values()]) / 60
        backlog = Counter[int]()
        for record in self.lab_days:
            backlog[record.day] += record.backlog
        return {
            "samplers": len({(stop.office, stop.sampler) for stop in self.stops}),
            "hours": round(float(lengths.sum()), 1),
            "overtime_hours": round(float((lengths - self.rules.hours).clip(min=0).sum()), 1),
            "visits": len(self.visits),
            "late_visits": len(self.late),
            "samples": sum(stop.samples for stop in self.stops),
            "peak_backlog": max(backlog.values(), default=0),
        }
