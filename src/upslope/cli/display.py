"""What the commands print."""

import json
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

if TYPE_CHECKING:
    from rich.live import Live

    from upslope.training.assess import Assessment
    from upslope.training.catalogue import Entry
    from upslope.training.diagnose import Diagnosis
    from upslope.training.loop import Progress

LIVE_GAP, LOG_GAP = 0.1, 5.0
"""Seconds between progress lines, on a terminal and in a log."""


def result(text: str, data: Any, as_json: bool) -> None:
    print(text, file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(data, indent=2))


def edits(runs: Iterable[Path]) -> None:
    """A page is built from the records as they are, so say which are not as their run left them."""
    from upslope.training import originals

    for change in (change for run in runs for change in originals.changes(run)):
        print(f"Warning: {change}", file=sys.stderr)


def stdout_reserved() -> redirect_stdout[Any]:
    """Whatever the user's code prints goes to stderr, so that stdout holds the result alone."""
    return redirect_stdout(sys.stderr)


class GivingWay:
    """A stream that takes the live line down before anything is written, so that a prompt stands alone."""

    def __init__(self, stream: TextIO, live: Live) -> None:
        self.stream, self.live, self.mid_line = stream, live, False

    def write(self, text: str) -> int:
        if text:
            self.live.stop()
            self.mid_line = not text.endswith("\n")
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """A function that shows a line on stderr: in place on a terminal, and now and then in a log."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, shown = Console(file=sys.stderr), 0.0
    live = Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    stream = GivingWay(sys.stderr, live)

    def show(line: str) -> None:
        nonlocal shown
        if time.monotonic() - shown < (LIVE_GAP if console.is_terminal else LOG_GAP):
            return
        shown = time.monotonic()
        if stream.mid_line:
            stream.write("\n")
        if console.is_terminal:
            live.start()
            # On one row: started again, Rich would erase as many rows as it last drew.
            live.update(Text(line, no_wrap=True, overflow="ellipsis"), refresh=True)
        else:
            print(line, file=sys.stderr)

    try:
        with redirect_stderr(cast(TextIO, stream)), stdout_reserved():
            yield show
    finally:
        live.stop()


@contextmanager
def progress(measure: str = "target return") -> Iterator[Callable[[Progress], None]]:
    first: Progress | None = None
    told = 0

    def update(now: Progress) -> None:
        nonlocal first, told
        for note in now.notes[told:]:
            print(note, file=sys.stderr)
        told = len(now.notes)
        # The first round includes compilation, so speed is measured from its end.
        if first:
            show(
                _progress_line(
                    now, (now.env_steps - first.env_steps) / (now.seconds - first.seconds), measure
                )
            )
        first = first or now

    with status() as show:
        yield update


def _progress_line(now: Progress, speed: float, measure: str) -> str:
    score = f"{now.evaluation.mean_return:,.5g}" if now.evaluation else "not seen yet"
    score += " (estimated)" if now.evaluation and now.evaluation.estimated else ""
    left = timedelta(seconds=round((now.steps - now.env_steps) / speed)) if speed else "?"
    done = f"{now.env_steps:,}/{now.steps:,} steps"
    done += f", {now.reward_queries:,}/{now.budget:,} rewards" if now.budget else ""
    return f"{done}, {speed:,.0f} steps/s, {measure} {score}, ≤ {left} left"


def assessment(found: Assessment) -> str:
    success = "" if found.success is None else f", success {found.success:.0%}"
    video = f" The video is {found.video}." if found.video else ""
    if found.skills is not None:
        rates = ", ".join(f"{name} {rate:.0%}" for name, rate in found.skills.items()) or "it has no skills"
        return f"Over {found.episodes:,} trials of each skill: {rates}.{video}"
    cost = f" Rewards bought: {found.queries:,}." if found.queries else ""
    if found.estimated:
        cost += " These are the reward model's estimates."
        cost += " True scores take --oracle, and a --budget that covers an episode."
    return (
        f"Over {found.episodes:,} episodes: return {found.mean_return:,.6g} "
        f"(deviation {found.std_return:,.3g}){success}, length {found.mean_length:,.1f}.{cost}{video}"
    )


def diagnosis(found: Diagnosis) -> str:
    facts: dict[str, Any] = {"observations": found.observation_space, "actions": found.action_space}
    if found.trainable and found.reward_range:
        facts |= {
            "time limit": found.time_limit,
            "threshold": found.reward_threshold,
            "random rewards": "from {:.4g} to {:.4g}".format(*found.reward_range),
            "action masks": "yes" if found.action_masks else "no",
            "reports success": "yes" if found.reports_success else "no",
            "one step": f"{found.step_microseconds:,.0f} µs in Python; "
            f"training uses the {found.collector} collector",
            **{f"restore by {way}": verdict for way, verdict in found.ways.items()},
            "auto chooses": f"{found.learner}{' with hindsight' * found.hindsight}, {found.curriculum}",
        }
    facts |= (
        {"curriculum": f"{found.checked} repeats from a seed, and resumes exactly"} if found.checked else {}
    )
    lines = [
        f"  {name:<18}{'none' if value is None else ' '.join(str(value).split())}"
        for name, value in facts.items()
    ]
    lines += [f"Warning: {text}" for text in found.warnings] + [f"Problem: {text}" for text in found.problems]
    return "\n".join(
        [found.environment, *lines, "Ready to train." if found.trainable else "It cannot be trained."]
    )


def catalogue(groups: dict[str, list[Entry]]) -> str:
    def wrapped(text: str, indent: int) -> str:
        return textwrap.fill(text, 100, initial_indent=" " * indent, subsequent_indent=" " * (indent + 4))

    lines = []
    for group, entries in groups.items():
        lines += ["", group.capitalize()]
        for entry in entries:
            lines.append(wrapped(f"{entry.name}: {entry.description}", 2))
            for name, default, meaning in entry.settings:
                lines.append(
                    wrapped(f"{name}{'' if default is None else f' = {json.dumps(default)}'}: {meaning}", 4)
                )
    return "\n".join(lines[1:])
