"""The commands. Each imports its work when called, so that `--help` stays quick."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from cyclopts import App, Parameter

import upslope
from upslope.cli import display, studies

if TYPE_CHECKING:
    from upslope.studies.study import Study

app = App(
    name="upslope",
    help="Get reinforcement-learning agents through tasks that they would not learn unaided.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Env = Annotated[str | None, Parameter(help="A Gymnasium id, module:id, module:function or file.py:function.")]
Folder = Annotated[Path, Parameter(help="A run folder.")]
AnyFolder = Annotated[Path, Parameter(help="A run folder or a study folder.")]
Jobs = Annotated[int | None, Parameter(help="A study's runs at once. Default: one a core, or one a worker.")]
Cluster = Annotated[str | None, Parameter(help="The address of a Dask scheduler to send a study's runs to.")]
TensorBoard = Annotated[bool, Parameter(help="Also write TensorBoard logs.", show_default=False)]
Set = Annotated[
    tuple[str, ...],
    Parameter(help="KEY=VALUE for any setting in `upslope list`. Repeat it.", show_default=False),
]
Again = Annotated[tuple[str, ...], Parameter(help="Your own code again, likewise.", show_default=False)]
Json = Annotated[bool, Parameter(help="Print one JSON object on stdout.", show_default=False)]


@Parameter(name="*")
@dataclass(kw_only=True)
class RunOptions:
    learner: str | None = None
    """How the agent learns. Default: dqn for discrete actions, sac for continuous."""
    curriculum: str | None = None
    """What the agent practises: a name, two as in progress+frontier, or module:Class. Default: auto."""
    apply: str | None = None
    """How a task reaches the environment: options, attribute or module:function. Default: options."""
    feedback: str | None = None
    """Which rewards to buy: all, rate, efd or budget. Default: all, or budget once --budget is given."""
    oracle: str | None = None
    """Your own reward function, as module:function or file.py:function."""
    budget: int | None = None
    """The most rewards that one run may buy."""
    eval_budget: int | None = None
    """The part of --budget set aside for true scores on the target."""
    answers: Path | None = None
    """An earlier run folder whose answers to start from, for free."""
    steps: int | None = None
    """The most environment steps to train for. Default: 500000."""
    until: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Stop at this mean return, or "none". Default: the environment's reward_threshold."""
    until_success: float | None = None
    """Stop at this rate of success, from 0 to 1."""
    seed: int | None = None
    """Fixes all randomness. Default: 0."""
    init: Path | None = None
    """A run folder whose policy to start from."""
    teacher: str | None = None
    """For read-c-td: a run folder, module:function or file.py:function. Default: one is trained first."""
    regressor: Path | None = None
    """For read-c-sa: an earlier run whose regressor to reuse."""
    source: str | None = None
    """For read-c-sa: an easier environment with the same spaces, to fit the regressor on."""
    out: Path | None = None
    """Where to write. Default: a new folder under runs/."""
    config: Path | None = None
    """A TOML file of settings. Flags and --set beat it."""
    set: Set = ()


@app.command
def train(env: Env = None, /, *, options: RunOptions | None = None, json: Json = False) -> None:
    """Train a policy, and write it with its records and report to a run folder."""
    with display.progress() as show:
        run = upslope.train(env, **asdict(options or RunOptions()), on_round=show)
    display.result(str(run), run.summary.model_dump(), json)


@app.command
def compare(
    *env: Annotated[str, Parameter(help="One or more environments, or a study file ending in .toml.")],
    options: RunOptions | None = None,
    seeds: Annotated[int | None, Parameter(help="How many, counting up from --seed. Default: 20.")] = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    tensorboard: TensorBoard = False,
    json: Json = False,
) -> None:
    """Run several arms on the same seeds, and say which is better.

    Values with commas make arms: --curriculum none,auto or --set dqn.batch_size=32,64.

    The first arm is the baseline. Unless you say otherwise, the arms are none and auto.
    """
    where: dict[str, Any] = {"jobs": jobs, "cluster": cluster, "tensorboard": tensorboard}
    with studies.progress() as show:
        study = upslope.compare(env, **asdict(options or RunOptions()) | where, seeds=seeds, on_progress=show)
    studies.result(study, json)


