"""Validating arms, and fitting them into a study without changing what is there.

Each arm is laid out once as a run folder that has taken no step. A seed's run is a copy of it, resumed.
"""

import copy
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w

from upslope.core.errors import InputError, RunError
from upslope.report.records import RunRecords
from upslope.studies import carry
from upslope.studies.layout import Arm, Index, StudyFolder, file_name
from upslope.studies.plan import DEFAULT_SEEDS, MAX_ARMS, MAX_RUNS, MAX_SEEDS, Planned, blaming
from upslope.training import originals, runs
from upslope.training.folder import LOCK, Folder
from upslope.training.life import lives
from upslope.training.tables import dotted

TRIALS = 3


def stage(planned: Planned, path: Path) -> None:
    """Set the arm up as `train` would, so that all that it would refuse is refused."""
    arm, config, own = planned
    with blaming(arm.name, arm.environment):
        code = carry.code_of(config, own)
        carry.pack(code)
        laid_out: Any = lives.laid_out if config.mode == "live" else runs.laid_out
        for trial in range(TRIALS):
            try:
                with laid_out(config.changed(seed=config.seed + trial), copy.deepcopy(code), path):
                    break
            except RunError as error:
                # An environment that crashes on some seeds only fails those runs.
                if trial == TRIALS - 1:
                    raise InputError(str(error)) from error
    (path / LOCK).unlink(missing_ok=True)
    _write_config(path, path, seed=None)


def _write_config(source: Path, target: Path, **changes: Any) -> None:
    """One folder's config into another, or back into itself. None removes a setting."""
    Folder(source).refuse_if_changed()
    table = {key: value for key, value in (RunRecords(source).config | changes).items() if value is not None}
    originals.write(target, originals.CONFIG, tomli_w.dumps(table))


def extended(study: StudyFolder, staged: list[tuple[Arm, Path]], seeds: list[int] | None) -> Index:
    """The study's index with these arms and seeds added. Nothing is written."""
    before = study.index if study.exists else None
    old = {arm.key: arm for arm in before.arms} if before else {}
    taken = [arm.folder for arm in old.values()]
    keys, arms = {arm.key for arm, _ in staged}, []
    for arm, path in staged:
        same = old.get(arm.key) or _renamed(study, arm, path, [old[key] for key in old if key not in keys])
        if same and (change := next(_changes(study.template(same), path), None)):
            raise InputError(
                f"{study.path} already has {arm.name!r} on {arm.environment!r}, and {change} "
                "Give the changed arm a new name, or choose another --out."
            )
        if same:
            del old[same.key]
        else:
            taken.append(file_name([arm.environment.rpartition("/")[2], arm.name], taken))
        arms.append(arm.model_copy(update={"folder": same.folder if same else taken[-1]}))
    if before and old:
        # With only some of its arms named, a study keeps its baseline.
        arms = list({arm.folder: arm for arm in (*before.arms, *arms)}.values())
    seeds = sorted({*(seeds or ()), *(before.seeds if before else ())}) or list(range(DEFAULT_SEEDS))
    check_size(len(arms), len(seeds))
    return Index(id=before.id if before else uuid.uuid4().hex, seeds=seeds, arms=arms)


def check_size(arms: int, seeds: int) -> None:
    if arms > MAX_ARMS or seeds > MAX_SEEDS or arms * seeds > MAX_RUNS:
        raise InputError(
            f"{arms:,} arms of {seeds:,} seeds are too many. A study holds at most {MAX_ARMS} arms, "
            f"{MAX_SEEDS:,} seeds and {MAX_RUNS:,} runs."
        )


def install(study: StudyFolder, index: Index, staged: list[tuple[Arm, Path]]) -> None:
    present = {arm.folder for arm in study.index.arms} if study.exists else set()
    paths = {arm.key: path for arm, path in staged}
    for arm in index.arms:
        if arm.folder not in present:
            _copy(paths[arm.key], study.template(arm))
    study.write_index(index)


def raise_cap(study: StudyFolder, steps: int) -> None:
    caps = [study.cap(arm) for arm in study.index.arms]
    if steps < min(caps):
        raise InputError(f"The runs of {study.path} go to {min(caps):,} steps already. Give more --steps.")
    for arm, cap in zip(study.index.arms, caps, strict=True):
        _write_config(study.template(arm), study.template(arm), steps=max(cap, steps))


def ready(template: Path, folder: Path, seed: int) -> None:
    """Give a run its folder, unless it has one to go on in."""
    if not (folder / "config.toml").exists():
        _copy(template, folder, seed=seed)


def _copy(source: Path, target: Path, **changes: Any) -> None:
    """The config comes last, so a folder that has one is whole."""
    # Not copytree, which would bury a full disk in a list of errors.
    for file in (file for file in source.rglob("[!.]*") if file.is_file()):
        if not file.name.startswith(originals.CONFIG):
            (copied := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copied)
    _write_config(source, target, **changes)


def _renamed(study: StudyFolder, arm: Arm, path: Path, candidates: list[Arm]) -> Arm | None:
    """An arm's name changes when another setting starts to vary. Its runs stay good."""
    alike = (old for old in candidates if old.code == arm.code)
    return next((old for old in alike if not any(_changes(study.template(old), path))), None)


def _changes(old: Path, new: Path) -> Iterator[str]:
    # Upslope 0.1.0 kept no copies of the maps of tasks.
    skipped = [originals.CONFIG, "*.copy"]
    skipped += [] if (old / originals.MAPS).exists() else [f"{originals.MAPS}/*"]
    files, new_files = (
        {file.name: file.read_bytes() for file in path.rglob("[!.]*.*") if not any(map(file.match, skipped))}
        for path in (old, new)
    )
    yield from (
        f"its {name} differs." for name in files | new_files if files.get(name) != new_files.get(name)
    )
    before, after = (dict(dotted(RunRecords(path).config)) for path in (old, new))
    # What is taken from other runs is among the files, so their paths do not matter.
    for name in sorted(
        (before | after).keys()
        - {"init", "answers", "regressor"}
        - ({"teacher"} if "teacher.safetensors" in files else set())
    ):
        if before.get(name) != after.get(name):
            advice = " To train for longer, use resume --steps." if name == "steps" else ""
            yield f"there {name} is {before.get(name)!r}, not {after.get(name)!r}.{advice}"
