"""Each allocation, thread and CUDA call of the guard's is failed in turn."""

import os
import re
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import faulty
import guarded
import pytest

pytestmark = guarded.needs_simulator

EVERY_VISIT = bool(os.environ.get("LIBGUARD_EVERY_FAULT"))
DEPTH = {} if EVERY_VISIT else {"FAULT_DEPTH": 3}
# A job whose log was abandoned waits for it at exit, and takes no core while it does.
WAITING_WORKERS = 16
SETTINGS = {"GUARD_TRACE": "all", **DEPTH}


@dataclass
class Trial:
    ending: faulty.Ending
    findings: set
    counts: dict
    has_struck: bool


def try_tour(**variables):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        proof = folder / "proof"
        ending = faulty.run(folder, "whole_tour", FAULT_PROOF=proof, **SETTINGS, **variables)
        findings = {
            (finding["kind"], finding["severity"], *(side["op"] for side in finding["accesses"]))
            for finding in faulty.records(folder, "finding")
        }
        counts = faulty.records(folder, "coverage")
        return Trial(ending, findings, counts[-1] if counts else {}, proof.exists())


@pytest.fixture(scope="module")
def bare():
    return try_tour(guard=False).ending


@pytest.fixture(scope="module")
def census(tmp_path_factory):
    """A run in which nothing fails, and how often it came by each point."""
    listing = tmp_path_factory.mktemp("census") / "points"
    trial = try_tour(FAULT_CENSUS=listing)
    return trial, Counter(tuple(line.split()) for line in listing.read_text().splitlines())


def is_cuda(function):
    return function.startswith(("cu", "nccl"))


def harm_in(trial, bare, whole, most_messages):
    """What is wrong with a run in which something failed, or None."""
    ending = trial.ending
    if (ending.status, ending.output) != (bare.status, bare.output):
        return f"the job changed, and ended with {ending.status}"
    if len(ending.messages) > most_messages:
        return "too many messages"
    alarms = {finding for finding in trial.findings if finding[1] != "note"}
    # The overflow is still real when the op that made it could not be read.
    kinds = {finding[0].replace("first-seen", "overflow") for finding in alarms}
    if len(alarms) > len(whole.findings) or kinds - {finding[0] for finding in whole.findings}:
        return f"a false alarm among {alarms}"
    if ending.messages:
        return None if re.fullmatch(r".+[;:] .+", ending.messages[0]) else "the loss is not named"
    has_lost_nothing = (trial.findings, trial.counts) == (whole.findings, whole.counts)
    return None if has_lost_nothing else "a loss in silence"


def fail_in_turn(points, bare, whole, most_messages=1, workers=None, **variables):
    visits = [
        (function, f"{point}:{visit}")
        for (function, point), count in points.items()
        for visit in range(1, 1 + (count if EVERY_VISIT else 1))
    ]
    with ThreadPoolExecutor(workers or os.cpu_count()) as pool:
        trials = list(pool.map(lambda visit: try_tour(FAULT_POINT=visit[1], **variables), visits))
    harms = [
        f"{function} at {point}: {harm}\n{trial.ending.messages} {trial.ending.stderr[-300:]}"
        for (function, point), trial in zip(visits, trials, strict=True)
        if (harm := harm_in(trial, bare, whole, most_messages))
    ]
    assert not harms, "\n".join(harms)
    # Which thread reads a result or writes a finding differs from run to run.
    struck = sum(trial.has_struck for trial in trials)
    assert struck > len(visits) / 2
    untold = Counter(
        function
        for (function, _), trial in zip(visits, trials, strict=True)
        if trial.has_struck and not trial.ending.messages
    )
    print(f"{struck} of {len(visits)} failures struck; with no message: {dict(untold)}")
    return trials


def test_the_tour_reaches_every_part(bare, census):
    whole, points = census
    assert (bare.status, whole.ending.output, whole.ending.messages) == (0, bare.output, [])
    assert {finding[0] for finding in whole.findings} == {"write-during-write", "nan", "overflow"}
    assert all(whole.counts[name] > 0 for name in ("scans", "gemms", "collectives", "copies"))
    functions = {function for function, _ in points}
    assert functions >= {"calloc", "mmap", "pthread_create", "cuLaunchKernel", "cuModuleLoadData"}
    assert functions >= {"cuGraphAddKernelNode_v2", "cuCtxPopCurrent_v2", "cublasGetStream_v2"}


def test_each_allocation_fails(bare, census):
    whole, points = census
    chosen = {point: count for point, count in points.items() if not is_cuda(point[0])}
    trials = fail_in_turn(chosen, bare, whole)
    for trial in trials:
        if "out of memory; the job goes on unchecked" in trial.ending.messages and trial.counts:
            assert (
                "stopped early: out of memory" in trial.ending.stderr or not trial.counts["final"]
            )


def test_each_cuda_call_fails(bare, census):
    whole, points = census
    fail_in_turn(
        {point: count for point, count in points.items() if is_cuda(point[0])}, bare, whole
    )


def test_memory_runs_out_for_good(bare, census):
    whole, points = census
    allocations = [(point, count) for point, count in points.items() if point[0] == "calloc"]
    chosen = dict(allocations if EVERY_VISIT else allocations[::5])
    fail_in_turn(chosen, bare, whole, FAULT_LASTS=1)


def test_the_reserve_runs_out_too(bare, census, tmp_path):
    spent = {"library": faulty.SPENT_LIBRARY, "UPDATE_MAY_BE_REFUSED": 1}
    whole = try_tour(FAULT_CENSUS=tmp_path / "points", **spent)
    assert whole.findings == census[0].findings
    points = Counter(tuple(line.split()) for line in (tmp_path / "points").read_text().splitlines())
    allocations = {point: count for point, count in points.items() if point[0] == "calloc"}
    trials = fail_in_turn(allocations, bare, whole, workers=WAITING_WORKERS, FAULT_LASTS=1, **spent)
    said = {trial.ending.messages[0] for trial in trials if trial.has_struck}
    assert said == {"out of memory; the job goes on unchecked"}


def test_a_fork_at_any_moment_leaves_the_child_no_lock(bare, tmp_path):
    ending = faulty.run(tmp_path, "tour_with_forks", FAULT_FORK=1, **SETTINGS)
    assert ending.status == 0, ending.stderr
    *results, forks = ending.output.splitlines()
    assert results == bare.output.splitlines()
    assert int(forks.split()[0]) > 50
    assert (ending.messages, ending.stderr.count("guard: rank 0: ")) == ([], 1)
    assert len(faulty.records(tmp_path, "process")) == 1
