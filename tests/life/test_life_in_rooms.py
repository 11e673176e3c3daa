"""Whole lives in Rooms."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from outputs import rows
from PIL import Image
from playwright.sync_api import sync_playwright

import upslope
from upslope import cli
from upslope.envs.rooms import dynamics, truth
from upslope.training.folder import Folder

ROOMS = "upslope/Rooms-v0"


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """How long learning takes depends on the CPU, so it lives until a look shows that it has."""
    settings = {"proposals": 2, "look_every": 2000, "judged": ["face", "approach", "face-then-approach"]}
    return upslope.live(
        ROOMS,
        steps=60_000,
        set={"life": settings},
        on_evaluation=lambda now: now.env_steps > 10_000 and now.evaluation.success >= 0.9,
        out=tmp_path_factory.mktemp("life"),
    )


@pytest.fixture
def folder(lived):
    return shutil.copytree(lived.folder, Path("moved"))


def at_limit(folder, drive):
    late = [row for row in rows(folder, "drives.csv") if int(row["env_steps"]) > 5000]
    return sum(int(row["at_limit"]) for row in late if row["drive"] == drive)


def test_what_can_be_learnt_is_and_the_rest_is_reported(lived):
    skills = {skill.name: skill for skill in upslope.skills(lived.folder)}
    assert min(skills[name].competence for name in ("stop", "face", "approach", "face-then-approach")) > 0.6
    assert skills["table"].competence == 0
    assert skills["table"].status.startswith(("not progressing", "hardly tried"))
    assert skills["table"].steps < 0.1 * lived.summary.env_steps


def test_a_skill_called_from_python_truly_reaches_its_goal(lived):
    robot, env, reached = upslope.load(lived.folder), gym.make(ROOMS).unwrapped, 0
    env.reset(seed=0)
    for start in truth.starts("approach")[:10]:
        env.set_state(start)
        skill, observation = robot["face-then-approach"], env.step(dynamics.WAIT)[0]
        for _ in range(60):
            if not skill.done(observation):
                observation = env.step(skill(observation))[0]
        reached += bool(truth.reached(env.get_state())[truth.GOALS.index("approach")])
    assert reached >= 6
    with pytest.raises(upslope.InputError, match="dance"):
        robot["dance"]


def test_the_encoder_rebuilds_unseen_views_better_than_their_mean_does(lived):
    views = gym.make(ROOMS).unwrapped.views(truth.poses(np.random.default_rng(3), 200))
    robot = upslope.load(lived.folder)
    assert robot.encode(views).shape == (200, 16)
    assert robot.encoding_error(views) < views.var(0).mean() / 2


@pytest.mark.usefixtures("no_report")
def test_drives_keep_the_robot_charged_and_off_the_walls():
    settings = {"env.battery_steps": 1200, "life.proposals": 0, "life.look_every": 10**6}
    careful, careless = (
        upslope.live(ROOMS, skills="none", steps=16_000, set=settings | {"life.heed_drives": heed}).folder
        for heed in (True, False)
    )
    for drive in ("charge", "collisions"):
        assert 1.5 * at_limit(careful, drive) < at_limit(careless, drive)


@pytest.mark.usefixtures("no_report")
def test_a_proposed_skill_is_kept_or_dropped(lived, folder, capsys):
    assert cli.run(["skills", "moved", "--keep", "proposed-1", "--drop", "proposed-2", "--json"]) == 0
    before = {each["name"]: each for each in json.loads(capsys.readouterr().out)["skills"]}
    upslope.resume(folder, steps=lived.summary.env_steps + 3000)
    after = {skill.name: skill for skill in upslope.skills(folder)}
    assert (after["proposed-1"].verdict, after["proposed-2"].verdict) == ("kept", "dropped")
    assert after["proposed-2"].attempts <= before["proposed-2"]["attempts"]
    assert "proposed-2" not in upslope.load(folder)
    assert after["proposed-3"].about != after["proposed-2"].about


@pytest.mark.usefixtures("no_report")
def test_an_extended_life_equals_an_unbroken_one():
    unbroken = upslope.live(ROOMS, skills="none", steps=3000).folder
    upslope.live(ROOMS, skills="none", steps=90, out="parts")
    for steps in (1500, 3000):
        upslope.resume("parts", steps=steps)
    for name in ("episodes.csv", "competence.csv", "drives.csv", "life.json"):
        assert Path("parts", name).read_text() == (unbroken / name).read_text()
    np.testing.assert_equal(*(Folder(Path(each)).load("robot") for each in ("parts", unbroken)))


@pytest.mark.usefixtures("no_report")
def test_contradictory_examples_are_reported_and_starve_nothing():
    env = gym.make(ROOMS).unwrapped
    facing, anywhere = env.skill("face")["examples"], env.views(truth.poses(np.random.default_rng(0), 15))
    until_learnt = {"until_success": 0.9, "steps": 40_000, "set": {"life.judged": ["face"]}}
    run = upslope.live(
        ROOMS, skills={"face": facing, "muddle": np.vstack([facing[:15], anywhere])}, **until_learnt
    )
    face, muddle = upslope.skills(run.folder)
    assert muddle.status.startswith("not progressing")
    assert muddle.steps == 0
    assert "'muddle' is not progressing" in str(run)
    assert run.summary.solved
    assert face.competence > 0.7


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("explorer", ["mix", "patrol", "average"])
def test_other_explorers_act(explorer):
    run = upslope.live(ROOMS, steps=1500, set={"life.explorer": explorer})
    acted = {row["what"] for row in rows(run.folder, "episodes.csv") if row["doing"] == "explore"} - {
        "random"
    }
    assert len(acted) > 2 if explorer == "mix" else acted == {explorer}


def test_a_video_shows_the_life_going_on_and_changes_nothing(folder):
    before = (folder / "episodes.csv").read_bytes()
    found = upslope.evaluate(folder, episodes=10, video="life.gif")
    assert found.skills["face"] > found.skills["table"] == 0
    assert Image.open("life.gif").n_frames > 100
    assert (folder / "episodes.csv").read_bytes() == before


@pytest.mark.usefixtures("no_report")
def test_a_study_compares_lives():
    settings = {"life.skills": ["face"], "life.look_every": 500}
    upslope.compare(
        ROOMS, curriculum="uniform,progress", seeds=1, jobs=1, until_success=0.8, set=settings, out="study"
    )
    assert [arm["solved"] for arm in json.loads(Path("study/summary.json").read_text())["arms"]] == [1, 1]


def test_the_page_in_a_browser(folder):
    path = folder / "life.json"
    path.write_text(path.read_text().replace('"name":"face"', '"name":"<b>$face$</b>"'))
    assert cli.run(["report", "moved"]) == 0
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((folder / "report.html").resolve().as_uri())
        text = page.inner_text("body")
        assert page.locator("svg").count() >= 10
    for title in (
        "Timeline",
        "Competence",
        "Drives",
        "Coverage",
        "Where <b>$face$</b> can begin",
        "proposed-1:",
    ):
        assert title in text
