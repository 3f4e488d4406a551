"""Watch mode's short cut through a replay that repeats finds what checking each op does."""

import guarded
import pytest
from programs import assert_silent, each_world, functions_of, run, seen

A, B = "stream 1", "stream 2"
LAST_REPLAY = 100

# For the earlier access and the later one: its stream, and the function that issued or captured it.
RACES = {
    "late_input_filled_before": [(B, "fill_input"), (A, "read_input")],
    "late_input_filled_after": [(A, "read_input"), (B, "fill_input")],
    "late_output_read": [(A, "write_output"), (B, "read_output")],
    "late_output_read_after_the_wrong_replay": [(A, "write_output"), (B, "read_output")],
    "late_output_read_once_the_graph_is_gone": [(A, "write_output"), (B, "read_output")],
    "late_output_overwritten_and_read": [(A, "overwrite_output"), (B, "read_output")],
    "late_output_read_by_another_graph": [(A, "write_output"), (B, "use_output")],
    "late_output_of_a_branch_read": [
        (f"branch 2 of a graph on {A}", "write_output_aside"),
        (B, "read_output"),
    ],
    "late_output_read_after_an_update": [(A, "write_output"), (B, "read_output")],
}


def watch(*arguments, **options):
    return run("graphs_12", *arguments, GUARD_MODE="watch", **options)


@pytest.mark.parametrize("flags", [(), ("busy",)])
@pytest.mark.parametrize("scenario", RACES)
def test_race_that_first_appears_late_names_the_captured_op(scenario, flags):
    (finding,) = watch(scenario, *flags).findings
    assert (finding["check"], finding["severity"], finding["count"]) == ("order", "error", 1)
    for access, (stream, function) in zip(finding["accesses"][:2], RACES[scenario], strict=True):
        assert access["stream"] == stream
        assert function in functions_of(access)
    assert_silent(watch(scenario, "fixed", *flags))


def test_ops_of_the_short_cut_are_counted():
    full = run("graphs_12", "late_nan_in_a_long_graph", "fixed")
    short = watch("late_nan_in_a_long_graph", "fixed")
    for counter in ("launches", "copies", "inferred_ops", "unknown_ops"):
        assert seen(short, counter) == seen(full, counter)
    assert seen(short, "launches") > 200 * LAST_REPLAY
    assert 0 < seen(short, "scans") < 0.1 * seen(short, "launches")
    assert seen(short, "skipped_scans") == 0


def test_an_edit_ends_the_short_cut_and_keeps_what_was_put_off():
    (finding,) = watch("edited_after_many_replays").alarms
    assert "reset_y" in functions_of(finding["accesses"][0])
    fixed = watch("edited_after_many_replays", "fixed")
    assert fixed.findings == []
    assert seen(fixed, "graph_launches") == 1


def test_input_that_is_freed_late_is_reported():
    (finding,) = watch("input_freed_after_many_replays").alarms
    assert finding["kind"] == "freed-graph-buffer"
    assert "read_input" in functions_of(finding["accesses"][0])


@pytest.mark.parametrize("queues", [8, 1])
@pytest.mark.parametrize("schedule", guarded.SCHEDULES)
def test_nan_of_one_late_replay_is_seen_at_the_next_scan_node(schedule, queues):
    options = {"schedule": schedule, "CUDA_DEVICE_MAX_CONNECTIONS": queues}
    (finding,) = watch("late_nan_in_a_long_graph", **options).alarms
    assert (finding["kind"], finding["severity"]) == ("first-seen", "error")
    assert "long_chain" in functions_of(finding["accesses"][0])
    assert finding["accesses"][-1]["role"] == "replayed"


@each_world
def test_collective_of_a_late_replay_is_checked(ranks):
    command = ["graph_libraries_12", "collective_read_during_a_late_replay"]
    findings = run(*command, ranks=ranks, GUARD_MODE="watch").alarms
    assert {finding["accesses"][0]["op"] for finding in findings} == {"ncclAllReduce"}
    fixed = run(*command, "fixed", ranks=ranks, GUARD_MODE="watch")
    assert_silent(fixed)
    assert {process["coverage"]["skipped_scans"] for process in fixed.processes} == {0}


def test_an_update_keeps_the_few_scan_nodes():
    assert watch("long_graph_is_updated").findings == []


def test_an_alert_scans_all_that_the_nodes_can_reach():
    """The first NaN is only seen behind the division. In its alert, the second is seen at it."""
    first, second = watch("nan_strikes_twice").alarms
    assert (first["kind"], first["accesses"][0]["op"]) == ("first-seen", "scale")
    assert (second["kind"], second["accesses"][0]["op"]) == ("nan", "divide")
