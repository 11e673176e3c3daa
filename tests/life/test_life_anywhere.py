"""Lives in environments that Upslope did not write, and what users give them."""

import json
import shutil
from pathlib import Path

import grids
import numpy as np
import pytest
from grids import at, yard
from outputs import ROOT, rows

import upslope
from upslope import cli

pytestmark = pytest.mark.usefixtures("no_report")
CORNERS = {"far": at(8, 8), "near": at(0, 0), "tour": {"sequence": ["far", "near"]}}


def walked(skill, start):
    env = grids.Yard()
    env.place = np.array(start)
    for _ in range(40):
        if not skill.done(env.place.astype(np.float32)):
            env.step(skill(env.place.astype(np.float32)))
    return env.place.tolist()


def test_skills_are_learnt_and_every_step_is_counted():
    grids.Yard.steps = 0
    summary = upslope.live(yard, skills=CORNERS, until_success=0.9, steps=20_000, out="life").summary
    assert summary.solved
    assert grids.Yard.steps == summary.env_steps + summary.eval_steps
    assert walked(upslope.load("life")["far"], (4, 4)) == [8, 8]
    assert walked(upslope.load("life")["tour"], (4, 4)) == [0, 0]


def test_a_life_outlasts_the_time_limit_and_is_reset_only_when_it_ends():
    for pit in (False, True):
        grids.Yard.resets = 0
        run = upslope.live(yard, steps=600, set={"env.pit": pit, "life.proposals": 0})
        endings = sum(row["terminated"] == "1" for row in rows(run.folder, "episodes.csv"))
        assert bool(endings) == pit
        assert grids.Yard.resets <= 4 + endings


def test_an_extended_life_equals_an_unbroken_one():
    unbroken = upslope.live(yard, skills=CORNERS, steps=1500, set={"env.pit": True}).folder
    upslope.live(yard, skills=CORNERS, steps=700, set={"env.pit": True}, out="parts")
    upslope.resume("parts", env=yard, steps=1500)
    assert Path("parts/episodes.csv").read_text() == (unbroken / "episodes.csv").read_text()
    assert Path("parts/life.json").read_text() == (unbroken / "life.json").read_text()


def test_a_skill_added_to_a_running_life_is_learnt():
    def add(now):
        if now.env_steps > 1000 and len(upslope.skills("life")) == 1:
            upslope.skills("life", add={"near": at(0, 0)})

    upslope.live(yard, skills={"far": at(8, 8)}, steps=5000, on_round=add, out="life")
    assert walked(upslope.load("life")["near"], (4, 4)) == [0, 0]


def test_a_solved_life_goes_on_when_given_more_and_keeps_what_it_knew():
    first = upslope.live(yard, skills={"far": at(8, 8)}, until_success=0.9, steps=20_000, out="life").summary
    assert upslope.resume("life", env=yard).summary == first
    upslope.skills("life", add={f"edge {y}": at(0, y) for y in range(8)})
    assert upslope.resume("life", env=yard, steps=first.env_steps + 300).summary.env_steps > first.env_steps
    assert walked(upslope.load("life")["far"], (4, 4)) == [8, 8]
    upslope.live(yard, init="life", steps=100, out="heir")
    assert walked(upslope.load("heir")["far"], (4, 4)) == [8, 8]


def test_recorded_examples_define_a_skill_from_a_file_in_another_folder():
    Path("goals").mkdir()
    record = [
        "record",
        "grids:yard",
        "--when",
        "grids:in_corner",
        "--count",
        "6",
        "--out",
        "goals/corner.json",
    ]
    assert cli.run(record) == 0
    assert np.min(json.loads(Path("goals/corner.json").read_text())) >= 7
    assert cli.run(record) == 2
    Path("goals/skills.toml").write_bytes(b'\xef\xbb\xbf[corner]\r\nexamples = "corner.json"\r\n')
    assert (
        cli.run(["live", "grids:yard", "--skills", "goals/skills.toml", "--steps", "3000", "--out", "life"])
        == 0
    )
    assert min(walked(upslope.load("life")["corner"], (4, 4))) >= 7


@pytest.mark.parametrize(
    ("skills", "message"),
    [
        ({"few": at(1, 1, 2)}, "'few': it has 2 examples"),
        ({"wide": [[1, 2, 3]] * 5}, "'wide': example 1 does not fit"),
        ({"void": [*at(1, 1), [np.nan, 1]]}, "'void': example 6 does not fit"),
        ({"loop": {"sequence": ["loop"]}}, "'loop' names itself"),
        ({"a": {"sequence": ["b"]}, "b": {"sequence": ["a"]}}, "names itself"),
        ({"tour": {"sequence": ["far"]}}, "'tour' names the unknown skill 'far'"),
        ({"odd": {"examples": at(1, 1), "columns": [2]}}, "'odd': there is no column 2"),
        ({"lost": "absent.json"}, "'lost': absent.json"),
        ({str(number): at(1, 1) for number in range(65)}, "at most 64"),
        (["face"], "ships no skills"),
    ],
)
def test_bad_skills_are_refused_by_name_before_anything_is_written(skills, message):
    with pytest.raises(upslope.InputError, match=message):
        upslope.live(yard, skills=skills, out="life")
    assert not Path("life").exists()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"budget": 5}, "no reward from the world"),
        ({"curriculum": "frontier"}, "progress or uniform"),
        ({"learner": "ppo"}, "Q-learning"),
        ({"set": {"life.explorer": "patrol"}}, "needs upslope/Rooms-v0"),
        ({"set": {"life.drives.x": {"column": 5, "set_point": 0, "limit": 1}}}, "'x': there is no column 5"),
        ({"stepz": 5}, "stepz"),
    ],
)
def test_settings_that_mean_nothing_to_a_life_are_refused(keywords, message):
    with pytest.raises(upslope.InputError, match=message):
        upslope.live(yard, **keywords)


def test_a_stored_life_of_format_1_opens_and_goes_on():
    shutil.unpack_archive(ROOT / "tests/fixtures/format-1/life.tar.gz")
    assert upslope.load("life")["left"].done([-0.65, 0])
    assert cli.run(["report", "life"]) == 0
    before = upslope.skills("life")[0].attempts
    assert upslope.resume("life", steps=1500).summary.env_steps == 1500
    assert upslope.skills("life")[0].attempts > before > 0