@app.command
def resume(
    folder: AnyFolder,
    /,
    *,
    steps: Annotated[int | None, Parameter(help="A new cap on a run's steps in all.")] = None,
    env: Annotated[
        tuple[str, ...],
        Parameter(
            help="The environment again, if it is your own code. Repeat it for each of a study's.",
            show_default=False,
        ),
    ] = (),
    oracle: Again = (),
    teacher: Again = (),
    source: Again = (),
    curriculum: Again = (),
    apply: Again = (),
    jobs: Jobs = None,
    cluster: Cluster = None,
    tensorboard: TensorBoard = False,
    json: Json = False,
) -> None:
    """Go on with a run or a study from where it stopped."""
    from upslope.studies.layout import StudyFolder

    code: dict[str, Any] = {"env": env, "oracle": oracle, "teacher": teacher, "source": source}
    code |= {"curriculum": curriculum, "apply": apply}
    keywords: dict[str, Any] = {"steps": steps, "jobs": jobs, "cluster": cluster, "tensorboard": tensorboard}
    if StudyFolder(folder).exists:
        with studies.progress() as show_study:
            study = upslope.resume(folder, **keywords | code, on_progress=show_study)
        studies.result(cast("Study", study), json)
        return
    with display.progress() as show:
        keywords |= {name: given[-1] for name, given in code.items() if given}
        run = upslope.resume(folder, **keywords, on_round=show)
    display.result(str(run), run.summary.model_dump(), json)


@app.command
def evaluate(
    folder: Folder,
    /,
    *,
    episodes: Annotated[int, Parameter(help="How many to play.")] = 100,
    video: Annotated[
        Path | None,
        Parameter(help="An .mp4 or .gif file for the first three episodes, or a stretch of a life."),
    ] = None,
    seed: Annotated[int, Parameter(help="Chooses the episodes.")] = 0,
    env: Annotated[
        str | None, Parameter(help="Your own environment again, or another with the same spaces.")
    ] = None,
    set: Annotated[
        tuple[str, ...], Parameter(help="env.KEY=VALUE or target.KEY=VALUE, to change what is played.")
    ] = (),
    apply: Annotated[str | None, Parameter(help="The run's own function for tasks, again.")] = None,
    oracle: Annotated[str | None, Parameter(help="The run's oracle again, for true scores.")] = None,
    budget: Annotated[int | None, Parameter(help="The most rewards to buy for them.")] = None,
    json: Json = False,
) -> None:
    """Play a run's policy on fresh episodes of the target."""
    with display.stdout_reserved():
        code: dict[str, Any] = {"env": env, "apply": apply, "oracle": oracle}
        found = upslope.evaluate(
            folder, episodes=episodes, video=video, seed=seed, set=set, budget=budget, **code
        )
    display.result(display.assessment(found), found._asdict(), json)


@app.command
def report(folder: AnyFolder, /, *, tensorboard: TensorBoard = False) -> None:
    """Rebuild report.html from the records of a run or a study."""
    from upslope.report import tensorboard as logs
    from upslope.report.run import write_report
    from upslope.studies.layout import StudyFolder

    if tensorboard:
        logs.require()
    if (study := StudyFolder(folder)).exists:
        from upslope.studies.page import write_results

        write_results(study, tensorboard)
        display.edits(study.run(arm, seed) for arm in study.index.arms for seed in study.index.seeds)
    else:
        write_report(folder)
        display.edits([folder])
        if tensorboard:
            logs.write_log(folder)
    print(folder / "report.html")


@app.command
def check(
    env: Annotated[str, Env],
    /,
    *,
    curriculum: Annotated[str | None, Parameter(help="A curriculum to check too, as module:Class.")] = None,
    config: Annotated[Path | None, Parameter(help="A TOML file of settings, such as tasks.")] = None,
    set: Set = (),
    json: Json = False,
) -> None:
    """Say what an environment supports, and what is wrong with it."""
    with display.stdout_reserved():
        found = upslope.check(env, curriculum=curriculum, config=config, set=set)
    display.result(display.diagnosis(found), asdict(found), json)


@app.command(name="list")
def list_all(*, json: Json = False) -> None:
    """List the environments, learners, curricula and feedback, with their settings."""
    from upslope.training.catalogue import catalogue

    groups = catalogue()
    data = {
        group: {
            entry.name: {"description": entry.description, "settings": [s._asdict() for s in entry.settings]}
            for entry in entries
        }
        for group, entries in groups.items()
    }
    display.result(display.catalogue(groups), data, json)
