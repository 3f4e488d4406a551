"""The guard must hold up nothing in the GPU's queues, and still find what it found."""

import pytest
from scenarios.programs import assert_silent, each_nccl_style, each_schedule, each_world, run, seen
from scenarios.test_scenarios import BAD_VALUES, assert_origin

PROGRAM = "queues_12"
ONE_QUEUE = {"CUDA_DEVICE_MAX_CONNECTIONS": 1}


def assert_all_was_scanned(outcome):
    assert_silent(outcome)
    assert seen(outcome, "scans") > 0
    for process in outcome.processes:
        assert process["coverage"]["pending_scans"] == 0


@each_schedule
@pytest.mark.parametrize(
    "command",
    [
        ["spinning_kernel_is_released"],
        ["spinning_kernel_is_released", "recorded"],
        ["spinning_graph_is_released"],
    ],
    ids="+".join,
)
def test_a_spinning_kernel_does_not_hold_up_the_one_that_ends_it(command, schedule):
    outcome = run(PROGRAM, *command, schedule=schedule, **ONE_QUEUE)
    assert outcome.errors == []
    assert seen(outcome, "scans") > 0


@each_schedule
def test_a_collective_does_not_hold_up_another(schedule):
    outcome = run(PROGRAM, "collectives_cross", ranks=2, schedule=schedule, **ONE_QUEUE)
    assert_all_was_scanned(outcome)
    assert [process["coverage"]["skipped_scans"] for process in outcome.processes] == [0, 0]


@each_schedule
@pytest.mark.parametrize("scenario", BAD_VALUES)
def test_origins_are_the_same_in_one_queue(scenario, schedule):
    (finding,) = run("plain_12", scenario, schedule=schedule, **ONE_QUEUE).alarms
    assert_origin(finding, *BAD_VALUES[scenario], f"round_{scenario}")
    assert_all_was_scanned(run("plain_12", scenario, "fixed", schedule=schedule, **ONE_QUEUE))


@each_schedule
@each_world
@each_nccl_style
def test_the_rank_at_fault_is_the_same_in_one_queue(style, ranks, schedule):
    command = ["collectives_12", "nan_on_last_rank", *style]
    outcome = run(*command, ranks=ranks, schedule=schedule, **ONE_QUEUE)
    (error,) = outcome.errors
    assert_origin(error, "nan", "divide", "round_nan_on_last_rank")
    assert error["rank"] == ranks - 1
    assert [finding["kind"] for finding in outcome.findings].count("received") == ranks - 1


@pytest.mark.parametrize("style", ["blocking", "non_blocking"])
def test_a_watchdog_gets_through_a_full_queue(style):
    outcome = run(PROGRAM, "watchdog_aborts_behind_a_full_queue", style, ranks=2)
    assert seen(outcome, "collectives") >= 1


@pytest.mark.parametrize("between", ["gemm", "copy", "collective"])
def test_a_kernel_leads_no_launch_across_other_work(between):
    outcome = run(PROGRAM, "division_before_a_dependent_launch", between)
    (finding,) = outcome.alarms
    assert (finding["kind"], finding["accesses"][0]["op"]) == ("nan", "divide")
    assert seen(outcome, "skipped_scans") == 0


def test_no_scan_parts_a_kernel_from_its_dependent_launch():
    assert seen(run(PROGRAM, "division_before_a_dependent_launch"), "skipped_scans") == 1


@each_schedule
def test_a_wait_of_the_hosts_returns_though_a_gate_blocks_the_queue(schedule):
    outcome = run(PROGRAM, "host_opens_a_gate_after_its_wait", schedule=schedule, **ONE_QUEUE)
    assert_all_was_scanned(outcome)


@pytest.mark.parametrize(
    "command",
    [
        ["free_beside_a_kernel_of_unknown_footprint"],
        ["wait_seems_to_cover_a_collective"],
        ["wait_seems_to_cover_a_collective", "lanes"],
    ],
    ids="+".join,
)
@pytest.mark.parametrize(("style", "queues"), [("non_blocking", {}), ("blocking", ONE_QUEUE)])
def test_a_held_scan_reads_its_buffer_only_while_that_holds_the_result(command, style, queues):
    outcome = run(PROGRAM, *command, style, ranks=2, schedule="lazy", **queues)
    assert_silent(outcome)


def test_other_threads_keep_off_a_buffer_while_a_wait_scans_it():
    assert_all_was_scanned(run(PROGRAM, "another_thread_waits_too", **ONE_QUEUE))


@each_schedule
def test_a_held_scan_runs_before_its_buffer_is_cleared(schedule):
    (error,) = run(PROGRAM, "nan_is_read_and_cleared", schedule=schedule, **ONE_QUEUE).errors
    assert (error["kind"], error["accesses"][0]["op"]) == ("nan", "divide")


def test_a_held_scan_ends_with_its_context():
    outcome = run(PROGRAM, "reset_with_a_scan_held", **ONE_QUEUE)
    assert_all_was_scanned(outcome)
    assert seen(outcome, "skipped_scans") == 1
