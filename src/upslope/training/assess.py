"""`upslope evaluate`: a saved policy on fresh episodes of the target."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from upslope.core.declare import plain
from upslope.core.errors import InputError, cause
from upslope.core.files import replacing
from upslope.core.lesson import Array
from upslope.feedback import answers
from upslope.feedback.ledger import ASSESSMENT, Ledger
from upslope.feedback.oracle import RewardFunction
from upslope.interop import vetting
from upslope.interop.driver import Driver, SuccessFunction
from upslope.interop.make import Source
from upslope.interop.spaces import Codec
from upslope.interop.tasks import ApplyFunction
from upslope.numerics.networks import NetworkFactory
from upslope.training.config import Config
from upslope.training.folder import Folder, locked
from upslope.training.judge import Judge
from upslope.training.parts import Code, drive, make_feedback, make_oracle, make_player
from upslope.training.players import HostPlayer, Outcome
from upslope.training.policy import load
from upslope.training.rewards import predictor
from upslope.training.session import Streams, filled
from upslope.training.tables import Assignments, merged, nested

FILMED = 3
"""Episodes in a video."""
VIDEO_FORMATS = (".mp4", ".gif")
VIDEO_EXTRA = "Install the video extra, from Upslope's folder: pip install '.[video]'"


class Assessment(NamedTuple):
    episodes: int
    mean_return: float
    std_return: float
    success: float | None
    mean_length: float
    returns: list[float]
    video: str | None
    estimated: bool
    """The run had an oracle, and its reward model gave these scores."""
    queries: int
    """Rewards bought for them."""
    skills: dict[str, float] | None = None
    """In a life, each one's rate of success. `returns` are those rates, and `success` is the least."""


def evaluate(
    folder: str | Path,
    *,
    episodes: int = 100,
    video: str | Path | None = None,
    seed: int = 0,
    env: Source | None = None,
    set: Assignments = (),
    apply: str | ApplyFunction | None = None,
    oracle: str | RewardFunction | None = None,
    budget: int | None = None,
    network: NetworkFactory | None = None,
    success: SuccessFunction | None = None,
) -> Assessment:
    """Play a run's saved policy on the target, or on another `env` with its spaces.

    `set` takes the keys `env.…` and `target.…`.
    A run that had an oracle is scored by its reward model. Given `oracle` and `budget`, as many episodes as
    that many rewards pay for get true scores, and the answers join the run's ledger.
    """
    config = Folder(Path(folder)).read_config()
    if not 1 <= episodes <= 10**6 or seed < 0:
        raise InputError(
            f"--episodes is from 1 to 1,000,000 and --seed at least 0, not {episodes} and {seed}."
        )
    if config.names_code and not env:
        raise InputError(
            "This run used your own environment, which a folder cannot vouch for. "
            f"Name it again with --env {shlex.quote(config.environment)}"
        )
    if "apply" in config.own_code and not apply:
        raise InputError(
            f"This run set its tasks with your own code. Name it again: --apply {shlex.quote(config.apply)}"
        )
    if "success" in config.objects and not success:
        raise InputError(
            "This run had its own test of success. Pass it again: upslope.evaluate(…, success=…)."
        )
    if (oracle or budget is not None) and not (oracle and config.oracle and budget and budget > 0):
        raise InputError("--oracle and --budget N go together, with N above 0, for a run that had an oracle.")
    changes = nested(set)
    keywords, target = changes.pop("env", {}), plain(changes.pop("target", {}))
    if changes or not (isinstance(keywords, dict) and isinstance(target, dict)):
        raise InputError(
            "evaluate can set only the environment's keywords and the target, as in --set env.map=open."
        )
    config = config.changed(env=merged(config.env, keywords), target=config.target | target)
    if config.mode == "live":
        return _of_life(Folder(Path(folder)), config, Code(env or config.environment), episodes, seed, video)
    policy, code = (
        load(folder, network=network),
        Code(env or config.environment, success=success, oracle=oracle, apply=apply),
    )
    driver = drive(config, code, "evaluation step")
    if driver.codec.layout != policy.codec.layout:
        raise InputError(
            f"The policy in {folder} was made for other observations or actions than this environment's."
        )
    vetting.vet(driver)
    rng = Streams(seed)["assessment"]
    seeds = rng.integers(2**31, size=episodes).tolist()
    plays = list(zip(seeds, driver.tasks.target.spread(rng, episodes), strict=False))
    if video:
        filmed = HostPlayer(policy.learner, drive(config, code, "evaluation step", render_mode="rgb_array"))
        with _filming(Path(video), filmed.driver) as shoot:
            for each_seed, task in plays[:FILMED]:
                filmed.play(policy.weights, each_seed, task, shoot)
    player = make_player(config, policy.learner, driver)
    outcomes = [player.play(policy.weights, *each) for each in plays]
    estimated, queries = False, 0
    if config.oracle:
        outcomes, estimated, queries = _judged(
            Folder(Path(folder)), config, code, policy.codec, outcomes, budget
        )
    returns, successes, lengths, *_ = zip(*outcomes, strict=True)
    return Assessment(
        episodes=len(outcomes),
        mean_return=float(np.mean(returns)),
        std_return=float(np.std(returns)),
        success=None if all(each is None for each in successes) else successes.count(True) / len(outcomes),
        mean_length=float(np.mean(lengths)),
        returns=list(returns),
        video=str(video) if video else None,
        estimated=estimated,
        queries=queries,
    )


