"""The one place where rewards are paid for."""

import os
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from upslope.core.errors import InputError
from upslope.core.lesson import Array
from upslope.core.transition import Layout
from upslope.feedback import answers
from upslope.feedback.answers import Answer, Question
from upslope.feedback.oracle import Oracle

TRAINING, EVALUATION, ASSESSMENT = "training", "evaluation", "evaluate"
"""What a reward can be bought for. The last is `upslope evaluate`, which brings a budget of its own."""
BLOCK = 4096
"""Files take room on a disk in pieces of about this many bytes."""


@dataclass
class Account:
    cap: float = 0
    charged: int = 0
    """Every transition that was put to the oracle, answered or not."""
    prepaid: dict[Question, list[float]] = field(default_factory=dict)
    """Answers bought after the checkpoint that this run resumed from, which it has yet to ask for again."""

    @property
    def spent(self) -> int:
        """As an unbroken run would count it at this point."""
        return self.charged - sum(map(len, self.prepaid.values()))

    @property
    def left(self) -> float:
        return self.cap - self.spent

    def take(self, question: Question) -> float:
        """A prepaid answer, or NaN."""
        if question not in self.prepaid:
            return np.nan
        reward = self.prepaid[question].pop(0)
        if not self.prepaid[question]:
            del self.prepaid[question]
        return reward

    def credit(self, answer: Answer) -> None:
        self.prepaid.setdefault(answer.question, []).append(answer.reward)

    def waiting(self) -> list[Answer]:
        return [Answer(question, reward) for question, rewards in self.prepaid.items() for reward in rewards]


class Ledger:
    """Holds each purpose to its cap. A request is on disk before it is made, and an answer before it is used.

    With no oracle, the environment's rewards stand in. They cost nothing, so resuming takes them again.
    """

    def __init__(self, layout: Layout, oracle: Oracle | None, caps: dict[str, float]) -> None:
        self.layout, self.oracle = layout, oracle
        self.accounts = defaultdict(Account, {purpose: Account(cap) for purpose, cap in caps.items()})
        self.guard: Callable[[], AbstractContextManager[None]] = nullcontext
        """Entered around each call of the oracle, before anything is charged."""
        self.mirror: Callable[[int, bytes], None] | None = None
        """Given the offset and the bytes of each write under an oracle, to keep them elsewhere too."""
        self.checksum = 0
        """Of the whole file."""

    def open(self, folder: Path, state: Any = None) -> None:
        """Take up the file, as of a checkpoint's `state` if there is one, and credit what was paid since."""
        # Upslope 0.1.0 saved no checksum.
        self.path, (size, saved, *checksum) = folder / answers.FILE, state or (0, {})
        if size and not self.path.exists():
            raise InputError(f"{self.path} is missing, with all that the run has bought. Put it back.")
        self.path.touch()
        data = self.path.read_bytes()
        if size and (data[size - 1 : size] != b"\n" or checksum not in ([], [zlib.crc32(data[:size])])):
            raise InputError(
                f"{self.path} has changed since the last checkpoint. Put back the file as it was, "
                "or start a new run from it with --answers."
            )
        for purpose, (charged, waiting) in saved.items():
            self.accounts[purpose].charged = charged
            for question, reward in waiting:
                self.accounts[purpose].credit(Answer(Question(*question), reward))
        if self.oracle:
            self._mend(data)
        else:
            os.truncate(self.path, size)
        self.checksum = zlib.crc32(self.path.read_bytes())
        for purpose, entry in answers.read(self.path, self.layout, size):
            if isinstance(entry, Answer):
                self.accounts[purpose].credit(entry)
            else:
                self.accounts[purpose].charged += entry

    def buy(
        self, purpose: str, questions: list[Question], steps: int, stand_in: Array | None = None
    ) -> Array:
        """A reward for each question, in order until the cap is reached, and NaN for the rest."""
        account = self.accounts[purpose]
        rewards = np.array([account.take(question) for question in questions])
        unpaid = np.flatnonzero(np.isnan(rewards))
        unpaid = unpaid[: int(np.clip(account.cap - account.charged, 0, len(unpaid)))]
        size = self.oracle.batch if self.oracle else len(questions)
        for batch in (unpaid[start : start + size] for start in range(0, len(unpaid), size or 1)):
            asked = [questions[index] for index in batch]
            with self.guard() if self.oracle else nullcontext():
                rewards[batch] = self._pay(
                    purpose, asked, steps, None if stand_in is None else stand_in[batch]
                )
        return rewards

    def state(self) -> Any:
        with self.path.open("rb+") as file:
            os.fsync(file.fileno())
        saved = {
            purpose: [account.charged, [[tuple(question), reward] for question, reward in account.waiting()]]
            for purpose, account in self.accounts.items()
        }
        return [self.path.stat().st_size, saved, self.checksum]

    def _pay(self, purpose: str, asked: list[Question], steps: int, stand_in: Array | None) -> Array:
        with self._room_for(purpose, asked, steps) if self.oracle else nullcontext():
            self._write([answers.request_line(purpose, steps, len(asked))])
            self.accounts[purpose].charged += len(asked)
            given = self.oracle.ask(asked, steps) if self.oracle else np.asarray(stand_in)
        sound = np.abs(given) <= answers.LARGEST
        self._write([Answer(asked[i], float(given[i])).line(purpose, steps) for i in np.flatnonzero(sound)])
        if self.oracle and not sound.all():
            row = int(sound.argmin())
            what = f"{given[row]:g}".replace("nan", "NaN").replace("inf", "infinity")
            raise self.oracle.fault(f"it returned {what} in row {row} of {len(asked)}", steps)
        return given

    @contextmanager
    def _room_for(self, purpose: str, asked: list[Question], steps: int) -> Iterator[None]:
        """Hold the room that the answers will take, so that a full disk is found before they are paid for."""
        size = sum(len(Answer(question, -answers.LARGEST).line(purpose, steps)) for question in asked)
        with tempfile.TemporaryFile(dir=self.path.parent) as room:
            room.write(bytes(size + BLOCK))
            room.flush()
            yield

    def _mend(self, data: bytes) -> None:
        """End the file with a whole line, so that the next one can follow."""
        last = data.rpartition(b"\n")[2]
        if answers.torn(last.decode(errors="replace")):
            os.truncate(self.path, len(data) - len(last))
        else:
            self._write(["\n"])

    def _write(self, lines: list[str]) -> None:
        data = "".join(lines).encode()
        with self.path.open("ab") as file:
            offset = file.tell()
            file.write(data)
            if self.oracle:
                file.flush()
                os.fsync(file.fileno())
        self.checksum = zlib.crc32(data, self.checksum)
        if self.oracle and self.mirror:
            self.mirror(offset, data)
