"""A tensor whose memory is unmapped and mapped again is checked as before."""

import sys
from pathlib import Path

import guarded

JOB = Path(__file__).parent / "jobs" / "sleep_and_wake.py"


def run(*arguments):
    command = [sys.executable, JOB, *arguments]
    return guarded.run(command, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")


def test_a_nan_in_memory_that_was_mapped_anew_has_its_origin():
    (error,) = run().alarms
    assert (error["kind"], error["severity"]) == ("nan", "warning")
    assert "DivFunctor" in error["accesses"][0]["op"]


def test_no_scan_of_such_memory_is_skipped():
    outcome = run("fixed")
    assert outcome.alarms == []
    assert outcome.processes[0]["coverage"]["skipped_scans"] == 0
