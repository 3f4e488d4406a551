"""The costs that are no timings, and that the ways of saving time lose nothing."""

import guarded
import pytest
from bench import calls
from scenarios import programs

pytestmark = guarded.needs_simulator

STEADY_OPS = 20480
LONG_OPS = 300_000
INTERPRETED_OPS = 30_000
ALLOWED_GROWTH = 2e6
MEMORY_LIMIT = 100e6
OWN_LANES = 1024
FIXTURE_STREAMS = 3
ROUNDS_PER_COMMUNICATOR = 4
CALLERS = ["from_handler", "from_larger_frame", "from_left", "from_right"]


def count_in_steady_state(**variables):
    outcome = calls.run(
        "steady_state", check=False, OPS=STEADY_OPS, **calls.NO_KERNELS, **variables
    )
    programs.skip_if_it_cannot_run(outcome)
    assert outcome.statuses == [0], outcome.stderrs
    return outcome


@pytest.mark.parametrize("side_by_side", [0, 1])
def test_a_launch_costs_no_allocation_and_no_system_call(side_by_side):
    bare = count_in_steady_state(guard=False, SIDE_BY_SIDE=side_by_side).results[0]
    outcome = count_in_steady_state(SIDE_BY_SIDE=side_by_side, **calls.NO_SCANS)
    counts = outcome.results[0]
    assert programs.seen(outcome, "launches") > 2 * STEADY_OPS
    assert outcome.findings == []
    assert counts["allocations"] == bare["allocations"] > 0
    assert counts["system_calls"] == bare["system_calls"] > 0
    # The job can still meet the draining thread at the lock.
    assert counts["lock_calls"] < STEADY_OPS / 100


@pytest.mark.parametrize("name", calls.LONG_JOBS)
def test_memory_stays_flat(name):
    job = calls.LONG_JOBS[name]
    ops = INTERPRETED_OPS if job.variables["SIM_KERNELS"] == "run" else LONG_OPS
    outcome = calls.endure(name, ops)
    early, late = outcome.results[0]
    assert programs.seen(outcome, "scans") > ops / 2
    assert {finding["kind"] for finding in outcome.findings} == job.kinds
    assert late < MEMORY_LIMIT
    assert late - early < ALLOWED_GROWTH


def run_wide(name):
    """Each job is in order until it ends with one race, which must be the only finding."""
    outcome, added = calls.run_wide(name)
    assert added < MEMORY_LIMIT
    assert [finding["kind"] for finding in outcome.findings] == ["write-during-write"]
    return outcome.processes[0]["coverage"]


def test_memory_is_bounded_with_many_streams():
    coverage = run_wide("streams")
    count, _ = calls.WIDE_JOBS["streams"]
    assert coverage["merged_streams"] == count + FIXTURE_STREAMS - OWN_LANES
    assert 0 < coverage["inexact_events"] < count


def test_memory_is_bounded_with_many_call_stacks():
    count, _ = calls.WIDE_JOBS["stacks"]
    assert count / 2 < run_wide("stacks")["shortened_stacks"] < count


def test_memory_is_bounded_with_many_communicators():
    count, _ = calls.WIDE_JOBS["communicators"]
    assert run_wide("communicators")["collectives"] == count * ROUNDS_PER_COMMUNICATOR


def counts_by_caller(outcome):
    stacks = [(programs.functions_of(error["accesses"][1]), error) for error in outcome.alarms]
    return sorted((names[names.index("race") + 1], error["count"]) for names, error in stacks)


def run_stacks(**variables):
    return programs.run(calls.PROGRAMS / "stacks", "stacks", **variables)


def test_stacks_that_differ_far_from_the_launch_are_told_apart():
    assert counts_by_caller(run_stacks()) == [(caller, programs.ROUNDS) for caller in CALLERS]


def test_repeats_are_counted_when_there_are_rules(tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("kernel:another\n")
    shown = counts_by_caller(run_stacks(GUARD_SUPPRESS=rules))
    assert shown == [(caller, programs.ROUNDS) for caller in CALLERS]
    rules.write_text("kernel:scale*\n")
    silenced = run_stacks(GUARD_SUPPRESS=rules)
    assert silenced.findings == []
    assert silenced.processes[0]["suppressions"][0]["hits"] == len(CALLERS) * programs.ROUNDS
