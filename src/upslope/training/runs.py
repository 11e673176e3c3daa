"""Starting and resuming a run."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from upslope.core.errors import InputError
from upslope.core.files import write_text
from upslope.core.protocols import Curriculum
from upslope.core.settings import Settings
from upslope.core.summary import Summary
from upslope.feedback import answers as answer_files
from upslope.feedback.oracle import RewardFunction
from upslope.interop.check import Verdict
from upslope.interop.driver import SuccessFunction
from upslope.interop.make import Source, name_of
from upslope.interop.tasks import ApplyFunction
from upslope.numerics.networks import NetworkFactory
from upslope.training import config as configs
from upslope.training import maps, policy, tables, teachers, words
from upslope.training.config import OBJECT, SECTIONS, Config
from upslope.training.course import Training
from upslope.training.folder import Folder, fresh_path, locked, refuse_if_used
from upslope.training.life import lives
from upslope.training.loop import Hooks, Loop, Progress
from upslope.training.parts import Code
from upslope.training.setup import Inheritance, Setup, set_up
from upslope.training.tables import Assignments


@dataclass(frozen=True)
class Run:
    folder: Path
    config: Config
    summary: Summary

    def __str__(self) -> str:
        return words.outcome(self.summary, self.folder, self.config)


def train(
    env: Source | None = None,
    *,
    learner: str | Settings | None = None,
    curriculum: str | Settings | Curriculum | None = None,
    tasks: Mapping[str, Any] | None = None,
    target: Mapping[str, Any] | None = None,
    apply: str | ApplyFunction | None = None,
    feedback: str | Settings | None = None,
    oracle: str | RewardFunction | None = None,
    budget: int | None = None,
    eval_budget: int | None = None,
    answers: str | Path | None = None,
    steps: int | None = None,
    until: float | str | None = None,
    until_success: float | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    teacher: str | Path | Callable[[Any], Any] | None = None,
    regressor: str | Path | None = None,
    source: Source | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    set: Assignments = (),
    network: NetworkFactory | None = None,
    success: SuccessFunction | None = None,
    on_evaluation: Callable[[Progress], bool | None] | None = None,
    on_round: Callable[[Progress], None] | None = None,
) -> Run:
    """Train a policy and write a run folder. The keywords are the flags of `upslope train`.

    `env` is an id or a function that makes an environment. `set` maps dotted names to values.
    `tasks` and `target` are the tables of a TOML file. `apply(env, task)` is called before each reset.
    `oracle(observations, actions, next_observations)` gives one reward for each row.
    `teacher(observations)` gives action values, or a pair of means and spreads.
    `network(inputs, outputs, key)` gives an Equinox module, and `success(observation, info)` judges an
    episode's last step. `on_evaluation` is called after each look, and stops the run by returning True.
    """
    flags: dict[str, Any] = {"steps": steps, "until": until, "until_success": until_success, "seed": seed}
    flags |= {"environment": env and name_of(env), "init": init and str(init)}
    flags |= {"oracle": oracle and name_of(oracle), "answers": answers and str(answers)}
    teacher = str(teacher) if isinstance(teacher, Path) else teacher
    flags |= {"teacher": teacher and name_of(teacher), "source": source and name_of(source)}
    flags |= {"regressor": regressor and str(regressor)}
    flags |= {"tasks": tasks, "target": target, "apply": apply and name_of(apply)}
    flags |= {"budget": budget, "eval_budget": eval_budget}
    flags |= {"objects": [name for name, given in (("network", network), ("success", success)) if given]}
    for kind, method in (("learner", learner), ("curriculum", curriculum), ("feedback", feedback)):
        flags |= as_settings(kind, method)
    settings = configs.build(tables.layered(config, set, flags))
    own = curriculum if isinstance(curriculum, Curriculum) else None
    if settings.curriculum.startswith(OBJECT) and not own:
        raise InputError(f"The curriculum {settings.curriculum} was an object. Pass it again as curriculum=.")
    named = settings.curriculum if ":" in settings.curriculum else None
    code = Code(env or settings.environment, own or named, network, success, oracle or settings.oracle)
    code = replace(code, teacher=teacher or settings.teacher, source=source, apply=apply or settings.apply)
    return reported(start(settings, code, Path(out) if out else None, Hooks(on_evaluation, on_round)))


def resume(
    folder: str | Path,
    *,
    steps: int | None = None,
    env: Source | None = None,
    oracle: str | RewardFunction | None = None,
    teacher: str | Callable[[Any], Any] | None = None,
    source: Source | None = None,
    curriculum: Curriculum | str | None = None,
    apply: str | ApplyFunction | None = None,
    network: NetworkFactory | None = None,
    success: SuccessFunction | None = None,
    on_evaluation: Callable[[Progress], bool | None] | None = None,
    on_round: Callable[[Progress], None] | None = None,
) -> Run:
    """Go on with a run, up to `steps` in all. Whatever was the user's own code is passed again."""
    config = Folder(Path(folder)).read_config()
    given: dict[str, Any] = {
        "env": env,
        "curriculum": curriculum,
        "network": network,
        "success": success,
        "oracle": oracle,
    }
    given |= {"teacher": teacher, "source": source, "apply": apply}
    if any(given[name] is None for name in config.own_code):
        command = words.resume_command(Path(folder), config, steps)
        raise InputError(
            f"This run used your own code, which a folder cannot vouch for. Name it again: {command}"
        )
    Folder(Path(folder)).refuse_if_changed()
    for name in ("oracle", "curriculum", "apply"):
        if given[name] and name not in config.own_code:
            raise InputError(
                f"{folder} had no {name} of your own, and a run cannot change that. Start a new one."
            )
    code = Code(env or config.environment, curriculum, network, success, oracle)
    code = replace(code, teacher=teacher if config.teacher else None, source=source, apply=apply)
    return reported(go_on(Path(folder), code, steps, Hooks(on_evaluation, on_round)))


