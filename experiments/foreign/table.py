"""The table of docs/results.md, from results.csv and sb3.csv: medians, with the range over seeds.

python experiments/foreign/table.py
"""

import csv
import math
import tomllib
from collections import defaultdict
from pathlib import Path
from statistics import median

import cyclopts

HERE = Path(__file__).parent
ARMS = {"none": "`none`", "auto": "`auto`", "sb3": "SB3"}


def spread(values, show):
    low, middle, high = (show(pick(values)).replace("-", "−") for pick in (min, median, max))
    return middle if low == high else f"{middle} [{low}{' to ' if '−' in low else '–'}{high}]"


def thousands(steps):
    return "?" if steps == math.inf else f"{steps / 1000:.1f}"


def score(value):
    return f"{value:,.{0 if abs(value) >= 20 else 1 if abs(value) >= 1 else 2}f}"


def main(experiment: Path = HERE):
    plan = tomllib.loads((experiment / "study.toml").read_text())
    runs = defaultdict(list)
    for name in ("results.csv", "sb3.csv"):
        for row in csv.DictReader((experiment / name).read_text().splitlines()):
            runs[row["environment"], row.get("arm", "sb3")].append(row)
    heads = ["seeds"] + [f"{arm}: {what}" for what in ("steps", "return") for arm in ARMS.values()]
    print("| task | cap |", " | ".join(heads), "|\n" + "|---" * (2 + len(heads)) + "|")
    for task in plan["environments"]:
        arms = [runs[task["name"], arm] for arm in ARMS]
        cells = [", ".join(dict.fromkeys(str(len(arm)) for arm in arms))]
        steps = [[float(run["steps_to_solve"] or "inf") for run in arm] for arm in arms]
        cells += [spread(each, thousands) if min(map(min, steps)) < math.inf else "" for each in steps]
        cells += [spread([float(run["final_return"]) for run in arm], score) for arm in arms]
        print(f"| {task['name']} | {(plan | task)['steps'] // 1000} |", " | ".join(cells), "|")


if __name__ == "__main__":
    cyclopts.run(main)
