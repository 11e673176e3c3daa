"""Packages of environments whose ids work alone, with no module named."""

import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from io import StringIO

from upslope.core.errors import InputError, cause

PACKAGES = {
    r"(parking|highway|merge|roundabout|intersection|racetrack|two-way|u-turn|exit|lane-keeping)-": (
        "highway_env",
        "highway",
    ),
    r"Fetch|PointMaze_|AntMaze_|HandReach|HandManipulate|AdroitHand|FrankaKitchen": (
        "gymnasium_robotics",
        "robotics",
    ),
    r"MiniGrid-|BabyAI-": ("minigrid", "minigrid"),
}
"""How the ids begin, the module that registers them, and the extra that installs it."""


def register(name: str) -> None:
    """Import the package to which an id belongs, if it is one of these."""
    if name.startswith("Fetch") and sys.version_info >= (3, 15):
        raise InputError(f"{name} needs MuJoCo below 3.12, which has no build for Python 3.15. Use 3.14.")
    for pattern, (module, extra) in PACKAGES.items():
        if not re.match(pattern, name) or sys.modules.get(module):
            continue
        install = f"Install the {extra} extra, from Upslope's folder: pip install '.[{extra}]'"
        if not find_spec(module):
            raise InputError(f"{name} needs {module}, which is not installed. {install}")
        try:
            # Their greetings would spoil --json and the progress line.
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                import_module(module)
        except Exception as error:
            raise InputError(
                f"{name} needs {module}, which fails to load ({cause(error)}). {install}"
            ) from error
