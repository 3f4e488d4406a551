"""One report for a PyTorch job in which one rank makes NaNs."""

import signal
import sys
from pathlib import Path

import guarded
import pytest

JOB = Path(__file__).parent / "jobs" / "one_bad_rank.py"


@pytest.mark.parametrize("queues", [8, 1])
def test_each_nan_is_rank_1s_and_rank_0_has_only_echoes(queues):
    outcome = guarded.run(
        [sys.executable, JOB], ranks=2, OMP_NUM_THREADS=1, CUDA_DEVICE_MAX_CONNECTIONS=queues
    )
    in_backward, in_pipeline = [alarm for alarm in outcome.alarms if "echo_of" not in alarm]
    gpu = outcome.processes[1]["gpus"][0]["uuid"]
    for origin in in_backward, in_pipeline:
        assert (origin["rank"], origin["gpu"], origin["echo_ranks"]) == (1, gpu, [0])
    assert [in_backward[field] for field in ("check", "phase", "step", "class")] == [
        *("value", "backward", 2, "Root")
    ]
    assert (in_pipeline["check"], in_pipeline["kind"]) == ("collective", "spread")
    assert in_pipeline["accesses"][0]["stack"][0].endswith(" in first_stage")
    assert [alarm["echo_of"] for alarm in outcome.alarms if alarm["rank"] == 0] == [0, 1]


def test_ctrl_c_is_not_taken_for_a_kill():
    script = "import torch; torch.ones(1, device='cuda').sum().item(); raise KeyboardInterrupt"
    outcome = guarded.run([sys.executable, "-c", script], check=False)
    assert (outcome.statuses, outcome.processes[0]["state"]) == ([-signal.SIGINT], "interrupted")
