"""Every combination trains and resumes exactly, or is refused before training.

The table in the docs is what setting up each one gives. Rewrite it with:
UPSLOPE_REWRITE=1 ./dev test tests/test_combinations.py
"""

import os
import random
from itertools import product
from pathlib import Path

import pytest
from combinations import ABLE, ACTORS, CELLS, COLLECTORS, NAMES, ROOM, Cell, cover, differences, refusal
from outputs import ROOT, rows

import upslope
from upslope.feedback import FEEDBACK
from upslope.learners import LEARNERS

GENERATED = "<!-- The rest of this page is generated from the code by tests/test_combinations.py. -->\n"
RESULTS = {
    Cell(*(row[name] for name in Cell._fields)): row["outcome"]
    for row in rows(ROOT / "experiments/combinations", "results.csv")
}


def entry(refusals, numbers):
    """Of one learner and curriculum. `numbers` gains any reason that is new."""
    accepted = [cell[3:] for cell, reason in refusals.items() if not reason]
    feedback, collectors = (list(dict.fromkeys(each[axis] for each in accepted)) for axis in (0, 1))
    assert accepted == list(product(feedback, collectors))
    reasons = [reason.replace(cell.curriculum, "…") for cell, reason in refusals.items() if reason]
    notes = sorted({numbers.setdefault(reason, len(numbers) + 1) for reason in reasons})
    limits = [*feedback * (len(feedback) < len(FEEDBACK)), *collectors * (len(collectors) < len(COLLECTORS))]
    verdict = "no" if not accepted else ", ".join(f"`{limit}`" for limit in limits) or "yes"
    return verdict + f" ({', '.join(map(str, notes))})" * bool(notes)


def table(refusals):
    numbers = {}
    lines = ["", "| curriculum | " + " | ".join(f"`{name}`, {kind}" for name, kind in ABLE) + " |"]
    lines.append("|---" * (1 + len(ABLE)) + "|")
    for name in NAMES:
        groups = [{cell: refusals[cell] for cell in CELLS if cell[:3] == (*actor, name)} for actor in ABLE]
        lines.append(f"| `{name}` | " + " | ".join(entry(group, numbers) for group in groups) + " |")
    lines += ["", *(f"{number}. {reason}" for reason, number in numbers.items())]
    return "\n".join(lines) + "\n"


def test_the_table_is_what_the_code_refuses():
    refusals, page = {cell: refusal(cell) for cell in CELLS}, ROOT / "docs/combinations.md"
    expected = page.read_text(encoding="utf-8").partition(GENERATED)[0] + GENERATED + table(refusals)
    if os.environ.get("UPSLOPE_REWRITE"):
        page.write_text(expected, encoding="utf-8")
    assert page.read_text(encoding="utf-8") == expected
    outcomes = {cell: "refused" if refusals[cell] else "exact" for cell in RESULTS}
    assert outcomes == RESULTS, "Delete the rows that differ, and run experiments/combinations/run.py."
    assert cover([cell for cell, reason in refusals.items() if not reason], 2, given=RESULTS) == []


@pytest.mark.parametrize("actor", [actor for actor in ACTORS if actor not in ABLE], ids=" ".join)
def test_a_learner_refuses_actions_that_it_cannot_choose(actor):
    assert f"cannot choose {actor[1]} actions" in refusal(Cell(*actor, "none", "all", "host"))


def test_the_refusal_of_a_compiled_round_names_the_curriculum_that_prevents_it():
    assert refusal(Cell("sac", "continuous", "self-play", "all", "compiled")).startswith("self-play")


def test_a_built_in_source_task_that_cannot_be_made_is_refused_before_training():
    with pytest.raises(upslope.InputError, match="The source task: small cannot be finished in 8 steps"):
        upslope.train(
            "upslope/KeyLock-v0", curriculum="read-c-sa", set={"env": {"map": ROOM, "time_limit": 8}}
        )
    assert not Path("runs").exists()


@pytest.mark.parametrize(("index", "learner"), list(enumerate(LEARNERS)))
def test_a_sample_resumes_exactly(index, learner, tmp_path):
    """Between them they have every learner, feedback and collector."""
    others = list(FEEDBACK)[index % len(FEEDBACK)], COLLECTORS[index % len(COLLECTORS)]
    actor = next(actor for actor in ABLE if actor[0] == learner)
    cells = (Cell(*actor, name, *others) for name in random.Random(index).sample(NAMES, len(NAMES)))
    cell = next(cell for cell in cells if not refusal(cell))
    run, differing = differences(cell, tmp_path)
    assert run.summary.updates > 100
    assert differing == [], cell
