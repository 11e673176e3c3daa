"""The `upslope` command: argument parsing and printing only."""

import io
import os
import sys
import traceback

from cyclopts import CycloptsError

from upslope.cli import live
from upslope.cli.commands import app
from upslope.core.errors import InputError, Interrupted, UpslopeError

for command in (live.live, live.skills, live.record):
    app.command(command)
app.command(
    "upslope.cli.outbreak:app", name="outbreak", help="Plan the collection of samples in an outbreak."
)


def run(arguments: list[str]) -> int:
    """Run a command and give its exit status."""
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except Interrupted as stop:
        return _fail(stop, 128 + stop.signal)
    except KeyboardInterrupt:
        return _fail("Stopped.", 130)
    except (CycloptsError, InputError) as error:
        return _fail(error, 2)
    except UpslopeError as error:
        return _fail(error, 1)
    return 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A result is not lost over a name, or a ×, that the terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))


def _fail(error: object, status: int) -> int:
    if os.environ.get("UPSLOPE_TRACEBACK"):
        traceback.print_exc()
    print(error, file=sys.stderr)
    return status
