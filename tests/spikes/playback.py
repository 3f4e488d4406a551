"""Plays recorded training to the check for spikes. Usage: playback.py FOLDER prints the figures."""

import bisect
import json
import lzma
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import simulator
from training_runs import FAULTS, HELD_OUT, TUNING

PLAYER = simulator.BUILD / "tests" / "spikes" / "player"
RECENT_STEPS = 128
SIZES = [2, 3, 5, 10]


class Spike(NamedTuple):
    step: int
    count: int
    module: int | None


class Trial(NamedTuple):
    fault: str
    size: float  # how many times its recent highest the loss or the gradient norm became
    is_caught: bool
    module: str | None


def line_of(row):
    return " ".join(map(str, row)) + "\n"


def play(lines):
    text = subprocess.run(PLAYER, input="".join(lines), text=True, capture_output=True, check=True)
    rows = (line.split() for line in text.stdout.splitlines())
    return [Spike(*(None if word == "-" else int(word) for word in row)) for row in rows]


def read(path):
    return json.loads(lzma.decompress(path.read_bytes()))


def size_of(row, before):
    loss = max(each[0] / each[1] for each in before)
    return max(row[0] / row[1] / loss, row[2] / max(each[2] for each in before))


def trials_of(recorded):
    lines = [*map(line_of, recorded["steps"])]
    for fault, step, row in recorded["trials"]:
        found = [each for each in play([*lines[: step - 1], line_of(row)]) if each.step == step]
        named = [recorded["modules"][each.module] for each in found if each.module is not None]
        size = size_of(row, recorded["steps"][: step - 1][-RECENT_STEPS:])
        yield Trial(fault, size, bool(found), named[0] if named else None)


def print_figures(folder, names):
    trials = []
    for name in names:
        recorded = read(folder / f"{name}.json.xz")
        warnings = play(map(line_of, recorded["steps"]))
        print(f"{name}: {len(recorded['steps'])} steps, warnings: {warnings}")
        trials += trials_of(recorded)
    for name, fault in FAULTS.items():
        own = [trial for trial in trials if trial.fault == name]
        modules = Counter(trial.module for trial in own if trial.is_caught)
        print(
            f"{name}: {modules.total()} of {len(own)} caught, "
            f"{modules[fault.module]} with the right module ({fault.module})"
        )
    for index, least in enumerate([0, *SIZES]):
        own = [trial for trial in trials if bisect.bisect(SIZES, trial.size) == index]
        print(
            f"from {least} times the highest: {sum(t.is_caught for t in own)} of {len(own)} caught"
        )


if __name__ == "__main__":
    for title, runs in (("Tuned on", TUNING), ("Held out", HELD_OUT)):
        print(f"\n{title}")
        print_figures(Path(sys.argv[1]), runs)