def start(config: Config, code: Code, out: Path | None, hooks: Hooks) -> Run:
    """Train in a new folder, and leave the report to the caller."""
    if config.mode == "live":
        refuse_unsaveable(config, out)
        return Run(*lives.start(config, code, out, hooks))
    started = time.perf_counter()
    with laid_out(config, code, out) as (setup, folder), maps.using(config, folder.path):
        return Run(
            folder.path, setup.config, Loop(Training(setup, folder, hooks.on_ledger), hooks, started).run()
        )


@contextmanager
def laid_out(config: Config, code: Code, out: Path | None) -> Iterator[tuple[Setup, Folder]]:
    """A new folder, locked, with all that `go_on` needs to take the first step. Studies copy it."""
    if out:
        refuse_if_used(out)
    refuse_unsaveable(config, out)
    initial = policy.read(Folder(Path(config.init))) if config.init else None
    earlier = answer_files.files(Path(config.answers)) if config.answers else ()
    borrowed = teachers.borrowed(config)
    setup = set_up(config, code, Inheritance(initial, earlier, borrowed))
    known = answer_files.gathered(earlier, setup.driver.codec.layout)
    if config.answers and not known:
        raise InputError(
            f"{config.answers} holds no answers. "
            "--answers takes a run that bought rewards, or its answers.jsonl."
        )
    folder = Folder(out or fresh_path(config.environment))
    with closing(setup), locked(folder.path):
        refuse_if_used(folder.path)
        if initial:
            policy.save(folder, *initial, name="init")
        for name, content in borrowed.items():
            folder.save(name, content)
        if known:
            write_text(folder.path / answer_files.EARLIER, known)
        # Until there is a checkpoint, resuming starts afresh, and must check snapshots as this run did.
        folder.write_config(setup.config.changed(curriculum=config.curriculum), setup.map_text)
        yield setup, folder


def go_on(path: Path, code: Code, steps: int | None, hooks: Hooks) -> Run:
    """Resume in a folder, and leave the report to the caller."""
    started, folder = time.perf_counter(), Folder(path)
    with locked(path):
        config = folder.read_config(as_named=True)
        folder.refuse_if_changed()
        folder.tidy()
        summary = folder.read_summary()
        config = configs.build(config.table() | {"steps": config.steps if steps is None else steps})
        if config.mode == "live":
            return Run(path, config, lives.go_on(folder, config, code, hooks, started))
        # With several environments, a run ends a few steps short of its cap.
        short = getattr(config.section(config.learner), "environments", 1) if summary else 0
        if summary and (summary.solved or 0 <= config.steps - summary.env_steps < short):
            if summary.solved:
                folder.checkpoint("state").unlink(missing_ok=True)
            return Run(path, config, summary)
        folder.refuse_if_away()
        state = folder.load("state", "session")
        folder.refuse_if_past(config.steps, summary, state)
        verdict = Verdict(**state["verdict"]) if state and state["verdict"] else None
        earlier = (path / answer_files.EARLIER,) if config.answers else ()
        initial = policy.read(folder, "init") if config.init else None
        inherited = Inheritance(initial, earlier, teachers.kept(config, folder))
        with maps.using(config, path), closing(set_up(config, code, inherited, verdict)) as setup:
            loop = Loop(Training(setup, folder, hooks.on_ledger), hooks, started, state)
            folder.reopen(setup.config.changed(curriculum=config.curriculum), setup.map_text)
            return Run(path, setup.config, loop.run())


def reported(run: Run) -> Run:
    from upslope.report.run import write_report

    with locked(run.folder):
        write_report(run.folder)
    return run


def as_settings(kind: str, method: Any) -> dict[str, Any]:
    """A method, given by its name, its settings or as an object, in the form of the TOML file."""
    if method is None or isinstance(method, str):
        return {kind: method}
    for name, settings in SECTIONS.items():
        if type(method) is settings:
            return {kind: name, name: method.model_dump(exclude_unset=True)}
    if kind == "curriculum" and isinstance(method, Curriculum):
        return {kind: OBJECT + name_of(method)}
    takes = (
        "a name, its settings, or an upslope.Curriculum" if kind == "curriculum" else "a name or its settings"
    )
    raise InputError(f"{kind}= takes {takes}, not {method!r}.")


def refuse_unsaveable(config: Config, out: Path | None) -> None:
    try:
        for line in (*tomli_w.dumps(config.table()).split("\n"), str(out)):
            line.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!r:.200} is not UTF-8 text, so it cannot be saved.") from None
    except TypeError as error:
        raise InputError(
            f"The environment's keywords must fit in config.toml ({error}). "
            "Pass a function that makes the environment with them."
        ) from None
