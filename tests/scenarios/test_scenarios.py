"""Whole CUDA programs, faulty and fixed, under the guard."""

from dataclasses import dataclass

import guarded
import pytest
from scenarios.programs import (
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

A, B, C, FOURTH = (f"stream {number}" for number in (1, 2, 3, 4))
LEGACY = "the default stream"
COPY = "cudaMemcpyAsync"
MEMSET = "cudaMemsetAsync"


@dataclass
class Race:
    """Each side is an op and its stream. What rests on a kernel's parameters is a warning."""

    kind: str
    severity: str
    earlier: tuple
    later: tuple
    program: str = "plain"


UNFINISHED_COPY = Race("read-before-copy", "error", (COPY, A), (COPY, B))

RACES = {
    "copy_then_copy": UNFINISHED_COPY,
    "copy_then_kernel": Race("read-before-copy", "warning", (COPY, A), ("scale", B)),
    "kernel_then_copy": Race("read-before-write", "warning", ("fill", A), (COPY, B)),
    "kernel_then_kernel": Race("read-before-write", "warning", ("fill", A), ("scale", B)),
    "write_during_read": Race("write-during-read", "error", (COPY, B), (MEMSET, A)),
    "write_during_write": Race("write-during-write", "error", (MEMSET, A), (COPY, B)),
    "wait_for_wrong_stream": UNFINISHED_COPY,
    "wait_too_early": UNFINISHED_COPY,
    "host_waits_for_wrong_stream": UNFINISHED_COPY,
    "one_slice_not_awaited": UNFINISHED_COPY,
    "copy_then_refused_free": UNFINISHED_COPY,
    "download_then_upload": UNFINISHED_COPY,
    "column_slices_share_a_column": Race(
        "write-during-write", "error", ("cudaMemset2DAsync", A), ("cudaMemcpy2DAsync", B)
    ),
    "legacy_then_non_blocking": Race("read-before-copy", "error", (COPY, LEGACY), (COPY, B)),
    "non_blocking_then_legacy": Race("read-before-copy", "error", (COPY, A), (COPY, LEGACY)),
    "blocking_then_per_thread": Race(
        "read-before-copy", "error", (COPY, FOURTH), (COPY, "per-thread stream 5")
    ),
    "device_copy_does_not_block": Race(
        "read-before-copy", "error", ("cudaMemcpy", LEGACY), (COPY, B)
    ),
    "memset_does_not_block": Race("read-before-write", "error", ("cudaMemset", LEGACY), (COPY, B)),
    "pageable_upload_does_not_block": Race(
        "read-before-copy", "error", ("cudaMemcpy", LEGACY), (COPY, B)
    ),
    "copy_then_gemm": Race("read-before-copy", "error", (COPY, A), ("cublasGemmEx", B), "blas"),
    "gemm_then_copy": Race("read-before-write", "error", ("cublasGemmEx", A), (COPY, B), "blas"),
}

COLLECTIVE_RACES = {
    "copy_then_all_gather": Race("read-before-copy", "error", (COPY, A), ("ncclAllGather", B)),
    "bucket_refilled_during_reduction": Race(
        "write-during-read", "error", ("ncclAllReduce", B), (COPY, A)
    ),
    "all_reduce_then_copy": Race("read-before-write", "error", ("ncclAllReduce", A), (COPY, B)),
    "wait_inside_group": Race("read-before-copy", "error", (COPY, A), ("ncclAllReduce", B)),
}

HEALTHY = {
    "plain": [
        "through_third_stream",
        "through_stream_sync",
        "through_event_sync",
        "through_device_sync",
        "through_another_thread",
        "through_polled_event",
        "through_polled_stream",
        "through_event_recorded_again",
        "through_destroyed_stream",
        "through_host_function",
        "through_word_in_memory",
        "threads_at_once",
        "disjoint_slices",
        "interleaved_slices",
        "column_slices",
        "two_readers",
        "empty_accesses",
        "pageable_source_changed",
        "captured_work",
        "memory_freed_and_allocated_again",
        "stream_ordered_memory",
        "mask_filled_by_kernel",
        "mask_uploaded",
        "integer_labels",
        "garbage_in_padding",
        "partly_filled_buffer",
        "nan_filled_then_overwritten",
    ],
    "blas": ["garbage_c_with_beta_zero", "gemms_into_halves_of_one_matrix"],
}

HEALTHY_COLLECTIVES = [
    "garbage_in_receive_buffers",
    "all_gather_in_place",
    "unwritten_padding_on_the_wire",
    "labels_and_bytes_on_the_wire",
]

# The kind of finding, and the kernel to blame.
BAD_VALUES = {
    "zero_over_zero": ("nan", "divide"),
    "nan_written_over_poison": ("nan", "divide"),
    "sum_overflows": ("overflow", "add"),
    "overflow_becomes_nan": ("overflow", "add"),
    "fully_masked_row": ("nan", "softmax"),
}


def sides_of(finding):
    return [(access["op"], access["stream"]) for access in finding["accesses"]]


def assert_race(finding, race, scenario):
    assert finding["check"] == "order"
    assert (finding["kind"], finding["severity"]) == (race.kind, race.severity)
    assert sides_of(finding) == [race.earlier, race.later]
    assert finding["count"] == ROUNDS
    for access in finding["accesses"]:
        assert f"round_{scenario}" in functions_of(access)


def assert_origin(finding, kind, op, function):
    assert (finding["check"], finding["kind"], finding["severity"]) == ("value", kind, "error")
    assert sides_of(finding)[0] == (op, A)
    assert function in functions_of(finding["accesses"][0])
    assert finding["count"] == ROUNDS


def assert_scanned_and_silent(outcome):
    assert_silent(outcome)
    assert seen(outcome, "scans") > 0


@each_schedule
@pytest.mark.parametrize("scenario", RACES)
def test_race_is_found_and_its_fix_is_silent(scenario, schedule):
    race = RACES[scenario]
    faulty = run(f"{race.program}_12", scenario, schedule=schedule)
    (finding,) = faulty.findings
    assert_race(finding, race, scenario)
    assert f"guard: {race.severity}: {finding['message']}" in faulty.stderrs[0]
    assert_silent(run(f"{race.program}_12", scenario, "fixed", schedule=schedule))


@each_schedule
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_runtime_shows_a_race_and_a_nan(runtime, schedule):
    program = f"plain_{runtime}"
    (race,) = run(program, "kernel_then_kernel", schedule=schedule).findings
    assert_race(race, RACES["kernel_then_kernel"], "kernel_then_kernel")
    (origin,) = run(program, "zero_over_zero", schedule=schedule).findings
    assert_origin(origin, "nan", "divide", "round_zero_over_zero")
    assert_scanned_and_silent(run(program, "through_*", schedule=schedule))


@each_schedule
def test_each_thread_has_its_own_default_stream(schedule):
    scenario = "per_thread_streams_of_two_threads"
    (finding,) = run("plain_12", scenario, schedule=schedule).findings
    assert (finding["kind"], finding["severity"]) == ("read-before-copy", "error")
    assert sides_of(finding) == [(COPY, "per-thread stream 4"), (COPY, "per-thread stream 5")]
    assert "read_on_own_stream" in functions_of(finding["accesses"][1])
    assert finding["count"] == ROUNDS
    assert_silent(run("plain_12", scenario, "fixed", schedule=schedule))


@each_schedule
def test_wrong_wait_names_both_streams(schedule):
    (finding,) = run("plain_12", "wait_for_wrong_stream", schedule=schedule).findings
    assert f"waited for {LEGACY}" in finding["accesses"][1]["detail"]
    assert f"Make {B} (or {LEGACY}, ahead of it) wait for {A}" in finding["advice"]


@each_schedule
def test_only_the_slice_that_was_not_awaited_is_named(schedule):
    (finding,) = run("plain_12", "one_slice_not_awaited", schedule=schedule).findings
    assert finding["buffer"].startswith("bytes 0 to 512 of ")
    assert f"waited for {C}" in finding["accesses"][1]["detail"]


@each_schedule
def test_race_between_two_gpus_names_both(schedule):
    scenario = "peer_copy_then_copy"
    (finding,) = run("plain_12", scenario, gpus=2, schedule=schedule).findings
    assert (finding["kind"], finding["severity"]) == ("read-before-copy", "error")
    assert sides_of(finding) == [
        ("cudaMemcpyPeerAsync", f"{A} of GPU 0"),
        (COPY, f"{FOURTH} of GPU 1"),
    ]
    assert_silent(run("plain_12", scenario, "fixed", gpus=2, schedule=schedule))


@each_schedule
@pytest.mark.parametrize(
    ("program", "scenario"), [(program, name) for program in HEALTHY for name in HEALTHY[program]]
)
def test_healthy_program_is_silent(program, scenario, schedule):
    assert_silent(run(f"{program}_12", scenario, schedule=schedule))


@each_schedule
@pytest.mark.parametrize("scenario", BAD_VALUES)
def test_bad_value_is_one_finding_at_its_origin(scenario, schedule):
    (finding,) = run("plain_12", scenario, schedule=schedule).alarms
    assert_origin(finding, *BAD_VALUES[scenario], f"round_{scenario}")
    assert_scanned_and_silent(run("plain_12", scenario, "fixed", schedule=schedule))


@each_schedule
@pytest.mark.parametrize("major", MAJORS)
@pytest.mark.parametrize(("api", "op"), [("cublas", "cublasGemmEx"), ("lt", "cublasLtMatmul")])
@pytest.mark.parametrize(
    ("program", "sink", "sink_op"),
    [("blas", "host", COPY), ("training", "collective", "ncclAllReduce")],
)
def test_fp16_overflow_is_one_finding(program, sink, sink_op, api, op, major, schedule):
    command = [f"{program}_{major}", f"gemm_overflow_reaches_{sink}", api]
    finding, forewarning = run(*command, schedule=schedule).findings
    assert (forewarning["severity"], forewarning["kind"]) == ("note", "headroom")
    assert_origin(finding, "overflow", op, "second_layer")
    assert finding["message"].startswith("fp16 overflow")
    assert finding["message"].endswith(sink)
    assert sides_of(finding)[-1] == (sink_op, A)
    assert_scanned_and_silent(run(*command, "fixed", schedule=schedule))


@each_schedule
@each_world
@pytest.mark.parametrize("scenario", COLLECTIVE_RACES)
def test_race_with_a_collective_is_found_on_every_rank(scenario, ranks, schedule):
    outcome = run("collectives_12", scenario, ranks=ranks, schedule=schedule)
    assert sorted(finding["rank"] for finding in outcome.findings) == list(range(ranks))
    for finding in outcome.findings:
        assert_race(finding, COLLECTIVE_RACES[scenario], scenario)
    fixed = run("collectives_12", scenario, "fixed", ranks=ranks, schedule=schedule)
    assert_silent(fixed)
    assert seen(fixed, "collectives") == ROUNDS


@each_schedule
@each_world
@pytest.mark.parametrize("style", [[], ["grouped", "non_blocking"]], ids="+".join)
@pytest.mark.parametrize("scenario", HEALTHY_COLLECTIVES)
def test_healthy_collectives_are_silent(scenario, style, ranks, schedule):
    outcome = run("collectives_12", scenario, *style, ranks=ranks, schedule=schedule)
    assert_silent(outcome)
    assert seen(outcome, "collectives") >= ROUNDS


@each_schedule
def test_simulated_group_is_not_taken_for_work(schedule):
    outcome = run("collectives_12", "simulated_group", ranks=2, schedule=schedule)
    assert_silent(outcome)
    assert seen(outcome, "collectives") == ROUNDS


@each_schedule
@each_world
@each_nccl_style
def test_nan_is_blamed_on_the_rank_that_made_it(style, ranks, schedule):
    command = ["collectives_12", "nan_on_last_rank", *style]
    outcome = run(*command, ranks=ranks, schedule=schedule)
    (error,) = outcome.errors
    assert_origin(error, "nan", "divide", "round_nan_on_last_rank")
    assert error["rank"] == ranks - 1

    echoes = [finding for finding in outcome.findings if finding is not error]
    assert [(echo["rank"], echo["kind"], sides_of(echo)[0]) for echo in echoes] == [
        (rank, "received", ("ncclAllReduce", A)) for rank in range(ranks - 1)
    ]
    assert_scanned_and_silent(run(*command, "fixed", ranks=ranks, schedule=schedule))


@guarded.needs_simulator
@each_schedule
def test_old_driver_steps_down_and_says_so(schedule):
    old = {"schedule": schedule, "SIM_DRIVER_VERSION": 12020}
    outcome = run("plain_12", "copy_then_kernel", **old)
    assert outcome.findings == []
    assert outcome.stderrs[0].count("older than CUDA 12.4") == 1
    assert seen(outcome, "unknown_ops") == seen(outcome, "launches") == ROUNDS

    (race,) = run("plain_12", "copy_then_copy", **old).findings
    assert_race(race, UNFINISHED_COPY, "copy_then_copy")
    (origin,) = run("blas_12", "gemm_overflow_reaches_host", **old).alarms
    assert_origin(origin, "overflow", "cublasGemmEx", "second_layer")
