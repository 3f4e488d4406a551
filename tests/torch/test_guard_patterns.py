"""Small PyTorch patterns under the guard."""

import functools
import sys
from pathlib import Path

import guarded
import pytest

JOB = Path(__file__).parent / "jobs" / "patterns.py"


@functools.cache
def run(form, schedule):
    return guarded.run([sys.executable, JOB, form], schedule=schedule)


def alarms_in(pattern, schedule):
    return [
        finding
        for finding in run("faulty", schedule).alarms
        if any(frame.endswith(f" in {pattern}") for frame in finding["accesses"][0]["stack"])
    ]


@pytest.mark.parametrize("schedule", guarded.SCHEDULES)
@pytest.mark.parametrize(
    ("pattern", "kind", "later_op"),
    [
        ("elementwise_read", "read-before-copy", "MulFunctor"),
        ("reduction_read", "read-before-copy", "reduce_kernel"),
        ("gemm_read", "read-before-copy", "cublas"),
        ("linear_bias_read", "read-before-copy", "cublasLtMatmul"),
        ("strided_cat_read", "read-before-copy", "CatArrayBatchedCopy"),
        ("dropout_read", "read-before-copy", "fused_dropout_kernel"),
        ("foreach_read", "read-before-copy", "multi_tensor_apply_kernel"),
        ("split_copy_read", "read-before-copy", "split_with_sizes_copy"),
        ("chunk_cat_read", "read-before-copy", "chunk_cat"),
        ("read_after_the_allocator_polled", "read-before-copy", "MulFunctor"),
        ("reuse_without_record_stream", "block-reuse", "FillFunctor"),
    ],
)
def test_a_race_is_one_error(pattern, kind, later_op, schedule):
    (finding,) = alarms_in(pattern, schedule)
    assert (finding["check"], finding["kind"], finding["severity"]) == ("order", kind, "error")
    assert later_op in finding["accesses"][1]["op"]


@pytest.mark.parametrize("schedule", guarded.SCHEDULES)
@pytest.mark.parametrize(
    ("pattern", "kind", "origin"),
    [
        ("gemm_overflow", "overflow", "cublas"),
        ("cast_overflow", "overflow", "copy_kernel"),
        ("fully_masked_row", "nan", "softmax"),
        ("nan_after_slices_overwrote_a_poisoned_buffer", "nan", "sqrt"),
        ("scatter_add_overflow", "overflow", "scatter"),
        ("nan_put_into_a_staging_buffer", "uploaded", "cudaMemcpyAsync"),
        ("nan_in_batch", "uploaded", "cudaMemcpyAsync"),
    ],
)
def test_a_bad_value_is_one_error_at_its_origin(pattern, kind, origin, schedule):
    (finding,) = alarms_in(pattern, schedule)
    assert (finding["check"], finding["kind"], finding["severity"]) == ("value", kind, "error")
    assert origin in finding["accesses"][0]["op"]


@pytest.mark.parametrize("schedule", guarded.SCHEDULES)
def test_fixed_and_healthy_patterns_are_silent(schedule):
    outcome = run("fixed", schedule)
    # One pattern computes an inf for the host to repair, which the guard cannot see it do.
    (warning,) = outcome.alarms
    assert (warning["severity"], warning["harm"]) == ("warning", "host")
    assert warning["accesses"][0]["stack"][0].endswith("staging_buffer_that_the_host_repairs")
    assert outcome.processes[0]["coverage"]["scans"] > 0
    assert "not laid out as expected" not in outcome.stderrs[0]


def test_loss_scaling_is_silent_without_the_caching_allocator():
    command = [sys.executable, JOB, "fixed", "loss_scaler_that_skips_steps"]
    outcome = guarded.run(command, PYTORCH_NO_CUDA_MEMORY_CACHING=1)
    assert {finding.get("excuse") for finding in outcome.findings} == {"loss-scaling"}


def test_torch_compile_makes_the_same_graphs_and_its_loss_is_seen():
    command = [sys.executable, JOB.with_name("compiled_step.py")]
    outcome = guarded.run(command)
    assert outcome.results == guarded.run(command, guard=False).results
    assert [(finding["kind"], finding["step"]) for finding in outcome.alarms] == [("nan", 2)]
