"""Runs the probes and the test suites on this machine's GPUs, and prints one table."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import table
from machine import ROOT, Machine, real_gpu
from table import Row

# Under ten minutes with start-up and the table.
DEFAULT_BUDGET_SECONDS = 560
REHEARSAL_GPUS = 2
CORES_PER_SUITE = 2
MAX_SUITES_AT_ONCE = 8
# Scenarios are many short processes, each of which waits for a real driver to start.
SCENARIO_PARTS = 3
# All passed, some failed, or every test of the file was skipped or deselected.
PYTEST_USUAL_STATUSES = (0, 1, 5)

TESTS = ROOT / "tests"
TORCH_COST = TESTS / "gpu" / "test_torch_cost.py"
PROBES = TESTS / "gpu" / "test_probes.py"
BANDWIDTH = TESTS / "gpu" / "test_bandwidth.py"
SIMULATOR_OWN = TESTS / "torch" / "test_simulator.py"


@dataclass
class Suite:
    """A test file, one of its equal parts, or one of its tests."""

    file: Path
    part: int = 0
    parts: int = 1
    test: str = ""

    @property
    def name(self):
        return f"{self.file.relative_to(ROOT)}{f'::{self.test}' if self.test else ''}"

    @property
    def selection(self):
        """For pytest. No test runs twice."""
        others = [] if self.test else SHOWPIECES
        return [self.name, *(f"--deselect={other.name}" for other in others)]

    @property
    def needs_torch(self):
        return self.file.parent.name == "torch" or self.file == TORCH_COST


# Whether the guard does its work at all: a NaN in PyTorch, and DeepSpeed's race.
SHOWPIECES = [
    Suite(
        TESTS / "torch" / "test_guard_origins.py",
        test="test_a_fully_masked_row_is_the_fault_of_the_softmax",
    ),
    Suite(
        TESTS / "torch" / "test_guard_deepspeed.py",
        test="test_the_race_is_an_error_that_names_both_lines[allgather-gpu]",
    ),
]


def stages():
    """The most telling come first, since the budget cuts from the end.

    The suites of a stage run side by side. What judges or measures by the clock runs alone.
    """
    return [[Suite(PROBES)], SHOWPIECES, [Suite(BANDWIDTH)], [Suite(TORCH_COST)], other_suites()]


def other_suites():
    for folder, parts in (("gpu", 1), ("scenarios", SCENARIO_PARTS), ("torch", 1)):
        for file in sorted((TESTS / folder).glob("test_*.py")):
            if file not in (PROBES, BANDWIDTH, TORCH_COST, SIMULATOR_OWN):
                yield from (Suite(file, part, parts) for part in range(parts))


def read_rows(records):
    """A check's last record stands, unless an earlier one was a failure."""
    rows = {}
    lines = records.read_text().splitlines(keepends=True) if records.exists() else []
    for row in (Row(**json.loads(line)) for line in lines if line.endswith("\n")):
        if row.check not in rows or rows[row.check].result != "FAILED":
            rows[row.check] = row
    return list(rows.values())


class Runner:
    def __init__(self, machine, options):
        self.machine = machine
        self.options = options
        self.deadline = time.monotonic() + options.budget
        self.running = set()

    def stop(self, process):
        """Its jobs are in its process group."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def stop_all(self, *_):
        self.deadline = time.monotonic()
        for process in list(self.running):
            self.stop(process)

    def run_pytest(self, suite, log, records):
        """Returns pytest's status, or None if the time ran out."""
        command = [sys.executable, TESTS / "gpu" / "recorder.py", self.machine.bundle, records]
        command += [",".join(self.machine.missing), f"{suite.part}/{suite.parts}"]
        command += [*suite.selection, "-v", "-k", self.options.only]
        with log.open("w") as output:
            process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=self.machine.environment(for_torch=suite.needs_torch),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.running.add(process)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(self.deadline - time.monotonic())
        self.stop(process)
        self.running.discard(process)
        status = process.wait()
        is_cut = status == -signal.SIGKILL and time.monotonic() >= self.deadline
        return None if is_cut else status

    def run(self, suite):
        name = suite.name
        if suite.needs_torch and "torch" in self.machine.missing:
            return [Row(name, "skipped", detail="needs torch")]
        if time.monotonic() >= self.deadline:
            return [Row(name, "cut", detail="not started")]
        print(f"gpu-check: {name}, part {suite.part + 1} of {suite.parts}\n", end="", flush=True)
        part = "first" if suite.test else suite.part + 1
        log = self.options.logs / f"{suite.file.parent.name}-{suite.file.stem}-{part}.log"
        records = log.with_suffix(".jsonl")
        status = self.run_pytest(suite, log, records)
        rows = read_rows(records)
        if status is None:
            return rows or [Row(name, "cut", detail="was starting")]
        if status not in PYTEST_USUAL_STATUSES and all(row.result != "FAILED" for row in rows):
            rows.append(Row(name, "FAILED", detail=f"pytest ended with {status}: see {log.name}"))
        return rows

    def run_all(self):
        """The table so far is on disk after each suite, in case the machine is taken away."""
        rows = []
        workers = len(os.sched_getaffinity(0)) // CORES_PER_SUITE
        with ThreadPoolExecutor(min(max(workers, 1), MAX_SUITES_AT_ONCE)) as pool:
            for stage in stages():
                for suite_rows in pool.map(self.run, stage):
                    rows += suite_rows
                    (self.options.logs / "table.txt").write_text(f"{table.render(rows)}\n")
        return rows


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="the folder that 'make gpu-check-bundle' made")
    parser.add_argument("--logs", type=Path, required=True, help="a folder for pytest's output")
    parser.add_argument("--budget", type=float, default=DEFAULT_BUDGET_SECONDS, help="in seconds")
    parser.add_argument("--only", default="", help="an expression for pytest's -k")
    parser.add_argument(
        "--rehearsal",
        type=int,
        nargs="?",
        const=REHEARSAL_GPUS,
        default=0,
        metavar="GPUS",
        help="try the checks themselves out on simulated GPUs",
    )
    options = parser.parse_args()
    if not (options.bundle / "built.txt").exists():
        parser.error(f"{options.bundle} is not a bundle: run 'make gpu-check-bundle'")
    options.logs = options.logs.resolve()
    return options


def main():
    started = time.monotonic()
    options = parse_options()
    options.logs.mkdir(parents=True, exist_ok=True)
    for stale in options.logs.glob("*-test_*.jsonl"):
        stale.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            machine = Machine(options.bundle.resolve(), Path(scratch), options.rehearsal)
        except real_gpu.NoGpuError as reason:
            sys.exit(f"no GPU: {reason}")
        runner = Runner(machine, options)
        signal.signal(signal.SIGINT, runner.stop_all)
        signal.signal(signal.SIGTERM, runner.stop_all)
        rows = runner.run_all()

    place = "the SIMULATOR" if machine.is_rehearsal else machine.gpus[0]
    summary = f"on {place}: {table.totals(rows)}, in {time.monotonic() - started:.0f} s"
    report = f"{machine.describe()}\n\n{table.render(rows)}\n\n{summary}\n"
    (options.logs / "table.txt").write_text(report)
    print(f"\n{report}logs: {options.logs}")
    results = {row.result for row in rows}
    if "cut" in results:
        print(f"The run is incomplete. Its budget was {options.budget:.0f} s; --budget sets it.")
    sys.exit(0 if results - {"skipped"} == {"passed"} else 1)


if __name__ == "__main__":
    main()
