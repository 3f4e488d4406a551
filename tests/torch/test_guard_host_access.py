"""The host's accesses to pinned tensors."""

import functools
import re
import signal
from pathlib import Path

import guarded
import pytest
from trials.launcher import Launcher

JOB = Path(__file__).parent / "jobs" / "host_access.py"
READ = "host-read-before-copy"
REFILL = "host-write-during-read"
# The case, the kind, and a part of the copy's line and of the access's.
RACES = [
    ("read_at_once", READ, '.to("cpu"', "loss[0].item()"),
    ("read_after_wrong_event", READ, "host.copy_", "host.numpy().sum()"),
    ("refill_during_upload", REFILL, 'staging.to("cuda"', "staging.fill_"),
    ("read_after_the_pinned_allocator_polled", READ, "host.copy_", "host[0].item()"),
    ("refill_after_the_device_allocator_polled", REFILL, "staging.cuda", "staging.fill_"),
    ("loader_batch_changed_in_place", REFILL, "batch.cuda", "batch.neg_"),
    ("offload", READ, "gradients[shard].copy_", "master[shard].sub_"),
    ("read_on_another_thread", READ, '.to("cpu"', "seen.append"),
]

each_schedule = pytest.mark.parametrize("schedule", guarded.SCHEDULES)


@pytest.fixture(scope="module")
def run():
    with Launcher(modules=[]) as launcher:

        @functools.cache
        def run_once(*arguments, schedule="lazy", **variables):
            if not guarded.REAL_GPUS:
                variables["SIM_SCHEDULE"] = schedule
            outcome = launcher.run(JOB.name, *arguments, GUARD_HOST_ACCESS=1, **variables)
            assert "crash" in arguments or outcome.failure is None
            return outcome

        yield run_once


def place_of(access):
    """The function and the source line of the innermost frame in the job."""
    found = (re.search(rf"{JOB.name}:(\d+) in (.*)", frame) for frame in access["stack"])
    line, function = next(match for match in found if match).groups()
    return function, JOB.read_text().splitlines()[int(line) - 1]


def host_findings(outcome):
    return [finding for finding in outcome.findings if finding["kind"].startswith("host-")]


@each_schedule
@pytest.mark.parametrize(("case", "kind", "copy", "access"), RACES)
def test_a_race_is_one_error_with_both_lines(run, case, kind, copy, access, schedule):
    findings = host_findings(run("faulty", schedule=schedule))
    (finding,) = [found for found in findings if place_of(found["accesses"][0])[0] == case]
    assert (finding["kind"], finding["severity"]) == (kind, "error")
    assert copy in place_of(finding["accesses"][0])[1]
    assert access in place_of(finding["accesses"][1])[1]


@each_schedule
def test_nothing_else_is_reported(run, schedule):
    assert len(host_findings(run("faulty", schedule=schedule))) == len(RACES)


@each_schedule
def test_fixed_and_healthy_forms_are_silent_and_right(run, schedule):
    outcome = run("fixed", schedule=schedule)
    assert outcome.alarms == []
    assert outcome.processes[0]["coverage"]["unwatched_transfers"] == 0
    assert outcome.results[0] == {
        "read_at_once": True,
        "read_after_wrong_event": 512,
        "refill_during_upload": [0, 1, 2],
        "read_after_the_pinned_allocator_polled": 2,
        "refill_after_the_device_allocator_polled": 0,
        "loader_batch_changed_in_place": [1, 513, 1025],
        "offload": [0.125, 0.125],
        "read_on_another_thread": [True],
        "healthy_loader": True,
        "healthy_reuse_of_pinned_blocks": True,
        "healthy_read_into_a_recycled_block": True,
        "healthy_polled_event": 2,
    }


@guarded.needs_simulator
def test_a_trapped_job_goes_on_with_the_same_results(run):
    assert run("faulty", schedule="eager").results == run("fixed", schedule="eager").results
    late = run("faulty", schedule="lazy").results[0]
    assert (late["read_after_wrong_event"], late["refill_during_upload"]) == (0, [2, 2, 2])


def test_the_pinned_allocator_may_poll_in_the_background(run):
    options = {"PYTORCH_ALLOC_CONF": "pinned_use_background_threads:True"}
    outcome = run("fixed", "healthy_reuse_of_pinned_blocks", schedule="eager", **options)
    assert outcome.alarms == []


def test_a_true_crash_reaches_a_late_faulthandler(run):
    outcome = run("faulty", "crash")
    assert (outcome.statuses, outcome.outputs) == ([-signal.SIGSEGV], ["raced\n"])
    assert outcome.stderrs[0].count("Fatal Python error: Segmentation fault") == 1
    assert [finding["kind"] for finding in outcome.findings] == [READ]
