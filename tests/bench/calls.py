"""The guard's host time and memory, measured from C on the simulator. See docs/figures.md."""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field

import guarded
from bench.contenders import SCAN_STAND_IN

PROGRAMS = guarded.BUILD / "tests" / "bench"
MODEL = {"TENSORS": 200, "STREAMS": 2, "SIDE_BY_SIDE": 0}
NO_KERNELS = {"SIM_KERNELS": "skip", "SIM_STAND_INS": SCAN_STAND_IN}
NO_SCANS = {"GUARD_MODE": "watch", "GUARD_SAMPLE": 0}
GROWTH = 10
ROUNDS = 200
STARTS = 300
LONGEST_JOB_SECONDS = 3600
MEGABYTE = 1e6
MILLISECOND = 1e6


@dataclass
class LongJob:
    title: str
    kinds: set = field(default_factory=set)  # of the findings that it must give
    variables: dict = field(default_factory=lambda: NO_KERNELS)


LONG_JOBS = {
    "steps": LongJob("waiting after each step"),
    "no_waits": LongJob("never waiting"),
    "new_handles": LongJob("a new thread, streams and event in each step"),
    "races": LongJob("a race in each step", {"read-before-write", "write-during-read"}),
    "nan": LongJob("a NaN that circulates", {"nan"}, {"SIM_KERNELS": "run"}),
}


WIDE_JOBS = {
    "streams": (10_000, "live streams, each with an event"),
    "stacks": (200_000, "call stacks"),
    "communicators": (20_000, "short-lived communicators"),
}


def run(program, scenario=None, **variables):
    command = [PROGRAMS / program, scenario or program]
    return guarded.run(command, schedule="eager", **{**MODEL, **variables})


def require_all_work_done(outcome):
    (process,) = outcome.processes
    coverage = process["coverage"]
    if process["gave_up"] or coverage["skipped_scans"] or not coverage["launches"]:
        sys.exit(f"no figures: the guard did not do all its work: {process}")


def launch_time(**variables):
    outcome = run("launch_time", ROUNDS=ROUNDS, **NO_KERNELS, **variables)
    if variables.get("guard", True):
        require_all_work_done(outcome)
    return outcome.results[0]


def added_time(sizes, mode, repeats):
    pairs = [
        (launch_time(guard=False, **sizes), launch_time(**sizes, **mode)) for _ in range(repeats)
    ]
    bare, under_guard = (min(column) for column in zip(*pairs, strict=True))
    return bare, under_guard - bare


def print_launch_times(repeats):
    cases = {
        "no scan": ({}, NO_SCANS),
        f"no scan, {GROWTH} times the tensors": ({"TENSORS": GROWTH * MODEL["TENSORS"]}, NO_SCANS),
        f"no scan, {GROWTH} times the streams": ({"STREAMS": GROWTH * MODEL["STREAMS"]}, NO_SCANS),
        "full, with the launch of its scan": ({}, {"GUARD_MODE": "full"}),
    }
    for side_by_side, arrangement in enumerate(["taking turns", "side by side"]):
        print(f"Host time of a launch from C, streams {arrangement}, kernels not executed:")
        first = None
        for title, (sizes, mode) in cases.items():
            bare, added = added_time({**sizes, "SIDE_BY_SIDE": side_by_side}, mode, repeats)
            first = first or added
            figures = f"{bare:5} ns bare, {added:5} ns added ({added / first:.2f} times)"
            print(f"  {title:46} {figures}", flush=True)


def endure(name, ops):
    """The job's outcome, whose result is its peak memory after a tenth of the ops and after all."""
    return run("endurance", f"endure_{name}", OPS=ops, **LONG_JOBS[name].variables)


def bare_memory(name, ops):
    """The simulator itself grows with each thread that has used a per-thread stream."""
    return run("endurance", f"endure_{name}", OPS=ops, guard=False, **NO_KERNELS).results[0]


def print_memory(ops):
    print(f"Peak memory added in full mode, after {ops // 10:,} and {ops:,} ops:")
    for name, job in LONG_JOBS.items():
        outcome = endure(name, ops)
        require_all_work_done(outcome)
        sizes = zip(outcome.results[0], bare_memory(name, ops), strict=True)
        early, late = ((size - bare) / MEGABYTE for size, bare in sizes)
        print(f"  {job.title:46} {early:5.1f} MB, {late:5.1f} MB", flush=True)


def run_wide(name):
    """The job's outcome, and the bytes that the guard added to its peak."""
    variables = {"MANY": WIDE_JOBS[name][0], **NO_KERNELS}
    bare = run("scale", f"many_{name}", guard=False, **variables)
    outcome = run("scale", f"many_{name}", **variables)
    return outcome, outcome.results[0] - bare.results[0]


def print_memory_at_scale():
    print("Peak memory added in full mode, with:")
    for name, (count, things) in WIDE_JOBS.items():
        outcome, added = run_wide(name)
        require_all_work_done(outcome)
        print(f"  {f'{count:,} {things}':46} {added / MEGABYTE:5.1f} MB", flush=True)


def start_time(preloaded):
    environment = {**os.environ, "LD_PRELOAD": preloaded}
    start = time.perf_counter_ns()
    subprocess.run(["/bin/true"], env=environment, check=True)
    return time.perf_counter_ns() - start


def print_start_time():
    pairs = [(start_time(""), start_time(str(guarded.LIBRARY))) for _ in range(STARTS)]
    bare, preloaded = (min(column) / MILLISECOND for column in zip(*pairs, strict=True))
    print(f"A process that never uses CUDA: {bare:.2f} ms bare, {preloaded - bare:.2f} ms added")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="processes for each time")
    parser.add_argument("--ops", type=int, default=10_000_000, help="of each long job; 0 for none")
    options = parser.parse_args()
    guarded.TIMEOUT_SECONDS = LONGEST_JOB_SECONDS
    print_launch_times(max(options.repeats, 1))
    print_start_time()
    print_memory_at_scale()
    if options.ops > 0:
        print_memory(options.ops)


if __name__ == "__main__":
    main()
