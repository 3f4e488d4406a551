"""Watch mode places a fault that strikes once inside a replay, in each of PyTorch's forms."""

import sys
from pathlib import Path

import guarded
import pytest
from trials.launcher import Launcher

JOB = "graph_faults.py"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    variables = {
        "GUARD_MODE": "watch",
        "TORCHINDUCTOR_CACHE_DIR": tmp_path_factory.mktemp("inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": 1,
        # conda-forge installs no assembler under the name that Triton has for Blackwell's.
        "TRITON_PTXAS_BLACKWELL_PATH": Path(sys.executable).with_name("ptxas"),
    }
    if not guarded.REAL_GPUS:
        variables |= {"SIM_SCHEDULE": "lazy", "TRITON_LIBCUDA_PATH": guarded.simulator.LIBRARY_DIR}
    with Launcher(modules=["torch._dynamo"]) as launcher:

        def run_job(form, fault, block):
            outcome = launcher.run(JOB, form, fault, str(block), **variables)
            assert outcome.failure is None
            return outcome

        yield run_job


@pytest.mark.parametrize(
    ("form", "fault", "block", "phase"),
    [
        ("whole_step", "forward", 1, "forward"),
        ("whole_step", "gradient", 2, "backward"),
        ("graphed_model", "backward", 0, "backward"),
        ("graphed_blocks", "forward", 2, "forward"),
        ("reduce_overhead", "forward", 0, "forward"),
    ],
)
def test_a_fault_that_strikes_once_is_placed_in_its_block(run, form, fault, block, phase):
    (finding,) = run(form, fault, block).alarms
    born = finding["accesses"][0]
    assert (finding["kind"], finding["severity"]) == ("first-seen", "error")
    assert (finding["placement"]["block"], born["phase"]) == (f"layers.{block}", phase)
    assert "triu" not in born["op"], "the mask was blamed"
    assert finding["accesses"][-1]["role"] == "replayed"
    if form == "whole_step" and fault == "forward":
        placement = finding["placement"]
        assert placement["last_clean"]["module"] == f"layers.{block - 1}"
        assert placement["first_bad"]["module"] == f"layers.{block}"
        assert any("sqrt" in op["op"] for op in placement["ops"])


def test_a_healthy_step_with_a_mask_is_silent(run):
    outcome = run("whole_step", "none", 0)
    assert outcome.alarms == []
    assert "nan" not in outcome.results[0]
