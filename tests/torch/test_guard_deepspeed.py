"""Jobs of two ranks: DeepSpeed's ZeRO++ race before and after its fix."""

import os
import sys
from pathlib import Path

import guarded
import pytest
from manual.pages import assert_shows, code_blocks

JOB = Path(__file__).parent / "jobs" / "zero_hpz.py"
RELEASES = Path(os.environ.get("LIBGUARD_DEEPSPEED", guarded.ROOT / ".deps"))
RANKS = 2

# The op that reads too early on each path, and the function that issues it.
READERS = {
    "allgather": ("ncclAllGather", "all_gather_coalesced"),
    "cat": ("CatArrayBatchedCopy", "_all_gather_dtype"),
}


def run(version, schedule, *arguments):
    search_path = [str(RELEASES / f"deepspeed-{version}" / "site"), os.environ.get("PYTHONPATH")]
    return guarded.run(
        [sys.executable, JOB, *arguments],
        ranks=RANKS,
        schedule=schedule,
        PYTHONPATH=os.pathsep.join(filter(None, search_path)),
        OMP_NUM_THREADS=1,
    )


def is_in(access, function):
    return any(frame.endswith(f" in {function}") for frame in access["stack"])


@pytest.mark.parametrize("schedule", guarded.SCHEDULES)
@pytest.mark.parametrize("path", READERS)
def test_the_race_is_an_error_that_names_both_lines(path, schedule):
    outcome = run("0.13.4", schedule, "--path", path)
    op, function = READERS[path]
    races = [
        finding
        for finding in outcome.errors
        if finding["kind"] == "read-before-copy"
        and op in finding["accesses"][1]["op"]
        and is_in(finding["accesses"][1], function)
    ]
    assert {finding["rank"] for finding in races} == set(range(RANKS))
    for finding in races:
        written, read = finding["accesses"]
        assert written["op"] == "cudaMemcpyAsync"
        assert written["stack"][0].endswith("partition_parameters.py:1643 in _partition_param_sec")
        assert written["stream"] != read["stream"]
    for stderr in outcome.stderrs:
        assert "in _partition_param_sec" in stderr
        assert f"in {function}" in stderr
    if (path, schedule) == ("allgather", "lazy"):
        (sample,) = code_blocks(guarded.ROOT / "README.md", "")
        assert_shows(sample.splitlines(), outcome.stderrs[0])


def assert_silent(outcome):
    assert outcome.alarms == []
    for finding in outcome.findings:
        assert not any(is_in(access, "_partition_param_sec") for access in finding["accesses"])
    assert [process["rank"] for process in outcome.processes] == list(range(RANKS))
    assert all(process["coverage"]["collectives"] > 0 for process in outcome.processes)


@pytest.mark.parametrize("schedule", guarded.SCHEDULES)
@pytest.mark.parametrize("path", READERS)
def test_the_next_release_is_silent(path, schedule):
    assert_silent(run("0.13.5", schedule, "--path", path))


@pytest.mark.parametrize("schedule", guarded.SCHEDULES)
def test_without_overlap_the_racy_release_is_silent(schedule):
    assert_silent(run("0.13.4", schedule, "--path", "cat", "--no-overlap-comm"))
