"""The commands of a life. Each imports its work when called."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import upslope
from upslope.cli import display
from upslope.cli.commands import Env, Folder, Json, RunOptions, Set
from upslope.cli.studies import as_lines

Names = Annotated[tuple[str, ...], Parameter(help="A skill's name. Repeat it.", show_default=False)]


def live(
    env: Env = None,
    /,
    *,
    skills: Annotated[
        str | None, Parameter(help="A skills file, or none. Default: the environment's own.")
    ] = None,
    options: RunOptions | None = None,
    json: Json = False,
) -> None:
    """Live one unbroken life with no reward: explore, practise skills and see to drives.

    --curriculum is progress or uniform, and --until-success applies to every skill.
    """
    with display.progress("competence") as show:
        run = upslope.live(env, skills=skills, **asdict(options or RunOptions()), on_round=show)
    display.result(str(run), run.summary.model_dump(), json)


def skills(
    folder: Folder,
    /,
    *,
    add: Annotated[Path | None, Parameter(help="A file of further skills.")] = None,
    keep: Names = (),
    drop: Names = (),
    json: Json = False,
) -> None:
    """List a life's skills, add to them, or keep or drop some. The life may be running."""
    from upslope.report.life import SELF_JUDGED, SKILL_HEADER, skill_rows
    from upslope.report.page import Table

    found = upslope.skills(folder, add=add, keep=keep, drop=drop)
    lines = as_lines(Table("", skill_rows(found), SKILL_HEADER))[:-1] if found else ["It has no skills yet."]
    lines += [SELF_JUDGED] * any(each.competence is not None and not each.true for each in found)
    data = {"skills": [each.model_dump(exclude={"begins", "states"}) for each in found]}
    display.result("\n".join(lines), data, json)


def record(
    env: Annotated[str, Env],
    /,
    *,
    when: Annotated[str, Parameter(help="module:function or file.py:function, of (observation, info).")],
    out: Annotated[Path, Parameter(help="A new .json file.")],
    count: Annotated[int, Parameter(help="How many examples.")] = 30,
    steps: Annotated[int, Parameter(help="The most steps to look for them.")] = 200_000,
    seed: Annotated[int, Parameter(help="Fixes the walk.")] = 0,
    set: Set = (),
) -> None:
    """Record examples of a goal: observations from a random walk at which your function is true."""
    with display.stdout_reserved():
        found = upslope.record(env, when, count=count, out=out, steps=steps, seed=seed, set=set)
    print(f"Wrote {len(found):,} examples to {out}.")
