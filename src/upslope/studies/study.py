"""Starting, extending and resuming a study."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upslope.core.errors import InputError, unknown
from upslope.interop.make import Source
from upslope.report import tensorboard as logs
from upslope.studies import carry, naming, templates
from upslope.studies.execution import Execution, StudyProgress, Task, seeds_left, tasks_of, workers_for
from upslope.studies.layout import Arm, Index, StudyFolder, file_name
from upslope.studies.plan import DEFAULT_SEEDS, Plan, plan
from upslope.studies.work import Workers
from upslope.training import config as configs
from upslope.training import runs
from upslope.training.folder import Folder, fresh_path, locked, refuse_if_used
from upslope.training.tables import Assignments

if TYPE_CHECKING:
    from upslope.studies.summary import StudySummary

OnProgress = Callable[[StudyProgress], None] | None


@dataclass(frozen=True)
class Study:
    folder: Path
    summary: StudySummary

    def __str__(self) -> str:
        return "\n".join([*self.summary.verdict, f"The study is in {self.folder}, with report.html."])


def compare(
    env: Source | Path | Sequence[Source] | None = None,
    *,
    arms: Sequence[Mapping[str, Any]] | None = None,
    environments: Sequence[Mapping[str, Any]] | None = None,
    seeds: int | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    set: Assignments = (),
    jobs: int | None = None,
    cluster: str | None = None,
    tensorboard: bool = False,
    on_progress: OnProgress = None,
    **settings: Any,
) -> Study:
    """Run every arm on the same seeds, and say which is better. The keywords are `upslope compare`'s flags.

    `env` is an environment, a list of them, or a study file. `settings` are keywords of `train`, of which
    `learner`, `curriculum` and `feedback` may be lists, and `seed` is the first seed. `arms` and
    `environments` are the tables of a study file, and may hold objects. A study in `out` is added to.
    """
    named: list[Any] = list(env) if isinstance(env, list | tuple) else [] if env is None else [env]
    files = [Path(config)] if config else []
    if named and isinstance(named[0], str | Path) and str(named[0]).lower().endswith(".toml"):
        files.append(Path(named.pop(0)))
    wanted = plan(files, named, settings | {"arms": arms, "environments": environments, "seeds": seeds}, set)
    templates.check_size(len(wanted.arms), len(wanted.seeds) if wanted.seeds else DEFAULT_SEEDS)
    known = naming.labelled(piece for each in wanted.arms for piece in each.code.items())
    if tensorboard:
        logs.require()
    with ExitStack() as stack:
        _refuse_if_other(out)
        workers = stack.enter_context(workers_for(jobs, cluster))
        staged = _staged(wanted, known, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stem = file_name(["compare", staged[0][0].environment.rpartition("/")[2]], [])
        study = StudyFolder(Path(out) if out else fresh_path(stem))
        stack.enter_context(locked(study.path))
        _refuse_if_other(study.path)
        index = templates.extended(study, staged, wanted.seeds)
        _refuse_unnamed(study, index, known)
        templates.install(study, index, staged)
        return _complete(study, known, workers, cluster, tensorboard, on_progress)


def resume(
    folder: str | Path,
    *,
    steps: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    tensorboard: bool = False,
    on_progress: OnProgress = None,
    **keywords: Any,
) -> Study | runs.Run:
    """Go on with a run or a study, up to `steps` a run. Whatever was the user's own code is passed again.

    That is `env=`, `curriculum=`, `network=` and `success=`; for a study that has several of one, a list.
    A run also takes `on_evaluation`. `jobs`, `cluster` and `tensorboard` are for a study, as in `compare`.
    """
    study = StudyFolder(Path(folder))
    if not study.exists:
        if jobs is not None or cluster is not None or tensorboard:
            raise InputError(f"{folder} is not a study, so --jobs, --cluster and --tensorboard do not apply.")
        return runs.resume(folder, steps=steps, **keywords)
    known = naming.renamed(naming.labelled(_pieces(keywords)), study.index.arms)
    if tensorboard:
        logs.require()
    with workers_for(jobs, cluster) as workers, locked(study.path):
        study = StudyFolder(study.path)
        if steps is not None:
            configs.build(
                Folder(study.template(study.index.arms[0])).read_config().table() | {"steps": steps}
            )
            for arm in study.index.arms:
                naming.code_for(arm, known, _command(study, cluster))
            templates.raise_cap(study, steps)
        return _complete(study, known, workers, cluster, tensorboard, on_progress)


def _pieces(keywords: Mapping[str, Any]) -> list[tuple[str, Any]]:
    pieces = []
    for field, given in keywords.items():
        if field not in carry.SETTINGS.values():
            raise unknown("keyword for a study", field, carry.SETTINGS.values())
        pieces += [(field, each) for each in (given if isinstance(given, list | tuple) else [given])]
    return [(field, each) for field, each in pieces if each is not None]


def _refuse_if_other(out: str | Path | None) -> None:
    if out and not StudyFolder(Path(out)).exists:
        refuse_if_used(Path(out))


def _staged(wanted: Plan, known: naming.Known, scratch: Path) -> list[tuple[Arm, Path]]:
    staged = []
    for number, each in enumerate(wanted.arms):
        templates.stage(each, path := scratch / str(number))
        labels = {field: naming.label_of(known[field], value) for field, value in each.code.items()}
        staged.append((each.arm.model_copy(update={"code": labels}), path))
    return staged


def _refuse_unnamed(study: StudyFolder, index: Index, known: naming.Known) -> None:
    """An arm that the command leaves out may have runs to do, and code that is not at hand."""
    for arm in index.arms:
        missing = [label for field, label in arm.code.items() if label not in known.get(field, ())]
        if missing and (index.seeds != study.index.seeds or seeds_left(study, arm)):
            raise InputError(
                f"Arm {arm.name!r} of {study.path} has runs to do with {missing[0]}. Name it too."
            )


def _command(study: StudyFolder, cluster: str | None) -> str:
    from_python = any(Folder(study.template(arm)).read_config().from_python for arm in study.index.arms)
    return naming.resume_command(study.path, study.index.arms, from_python, cluster)


def _complete(
    study: StudyFolder,
    known: naming.Known,
    workers: Workers,
    cluster: str | None,
    tensorboard: bool,
    on_progress: OnProgress,
) -> Study:
    # SciPy takes a second to load, which resuming a single run should not wait for.
    from upslope.studies.page import write_results

    command = _command(study, cluster)
    tasks: list[Task] = []
    for arm in (arm for arm in study.index.arms if seeds_left(study, arm)):
        config = (template := Folder(study.template(arm))).read_config()
        template.refuse_if_changed()
        tasks += tasks_of(study, arm, config, naming.code_for(arm, known, command), workers.abroad)
    if tasks:
        (study.path / "summary.json").unlink(missing_ok=True)
        Execution(study, workers, command, on_progress).run(tasks)
    return Study(study.path, write_results(study, tensorboard))
