"""What the commands do: read the tables, plan, check the schedule and write a folder."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from upslope.core.errors import InputError, RunError
from upslope.core.files import as_csv, inert, write_text
from upslope.outbreak import listings, pages, planners, tables
from upslope.outbreak.campaign import SHORT_STAFFED, Campaign, Demand, Listed
from upslope.outbreak.epidemic import Epidemic
from upslope.outbreak.generate import FARMS, generate
from upslope.outbreak.region import Region
from upslope.outbreak.rules import Disease, Rules
from upslope.outbreak.schedule import Schedule
from upslope.outbreak.shift import Planner
from upslope.outbreak.validate import validate
from upslope.report.page import Section, write_page
from upslope.training.folder import fresh_path

MAX_EPIDEMICS = 10_000
File = str | Path | None


@dataclass(frozen=True)
class Result:
    folder: Path
    summary: dict[str, Any]
    """As in summary.json."""
    lines: list[str]

    def __str__(self) -> str:
        return "\n".join([*self.lines, f"See {self.folder / 'report.html'}."])


def plan(
    farms: File = None,
    offices: File = None,
    labs: File = None,
    *,
    out: File = None,
    rules: Rules | None = None,
    planner: str = "auto",
    policy: File = None,
) -> Result:
    """Schedule the visits in the table of farms. With no tables, those of the sample region."""
    rules = rules or Rules()
    name, chosen = planners.choose(planner, policy, rules)
    region, visits, first_date = tables.read(farms, offices, labs)
    if not visits:
        raise InputError(
            f"{farms} has no visits. Give a day and samples for each, or use upslope outbreak simulate."
        )
    folder = _folder(out)
    schedule = checked(region, rules, Listed(visits), chosen)
    totals, staff = schedule.totals(), schedule.staff()
    by_office = dict(zip(region.offices.ids, staff[:, -1].tolist(), strict=True))
    lines = [
        f"Samplers needed: {totals['samplers']:,}, for {totals['hours']:,.0f} hours of driving and sampling.",
        f"Visits: {totals['visits']:,}, of which {totals['late_visits']:,} cannot be made on time. "
        f"The laboratories' backlog peaks at {totals['peak_backlog']:,} samples.",
        *_shortage(schedule),
        *_conditions(region, rules, name),
    ]
    summary = {"planner": name, "synthetic": region.synthetic, **totals, "offices": by_office}
    files = {
        "schedule.csv": listings.stops(schedule, first_date),
        "late.csv": listings.late(schedule, first_date),
        "samplers.csv": listings.samplers(schedule, staff, first_date),
        "backlog.csv": listings.laboratories(schedule, first_date),
    }
    _write(folder, files)
    sections = [*pages.plan(schedule, staff, first_date), pages.assumptions(rules)]
    return _published(
        Result(folder, summary | {"rules": rules.model_dump()}, lines), "Sampling plan", sections
    )


def simulate(
    farms: File = None,
    offices: File = None,
    labs: File = None,
    *,
    out: File = None,
    epidemics: int = 40,
    seed: int = 0,
    rules: Rules | None = None,
    disease: Disease | None = None,
    planner: str = "auto",
    policy: File = None,
    on_epidemic: Callable[[int], None] = lambda done: None,
) -> Result:
    """Run epidemics on the farms, each planned day by day. Visits in the table are ignored."""
    if not 1 <= epidemics <= MAX_EPIDEMICS or seed < 0:
        raise InputError(f"--epidemics takes 1 to {MAX_EPIDEMICS:,}, and --seed a number from 0.")
    rules, disease = rules or Rules(), disease or Disease()
    name, chosen = planners.choose(planner, policy, rules)
    region, folder = tables.read(farms, offices, labs, visits=False).region, _folder(out)
    outcomes, needs, curves = [], [], []
    for number in range(epidemics):
        epidemic = Epidemic(region, disease, seed + number)
        schedule = checked(region, rules, epidemic, chosen)
        outcomes.append(schedule.totals() | epidemic.totals())
        needs.append((staff := schedule.staff())[:, -1].copy())
        curves.append(staff.sum(axis=0)[: disease.days])
        on_epidemic(number + 1)
    by_office = dict(zip(region.offices.ids, np.transpose(needs), strict=True))
    spread = pages.spread(np.sum(needs, axis=1))
    late = sum(outcome["late_visits"] > 0 for outcome in outcomes)
    lines = [
        f"Samplers needed, over {epidemics:,} simulated epidemics: median {spread['median']:,}, "
        f"from {spread['5%']:,} to {spread['95%']:,} in 90% of them, and at most {spread['most']:,}.",
        *[f"Visits are late in {late:,} of them, so these numbers are not enough for every visit."]
        * bool(late),
        *_conditions(region, rules, name),
    ]
    summary = {"planner": name, "synthetic": region.synthetic, "epidemics": epidemics, "seed": seed}
    summary |= {"samplers": spread, "offices": {office: pages.spread(n) for office, n in by_office.items()}}
    summary |= {"rules": rules.model_dump(), "disease": disease.model_dump()}
    each = [[n, *outcome.values()] for n, outcome in enumerate(outcomes, seed)]
    split = [[n, *need.tolist()] for n, need in enumerate(needs, seed)]
    _write(
        folder,
        {"epidemics.csv": [["seed", *outcomes[0]], *each], "samplers.csv": [["seed", *by_office], *split]},
    )
    sections = [*pages.simulation(outcomes, by_office, np.array(curves)), pages.assumptions(rules, disease)]
    return _published(Result(folder, summary, lines), "Simulated epidemics", sections)


def write_region(out: File = None, *, farms: int = FARMS, seed: int = 0) -> Path:
    """The three tables of a synthetic region, with the visits of one epidemic on it."""
    region = generate(farms, seed)
    _write(
        folder := _folder(out), tables.as_rows(region, Epidemic(region, Disease(), seed).unplanned().visits)
    )
    return folder


def checked(region: Region, rules: Rules, demand: Demand, planner: Planner) -> Schedule:
    schedule = Campaign(region, rules, demand).run(planner)
    if faults := validate(schedule):
        raise RunError(f"The schedule breaks a constraint, which is a fault in its planner. {faults[0]}")
    return schedule


def _shortage(schedule: Schedule) -> list[str]:
    farms = [
        schedule.visits[visit].farm for visit, late in schedule.late.items() if late.reason == SHORT_STAFFED
    ]
    count = len(set(schedule.region.office_of[farms].tolist()))
    return [f"Offices that need more samplers than their limit, and are counted at it: {count:,}."] * bool(
        count
    )


def _conditions(region: Region, rules: Rules, planner: str) -> list[str]:
    terms = f"Sample: {rules.sample}. Downtime: {rules.downtime:g} hours. Planner: {planner}."
    return [terms, *[tables.SYNTHETIC] * region.synthetic]


def _folder(out: File) -> Path:
    """An empty one, by default under `runs/`."""
    if not out:
        return fresh_path("outbreak")
    folder = Path(out)
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(
                f"{out} is not an empty folder, and nothing is overwritten. Choose another --out."
            )
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {folder}: {error.strerror}. Name a folder with --out.") from None
    return folder


def _write(folder: Path, files: Mapping[str, listings.Rows | str]) -> None:
    for name, content in files.items():
        text = content if isinstance(content, str) else as_csv(map(inert, row) for row in content)
        try:
            # Without the byte-order mark, Excel garbles names that are not ASCII.
            write_text(folder / name, text if text.isascii() else f"\ufeff{text}")
        except OSError as error:
            raise RunError(f"Could not write {folder / name}: {error.strerror}.") from error


def _published(result: Result, title: str, sections: list[Section]) -> Result:
    _write(result.folder, {"summary.json": json.dumps(result.summary, indent=2) + "\n"})
    write_page(result.folder, title, result.lines, sections)
    return result
