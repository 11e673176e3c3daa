"""`upslope evaluate` for a life: each skill on fresh trials, and a video of what the robot does next."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw

from upslope.core.errors import InputError
from upslope.core.lesson import Array
from upslope.interop.driver import Driver
from upslope.training.config import Config
from upslope.training.folder import Folder
from upslope.training.life import lives, robot
from upslope.training.life.exams import Exam
from upslope.training.life.session import Life
from upslope.training.parts import Code
from upslope.training.session import Streams

FILMED, BANNER = 400, 26
"""Steps in a video, and the height of its caption."""


def examine(
    folder: Folder, config: Config, code: Code, episodes: int, seed: int
) -> tuple[Exam, list[str], int]:
    """The result, the skills' names, and the steps taken."""
    saved = robot.Robot(robot.read(folder))
    with lives.reopened(folder, config, code) as (setup, _):
        if setup.senses.codec.layout != saved.senses.codec.layout:
            raise InputError(f"The robot in {folder.path} was made for other observations or actions.")
        life = setup.session
        life.streams["evaluation"].bit_generator.state = Streams(seed)["assessment"].bit_generator.state
        exam = life.evaluator.measure("final", saved.brain, saved.policy, saved.repertoire, episodes)
        return exam, saved.repertoire.names, life.evaluator.history.steps


def film(folder: Folder, config: Config, code: Code, filming: Callable[[Driver], Any]) -> None:
    """A copy of the life goes on from its last checkpoint. Nothing in the folder changes."""
    with lives.reopened(folder, config, code, render_mode="rgb_array") as (setup, state):
        life, driver = setup.session, setup.drivers[0]
        driver.env = Captioned(driver.env, life)
        with filming(driver) as shoot:
            if state:
                life.load(state["session"])
            life.collector.watch, end = shoot, life.collector.steps + FILMED
            while life.collector.steps < end:
                life.play(end - life.collector.steps)


class Captioned(gym.Wrapper):
    """Adds to each picture what the robot is doing, and why."""

    def __init__(self, env: gym.Env[object, object], life: Life) -> None:
        super().__init__(env)
        self.life = life

    def render(self) -> Array:
        frame, intent = np.asarray(self.env.render(), np.uint8), self.life.intent
        picture = Image.fromarray(np.pad(frame, ((0, BANNER), (0, 0), (0, 0)), constant_values=255))
        words = f"{intent.doing}: {intent.what}, since {intent.why}" if intent else ""
        ImageDraw.Draw(picture).text((6, len(frame) + 5), words, "black", font_size=13)
        return np.asarray(picture)
