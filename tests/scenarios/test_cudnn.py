"""Programs that call cuDNN, under the guard."""

from functools import partial

import cudnn_touches
import guarded
import pytest
from scenarios.programs import assert_silent, each_schedule, run, seen
from scenarios.test_scenarios import COPY, A, B, Race, assert_origin, assert_race

CONVOLUTION = "cudnnBackendExecute<convolution>"
# Far less than one byte for each of a batch's 13,000 descriptors.
HEAP_SLACK = 4096

RACES = {
    "copy_then_convolution": Race("read-before-copy", "error", (COPY, A), (CONVOLUTION, B)),
    "convolution_then_copy": Race("read-before-write", "error", (CONVOLUTION, A), (COPY, B)),
    "convolutions_share_a_workspace": Race(
        "write-during-write", "error", (CONVOLUTION, A), (CONVOLUTION, B)
    ),
}

run_cudnn = partial(run, "cudnn_12")


@each_schedule
@pytest.mark.parametrize("scenario", RACES)
def test_race_is_found_and_its_fix_is_silent(scenario, schedule):
    if guarded.REAL_GPUS and "workspace" in scenario:
        pytest.skip("a real engine may need no workspace")
    (finding,) = run_cudnn(scenario, schedule=schedule).findings
    assert_race(finding, RACES[scenario], scenario)
    assert_silent(run_cudnn(scenario, "fixed", schedule=schedule))


@pytest.mark.parametrize("route", ["dlsym", "own_engine"])
def test_each_route_to_a_plan_is_followed(route):
    scenario = "copy_then_convolution"
    (finding,) = run_cudnn(scenario, route).findings
    assert_race(finding, RACES[scenario], scenario)


@each_schedule
def test_an_overflow_is_born_in_its_convolution(schedule):
    (finding,) = run_cudnn("convolution_overflows", schedule=schedule).findings
    assert_origin(finding, "overflow", CONVOLUTION, "round_convolution_overflows")
    assert_silent(run_cudnn("convolution_overflows", "fixed", schedule=schedule))


@each_schedule
@pytest.mark.parametrize(
    "scenario", ["convolutions_into_interleaved_images", "garbage_output_with_beta_zero"]
)
def test_healthy_use_is_silent(scenario, schedule):
    outcome = run_cudnn(scenario, schedule=schedule)
    assert_silent(outcome)
    assert seen(outcome, "scans") > 0
    assert seen(outcome, "unknown_ops", "inferred_ops") == 0


def test_a_plan_that_was_not_seen_being_built_is_an_unknown_op():
    outcome = run_cudnn("unknown_plan_overwrites_nans")
    assert_silent(outcome)
    assert seen(outcome, "unknown_ops") == 1


@guarded.needs_simulator
@pytest.mark.parametrize(
    ("scenario", "output"),
    [("garbage_output_with_beta_zero", "writes"), ("convolution_accumulates", "updates")],
)
def test_accesses_are_the_bytes_that_were_touched(scenario, output, tmp_path):
    _, footprints = cudnn_touches.run_and_compare(partial(run_cudnn, scenario), tmp_path)
    accesses = footprints[0]["accesses"]
    assert [(each["direction"], each["dtype"], each["scanned"]) for each in accesses] == [
        ("reads", "fp32", False),
        ("reads", "fp32", False),
        (output, "fp32", True),
        ("writes", None, False),
    ]
    assert {each["certainty"] for each in accesses} == {"exact"}


@guarded.needs_simulator
def test_statuses_and_error_strings_are_unchanged():
    bare = run_cudnn("refused_calls", guard=False)
    succeeded, *refused = bare.outputs[0].splitlines()
    assert succeeded == "CUDNN_STATUS_SUCCESS []"
    assert [line.split()[0].removeprefix("CUDNN_STATUS_") for line in refused] == [
        "BAD_PARAM_NULL_POINTER",
        "BAD_PARAM_MISALIGNED_POINTER",
        "BAD_PARAM_NULL_POINTER",
        "BAD_PARAM",
        "BAD_PARAM_NULL_POINTER",
        "BAD_PARAM_NULL_POINTER",
        "BAD_PARAM",
        "NOT_SUPPORTED",
        "BAD_PARAM_NULL_POINTER",
    ]
    assert "descriptor !=" in refused[-1]
    assert "cudnnScaleTensor" in bare.stderrs[0]

    outcome = run_cudnn("refused_calls")
    assert outcome.outputs == bare.outputs
    assert_silent(outcome)


@guarded.needs_simulator
def test_memory_stays_flat_as_plans_come_and_go():
    outcome = run_cudnn("many_plans")
    *_, before, after = map(int, outcome.outputs[0].split())
    assert after - before < HEAP_SLACK
    assert seen(outcome, "unknown_ops") == 0
