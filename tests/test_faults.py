"""Stored folders of format 1, damaged files, full disks, and what a kill leaves behind."""

import errno
import json
import resource
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
import safetensors.numpy
import toys
from oracles import Witness, arrival, ledger
from outputs import ROOT, fingerprint, rows

import upslope
from upslope import cli
from upslope.core import files
from upslope.report import records
from upslope.studies import layout, page, study, templates
from upslope.studies.execution import seeds_left
from upslope.studies.plan import plan
from upslope.training import originals, runs
from upslope.training.folder import Folder

pytestmark = pytest.mark.usefixtures("no_report")
STORED, KEY_LOCK = ROOT / "tests/fixtures/format-1", "upslope/KeyLock-v0"
JUDGE = f"{STORED}/judge.py:score"
SMALL = {"dqn.hidden": [8], "dqn.buffer_size": 100}
CAVE = "S..O..\n.#.O.#\n.#..K.\nL#....\n"
FULL = OSError(errno.ENOSPC, "No space left on device")
BUYING = {"curriculum": "none", "feedback": "rate", "budget": 500, "set": SMALL}


def stored(name, into="."):
    shutil.unpack_archive(STORED / f"{name}.tar.gz", into)
    return Path(into, name)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def replaced(old, new):
    return lambda data: data.replace(old.encode(), new.encode(), 1)


def refusal(capsys, *arguments):
    assert cli.run(list(map(str, arguments))) == 2
    return capsys.readouterr().err


@pytest.fixture(scope="module")
def renewed(tmp_path_factory):
    """The stored run, taken further by today's code."""
    folder = stored("run", tmp_path_factory.mktemp("renewed"))
    config = Folder(folder).read_config()
    runs.go_on(folder, runs.Code(config.environment, oracle=JUDGE), 1500, runs.Hooks())
    return folder


@pytest.fixture
def run(renewed):
    return shutil.copytree(renewed, Path("run"))


def test_a_stored_run_loads_evaluates_and_reports(capsys):
    folder = stored("run")
    assert upslope.load(folder)([0] * 26) in range(4)
    found = upslope.evaluate(folder, episodes=2, oracle=JUDGE, budget=30)
    assert (found.returns, found.estimated, found.queries) == ([0, 0], False, 0)
    assert cli.run(["report", "run"]) == 0
    assert "Trained for 1,200 steps" in (folder / "report.html").read_text()
    assert not capsys.readouterr().err


def test_a_stored_run_goes_on_with_all_that_it_had(run):
    old, summary = stored("run", "old"), Folder(run).read_summary()
    assert (summary.env_steps, summary.updates) == (1500, 1500)
    assert rows(run, "episodes.csv")[:60] == rows(old, "episodes.csv")[:60]
    assert (run / "answers.jsonl").read_bytes().startswith((old / "answers.jsonl").read_bytes())
    asked, answers = ledger(run)
    bought = {str(list(each.values())[3:]) for each in answers if each["for"] == "training"}
    assert (asked, len(bought)) == (summary.reward_queries + summary.eval_queries, summary.reward_queries)


def test_a_stored_study_gives_its_summary_again_and_goes_on(monkeypatch):
    folder, read, reader = stored("study"), [], records.read_table
    before = json.loads((folder / "summary.json").read_text())
    monkeypatch.setattr(records, "read_table", lambda path, kinds: read.append(path) or reader(path, kinds))
    summary = page.write_results(layout.StudyFolder(folder)).model_dump()
    assert [summary[key] for key in ("arms", "comparisons")] == [before["arms"], before["comparisons"]]
    assert len(read) == len(set(read)) == 4

    Path("cave.txt").write_text(CAVE)
    same = SMALL | {"env.map": "cave.txt", "env.time_limit": 30}
    wanted = plan([], [KEY_LOCK], {"curriculum": "none,frontier", "steps": 600}, same)
    index = templates.extended(
        kept := layout.StudyFolder(folder), study._staged(wanted, {}, Path("new")), [0]
    )
    assert index == kept.index
    templates.raise_cap(kept, 700)
    for arm in index.arms:
        assert upslope.resume(kept.run(arm, 0), steps=kept.cap(arm)).summary.env_steps == 700
        assert [each.status for each in kept.outcomes(arm)] == ["unsolved"]


