"""A run's looks as TensorBoard scalars."""

import shutil
from importlib.util import find_spec
from pathlib import Path

from upslope.core.errors import InputError
from upslope.report.records import RunRecords

TAGS = {
    "return": "target/return",
    "success": "target/success",
    "overhead_steps": "costs/overhead_steps",
    "reward_queries": "costs/reward_queries",
    "seconds": "costs/seconds",
}


def require() -> None:
    if not find_spec("tensorboardX"):
        raise InputError(
            "TensorBoard logs need an extra. From Upslope's folder: pip install '.[tensorboard]'"
        )


def write_log(folder: Path) -> None:
    """Into `tensorboard/` in the run folder, in place of any earlier log."""
    from tensorboardX import SummaryWriter

    looks = RunRecords(folder).evaluations_of("look")
    shutil.rmtree(folder / "tensorboard", ignore_errors=True)
    with SummaryWriter(str((folder / "tensorboard").resolve())) as writer:
        for look in looks.iter_rows(named=True):
            for column, tag in TAGS.items():
                if look[column] is not None:
                    writer.add_scalar(tag, look[column], int(look["env_steps"]))
