"""What the user wants of a life: the skills given to it, and their word on those that it has."""

from pathlib import Path
from typing import Any, NamedTuple

from upslope.autonomy import skills
from upslope.autonomy.settings import MAX_SKILLS
from upslope.autonomy.skills import Skill
from upslope.core.errors import InputError, unknown
from upslope.envs.rooms import truth
from upslope.interop.rooms import RoomsAdapter
from upslope.training import tables
from upslope.training.folder import Folder
from upslope.training.life.senses import Senses

NAME = "skills"
GIVEN = "given from Python"
"""Stands for a mapping of skills in config.toml."""


class Wishes(NamedTuple):
    skills: list[Skill]
    verdicts: dict[str, str]

    def save(self, folder: Folder) -> None:
        folder.save(NAME, [list(map(tuple, self.skills)), self.verdicts])

    @staticmethod
    def of(folder: Folder) -> Wishes:
        if (saved := folder.load(NAME)) is None:
            raise InputError(f"{folder.path} is not a life: it has no checkpoint/{NAME}.safetensors.")
        return Wishes([Skill(*each) for each in saved[0]], saved[1])


def listed(source: Any, senses: Senses, env: Any = None) -> list[Skill]:
    """From a file, a mapping like one, the names of skills that `env` ships, `own` or `none`."""
    ships = isinstance(env, RoomsAdapter)
    if source == GIVEN:
        raise InputError("These skills were given from Python. Pass them again, as skills=.")
    if source in ("own", "none"):
        source = truth.DEFAULT if ships and source == "own" else ()
    if isinstance(source, tuple | list):
        return [_shipped(name, senses, env) for name in source]
    if isinstance(source, str | Path):
        source, folder = tables.read(path := Path(source)), path.parent
        if not source:
            raise InputError(f"{path} defines no skills. For a life without any, give --skills none.")
    else:
        folder = Path()
    if len(source) > MAX_SKILLS:
        raise InputError(f"{len(source):,} skills are too many. A life holds at most {MAX_SKILLS}.")
    return [skills.defined(name, table, senses.encode, folder) for name, table in source.items()]


def _shipped(name: str, senses: Senses, env: Any) -> Skill:
    if not isinstance(env, RoomsAdapter):
        raise InputError(f"This environment ships no skills, so not {name!r}. Give a skills file instead.")
    if name not in (known := (*truth.GOALS, *truth.SEQUENCES)):
        raise unknown("skill", name, known)
    return skills.defined(name, env.skill(name), senses.encode)._replace(origin="shipped")
