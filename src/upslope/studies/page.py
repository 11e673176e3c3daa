"""A study's summary, tables, figures and page, all from the records of its runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from upslope.core.errors import RunError
from upslope.core.files import as_csv, inert, write_text
from upslope.report import arms as plots
from upslope.report import tensorboard
from upslope.report.page import Listing, Section, Table, write_page
from upslope.report.records import RunRecords
from upslope.studies import verdict
from upslope.studies.layout import StudyFolder, file_name
from upslope.studies.summary import Sample, StudySummary, samples_of, summarise

FULL_ENVIRONMENTS, FULL_ARMS = 20, 120
"""With more of either, each environment gets its first figure only, which keeps the page small."""
MAX_ERRORS, ERROR_LENGTH = 200, 1000
RUN_COLUMNS = (
    *("env_steps", "overhead_steps", "eval_steps", "reward_queries", "seconds"),
    *("steps_to_solve", "queries_to_solve", "final_return", "final_success", "eval_queries", "estimated"),
)


def write_results(study: StudyFolder, logs: bool = False) -> StudySummary:
    samples = samples_of(study)
    summary = summarise(samples, study.index.seeds, str(study.path))
    summary.verdict = verdict.verdict(summary)
    _write(study.path / "summary.json", summary.model_dump_json(indent=2) + "\n")
    tables = {"runs": list(_run_rows(study))}
    for name in ("arms", "comparisons", "overall"):
        tables[name] = [dict(_flat(row.model_dump())) for row in getattr(summary, name)]
    for name, rows in tables.items():
        if rows:
            text = as_csv([rows[0], *(map(inert, row.values()) for row in rows)])
            _write(study.path / "tables" / f"{name}.csv", text)
    environments = list(dict.fromkeys(sample.arm.environment for sample in samples))
    sections = [_failures(summary), *_environments(study, samples, summary, environments)]
    names = ", ".join(dict.fromkeys(arm.name for arm in summary.arms))
    where = environments[0] if len(environments) == 1 else f"{len(environments)} environments"
    title = f"{names if len(names) < 60 else 'A comparison'} on {where}"
    write_page(study.path, title, summary.verdict, [*sections, _settings(study, summary)])
    for run in (run for sample in samples for run in sample.ended if logs):
        tensorboard.write_log(run.folder)
    return summary


def _environments(
    study: StudyFolder, samples: list[Sample], summary: StudySummary, environments: list[str]
) -> Iterator[Section]:
    stems: list[str] = []
    names = list(dict.fromkeys(arm.name for arm in summary.arms))
    full = len(environments) <= FULL_ENVIRONMENTS and len(samples) <= FULL_ARMS
    drawn = list(plots.PANELS.items())[: None if full else 1]
    for environment in environments:
        stems.append(file_name([environment], stems))
        runs = [_runs(each, names) for each in samples if each.arm.environment == environment]
        panels = {name: panel for name, draw in drawn if (panel := draw(runs))}
        for name, panel in panels.items():
            _write(study.path / "figures" / f"{stems[-1]}_{name}.svg", panel.svg)
        yield Section(environment, [*verdict.tables(summary, environment), *panels.values()])


def _runs(sample: Sample, names: list[str]) -> plots.Runs:
    records = [RunRecords(run.folder) for run in sample.ended if run.summary]
    times = {cost: sample.times(cost) for cost in ("env_steps", "seconds") if sample.has_threshold}
    return plots.Runs(sample.arm.name, names.index(sample.arm.name), records, dict(times))


def _failures(summary: StudySummary) -> Section:
    rows = [(*row, error[:ERROR_LENGTH]) for *row, error in verdict.failures(summary)]
    header, caption = ("environment", "arm", "seeds", "error"), "tables/runs.csv has every error in full."
    return Section("Failed runs", [Table("Errors", rows[:MAX_ERRORS], header, caption) if rows else None])


def _settings(study: StudyFolder, summary: StudySummary) -> Section:
    seeds = summary.seeds
    listed = f"{seeds[0]} to {seeds[-1]}" if seeds[-1] - seeds[0] < len(seeds) else ", ".join(map(str, seeds))
    versions = [(package, ", ".join(used)) for package, used in summary.versions.items()]
    configs = [
        Listing(f"{arm.name} on {arm.environment}", RunRecords(study.template(arm)).config_text)
        for arm in study.index.arms
    ]
    lines = [f"Seeds {listed}. The figures are also in figures/ as SVG, and the tables in tables/ as CSV."]
    return Section("Settings", [*configs, Table("Versions", versions, ("package", "version"))], lines)


def _run_rows(study: StudyFolder) -> Iterator[dict[str, Any]]:
    for arm in study.index.arms:
        for run in study.outcomes(arm):
            row = {"environment": arm.environment, "arm": arm.name, "seed": run.seed, "status": run.status}
            yield (
                row | {name: getattr(run.summary, name, None) for name in RUN_COLUMNS} | {"error": run.error}
            )


def _flat(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from ((f"{name}_{part}", number) for part, number in value.items())
        elif not isinstance(value, list):
            yield name, value


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        write_text(path, text)
    except OSError as error:
        advice = "The runs are kept, and upslope report builds this from them."
        raise RunError(f"Could not write {path}: {error.strerror}. {advice}") from error