DAMAGE = [
    ("checkpoint/state.safetensors", lambda data: data[:5000] + b"\7" + data[5001:], "checksum"),
    ("checkpoint/state.safetensors", replaced('["seconds",', '["secunds",'), "checksum"),
    ("checkpoint/state.safetensors", lambda data: data[: len(data) // 2], "or delete it"),
    ("checkpoint/state.safetensors", lambda data: b"", "or delete it"),
    (
        "checkpoint/state.safetensors",
        lambda data: Path("run/checkpoint/policy.safetensors").read_bytes(),
        "something other than a run's state",
    ),
    ("episodes.csv", replaced("target", "tarzet"), "has been edited"),
    ("evaluations.csv", lambda data: data.replace(b"\n", b"\r\n"), "has been edited"),
    ("purchases.csv", lambda data: data[:70], "shorter"),
    ("answers.jsonl", replaced('"reward": 0.0', '"reward": 9.0'), "has changed"),
    ("answers.jsonl", lambda data: data[: data.index(b"\n") + 1], "has changed"),
    ("answers.jsonl", None, "is missing"),
    ("config.toml", replaced("discount = 0.985", "discount = 0.5"), "dqn.discount was 0.985, and is 0.5"),
    ("config.toml", lambda data: data[: data.index(b"oracle")], 'oracle was "judge:score", and is absent'),
    ("config.toml", lambda data: data[:20], "not valid TOML"),
    ("config.toml", lambda data: b"", "config.toml.copy"),
    ("config.toml", None, "config.toml.copy"),
    ("summary.json", replaced('"solved": null', '"solved": true'), "solved was null, and is true"),
    ("summary.json", lambda data: data[:100], "not valid JSON"),
    ("map.txt", replaced("O", "."), "has changed"),
    ("map.txt", None, "missing"),
]


@pytest.mark.parametrize(("name", "damage", "words"), DAMAGE)
def test_resume_names_a_damaged_file_and_changes_nothing(run, name, damage, words, capsys):
    if damage:
        (run / name).write_bytes(damage((run / name).read_bytes()))
    else:
        (run / name).unlink()
    before = contents(run)
    said = refusal(capsys, "resume", run, "--oracle", JUDGE, "--steps", 1600)
    assert f"run/{name}" in said
    assert words in said
    assert contents(run) == before


def test_weights_edited_by_a_program_are_refused(run):
    tensors = safetensors.numpy.load_file(path := Folder(run).checkpoint("policy"))
    safetensors.numpy.save_file(tensors | {"float32": tensors["float32"] * 2}, path)
    with pytest.raises(upslope.InputError, match=r"policy.safetensors .* checksum.* resume"):
        upslope.load(run)


def test_a_policy_is_not_loaded_with_other_settings(run):
    path = run / "config.toml"
    path.write_text(path.read_text().replace("normalise = true", "normalise = false"))
    with pytest.raises(upslope.InputError, match=r"dqn\.normalise was true"):
        upslope.load(run)


def test_a_change_that_is_harmless_or_meant_is_taken(run):
    path = run / "config.toml"
    path.write_text("# Mine\n" + path.read_text().replace("1500", "1550"), "utf-8-sig", newline="\r\n")
    (run / "map.txt").write_text(CAVE.lower(), newline="\r\n")
    assert upslope.resume(run, oracle=JUDGE).summary.env_steps == 1550
    path.write_text(path.read_text().replace("budget = 60", "budget = 70"))
    originals.copy_of(run, "config.toml").unlink()
    assert upslope.resume(run, oracle=JUDGE, steps=1600).summary.budget == 70


def test_a_report_says_which_records_were_edited(run, capsys):
    (run / "episodes.csv").write_text("".join((run / "episodes.csv").read_text().splitlines(True)[:9]))
    assert cli.run(["report", "run"]) == 0
    said = capsys.readouterr().err
    assert said == "Warning: run/episodes.csv has been edited or cut short since the run ended.\n"


def test_an_edited_summary_does_not_reach_a_verdict(run):
    path = run / "summary.json"
    path.write_text(path.read_text().replace('"solved": null', '"solved": true'))
    outcome = layout._outcome(0, run, 1500)
    assert (outcome.status, "solved was null" in outcome.error) == ("failed", True)


@pytest.mark.parametrize(
    "command", ["resume run", "evaluate run", "report run", f"train {KEY_LOCK} --init run"]
)
def test_a_newer_folder_is_left_alone(run, command, capsys):
    (run / "config.toml").write_text('format = 2\nworld = "unheard of"')
    before = contents(run)
    assert "run is format 2, and this Upslope reads up to 1. Upgrade" in refusal(capsys, *command.split())
    assert contents(run) == before


def test_without_its_state_a_run_trains_again_and_pays_nothing():
    run = upslope.train(toys.chain, oracle=arrival, steps=600, **BUYING)
    before = fingerprint(run.folder)
    Folder(run.folder).checkpoint("state").unlink()
    Folder(run.folder).write_summary(None)
    upslope.resume(run.folder, env=toys.chain, oracle=(witness := Witness()))
    assert (witness.calls, fingerprint(run.folder)) == ([], before)


def test_resume_restores_a_lost_summary_and_clears_what_a_kill_left(run):
    before = contents(run)
    (run / "summary.json").unlink()
    (run / "checkpoint/.tmpAbC123").write_bytes(b"half a checkpoint")
    upslope.resume(run, oracle=JUDGE)
    assert contents(run) == before


def test_a_full_disk_is_found_before_the_oracle_is_asked():
    unbroken = upslope.train(toys.chain, oracle=Witness(), steps=600, **BUYING)
    witness, limits = Witness(), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(_):
        room = Path("run/answers.jsonl").stat().st_size + 100
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    try:
        with pytest.raises(upslope.RunError, match=r"too large.* resume"):
            upslope.train(toys.chain, oracle=witness, steps=600, out="run", on_round=fill, **BUYING)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(witness.asked) == len(ledger("run")[1]) > 0
    upslope.resume("run", env=toys.chain, oracle=witness)
    assert fingerprint("run") == fingerprint(unbroken.folder)


def test_a_full_disk_does_not_cost_a_finished_run_its_result(run, monkeypatch):
    before = (run / "summary.json").read_bytes()
    monkeypatch.setattr(files.os, "fsync", Mock(side_effect=FULL))
    with pytest.raises(upslope.RunError, match="No space left"):
        upslope.resume(run, oracle=JUDGE, steps=1600)
    assert (run / "summary.json").read_bytes() == before


def test_a_run_can_go_on_whichever_write_fails(monkeypatch):
    """Each file in turn, from the first of the folder to the last."""
    Path("cave.txt").write_text(CAVE)
    settings = SMALL | {"env.map": "cave.txt"}
    writes, failing, sync = [], None, files.os.fsync

    def fsync(descriptor):
        writes.append(descriptor)
        if len(writes) == failing:
            raise FULL
        sync(descriptor)

    def train(out):
        return upslope.train(KEY_LOCK, curriculum="none", steps=50, set=settings, out=out)

    monkeypatch.setattr(files.os, "fsync", fsync)
    expected, advice = fingerprint(train("unbroken").folder), set()
    for failing in range(1, len(writes) + 1):
        writes.clear()
        with pytest.raises(upslope.RunError, match="No space left") as stop:
            train(out := str(failing))
        advice.add(again := "same command again" in str(stop.value))
        assert fingerprint((train if again else upslope.resume)(out).folder) == expected
    assert advice == {True, False}


def test_a_run_whose_config_is_lost_is_not_overwritten(run):
    (run / "config.toml").unlink()
    with pytest.raises(upslope.InputError, match="nothing is overwritten"):
        upslope.train(KEY_LOCK, out=run)


def test_a_study_takes_a_run_that_ends_just_short_of_its_cap_as_finished():
    folder = layout.StudyFolder(stored("study"))
    arm = folder.index.arms[0]
    (folder.run(arm, 0) / "report.html").touch()
    for cap, left in ((603, []), (604, [0])):
        (folder.template(arm) / "config.toml").write_text(
            f'environment = "{KEY_LOCK}"\nlearner = "ppo"\nsteps = {cap}\nppo.environments = 4'
        )
        assert seeds_left(folder, arm) == left


def test_a_moved_run_has_the_maps_of_its_tasks():
    Path("in").mkdir()
    Path("cave.txt").write_text("SKL...\n" + "......\n" * 3)
    Path("in/cave.txt").write_text(CAVE)
    tasks = {"map": ["cave.txt", "in/cave.txt"]}
    settings = {"tasks": tasks, "curriculum": "uniform", "set": SMALL | {"env.map": "in/cave.txt"}}
    unbroken = upslope.train(KEY_LOCK, steps=700, **settings).folder
    returns = upslope.evaluate(unbroken, episodes=4).returns
    upslope.train(KEY_LOCK, steps=400, out="run", **settings)
    shutil.rmtree("in")
    Path("cave.txt").write_text(CAVE)
    moved = Path("run").rename("moved")
    upslope.resume(moved, steps=700)
    assert fingerprint(moved) == fingerprint(unbroken)
    assert upslope.evaluate(moved, episodes=4).returns == returns
    assert {row["task.map"] for row in rows(moved, "episodes.csv")} == set(tasks["map"])


@pytest.mark.parametrize(
    ("curriculum", "setting"),
    [
        ("read-c-sa", "source_env.map=cave.txt"),
        ("max-policy-change", "max-policy-change.variants=[{map='cave.txt'}]"),
    ],
)
def test_a_run_has_the_maps_that_it_rehearses_on(curriculum, setting):
    Path("cave.txt").write_text(CAVE)
    settings = [setting, "dqn.hidden=[8]", "dqn.buffer_size=100"]
    upslope.train(KEY_LOCK, curriculum=curriculum, steps=20, set=settings, out="run")
    Path("cave.txt").unlink()
    assert upslope.resume("run", steps=50).summary.env_steps == 50
