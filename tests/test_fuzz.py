"""Whatever is in a map file or after --set, the command starts or says why not, with no traceback."""

import io
import os
import tempfile
from contextlib import redirect_stderr
from pathlib import Path
from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from upslope import cli
from upslope.envs.key_lock.grid import CELLS
from upslope.studies import study
from upslope.training import runs
from upslope.training.catalogue import catalogue

EXAMPLES = settings(max_examples=int(os.environ.get("UPSLOPE_EXAMPLES", "60")))
KEY_LOCK = "upslope/KeyLock-v0"
KEYS = sorted({each.name for group in catalogue().values() for entry in group for each in entry.settings})
ODD = ["", "0", "-1", "1", "2", "0.5", "1e999", "1e-320", "nan", "9" * 30, "9" * 5000, "true", "none", "auto"]
ODD += ["1979-05-27", "07:32:00", '"\\u0000"', "\udcff", ".", "..", "x" * 300, "a:b", ":", "+", "random:1:0"]
values = st.recursive(
    st.sampled_from(ODD) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]")
        | st.builds("{{{}={}}}".format, st.sampled_from(["map", "integers", "seeds", "goals", "a"]), inner)
    ),
    max_leaves=4,
)
keys = (
    st.sampled_from(KEYS)
    | st.sampled_from([key for key in KEYS if "." not in key])
    | st.sampled_from(["env.map", "env.a", "tasks.map", "tasks.level", "target.map", "source_env.map"])
    | st.text("a.\udcff -", max_size=4)
)


class Accepted(BaseException):
    pass


def accepted(*arguments):
    """The command is stopped before its first step."""
    with (
        tempfile.TemporaryDirectory(dir=".") as scratch,
        redirect_stderr(said := io.StringIO()),
        patch.object(runs, "Loop", side_effect=Accepted),
        patch.object(study, "_complete", side_effect=Accepted),
    ):
        try:
            status = cli.run([*arguments, "--out", f"{scratch}/out"])
        except Accepted:
            return True
        assert (status, os.listdir(scratch)) == (2, []), said.getvalue()  # noqa: PTH208
        assert said.getvalue().strip()
        return False


@EXAMPLES
@given(st.sampled_from(["train", "compare"]), keys, values)
@example("train", "teacher", '"\\u0000"')
@example("train", "env.map", "[" * 400 + "]" * 400)
@example("train", "env.render_mode", "\udcff")
@example("compare", ".".join("a" * 2000), "1")
def test_any_setting(command, key, value):
    small = ["--set=dqn.hidden=[8]", "--set=dqn.buffer_size=100", "--set=curriculum=none"]
    accepted(command, KEY_LOCK, *small, f"--set={key}={value}")


@st.composite
def map_files(draw):
    """Most are a slip or two from a sound one."""
    width = draw(st.integers(1, 4))
    cells = draw(
        st.permutations(["S", "K", *draw(st.lists(st.sampled_from(CELLS + (".",) * 9), max_size=8))])
    )
    cells += "." * (-len(cells) % width)
    text = "\n".join("".join(cells[i : i + width]) for i in range(0, len(cells), width))
    for slip in draw(st.lists(st.characters() | st.sampled_from(" \t\r\n\0\u017fK\ufeff"), max_size=2)):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + slip + text[at + draw(st.booleans()) :]
    return text.encode(draw(st.sampled_from(["utf-8"] * 4 + ["utf-8-sig", "utf-16"])), "surrogatepass")


@EXAMPLES
@given(map_files() | st.binary(max_size=20), st.integers(0, 15))
@example(b"SK", 1)
def test_any_map(data, variant):
    Path("map.txt").write_bytes(data)
    small = ["--set=dqn.hidden=[8]", "--set=dqn.buffer_size=100"]
    if accepted("train", KEY_LOCK, *small, "--set=env.map=map.txt", f"--set=env.variant={variant}"):
        assert set("".join(data.decode("utf-8-sig").upper().split())) <= set(CELLS)
