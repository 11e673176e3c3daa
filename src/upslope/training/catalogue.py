"""`upslope list`: every environment and method, with its settings."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from upslope.core.settings import Settings, fields
from upslope.curricula import CURRICULA
from upslope.feedback import FEEDBACK
from upslope.learners import LEARNERS
from upslope.training.config import Config

ENVIRONMENTS = {
    "upslope/KeyLock-v0": "upslope.envs.key_lock.task:KeyLockSettings",
    "upslope/Parking-v0": "upslope.envs.parking.dynamics:ParkingSettings",
    "upslope/Shooter-v0": "upslope.envs.shooter.senses:ShooterSettings",
    "upslope/Rooms-v0": "upslope.envs.rooms.dynamics:RoomsSettings",
    "upslope/Outbreak-v0": "upslope.outbreak.env:OutbreakSettings",
}
"""Their settings are named as Gymnasium names entry points, since an application lies above this package."""
AUTO = (
    "With no tasks, `frontier`, or `none` where no state restores faithfully. For goals, `goal-gan`; for "
    "up to 100 tasks, `progress`; for seeds or one longer list, `level-replay`; otherwise `alp-gmm`."
)


class Setting(NamedTuple):
    name: str
    default: Any
    meaning: str


class Entry(NamedTuple):
    name: str
    description: str
    settings: list[Setting]


def catalogue() -> dict[str, list[Entry]]:
    auto = Entry("auto", AUTO, [])
    return {
        "run": [Entry("train", "Settings of every run.", _settings(Config, ""))],
        "environments": [_entry(name, resolve_name(where), "env") for name, where in ENVIRONMENTS.items()],
        "learners": [_entry(name, method.settings, name) for name, method in LEARNERS.items()],
        "curricula": [auto, *(_entry(name, method.settings, name) for name, method in CURRICULA.items())],
        "feedback": [_entry(name, method.settings, name) for name, method in FEEDBACK.items()],
    }


def _entry(name: str, model: type[Settings], section: str) -> Entry:
    return Entry(name, " ".join((model.__doc__ or "").split()), _settings(model, f"{section}."))


def _settings(model: type[Settings], prefix: str) -> list[Setting]:
    return [
        Setting(
            prefix + name,
            None if info.is_required() else info.default,
            " ".join((info.description or "").split()),
        )
        for name, info in fields(model)
    ]
