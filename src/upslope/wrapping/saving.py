"""The file in which a wrapped environment's curriculum is saved."""

from pathlib import Path

import safetensors

from upslope.core.errors import InputError, RunError, cause
from upslope.core.summary import FORMAT
from upslope.training.folder import WRAPPED, Folder, load_tree, save_tree
from upslope.wrapping.coach import Coach

STATE = "curriculum"
SAME = ("curriculum", "tasks", "spaces", "feedback", "oracle")
"""What a saved curriculum has in common with one that can take it up."""


def save(coach: Coach, path: str | Path | None) -> Path:
    file, logbook = _file(coach, path), coach.logbook
    if path is None and not (logbook and logbook.records):
        raise InputError("Training is not under way, so the run folder is not open. Name a file to save to.")
    if file.exists() and not (file.is_file() and _is_saved(file)):
        raise InputError(
            f"{file} is not a saved curriculum, and nothing else is overwritten. Name another file."
        )
    state = {"format": FORMAT, WRAPPED: _identity(coach), "coach": coach.state()}
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        save_tree(file, state | {"logbook": logbook and logbook.state()})
    except TypeError as error:
        raise RunError(f"The curriculum's state cannot be saved: {error}.") from error
    except (OSError, safetensors.SafetensorError) as error:
        raise RunError(f"Could not write {file}: {cause(error)}. What it held before is intact.") from error
    return file


def load(coach: Coach, path: str | Path | None) -> None:
    if not (file := _file(coach, path)).is_file():
        raise InputError(f"{file}: no such file. Name one that save_curriculum wrote.")
    if not (isinstance(state := load_tree(file), dict) and WRAPPED in state):
        raise InputError(f"{file} is not a file that save_curriculum wrote.")
    if state["format"] > FORMAT:
        raise InputError(f"{file} is format {state['format']}, and this Upslope reads up to {FORMAT}.")
    ours, theirs = _identity(coach), state[WRAPPED]
    for key in (key for key in SAME if ours[key] != theirs[key]):
        raise InputError(f"{file} was saved with {key} {theirs[key]:.200}, and this has {ours[key]:.200}.")
    coach.load(state["coach"])
    if coach.logbook:
        coach.logbook.load(state["logbook"])


def _file(coach: Coach, path: str | Path | None) -> Path:
    if path is not None:
        return Path(path)
    if not (coach.logbook and coach.logbook.out):
        raise InputError("Name a file for the curriculum, or give wrap a run folder as out=.")
    return Folder(coach.logbook.out).checkpoint(STATE)


def _is_saved(file: Path) -> bool:
    """Told by its start, since it may be large. An empty file loses nothing."""
    try:
        with safetensors.safe_open(file, "numpy") as tensors:
            return f'["{WRAPPED}",'.encode() in tensors.get_slice("structure")[:40].tobytes()
    except safetensors.SafetensorError, OSError:
        return not file.stat().st_size


def _identity(coach: Coach) -> dict[str, str]:
    table, name = coach.plan.table(), coach.plan.name
    parts = f" ({', '.join(coach.plan.methods)})" if name in ("mix", "sequence") else ""
    return {
        # A class of the user's own may be in `__main__` one day and in a module the next.
        "curriculum": name.rpartition(":")[2] + parts,
        "tasks": repr(coach.plan.chosen.tasks),
        "spaces": repr(coach.profile.codec),
        "feedback": table.get("feedback", "all") + " with a budget" * coach.plan.buys,
        "oracle": "given" if "oracle" in table else "none",
    }
