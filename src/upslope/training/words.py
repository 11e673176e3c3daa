"""What a run came to, in words, and the command that goes on with it."""

import shlex
from pathlib import Path

from upslope.core.summary import Summary
from upslope.training.config import Config


def resume_command(folder: Path, config: Config, steps: int | None = None) -> str:
    if config.from_python:
        arguments = [
            repr(str(folder)),
            *(f"{name}=…" for name in config.own_code),
            *([f"steps={steps}"] if steps else []),
        ]
        return f"upslope.resume({', '.join(arguments)})"
    words = ["upslope", "resume", str(folder)]
    words += ["--env", config.environment] if config.names_code else []
    for name in (name for name in config.own_code if name != "env"):
        words += [f"--{name}", getattr(config, name)]
    return shlex.join(words + (["--steps", str(steps)] if steps else []))


def outcome(summary: Summary, folder: Path, config: Config) -> str:
    if config.mode == "live":
        verdict = {True: ", and learnt its skills", False: ", and has not learnt all its skills", None: ""}
        mean = "" if summary.final_success is None else f" Mean competence is {summary.final_return:.0%}."
        lived = (
            f"Lived for {summary.env_steps:,} steps and {summary.seconds:,.1f} s{verdict[summary.solved]}."
        )
        return "\n".join([*summary.notes, f"{lived}{mean} The robot is in {folder}, with report.html."])
    result = f"return {summary.final_return:,.6g}"
    result += "" if summary.final_success is None else f", success {summary.final_success:.0%}"
    result += ", by the reward model's estimate" if summary.estimated else ""
    bought = f", {summary.reward_queries + summary.eval_queries:,} rewards bought" if config.buys else ""
    cost = f"{summary.env_steps:,} steps{bought} and {summary.seconds:,.1f} s"
    where = f"The policy is in {folder}, with report.html."
    if summary.solved:
        return f"Solved in {cost}: {result}. {where}"
    if summary.solved is None:
        return f"Trained for {cost}: {result}. {where}"
    needs = [] if summary.until is None else [f"return {summary.until:,.6g}"]
    needs += [] if summary.until_success is None else [f"success {summary.until_success:.0%}"]
    reward = "A reward was found" if summary.reward_found else "No reward was found"
    coverage = "was still growing" if summary.coverage_growing else "had stopped growing"
    more = max(2 * summary.env_steps, config.steps)
    return (
        f"Not solved in {cost}: {result} (needs {' and '.join(needs)}). {reward}, and coverage {coverage}. "
        f"{where} Go on with: {resume_command(folder, config, more)}"
    )
