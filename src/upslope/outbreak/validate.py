"""Checks a schedule against every constraint. It shares no arithmetic with the planners or the simulator."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from upslope.outbreak.region import LOT, Sites
from upslope.outbreak.schedule import Schedule, Stop

SLACK = 1e-4
"""Minutes allowed for rounding."""
Place = tuple[float, float]


def validate(schedule: Schedule) -> list[str]:
    """A sentence for each constraint that is broken, and none if the schedule is sound."""
    if faults := list(_references(schedule)):
        return faults
    checks = _tours, _downtime, _staff, _visits, _laboratories
    return [fault for check in checks for fault in check(schedule)]


def _references(schedule: Schedule) -> Iterator[str]:
    offices, labs, visits = len(schedule.region.offices), len(schedule.region.labs), len(schedule.visits)
    for stop in schedule.stops:
        known = 0 <= stop.office < offices and 0 <= stop.lab < labs and 0 <= stop.visit < visits
        if not known or stop.day not in schedule.days or stop.samples < 0:
            yield f"{stop} has an unknown office, laboratory, visit or day, or a negative count."


def _tours(schedule: Schedule) -> Iterator[str]:
    region, rules = schedule.region, schedule.rules
    farms, offices, labs = map(_places, (region.farms, region.offices, region.labs))
    per_sample = {"blood": rules.blood_minutes, "oral-fluid": rules.oral_fluid_minutes}[rules.sample]
    per_kilometre = 60 * rules.detour / rules.speed
    for stops in schedule.tours.values():
        first = stops[0]
        here, clock, faults = offices[first.office], first.depart, []
        for stop in sorted(stops, key=lambda stop: stop.arrive):
            farm = schedule.visits[stop.visit].farm
            if region.farms.areas[farm] != region.offices.areas[stop.office]:
                faults.append("visits a farm of another company or region")
            if stop.arrive + SLACK < clock + per_kilometre * _haversine(here, farms[farm]):
                faults.append("has too little time to drive to a farm")
            if stop.leave - stop.arrive + SLACK < rules.entry_minutes + per_sample * stop.samples:
                faults.append("has too little time to take the samples")
            if (stop.depart, stop.lab, stop.deliver) != (first.depart, first.lab, first.deliver):
                faults.append("makes more than one tour")
            here, clock = farms[farm], stop.leave
        if first.deliver + SLACK < clock + per_kilometre * _haversine(here, labs[first.lab]):
            faults.append("has too little time to drive to the laboratory")
        if first.depart < 60 * rules.start or first.deliver > 60 * (
            rules.start + rules.hours + rules.overtime
        ):
            faults.append("works outside the working day")
        yield from (f"{_who(schedule, first)} {fault}." for fault in faults)


def _downtime(schedule: Schedule) -> Iterator[str]:
    ordered = sorted(schedule.stops, key=lambda stop: (stop.office, stop.sampler, stop.day, stop.arrive))
    for before, after in pairwise(ordered):
        gap = 1440 * (after.day - before.day) + after.arrive - before.leave
        if (before.office, before.sampler) == (
            after.office,
            after.sampler,
        ) and gap < 60 * schedule.rules.downtime:
            yield f"{_who(schedule, after)} enters a farm during downtime."


def _staff(schedule: Schedule) -> Iterator[str]:
    offices = schedule.region.offices
    counts = Counter(office for office, _ in {(stop.office, stop.sampler) for stop in schedule.stops})
    for office, count in counts.items():
        if count > offices.staff[office]:
            yield f"{offices.ids[office]} uses {count} samplers, more than it has."


def _visits(schedule: Schedule) -> Iterator[str]:
    farms, made = schedule.region.farms, defaultdict(list)
    for stop in schedule.stops:
        made[stop.visit].append(stop)
    for index, visit in enumerate(schedule.visits):
        stops, faults = made[index], []
        days, taken = [stop.day for stop in stops], sum(stop.samples for stop in stops)
        finished = max(days) if stops and taken >= visit.samples else None
        listed = schedule.late[index].finished if index in schedule.late else visit.day
        if min(days, default=visit.day) < visit.day:
            faults.append("is made early")
        if taken > visit.samples:
            faults.append("takes too many samples")
        if len({stop[:3] for stop in stops}) > max(farms.barns[visit.farm], math.ceil(visit.samples / LOT)):
            faults.append("has more samplers than its barns have room for")
        if listed != finished or (index in schedule.late and finished == visit.day):
            faults.append("is not finished when the schedule and its list of late visits say")
        yield from (f"The visit to {farms.ids[visit.farm]} on day {visit.day} {fault}." for fault in faults)


def _laboratories(schedule: Schedule) -> Iterator[str]:
    labs, brought = schedule.region.labs, Counter[tuple[int, int]]()
    for stop in schedule.stops:
        brought[stop.day, stop.lab] += stop.samples
    records = {record[:2]: record[2:] for record in schedule.lab_days}
    for lab in {lab for _, lab in (*brought, *records)}:
        backlog, capacity = 0, int(labs.capacity[lab])
        for day in schedule.days:
            waiting = backlog + brought[day, lab]
            backlog = max(waiting - capacity, 0)
            if records.get((day, lab), (0, 0, 0)) != (brought[day, lab], waiting - backlog, backlog):
                yield f"{labs.ids[lab]} does not test what its capacity allows on day {day}."
                break


def _places(sites: Sites) -> list[Place]:
    return list(zip(map(math.radians, sites.latitude), map(math.radians, sites.longitude), strict=True))


def _haversine(a: Place, b: Place) -> float:
    north, east = math.sin((a[0] - b[0]) / 2), math.sin((a[1] - b[1]) / 2)
    return 12742 * math.asin(min(math.sqrt(north**2 + math.cos(a[0]) * math.cos(b[0]) * east**2), 1))


def _who(schedule: Schedule, stop: Stop) -> str:
    return f"On day {stop.day}, sampler {stop.sampler + 1} of {schedule.region.offices.ids[stop.office]}"
