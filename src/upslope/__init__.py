"""Curricula and reward budgets for reinforcement learning, on any Gymnasium environment."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from upslope.core.errors import InputError as InputError
    from upslope.core.errors import RunError as RunError
    from upslope.core.errors import UpslopeError as UpslopeError
    from upslope.core.lesson import Episode as Episode
    from upslope.core.lesson import Lesson as Lesson
    from upslope.core.protocols import Curriculum as Curriculum
    from upslope.curricula.combined import Mix as Mix
    from upslope.curricula.combined import Sequence as Sequence
    from upslope.curricula.combined import Together as Together
    from upslope.curricula.goals.goal_gan import GoalGAN as GoalGAN
    from upslope.curricula.goals.goal_gan import GoalGANSettings as GoalGANSettings
    from upslope.curricula.goals.self_play import SelfPlay as SelfPlay
    from upslope.curricula.goals.self_play import SelfPlaySettings as SelfPlaySettings
    from upslope.curricula.starts.frontier import Frontier as Frontier
    from upslope.curricula.starts.frontier import FrontierSettings as FrontierSettings
    from upslope.curricula.starts.read_c.regions import Cluster as Cluster
    from upslope.curricula.starts.read_c.stages import ReadC as ReadC
    from upslope.curricula.starts.read_c.stages import Score as Score
    from upslope.curricula.starts.read_c.stages import StageSettings as StageSettings
    from upslope.curricula.starts.read_c.variants import ReadCSASettings as ReadCSASettings
    from upslope.curricula.starts.read_c.variants import ReadCTDSettings as ReadCTDSettings
    from upslope.curricula.tasks.alp_gmm import ALPGMM as ALPGMM
    from upslope.curricula.tasks.alp_gmm import ALPGMMSettings as ALPGMMSettings
    from upslope.curricula.tasks.level_replay import LevelReplay as LevelReplay
    from upslope.curricula.tasks.level_replay import LevelReplaySettings as LevelReplaySettings
    from upslope.curricula.tasks.progress import Progress as Progress
    from upslope.curricula.tasks.progress import ProgressSettings as ProgressSettings
    from upslope.curricula.tasks.schedule import Schedule as Schedule
    from upslope.curricula.tasks.schedule import ScheduleSettings as ScheduleSettings
    from upslope.curricula.tasks.uniform import Uniform as Uniform
    from upslope.feedback.gates.efd import EFDSettings as EFDSettings
    from upslope.feedback.gates.rate import RateSettings as RateSettings
    from upslope.learners.a2c import A2CSettings as A2CSettings
    from upslope.learners.dqn import DQNSettings as DQNSettings
    from upslope.learners.ppo import PPOSettings as PPOSettings
    from upslope.learners.sac import SACSettings as SACSettings
    from upslope.studies.study import compare as compare
    from upslope.studies.study import resume as resume
    from upslope.training.assess import evaluate as evaluate
    from upslope.training.diagnose import check as check
    from upslope.training.life.commands import live as live
    from upslope.training.life.commands import record as record
    from upslope.training.life.commands import skills as skills
    from upslope.training.policy import load as load
    from upslope.training.runs import train as train
    from upslope.wrapping import follow as follow
    from upslope.wrapping import wrap as wrap

gymnasium.register("upslope/Outbreak-v0", "upslope.outbreak.env:make")
gymnasium.register("upslope/KeyLock-v0", "upslope.interop.built_in:key_lock")
gymnasium.register("upslope/Parking-v0", "upslope.interop.built_in:parking")
gymnasium.register("upslope/Shooter-v0", "upslope.interop.built_in:shooter")
gymnasium.register("upslope/Rooms-v0", "upslope.interop.rooms:rooms")

# Each name is imported when first used, since JAX takes a second to load.
_MODULES = {
    "core.errors": ("InputError", "RunError", "UpslopeError"),
    "core.lesson": ("Episode", "Lesson"),
    "core.protocols": ("Curriculum",),
    "curricula.starts.frontier": ("Frontier", "FrontierSettings"),
    "curricula.starts.read_c.regions": ("Cluster",),
    "curricula.starts.read_c.stages": ("ReadC", "Score", "StageSettings"),
    "curricula.starts.read_c.variants": ("ReadCSASettings", "ReadCTDSettings"),
    "curricula.combined": ("Mix", "Sequence", "Together"),
    "curricula.goals.goal_gan": ("GoalGAN", "GoalGANSettings"),
    "curricula.goals.self_play": ("SelfPlay", "SelfPlaySettings"),
    "curricula.tasks.alp_gmm": ("ALPGMM", "ALPGMMSettings"),
    "curricula.tasks.level_replay": ("LevelReplay", "LevelReplaySettings"),
    "curricula.tasks.progress": ("Progress", "ProgressSettings"),
    "curricula.tasks.schedule": ("Schedule", "ScheduleSettings"),
    "curricula.tasks.uniform": ("Uniform",),
    "feedback.gates.efd": ("EFDSettings",),
    "feedback.gates.rate": ("RateSettings",),
    "learners.a2c": ("A2CSettings",),
    "learners.dqn": ("DQNSettings",),
    "learners.ppo": ("PPOSettings",),
    "learners.sac": ("SACSettings",),
    "studies.study": ("compare", "resume"),
    "training.assess": ("evaluate",),
    "training.diagnose": ("check",),
    "training.life.commands": ("live", "record", "skills"),
    "training.policy": ("load",),
    "training.runs": ("train",),
    "wrapping": ("follow", "wrap"),
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"upslope.{module}"), name)
    raise AttributeError(f"module 'upslope' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
