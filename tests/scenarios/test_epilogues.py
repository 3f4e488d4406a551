"""What cuBLAS and cuBLASLt touch beside their matrices."""

import pytest
from scenarios.programs import assert_silent, run, seen

PROGRAM = "blas_12"
LT = "cublasLtMatmul"
COPY = "cudaMemcpyAsync"


def race_in(outcome):
    (finding,) = outcome.findings
    return finding["kind"], finding["severity"], [access["op"] for access in finding["accesses"]]


@pytest.mark.parametrize(
    "output",
    [
        "bias_gradient_of_a",
        "bias_gradient_of_b",
        "bias_gradient_through_gelu",
        "input_of_gelu",
        "mask_of_relu",
    ],
)
def test_a_further_output_is_known_to_the_byte(output):
    assert race_in(run(PROGRAM, output)) == ("read-before-write", "error", [LT, COPY])
    assert_silent(run(PROGRAM, output, "beside"))
    fixed = run(PROGRAM, output, "fixed")
    assert_silent(fixed)
    assert seen(fixed, "unknown_ops") == 0


def test_an_auxiliary_input_is_an_operand():
    scenario = "gelu_gradient_reads_too_early"
    assert race_in(run(PROGRAM, scenario)) == ("read-before-copy", "error", [COPY, LT])
    assert_silent(run(PROGRAM, scenario, "fixed"))


def test_a_nan_is_followed_into_a_bias_gradient():
    (finding,) = run(PROGRAM, "nan_in_a_bias_gradient").alarms
    assert (finding["kind"], finding["accesses"][0]["op"]) == ("nan", "divide")
    assert_silent(run(PROGRAM, "nan_in_a_bias_gradient", "fixed"))


@pytest.mark.parametrize(("api", "op"), [("cublas", "cublasSgemm_v2"), ("lt", LT)])
def test_a_shared_workspace_is_a_warning(api, op):
    command = [PROGRAM, "two_streams_share_a_workspace", api]
    outcome = run(*command)
    assert race_in(outcome) == ("write-during-write", "warning", [op, op])
    assert "workspace" in outcome.findings[0]["advice"]
    assert_silent(run(*command, "fixed"))


def test_a_change_of_stream_ends_the_loan_of_a_workspace():
    assert_silent(run(PROGRAM, "two_streams_share_a_workspace", "reset"))
