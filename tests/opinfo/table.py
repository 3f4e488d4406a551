"""Prints the guard's score on PyTorch's OpInfo database, and fails if it falls short."""

import argparse
import json
import re
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import guarded

JOB = Path(__file__).with_name("job.py")
PYTHON_PATH = [guarded.ROOT / ".deps/opinfo/site", guarded.BUILD / "lib/guard/python"]
LEAST_SHARE = 0.98
H100 = 90
SHOWN_NAMES = 8
LIBRARIES = ("cublas", "cudnn")
PYTORCHS = "2at6native"


@dataclass
class Score:
    skipped: dict = field(default_factory=lambda: defaultdict(list))
    raced: list = field(default_factory=list)
    missed_races: list = field(default_factory=list)
    false_alarms: list = field(default_factory=list)
    planted: list = field(default_factory=list)
    missed_nans: list = field(default_factory=list)


def run_batch(python, first, stride, runs_kernels):
    """Returns each operator's last line, and the findings."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        executing = {
            "SIM_KERNELS": "run",
            "SIM_TOUCH_LOG": folder / "touches",
            "SIM_PLANT": folder / "plant",
        }
        outcome = guarded.run(
            [python, JOB, folder / "outcomes", str(first), str(stride)],
            schedule="eager",
            check=False,
            PYTHONPATH=":".join(map(str, PYTHON_PATH)),
            PYTORCH_KERNEL_CACHE_PATH=folder,
            **(executing if runs_kernels else {"SIM_KERNELS": "skip", "SIM_ARCH": H100}),
        )
        assert (folder / "outcomes").exists(), outcome.stderrs[0]
        lines = map(json.loads, (folder / "outcomes").read_text().splitlines())
        return list({line["index"]: line for line in lines}.values()), outcome.alarms


def alarms_in(alarms, place):
    def is_there(access):
        return any(frame.startswith(f"{place}:") for frame in access["stack"])

    return [alarm for alarm in alarms if any(map(is_there, alarm["accesses"]))]


def names_the_launch(finding, kernel):
    origin = finding["accesses"][0]
    name = re.match(r"\w*", origin["op"]).group()
    # A library's kernel goes by the name of its call.
    is_launch = name in kernel or (name.startswith(LIBRARIES) and PYTORCHS not in kernel)
    is_known = finding["kind"] not in ("first-seen", "unwritten")
    return is_known and is_launch and finding["operator"] is not None


def add_operator(score, operator, alarms):
    name = operator["name"]
    if "skipped" in operator:
        score.skipped[operator["skipped"]].append(name)
        return
    score.raced.append(name)
    races = [each for each in alarms_in(alarms, f"race:{name}") if each["check"] == "order"]
    if not any(race["severity"] == "error" for race in races):
        score.missed_races.append(f"{name} (a warning)" if races else name)
    score.false_alarms += [
        f"{name} ({each['kind']})" for each in alarms_in(alarms, f"fixed:{name}")
    ]
    if operator.get("planted"):
        score.planted.append(name)
        found = alarms_in(alarms, f"nan:{name}")
        if not any(names_the_launch(each, operator["planted"]) for each in found):
            told = [f"{each['kind']} at {each['accesses'][0]['op']}" for each in found]
            score.missed_nans.append(f"{name} ({', '.join(told)})")


def measure(python, *, first=0, stride=1, runs_kernels=True):
    score = Score()
    while True:
        operators, alarms = run_batch(python, first, stride, runs_kernels)
        for operator in operators:
            add_operator(score, operator, alarms)
        if operators[-1]["is_last"]:
            return score
        first = operators[-1]["index"] + stride


def print_share(title, tried, missed):
    """Returns whether it is enough."""
    found = len(tried) - len(missed)
    print(f"{title}: {found} of {len(tried)} ({found / len(tried):.1%})", *missed, sep="\n  ")
    return found >= LEAST_SHARE * len(tried)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True)
    parser.add_argument("--no-kernels", action="store_true", help="for a build without PTX")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--stride", type=int, default=1)
    options = parser.parse_args()
    score = measure(
        options.python,
        first=options.first,
        stride=options.stride,
        runs_kernels=not options.no_kernels,
    )
    for reason, names in score.skipped.items():
        print(f"Left out, since it {reason}: {len(names)}", *names[:SHOWN_NAMES], "...")
    is_enough = print_share("The race is an error", score.raced, score.missed_races)
    if not options.no_kernels:
        is_enough &= print_share("The NaN is traced", score.planted, score.missed_nans)
    print(f"Alarms in fixed forms: {len(score.false_alarms)}", *score.false_alarms, sep="\n  ")
    sys.exit(not is_enough or bool(score.false_alarms))


if __name__ == "__main__":
    main()