def _of_life(
    folder: Folder, config: Config, code: Code, episodes: int, seed: int, video: str | Path | None
) -> Assessment:
    from upslope.training.life.assess import examine, film

    if video:
        film(folder, config, code, partial(_filming, Path(video)))
    (found, competence), names, steps = examine(folder, config, code, episodes, seed)
    rates, skills = list(competence.values()), {names[slot]: rate for slot, rate in competence.items()}
    scores = found.mean_return, float(np.std(rates or 0)), found.success
    length = steps / found.episodes / max(1, len(rates))
    return Assessment(found.episodes, *scores, length, rates, str(video) if video else None, False, 0, skills)


def _judged(
    folder: Folder, config: Config, code: Code, codec: Codec, outcomes: list[Outcome], budget: int | None
) -> tuple[list[Outcome], bool, int]:
    """The scored outcomes, whether they are estimates, and the rewards bought."""
    _, model = make_feedback(config, codec)
    state = filled(
        model.start(np.random.default_rng(0)), folder.load("reward-model") or [], "The reward model"
    )
    ledger = Ledger(codec.layout, make_oracle(config, code, codec), {})
    judge = Judge(lambda rows: predictor(model, codec.layout)(state, rows).mean, ledger, ASSESSMENT)
    true, account, before = [], ledger.accounts[ASSESSMENT], 0
    if budget:
        with locked(folder.path):
            ledger.open(folder.path)
            judge.known = dict(answers.answered(answers.files(folder.path), codec.layout))
            before, account.prepaid = account.charged, {}
            account.cap = before + budget
            true = judge.verify(outcomes, share=1, at_least=1, steps=0)
    return true or list(map(judge.estimate, outcomes)), not true, account.charged - before


@contextmanager
def _filming(path: Path, driver: Driver) -> Iterator[Callable[[], None]]:
    """A function that adds the current frame to the video."""
    if path.suffix.lower() not in VIDEO_FORMATS or not path.parent.is_dir():
        raise InputError(
            f"--video takes a {' or '.join(VIDEO_FORMATS)} file in a folder that exists, not {path}."
        )
    try:
        import imageio_ffmpeg
    except ImportError:
        raise InputError(VIDEO_EXTRA) from None
    # Otherwise ffmpeg is started by a fork, which is unsafe beside JAX's threads.
    os.environ.setdefault("IMAGEIO_FFMPEG_NO_PREVENT_SIGINT", "1")
    driver.reset(0)
    height, width, _ = _frame(driver).shape
    gif = path.suffix.lower() == ".gif"
    options = {"codec": "gif", "pix_fmt_out": "rgb8", "quality": None} if gif else {}
    fps = driver.env.metadata.get("render_fps") or 30
    with replacing(path) as scratch:
        writer = imageio_ffmpeg.write_frames(
            str(scratch), (width, height), fps=fps, macro_block_size=2, ffmpeg_log_level="error", **options
        )
        writer.send(None)
        try:
            yield lambda: writer.send(_frame(driver))
        finally:
            writer.close()


def _frame(driver: Driver) -> Array:
    try:
        frame = np.ascontiguousarray(driver.env.render())
    except Exception as error:
        raise InputError(f"{driver.name} cannot render: {cause(error)}") from error
    if frame.ndim != 3 or frame.shape[2] != 3:
        raise InputError(f"{driver.name} gives no RGB picture from render() with render_mode='rgb_array'.")
    return frame.astype(np.uint8, copy=False)
