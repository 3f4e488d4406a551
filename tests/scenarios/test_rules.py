"""The scenarios of rules.c, and the option for pairs that only a query orders."""

import pytest
from scenarios.programs import ROUNDS, assert_silent, each_schedule, functions_of, run

COPY = "cudaMemcpyAsync"
UNFINISHED_COPY = ("read-before-copy", COPY, COPY)

RULES = {
    "event_recorded_again_before_the_wait": UNFINISHED_COPY,
    "new_event_with_an_old_handle": UNFINISHED_COPY,
    "new_stream_with_an_old_handle": UNFINISHED_COPY,
    "empty_wait_as_barrier": UNFINISHED_COPY,
    "word_as_barrier": UNFINISHED_COPY,
    "host_function_as_barrier": UNFINISHED_COPY,
    "host_function_not_awaited": UNFINISHED_COPY,
    "polled_elapsed_time": UNFINISHED_COPY,
    "batch_source_overwritten": ("write-during-read", "cudaMemcpyBatchAsync", COPY),
    "use_before_allocation": ("use-before-allocation", "cudaMallocFromPoolAsync", COPY),
    "free_during_use": ("free-during-use", COPY, "cudaFreeAsync"),
    "host_frees_during_use": ("free-during-use", COPY, "cudaFree"),
    "use_after_free": ("use-after-free", "cudaFreeAsync", COPY),
    "copy_across_mappings_then_refused_unmap": UNFINISHED_COPY,
    "copy_through_a_second_mapping": UNFINISHED_COPY,
    "download_then_refused_free": UNFINISHED_COPY,
}


@each_schedule
@pytest.mark.parametrize("scenario", RULES)
def test_broken_rule_is_one_error_and_its_fix_is_silent(scenario, schedule):
    (finding,) = run("plain_12", scenario, schedule=schedule).findings
    assert (finding["kind"], *(access["op"] for access in finding["accesses"])) == RULES[scenario]
    assert (finding["severity"], finding["count"]) == ("error", ROUNDS)
    for access in finding["accesses"]:
        assert f"round_{scenario}" in functions_of(access)
    assert_silent(run("plain_12", scenario, "fixed", schedule=schedule))


def test_a_free_with_no_stream_is_the_hosts():
    (finding,) = run("plain_12", "host_frees_during_use").findings
    assert finding["advice"].endswith("Make the host wait for stream 2 after the last use.")


@each_schedule
@pytest.mark.parametrize("scenario", ["through_polled_event", "through_polled_stream"])
def test_option_makes_an_error_of_what_only_a_query_orders(scenario, schedule):
    outcome = run("plain_12", scenario, schedule=schedule, GUARD_QUERIES="error")
    assert [(finding["kind"], finding["severity"]) for finding in outcome.findings] == [
        ("ordered-by-query", "error"),
        ("ordered-by-query", "warning"),
    ]


@each_schedule
@pytest.mark.parametrize("scenario", ["host_function_not_awaited", "through_*_sync"])
def test_option_leaves_other_order_alone(scenario, schedule):
    assert_silent(run("plain_12", scenario, "fixed", schedule=schedule, GUARD_QUERIES="error"))
