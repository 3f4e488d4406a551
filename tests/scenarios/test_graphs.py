"""CUDA programs that capture, replay and change graphs, faulty and fixed, under the guard."""

import guarded
import pytest
from programs import (
    MAJORS,
    ROUNDS,
    RUNTIMES,
    assert_silent,
    each_nccl_style,
    each_schedule,
    each_world,
    functions_of,
    run,
    seen,
)

A, B = "stream 1", "stream 2"
COPY = "cudaMemcpyAsync"
SEEDED = [] if guarded.REAL_GPUS else ["seed:1", "seed:2"]
each_order = pytest.mark.parametrize("schedule", guarded.SCHEDULES + SEEDED)
each_queueing = pytest.mark.parametrize("queues", [8, 1])

# For the earlier access and the later one: its stream, and the function that issued or captured it.
RACES = {
    "input_filled_during_replay": [(B, "round_input_filled_during_replay"), (A, "pass_x_to_z")],
    "output_read_during_replay": [(A, "pass_x_to_z"), (B, "download")],
    "output_written_after_a_host_node": [(A, "call_host_and_copy"), (B, "download")],
    "branches_race": [(A, "branch_out"), (f"branch 2 of a graph on {A}", "branch_out")],
}

# The function that captured the division.
BAD_VALUES = {
    "nan_born_at_a_join": "fork_and_join",
    "nan_in_one_of_the_replays_in_flight": "divide_x_by_itself",
    "nan_in_a_graph_instantiated_twice": "divide_x_by_itself",
    "nan_in_a_graph_destroyed_in_flight": "divide_x_by_itself",
    "nan_after_a_refused_launch": "divide_x_by_itself",
    "nan_after_an_update": "divide_z_by_itself",
    "nan_after_a_refused_update": "divide_z_by_itself",
}

UNKNOWN = [
    "unknown_after_an_edit_of_the_executable",
    "unknown_after_an_edit_of_the_graph",
    "unknown_after_an_edit_during_capture",
    "unknown_with_a_disabled_node",
    "unknown_with_an_added_node",
    "unknown_as_a_clone",
    "unknown_as_built_by_hand",
    "unknown_after_an_update_from_one_built_by_hand",
]


def assert_all_checked(outcome):
    for counter in ("captured_calls", "graph_launches", "skipped_scans", "pending_scans"):
        assert {process["coverage"][counter] for process in outcome.processes} == {0}, counter


def assert_replayed(finding):
    launch = finding["accesses"][-1]
    assert launch["role"] == "replayed"
    assert "replay" in functions_of(launch)


def assert_division_is_blamed(outcome, captured_in):
    (finding,) = outcome.alarms
    assert (finding["check"], finding["kind"], finding["severity"]) == ("value", "nan", "error")
    assert finding["count"] == 1
    born = finding["accesses"][0]
    assert (born["op"], born["stream"]) == ("divide", A)
    assert captured_in in functions_of(born)
    assert_replayed(finding)


@each_schedule
@pytest.mark.parametrize("scenario", RACES)
def test_race_with_a_replay_is_found_and_its_fix_is_silent(scenario, schedule):
    (finding,) = run("graphs_12", scenario, schedule=schedule).findings
    assert (finding["kind"], finding["severity"]) == ("read-before-copy", "error")
    assert finding["count"] == ROUNDS
    for access, (stream, function) in zip(finding["accesses"][:2], RACES[scenario], strict=True):
        assert (access["op"], access["stream"]) == (COPY, stream)
        assert function in functions_of(access)
    assert_replayed(finding)
    assert_silent(run("graphs_12", scenario, "fixed", schedule=schedule))


@each_order
@pytest.mark.parametrize("scenario", BAD_VALUES)
@each_queueing
def test_bad_value_is_blamed_on_the_captured_op(scenario, schedule, queues):
    faulty = run("graphs_12", scenario, schedule=schedule, CUDA_DEVICE_MAX_CONNECTIONS=queues)
    assert_division_is_blamed(faulty, BAD_VALUES[scenario])
    assert_all_checked(faulty)
    assert_silent(run("graphs_12", scenario, "fixed", schedule=schedule))


@each_order
@each_queueing
def test_scan_of_several_blocks_finds_the_one_bad_element(schedule, queues):
    command = ["graphs_12", "overflow_in_a_captured_check"]
    (finding,) = run(*command, schedule=schedule, CUDA_DEVICE_MAX_CONNECTIONS=queues).alarms
    assert "1 inf and 0 NaN" in finding["buffer"]
    assert finding["element"]["offset"] == 11111
    assert finding["accesses"][1]["op"] == "sums"
    assert_silent(run("graphs_12", "overflow_in_a_captured_check", "fixed", schedule=schedule))


