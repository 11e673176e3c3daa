"""The live parts of a run, and one turn of the loop that joins them."""

from collections import deque
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, cast

import jax
import numpy as np

from upslope.core.errors import InputError
from upslope.core.lesson import Array, Lesson
from upslope.core.protocols import Curriculum, Learner, OnPolicy
from upslope.numerics import replay
from upslope.numerics.blocks import blocks
from upslope.training.asking import Asker
from upslope.training.compute import jit
from upslope.training.evaluation import Evaluation, Evaluator
from upslope.training.hindsight import Copies, Hindsight
from upslope.training.rewards import Buyer, Moment, Purchases
from upslope.training.rounds import QUEUE, ROUND, Collector, Diverged, Finished, Round, round_ticks
from upslope.training.rounds import Counts as Counts
from upslope.training.rounds import Streams as Streams


@cache
def _digest(agent: Any) -> Any:
    return jit(agent.digest, donate_argnums=0)


@cache
def _value(learner: Learner) -> Any:
    return jit(learner.value)


@dataclass
class Session:
    learner: Learner
    agent: Any
    asker: Asker
    collector: Collector
    evaluator: Evaluator
    streams: Streams
    buyer: Buyer | None
    """None where every reward is free."""
    hindsight: Hindsight | None = None
    lessons: deque[Lesson] = field(default_factory=deque)
    ahead: int = 2
    """How many lessons to have ready: a little over what the last round took, so that none grows stale."""
    learnt_steps: int = 0
    episodes: int = 0
    rehearsed_queries: int = 0
    rehearsed_updates: int = 0
    notes: list[str] = field(default_factory=list)
    """From the curriculum, until the loop takes them."""

    @property
    def curriculum(self) -> Curriculum:
        return self.asker.curriculum

    @property
    def counts(self) -> Counts:
        steps, learnt = self.collector.steps, self.learnt_steps
        free = learnt + (self.hindsight.tally.made if self.hindsight else 0)
        queries = self.buyer.account.spent if self.buyer else free
        updates = self.learner.updates(learnt) + self.rehearsed_updates
        return Counts(steps, steps - learnt, queries + self.rehearsed_queries, updates)

    def charge(self, rehearsed: Counts) -> None:
        self.collector.charge(rehearsed.env_steps)
        self.rehearsed_queries += rehearsed.reward_queries
        self.rehearsed_updates += rehearsed.updates

    @property
    def environments(self) -> int:
        return self.learner.traits.environments

    def propose(self) -> int:
        """Fill the queue. Gives the most steps that the next round could take."""
        turns = "turns" in self.curriculum.needs
        while len(self.lessons) < (self.collector.idle if turns else self.ahead + self.environments - 1):
            self.lessons.append(self.asker.lesson())
        return ROUND + max((lesson.cost for lesson in self.lessons), default=0)

    def play(self, allowed: int) -> tuple[Round, Purchases | None]:
        """A round, with only the rewards that training may know. Raises `Diverged`."""
        ready, began, purchases = len(self.lessons), self.collector.steps, None
        noise, rollout = self._noise(), self.learner.traits.rollout
        ticks = (
            min(len(noise), rollout - self.learnt_steps // self.environments % rollout) if rollout else ROUND
        )
        played = self.collector.play(self.agent, self.lessons, noise, ticks, allowed)
        self._take(played.agent)
        self.learnt_steps += len(played.rows)
        self.episodes += len(played.finished)
        self.ahead = min(QUEUE, 2 + 3 * (ready - len(self.lessons)) // 2)
        copies = self._remember(played.finished)
        if self.buyer and len(played.rows):
            cut_short = allowed - (self.collector.steps - began) < self.environments and allowed < ROUND
            moment = Moment(
                self.collector.steps,
                self.learnt_steps,
                self.hindsight.tally.made if self.hindsight else 0,
                cut_short,
            )
            played, purchases = self.buyer.settle(played._replace(agent=self.agent), copies, moment)
            self.agent = played.agent
        if rollout and len(played.rows) and self.learnt_steps % (rollout * self.environments) == 0:
            batches = cast(OnPolicy, self.learner).batches(self.streams["learner"])
            self._take(_digest(self.buyer.agent if self.buyer else self.learner)(self.agent, batches))
        played = played._replace(finished=self._valued(played.finished))
        for finished in played.finished:
            self.ask("observe", finished.episode)
        return played, purchases

    def look(self, forced: bool = False) -> list[Evaluation]:
        steps, evaluator = self.collector.steps, self.evaluator
        wanted = evaluator.history.last_look < steps if forced else evaluator.due(steps, self.episodes)
        return evaluator.look(self.settled(), steps) if wanted else []

    def settled(self) -> Any:
        return self.learner.settled(self.agent.learner if self.buyer else self.agent)

    def ask(self, method: str, *arguments: Any) -> Any:
        return self.asker.ask(method, *arguments)

    def best_policy(self) -> Any:
        leaves, latest = self.evaluator.history.best, self.settled()
        return filled(latest, leaves, "The best policy") if leaves else latest

    def state(self) -> dict[str, Any]:
        return {
            "agent": [np.asarray(leaf) for leaf in jax.tree.leaves(self.agent)],
            "curriculum": self.ask("state"),
            "collector": self.collector.state(),
            "evaluator": self.evaluator.state(),
            "buyer": self.buyer and self.buyer.state(),
            "hindsight": self.hindsight and self.hindsight.state(),
            "streams": {name: rng.bit_generator.state for name, rng in self.streams.items()},
            "position": [list(self.lessons), self.ahead, self.learnt_steps, self.episodes],
            "rehearsed": [self.rehearsed_queries, self.rehearsed_updates],
        }

    def load(self, state: dict[str, Any]) -> bool:
        """False if the episode under way could not be rebuilt."""
        self.agent = filled(self.agent, state["agent"], "The checkpoint")
        self.ask("load", state["curriculum"])
        self.evaluator.load(state["evaluator"])
        if self.buyer:
            self.buyer.load(state["buyer"])
        if self.hindsight:
            self.hindsight.load(state["hindsight"])
        for name, saved in state["streams"].items():
            self.streams[name].bit_generator.state = saved
        lessons, self.ahead, self.learnt_steps, self.episodes = state["position"]
        self.lessons, (self.rehearsed_queries, self.rehearsed_updates) = deque(lessons), state["rehearsed"]
        return self.collector.load(state["collector"])

    def _noise(self) -> Array:
        ticks = round_ticks(self.learner)
        noise = self.learner.noise(self.streams["learner"], self.learnt_steps, self.episodes, ticks)
        if not self.buyer:
            return noise
        return np.concat([noise, self.buyer.rng.random((ticks, self.buyer.agent.model.draws), np.float32)], 1)

    def _valued(self, finished: list[Finished]) -> list[Finished]:
        if not finished:
            return []
        episodes = [each.episode for each in finished]
        seen = np.concat([episode.observations for episode in episodes], dtype=np.float32)
        masks = np.concat([cast(Array, episode.masks) for episode in episodes])
        pairs = zip(blocks(seen), blocks(masks), strict=True)
        values = np.concat(
            [_value(self.learner)(self.agent.policy, rows, legal) for (rows, _), (legal, _) in pairs]
        )
        parts = np.split(values, np.cumsum([episode.length + 1 for episode in episodes]))
        return [
            each._replace(episode=replace(each.episode, values=part))
            for each, part in zip(finished, parts, strict=False)
        ]

    def _take(self, agent: Any) -> None:
        self.agent = agent
        if not all(np.isfinite(leaf).all() for leaf in map(np.asarray, jax.tree.leaves(agent.policy))):
            raise Diverged

    def _remember(self, finished: list[Finished]) -> Copies | None:
        """Give the learner the episodes in hindsight. Where rewards are bought, theirs stay blank."""
        if not (self.hindsight and finished):
            return None
        copies, state = self.hindsight.retell(finished), self.agent.learner if self.buyer else self.agent
        rows = copies.rows
        if len(rows) and not self.buyer:
            rows = self.learner.layout.with_rewards(rows, copies.rewards(np.arange(len(rows))), bought=True)
        buffers = state.buffers._replace(relabelled=replay.extend(state.buffers.relabelled, rows))
        state = state._replace(buffers=buffers)
        self.agent = self.agent._replace(learner=state) if self.buyer else state
        return copies


def filled(template: Any, leaves: list[Any], source: str) -> Any:
    """A pytree like `template`, on the device, that holds copies of `leaves`."""
    expected, structure = jax.tree.flatten(template)
    if [np.shape(leaf) for leaf in leaves] != [np.shape(leaf) for leaf in expected]:
        raise InputError(
            f"{source} was made with another network or other settings, so its arrays do not fit."
        )
    return jax.tree.unflatten(structure, jax.device_put([np.array(leaf) for leaf in leaves]))
