"""Sets the guard's finding beside what DebugUnderflowOverflow prints on the CPU."""

import argparse
import math
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from trials.launcher import Launcher, describe, print_table

MODELS = ["mt5-projection", "mt5-product", "google/flan-t5-small"]
PRETRAINED_SECONDS = 3600
MODULE_LINE = re.compile(r" {18}(\S*) (\w+)")
TENSOR_LINE = re.compile(r" *(\S+) +(\S+) (weight|input\[0\]|output)")
# It prints three digits, and the two sides round their sums differently.
RELATIVE_TOLERANCE = 0.01
# The least element of a result is what a cancellation left, so its error is that of its terms.
FP16_ROUNDING = 2**-11


@dataclass
class Module:
    """One of DebugUnderflowOverflow's frames."""

    path: str
    class_name: str
    ranges: dict = field(default_factory=dict)


@dataclass
class Row:
    module: str
    role: str
    expected: tuple
    tensor: dict

    @property
    def found(self):
        """As PyTorch's min and max would have it."""
        if self.tensor["nan"]:
            return math.nan, math.nan
        return self.tensor["abs_min"], math.inf if self.tensor["inf"] else self.tensor["abs_max"]

    @property
    def agrees(self):
        if any(map(math.isnan, self.expected + self.found)):
            return all(map(math.isnan, self.expected + self.found))
        cancellation = 0 if self.role == "weight" else FP16_ROUNDING * self.tensor["abs_max"]
        return all(
            math.isclose(expected, found, rel_tol=RELATIVE_TOLERANCE, abs_tol=slack)
            for expected, found, slack in zip(
                self.expected, self.found, (cancellation, 0), strict=True
            )
        )


@dataclass
class Comparison:
    named: Module
    finding: dict
    rows: list
    cpu_loss: float
    loss: float
    seconds: float

    @property
    def origin(self):
        return self.finding["accesses"][0]

    @property
    def names_the_same(self):
        return is_within(self.origin["module"], self.named.path)

    @property
    def names_the_caller(self):
        """For an op between two modules, DebugUnderflowOverflow can only name the second."""
        was_handed_inf = math.isinf(self.named.ranges["input"][1])
        return was_handed_inf and self.named.path.rpartition(".")[0] == self.origin["module"]


def is_within(path, outer):
    return f"{path}.".startswith(f"{outer}.")


def parse_modules(text):
    modules = []
    for line in text.partition("Detected inf/nan")[2].splitlines():
        if heading := MODULE_LINE.fullmatch(line):
            modules.append(Module(*heading.groups()))
        elif tensor := TENSOR_LINE.fullmatch(line):
            least, most, role = tensor.groups()
            if least not in ("None", "not"):
                modules[-1].ranges[role.removesuffix("[0]")] = float(least), float(most)
    return modules


def tensors_of(frames, role):
    return [tensor for frame in frames for tensor in frame["tensors"] if tensor["role"] == role]


def pair_up(modules, frames):
    """Each innermost module that both sides show whole. The oldest of the guard's may be cut."""
    for module in modules:
        own = [frame for frame in frames if is_within(frame.get("module"), module.path)]
        if own and frames[0] not in own and all(frame["module"] == module.path for frame in own):
            ends = {"weight": 0, "input": 0, "output": -1}
            for role, expected in module.ranges.items():
                tensors = tensors_of(own, role)
                if not tensors:
                    raise RuntimeError(f"the guard shows no {role} for {module.path}")
                yield Row(module.path, role, expected, tensors[ends[role]])


def choose_finding(run):
    """The one alarm, or else the first note about an fp16 value that did no harm."""
    if len(run.alarms) == 1:
        return run.alarms[0]
    notes = [
        note
        for note in run.findings
        if note["kind"] == "harmless"
        and any(tensor["dtype"] == "fp16" for tensor in tensors_of(note["frames"][-1:], "output"))
    ]
    if run.alarms or not notes:
        shown = "\n".join(map(describe, run.findings))
        raise RuntimeError(f"no single finding shows the overflow:\n{shown}")
    return min(notes, key=lambda note: note["frames"][-1]["index"])


def compare(launcher, model, keep=None, seconds=None):
    reference = launcher.run("overflow.py", model, "cpu")
    start = time.monotonic()
    run = launcher.run("overflow.py", model, "cuda", keep=keep, seconds=seconds)
    elapsed = time.monotonic() - start
    if reference.failure or run.failure:
        raise RuntimeError(reference.failure or run.failure)
    modules = parse_modules(reference.outputs[0])
    if not modules:
        raise RuntimeError(f"{model} does not overflow on the CPU")
    finding = choose_finding(run)
    rows = list(pair_up(modules, finding["frames"]))
    losses = reference.results[0]["loss"], run.results[0]["loss"]
    comparison = Comparison(modules[-1], finding, rows, *losses, elapsed)
    if comparison.names_the_caller:
        output = tensors_of(finding["frames"], "output")[-1]
        rows.append(Row(modules[-1].path, "input", modules[-1].ranges["input"], output))
    return comparison


def print_comparison(model, comparison):
    named, origin = comparison.named, comparison.origin
    print(
        f"\n{model}: loss {comparison.cpu_loss} on the CPU, and {comparison.loss} under the guard"
    )
    print(f"DebugUnderflowOverflow: {named.path} {named.class_name}")
    print(f"the guard:              {origin['module']} {origin['class']}")
    print(f"the guarded run took {comparison.seconds:.0f} s")
    print(describe(comparison.finding))
    rows = [
        [row.module, row.role, *(f"{value:.2e}" for value in row.expected + row.found), row.agrees]
        for row in comparison.rows
    ]
    print_table(["Module", "Tensor", "Its min", "Its max", "Our min", "Our max", "Agree"], rows)


def main():
    parser = argparse.ArgumentParser(prog="make overflow ARGS=", description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=f"default: {' '.join(MODELS)}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keeps the guard's logs")
    arguments = parser.parse_args()
    differing = []
    with Launcher() as launcher:
        for model in arguments.models:
            keep = arguments.keep and arguments.keep / model
            try:
                comparison = compare(launcher, model, keep, PRETRAINED_SECONDS)
            except RuntimeError as reason:
                print(f"\n{model}: {reason}")
                differing.append(model)
                continue
            print_comparison(model, comparison)
            is_named = comparison.names_the_same or comparison.names_the_caller
            if not (is_named and comparison.rows and all(row.agrees for row in comparison.rows)):
                differing.append(model)
    if differing:
        sys.exit(f"the two differ on {', '.join(differing)}")


if __name__ == "__main__":
    main()
