"""What the commands print about a study."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from upslope.cli import display
from upslope.core.errors import RunError

if TYPE_CHECKING:
    from upslope.report.page import Table
    from upslope.studies.execution import StudyProgress
    from upslope.studies.study import Study

MAX_ERRORS = 10


@contextmanager
def progress() -> Iterator[Callable[[StudyProgress], None]]:
    told = 0

    def update(now: StudyProgress) -> None:
        nonlocal told
        for note in now.notes[told:]:
            print(note, file=sys.stderr)
        told = len(now.notes)
        seconds = round(now.seconds * (now.runs / max(now.ended, 1) - 1))
        left = f", about {timedelta(seconds=seconds)} left" if now.ended else ""
        failed = f", {now.failed:,} failed" if now.failed else ""
        show(f"{now.ended:,}/{now.runs:,} runs{failed}{left}")

    with display.status() as show:
        yield update


def result(study: Study, as_json: bool) -> None:
    """Raises once all is printed, if any run failed."""
    from upslope.studies import verdict

    summary, lines = study.summary, []
    for environment in dict.fromkeys(arm.environment for arm in summary.arms):
        lines += [
            environment,
            *(line for table in verdict.tables(summary, environment) for line in as_lines(table)),
        ]
    display.result("\n".join([*lines, str(study)]), summary.model_dump(), as_json)
    failed = [
        f"  {name} on {where}, seed {seeds}: {error}"
        for where, name, seeds, error in verdict.failures(summary)
    ]
    if failed:
        more = ["  The others are in tables/runs.csv."] if len(failed) > MAX_ERRORS else []
        raise RunError(
            "\n".join(["These runs failed, and resume tries them again:", *failed[:MAX_ERRORS], *more])
        )


def as_lines(table: Table) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [*("  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows), ""]
