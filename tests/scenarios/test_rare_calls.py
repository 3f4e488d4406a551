"""Calls that few jobs make, and that would leave a false finding behind if they went unseen."""

import guarded
import pytest
from scenarios.programs import ROUNDS, assert_silent, each_schedule, functions_of, run, seen

PROGRAM = "rare_calls_12"

GREEN_RULES = [
    "green_work_and_device_sync",
    "green_default_stream_and_device_sync",
    "green_sync_leaves_the_primary_out",
    "green_context_records",
    "green_work_in_the_primarys_record",
    "green_context_waits",
]
OTHER_RULES = [
    "node_waits",
    "node_records",
    "general_node_records",
    # Only a graphics driver can make a real one.
    pytest.param("semaphore_is_awaited", marks=guarded.needs_simulator),
    "launch_completion_event",
    "programmatic_event",
    "both_behind_a_word",
    "prefetch_as_barrier",
    "attachment_as_barrier",
    "graph_upload_as_barrier",
    "spinning_host_function_as_barrier",
]


def assert_one_race_until_fixed(scenario, schedule):
    (finding,) = run(PROGRAM, scenario, schedule=schedule).findings
    assert (finding["kind"], finding["severity"]) == ("read-before-copy", "error")
    assert finding["count"] == ROUNDS
    for access in finding["accesses"]:
        assert f"round_{scenario}" in functions_of(access)
    assert_silent(run(PROGRAM, scenario, "fixed", schedule=schedule))


@each_schedule
@pytest.mark.parametrize("scenario", GREEN_RULES)
def test_green_contexts_are_ordered_as_documented(scenario, schedule):
    assert_one_race_until_fixed(scenario, schedule)


@each_schedule
@pytest.mark.parametrize(("form", "pairs"), [([], ROUNDS), (["fixed"], 0)])
def test_pairs_that_a_wait_on_a_word_may_order_are_counted(form, pairs, schedule):
    outcome = run(PROGRAM, "one_behind_a_word", *form, schedule=schedule)
    assert_silent(outcome)
    assert seen(outcome, "undecided_pairs") == pairs


def test_a_green_stream_scans_its_primary_contexts_memory():
    (finding,) = run(PROGRAM, "nan_on_a_green_stream").alarms
    assert (finding["check"], finding["accesses"][0]["op"]) == ("value", "divide")
    assert_silent(run(PROGRAM, "nan_on_a_green_stream", "fixed"))


@each_schedule
@pytest.mark.parametrize("scenario", OTHER_RULES)
def test_order_by_a_rare_call_is_no_race(scenario, schedule):
    assert_one_race_until_fixed(scenario, schedule)


def test_order_behind_an_exported_event_is_not_judged():
    (finding,) = run(PROGRAM, "event_for_other_processes").findings
    assert finding["kind"] == "read-before-copy"
    assert_silent(run(PROGRAM, "event_for_other_processes", "exported"))


def test_the_old_way_to_instantiate_is_checked():
    (finding,) = run(PROGRAM, "instantiated_with_a_log").findings
    assert finding["kind"] == "read-before-copy"
    assert_silent(run(PROGRAM, "instantiated_with_a_log", "fixed"))


def test_a_graph_that_the_device_may_update_counts_as_unknown():
    assert seen(run(PROGRAM, "device_may_update_a_node"), "graph_launches") == 0
    assert seen(run(PROGRAM, "device_may_update_a_node", "updatable"), "graph_launches") == 1


@pytest.mark.parametrize(
    ("scenario", "kind", "ops"),
    [
        ("fp8_scale_read_too_early", "read-before-copy", ["cudaMemcpyAsync", "cublasLtMatmul"]),
        ("fp8_maximum_read_too_early", "read-before-write", ["cublasLtMatmul", "cudaMemcpyAsync"]),
    ],
)
def test_an_fp8_products_scalars_are_its_operands(scenario, kind, ops):
    (finding,) = run("blas_12", scenario).findings
    assert (finding["kind"], [access["op"] for access in finding["accesses"]]) == (kind, ops)
    assert_silent(run("blas_12", scenario, "fixed"))


def test_a_bad_fp8_scale_is_not_the_products_fault():
    (finding,) = run("blas_12", "fp8_scale_is_nan").alarms
    assert (finding["kind"], finding["accesses"][0]["op"]) == ("nan", "divide")
    assert_silent(run("blas_12", "fp8_scale_is_nan", "fixed"))
