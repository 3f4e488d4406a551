"""Trains each model in each precision and strategy, and lists what the guard says of it."""

import argparse
import fnmatch
import itertools
import math
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from trials import launcher
from trials.launcher import MODELS, OPTIMIZERS, OTHER_LOOPS, PRECISIONS, Launcher, Run, describe

STRATEGIES = ["alone", "ddp", "fsdp", "zero1", "zero2", "zero3", *OTHER_LOOPS]
CELLS = ["-".join(cell) for cell in itertools.product(MODELS, PRECISIONS, STRATEGIES)]
RANKS = 2
STEPS = 3
# Masks raise an alert at the start, and only the steps after it are sampled.
WATCHED_STEPS = 10
PERCENT = 100
# Just high enough for the model's first gradients to overflow.
SCALE_POWERS = {"mt5": 17, "llama": 19, "gpt2": 19, "convnet": 18}
PRELOADED = [*launcher.MODEL_MODULES, "torch.distributed.fsdp", "deepspeed"]


@dataclass
class Cell:
    name: str
    run: Run
    seconds: float
    sample: int | None

    def alarms(self, check):
        return [alarm for alarm in self.run.alarms if alarm["check"] == check]

    @property
    def steps(self):
        """An x for each step that was skipped, and a dot for each one taken."""
        taken = [] if self.run.failure else self.run.results[0]["taken"]
        return "".join("." if is_taken else "x" for is_taken in taken)

    def flaws(self):
        """Why silence would prove nothing."""
        if self.run.failure:
            yield self.run.failure
            return
        trains = not self.name.endswith("generate")
        for result in self.run.results:
            if not (result["weights_are_finite"] and all(map(math.isfinite, result["losses"]))):
                yield f"the job was not healthy: its losses were {result['losses']}"
            if result["has_met_bad_value"]:
                yield "the job met a bad value"
            if not result["weights_moved"] and trains:
                yield "the weights never changed"
        if ("x." in self.steps) != ("fp16" in self.name and trains):
            yield "steps must be skipped and then taken in fp16, and only there"
        if len(self.run.processes) != len(self.run.statuses):
            yield "not every rank was guarded"
        for process in self.run.processes:
            yield from blind_spots(process, len(self.run.statuses), self.sample)


def blind_spots(process, ranks, sample=None):
    coverage = process["coverage"]
    if process["gave_up"] or not process["finished"]:
        yield f"the guard did not see the job to its end: {process['gave_up']}"
    share = 1 if sample is None else sample / PERCENT
    if coverage["scans"] <= share * coverage["launches"] / 2:
        yield f"the guard made {coverage['scans']} scans for {coverage['launches']} launches"
    if ranks > 1 and coverage["collectives"] == 0:
        yield "the guard saw no collective"


def make_launcher(deepspeed):
    return Launcher(gpus=RANKS, modules=PRELOADED, search_path=[deepspeed])


def run_cell(runner, name, keep=None, sample=None):
    """In watch mode, if a sample is given."""
    model, precision, strategy = name.split("-")
    turn = MODELS.index(model) + PRECISIONS.index(precision) + STRATEGIES.index(strategy)
    optimizer = OPTIMIZERS[turn % len(OPTIMIZERS)]
    if (strategy, precision, optimizer) == ("fsdp", "fp16", "fused"):
        # PyTorch 2.10 raises: the sharded scaler's flag has a shape that fused AdamW refuses.
        optimizer = "foreach"
    options = {} if sample is None else {"GUARD_MODE": "watch", "GUARD_SAMPLE": sample}
    strategy, loop = ("alone", strategy) if strategy in OTHER_LOOPS else (strategy, "train")
    start = time.monotonic()
    run = runner.run(
        "train.py",
        model,
        precision,
        strategy,
        f"--optimizer={optimizer}",
        f"--scale-power={SCALE_POWERS[model]}",
        f"--steps={STEPS if sample is None else WATCHED_STEPS}",
        f"--loop={loop}",
        "--redo-skipped",
        ranks=1 if strategy == "alone" else RANKS,
        keep=keep and keep / name,
        **options,
    )
    return Cell(name, run, time.monotonic() - start, sample)


def print_cell(cell):
    scans = sum(process["coverage"]["scans"] for process in cell.run.processes)
    notes = ", ".join(sorted({note["kind"] for note in cell.run.with_severity("note")})) or "none"
    print(f"{cell.name:20} {cell.steps:10} {scans:6} scans {cell.seconds:4.0f} s  notes: {notes}")
    if cell.sample is not None:
        alerts = [process["coverage"]["alerts"] for process in cell.run.processes]
        left_out = [process["coverage"]["unsampled_ops"] for process in cell.run.processes]
        print(f"    by rank, alerts: {alerts}, ops outside the sample: {left_out}")
    for flaw in cell.flaws():
        print(f"    VOID: {flaw}")
    for alarm in cell.alarms("value"):
        print(f"    VALUE: {describe(alarm)}")
    sys.stdout.flush()


def print_totals(cells):
    rows = []
    for strategy in [*STRATEGIES, "all"]:
        group = [cell for cell in cells if strategy in ("all", cell.name.split("-")[-1])]
        rows.append(
            [
                strategy,
                len(group),
                sum(any(cell.flaws()) for cell in group),
                sum(cell.steps.count("x") for cell in group),
                sum(len(cell.alarms("value")) for cell in group),
                sum(len(cell.alarms("order")) for cell in group),
            ]
        )
    print()
    heading = ["", "Cells", "Void", "Skipped steps", "Value alarms", "Order alarms"]
    launcher.print_table(heading, rows)
    for cell in cells:
        for alarm in cell.alarms("order"):
            print(f"ORDER: {cell.name}: {describe(alarm)}")


def main():
    parser = argparse.ArgumentParser(prog="make healthy ARGS=", description=__doc__)
    parser.add_argument("cells", nargs="*", help="such as llama-fp16-zero3, or a part: fp16-zero")
    parser.add_argument("--deepspeed", type=Path, required=True, help="a folder that holds it")
    parser.add_argument(
        "--watch",
        type=int,
        choices=range(PERCENT + 1),
        metavar="SAMPLE",
        help=f"train {WATCHED_STEPS} steps in watch mode, with this GUARD_SAMPLE",
    )
    launcher.add_common_flags(parser, RANKS)
    arguments = parser.parse_args()
    chosen = set()
    for pattern in arguments.cells or ["*"]:
        matches = fnmatch.filter(CELLS, f"*{pattern}*")
        if not matches:
            parser.error(f"no cell matches {pattern}: cells are named like {CELLS[-1]}")
        chosen.update(matches)

    cells = []
    with make_launcher(arguments.deepspeed) as runner:
        names = sorted(chosen, key=CELLS.index)
        for cell in launcher.in_parallel(
            lambda name: run_cell(runner, name, arguments.keep, arguments.watch),
            names,
            arguments.jobs,
        ):
            print_cell(cell)
            cells.append(cell)
    print_totals(cells)
    if any(any(cell.flaws()) or cell.alarms("value") for cell in cells):
        sys.exit("a cell was void or raised a value alarm")


if __name__ == "__main__":
    main()
