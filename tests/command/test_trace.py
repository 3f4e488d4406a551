"""GUARD_TRACE and 'guard trace'."""

import json
import signal

import pytest
from script import DROPOUT, OVERFLOW, PROJECTION, UPDATE, op, tensor, trace

EACH_STEP = trace(*[op("a", step=step) for step in range(14)])


def traced(shell, *flags, field="step"):
    traces = json.loads(shell.guard("trace", "--json", *flags).stdout)["traces"]
    return [[each[field] for each in process["ops"]] for process in traces]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [("all", [*range(14)]), ("1,3,10-12", [1, 3, 10, 11, 12]), (" 4 - 5, 0,4", [0, 4, 5])],
)
def test_only_the_chosen_steps_are_traced(shell, steps, expected):
    shell.play(EACH_STEP, GUARD_TRACE=steps)
    assert traced(shell) == [expected]


def test_the_step_in_which_a_job_is_stopped_is_not_traced(shell):
    shell.play(EACH_STEP, GUARD_TRACE="all", GUARD_STOP_AFTER="2")
    assert traced(shell) == [[0, 1, 2]]


@pytest.mark.parametrize("steps", ["1,", "3-1", "-2", "1-", "1 3", "1.5", "some", "4294967296"])
def test_a_bad_list_of_steps_is_refused(shell, steps):
    complaint = f"takes all or steps like 1,3,10-12, not '{steps}'"
    assert f"GUARD_TRACE {complaint}; it is ignored" in shell.job(GUARD_TRACE=steps).stderr
    assert "holds no trace" in shell.guard("trace").stderr
    refused = shell.job(f"--trace={steps}")
    assert (refused.returncode, refused.stderr) == (2, f"guard: --trace {complaint}\n")


def test_ops_are_printed_in_the_order_of_issue(shell):
    shell.play(trace(UPDATE, first=8) + trace(PROJECTION, first=5), GUARD_TRACE="all")
    result = shell.guard("trace")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[1:] == [
        "  abs min   abs max",
        "                     step 3, forward: block.2.wo Linear",
        "                       #5 gemm at model.py:10 in forward",
        " 1.00e-03  7.50e-01      weight fp16[2, 4]",
        " 0.00e+00  3.00e+02      input  fp16[2, 4]",
        " 1.00e-01  6.27e+04      output fp16[2, 4]",
        "                     step 4, optimizer: no module",
        "                       #8 adam",
    ]


def test_a_step_a_rank_or_a_run_can_be_picked(shell):
    shell.play(EACH_STEP, GUARD_TRACE="1-2", RANK="1", GUARD_RUN="old")
    shell.play(EACH_STEP, GUARD_TRACE="2-3", RANK="0")
    assert traced(shell) == [[2, 3], [1, 2]]
    assert traced(shell, "--step=2") == [[2], [2]]
    assert traced(shell, "--rank=0") == [[2, 3]]
    assert traced(shell, "--run=old") == [[1, 2]]
    nothing = shell.guard("trace", "--rank=0", "--step=1")
    assert (nothing.returncode, "none of that step or rank" in nothing.stderr) == (2, True)


def test_a_trace_keeps_every_tensor_at_full_precision(shell):
    highs = [5e-324, 1 / 3, 1e16, 1.7976931348623157e308] * 100
    shell.play(trace(op("foreach", *[tensor(high=high) for high in highs])), GUARD_TRACE="all")
    ((tensors,),) = traced(shell, field="tensors")
    assert [each["abs_max"] for each in tensors] == highs


def test_a_killed_job_keeps_what_it_traced_a_second_before(shell):
    script = trace(DROPOUT, op("b", module="Nameless")) + "die\n"
    assert shell.play(script, GUARD_TRACE="all").returncode == -signal.SIGKILL
    assert traced(shell, field="op") == [["dropout", "b"]]


def test_an_abort_keeps_the_trace(shell):
    variables = {"GUARD_TRACE": "all", "GUARD_ON_ERROR": "abort", "GUARD_ABORT_STATUS": "9"}
    assert shell.play(trace(DROPOUT) + OVERFLOW + trace(UPDATE), **variables).returncode == 9
    assert traced(shell, field="op") == [["dropout"]]


def test_ops_past_the_bound_are_counted_and_never_compared(shell):
    flood = op("a", *[tensor(extent="unscanned", shape=())] * 400, step=2) + "trace 1 1500\n"
    printed = shell.play(trace(op("a", step=1)) + flood, GUARD_TRACE="all").stderr
    (log,) = shell.logs.iterdir()
    with log.open() as lines:
        kept = sum(line.startswith('{"type":"op"') for line in lines)
    assert kept < 1501
    assert f"missed {1501 - kept} ops dropped from the trace" in printed
    assert shell.guard("trace", "--step=1").returncode == 0
    compared = shell.guard("compare")
    assert (compared.returncode, "dropped ops of step 2" in compared.stderr) == (2, True)


def test_a_damaged_op_is_named_and_the_rest_is_printed(shell):
    shell.play(trace(PROJECTION, UPDATE), GUARD_TRACE="all")
    (log,) = shell.logs.iterdir()
    log.write_text(log.read_text().replace('"gemm"', "gemm"))
    result = shell.guard("trace")
    assert (result.returncode, "is damaged" in result.stderr) == (2, True)
    assert "#1 adam" in result.stdout
    assert shell.guard("compare").returncode == 2