@pytest.mark.parametrize("mode", ["global", "thread_local", "relaxed"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_capture_is_followed_in_any_mode_and_runtime(runtime, mode):
    outcome = run(f"graphs_{runtime}", "nan_born_at_a_join", mode)
    assert_division_is_blamed(outcome, "fork_and_join")


@guarded.needs_simulator
def test_replays_too_far_ahead_skip_their_scans_and_later_ones_do_not():
    outcome = run("graphs_12", "nan_after_too_many_replays_in_flight", schedule="lazy")
    assert_division_is_blamed(outcome, "divide_x_by_itself")
    assert seen(outcome, "skipped_scans") >= 100 - 32
    assert seen(outcome, "pending_scans") == 0


@each_schedule
@pytest.mark.parametrize(
    "scenario", ["one_graph_on_two_streams", "captured_but_never_run", "graphs_come_and_go"]
)
def test_healthy_graph_is_checked_and_silent(scenario, schedule):
    outcome = run("graphs_12", scenario, schedule=schedule)
    assert_silent(outcome)
    assert_all_checked(outcome)


@each_schedule
@pytest.mark.parametrize("scenario", UNKNOWN)
def test_changed_graph_works_and_counts_as_unknown(scenario, schedule):
    outcome = run("graphs_12", scenario, schedule=schedule)
    assert outcome.findings == []
    assert seen(outcome, "graph_launches") == 1
    assert seen(outcome, "pending_scans") == 0


def test_graph_without_scan_nodes_can_be_updated_from_a_capture():
    outcome = run("graphs_12", "built_by_hand_and_updated_from_a_capture")
    assert_silent(outcome)
    assert seen(outcome, "graph_launches") == 0
    assert seen(outcome, "skipped_scans") > 0


@each_schedule
def test_freed_input_is_reported_with_who_freed_it(schedule):
    finding, fault = run("graphs_12", "input_freed_before_replay", schedule=schedule).findings
    assert (fault["kind"], fault["severity"], fault["follows"]) == ("device-fault", "note", "graph")
    assert (finding["check"], finding["kind"]) == ("graph", "freed-graph-buffer")
    assert (finding["severity"], finding["count"]) == ("error", 1)
    read, freed, _ = finding["accesses"]
    assert (read["op"], freed["op"]) == (COPY, "cudaFree")
    assert "pass_x_to_z" in functions_of(read)
    assert "free_input" in functions_of(freed)
    assert_replayed(finding)
    assert_silent(run("graphs_12", "input_freed_before_replay", "fixed", schedule=schedule))


@pytest.mark.parametrize("rule", ["kind:freed-graph-buffer", "kernel:cudaFree"])
def test_a_suppressed_freed_input_does_not_hide_the_fault(tmp_path, rule):
    rules = tmp_path / "rules"
    rules.write_text(rule + "\n")
    (fault,) = run("graphs_12", "input_freed_before_replay", GUARD_SUPPRESS=rules).findings
    assert (fault["kind"], fault["severity"]) == ("device-fault", "error")


def test_watch_mode_checks_a_replays_order():
    (finding,) = run("graphs_12", "output_read_during_replay", GUARD_MODE="watch").alarms
    assert_replayed(finding)


@guarded.needs_simulator
def test_graphs_are_only_counted_with_a_driver_that_cannot_show_them():
    outcome = run("graphs_12", "one_graph_on_two_streams", SIM_DRIVER_VERSION=12000)
    assert outcome.findings == []
    assert (seen(outcome, "captured_calls"), seen(outcome, "graph_launches")) == (2, 2)


@pytest.mark.parametrize("major", MAJORS)
@pytest.mark.parametrize(("api", "op"), [("cublas", "cublasGemmEx"), ("lt", "cublasLtMatmul")])
def test_captured_gemm_is_blamed_for_its_overflow(api, op, major):
    command = [f"graph_libraries_{major}", "gemm_overflows_in_replay", api]
    (finding,) = run(*command).alarms
    assert (finding["kind"], finding["accesses"][0]["op"]) == ("overflow", op)
    assert_replayed(finding)
    assert_silent(run(*command, "fixed"))


@each_world
@each_nccl_style
def test_captured_collective_is_checked(style, ranks):
    command = ["graph_libraries_12", "collective_read_during_replay", *style]
    findings = run(*command, ranks=ranks).alarms
    assert len(findings) > 0
    for finding in findings:
        assert [access["op"] for access in finding["accesses"][:2]] == ["ncclAllReduce", COPY]
    fixed = run(*command, "fixed", ranks=ranks)
    assert_silent(fixed)
    assert_all_checked(fixed)


@each_world
def test_a_communicator_orders_replays_and_calls(ranks):
    assert_silent(run("graph_libraries_12", "collective_after_replay", ranks=ranks))
