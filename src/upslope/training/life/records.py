"""The records of a life: what it did, its competence, its drives, and a portrait of it as it is now."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from upslope.autonomy.behaviour import mix_weights
from upslope.autonomy.settings import LEARNT
from upslope.core.files import inert, write_text
from upslope.core.lesson import Array
from upslope.training.life.exams import Exam
from upslope.training.life.robot import reading
from upslope.training.life.session import Deed, Life
from upslope.training.records import EPISODES, EVALUATIONS, Table

PORTRAIT = "life.json"
GRID, SURVEYED = (36, 24), 8000
"""Cells of a map, and the most remembered steps from which it is drawn."""
HEADERS = {
    "episodes": (*EPISODES, "doing", "what", "why"),
    "evaluations": EVALUATIONS,
    "competence": ("env_steps", "kind", "skill", "success", "true", "reach"),
    "drives": ("env_steps", "drive", "steps", "mean", "worst", "at_limit"),
}


class LifeRecords:
    def __init__(self, folder: Path, life: Life, extent: tuple[float, float] | None) -> None:
        """`extent` is the size of the floor plan, if there is one."""
        self.folder, self.life, self.extent = folder, life, extent
        self.tables = {name: Table(folder / f"{name}.csv", header) for name, header in HEADERS.items()}
        self.latest: dict[int, float] = {}

    def add_round(self, deeds: list[Deed]) -> None:
        life = self.life
        for number, deed in enumerate(deeds, life.episodes - len(deeds) + 1):
            ended, (doing, what, why, *_) = int(deed.bouts[-1].ended), deed.intent
            total, success = (
                (None, None) if deed.total is None else (f"{deed.total:.4f}", int(bool(deed.success)))
            )
            row = (
                number,
                deed.steps,
                "here",
                0,
                deed.length,
                total,
                ended,
                success,
                None,
                doing,
                inert(what),
                why,
            )
            self.tables["episodes"].waiting.append(row)
        seen = np.concat([bout.seen[1:] for deed in deeds for bout in deed.bouts])
        for name, drive in life.drives.items():
            levels = drive.urgency(seen)
            found = len(seen), f"{levels.mean():.4f}", f"{levels.max():.4f}", int((levels >= 1).sum())
            self.tables["drives"].waiting.append((life.collector.steps, inert(name), *found))

    def add_exam(self, exam: Exam, seconds: float) -> None:
        life, found = self.life, exam.evaluation
        results = found.kind, found.episodes, found.mean_return, found.success, int(found.estimated)
        self.tables["evaluations"].waiting.append((*life.counts, round(seconds, 3), *results))
        self.latest |= exam.competence
        for slot, success in exam.competence.items():
            true, share = (
                life.evaluator.trials.true(life.repertoire, slot),
                life.repertoire.practice[slot].share,
            )
            row = found.kind, inert(life.repertoire.names[slot]), success, int(true), f"{share:.3f}"
            self.tables["competence"].waiting.append((life.collector.steps, *row))

    def flush(self) -> Any:
        """Write the tables, and give the state that `load` takes."""
        for table in self.tables.values():
            table.flush()
        return [[(table.size, table.checksum) for table in self.tables.values()], self.latest]

    def load(self, state: Any) -> None:
        marks, self.latest = state
        for table, mark in zip(self.tables.values(), marks, strict=True):
            table.rewind(*mark)

    def write_portrait(self) -> None:
        life, repertoire = self.life, self.life.repertoire
        steps, states = life.memory.sample(SURVEYED)
        places = states[:, :2].astype(float)
        box = [[0, size] for size in self.extent] if self.extent else _around(places)
        begins = reading(life.brain, life.policy, steps.after, steps.mask > 0).begins

        def counted(weights: Array | None) -> Any:
            return np.histogramdd(places, GRID, box, weights=weights)[0].astype(int).tolist()

        skills = [
            {
                "name": skill.name,
                "origin": skill.origin,
                "about": skill.about or " then ".join(skill.sequence),
                "status": repertoire.status(slot),
                "verdict": practice.verdict,
                "attempts": practice.attempts,
                "steps": practice.steps,
                "competence": self.latest.get(slot),
                "true": life.evaluator.trials.true(repertoire, slot),
                "begins": None if skill.sequence else counted(begins[:, slot]),
                "states": None if skill.states is None else skill.states.astype(float).round(3).tolist(),
            }
            for slot, (skill, practice) in enumerate(zip(repertoire.skills, repertoire.practice, strict=True))
        ]
        mix = dict(zip(LEARNT, mix_weights(life.behaviour.mood.yields).round(3).tolist(), strict=True))
        portrait = {"plan": bool(self.extent), "box": box, "visits": counted(None)}
        portrait |= {"mix": mix if life.settings.explorer == "mix" else {}, "skills": skills}
        write_text(self.folder / PORTRAIT, json.dumps(portrait, separators=(",", ":")))


def _around(places: Array) -> list[list[float]]:
    if not len(places):
        return [[0, 1], [0, 1]]
    margin = np.where(np.ptp(places, axis=0), 0.03 * np.ptp(places, axis=0), 0.5 + 1e-6 * abs(places[0]))
    return list(np.column_stack([places.min(0) - margin, places.max(0) + margin]).tolist())
