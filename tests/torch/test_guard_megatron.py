"""Megatron Core, unchanged, with its own schedules, DDP, optimizer and loss scaler."""

import math
import os
import sys

import guarded
import pytest
from test_guard_spikes import logged_gauges
from trials.launcher import JOBS, Launcher

SITE = guarded.ROOT / ".deps" / "megatron" / "site"
JOB = JOBS / "megatron_gpt.py"
# Its small fused functions would need Inductor.
VARIABLES = {"CUDA_DEVICE_MAX_CONNECTIONS": 1, "TORCHDYNAMO_DISABLE": 1}
BAD_RANK = 1
BAD_STEP = 2
UNTRAINED_LOSS = math.log(32)
# Each stage of a pipeline numbers its layers from 0.
CULPRITS = {
    "tensor": "decoder.layers.1.pre_mlp_layernorm.1",
    "pipeline": "decoder.layers.0.pre_mlp_layernorm.1",
}

pytestmark = pytest.mark.skipif(
    bool(guarded.REAL_GPUS) and not SITE.exists(), reason="needs Megatron"
)
each_split = pytest.mark.parametrize("split", CULPRITS)


@pytest.fixture(scope="module")
def launcher():
    # Megatron starts CUDA as it is imported, so each rank has to do that itself.
    with Launcher(gpus=2, modules=["torch._dynamo"], search_path=[SITE]) as launcher:
        yield launcher


def train(launcher, *arguments, keep=None):
    return launcher.run(JOB, *arguments, ranks=2, keep=keep, **VARIABLES)


def origins(outcome):
    return [alarm for alarm in outcome.alarms if not {"echo_of", "same_as"} & set(alarm)]


def assert_one_origin(outcome, split, phase):
    (origin,) = origins(outcome)
    assert (origin["severity"], origin["kind"], origin["rank"]) == ("error", "nan", BAD_RANK)
    assert (origin["module"], origin["phase"], origin["step"]) == (CULPRITS[split], phase, BAD_STEP)


@each_split
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_healthy_training_is_silent(launcher, split, precision, tmp_path):
    outcome = train(launcher, split, precision, "none", keep=tmp_path / "job")
    gauges = [logged_gauges(log)[-1] for log in tmp_path.glob("job/logs/*.jsonl")]
    loss, norm = max(gauges)
    assert loss == pytest.approx(UNTRAINED_LOSS, rel=0.1)
    assert [each[1] for each in gauges] == [norm] * 2
    assert 0.1 < norm < 10
    assert outcome.failure is None
    assert outcome.results == [[precision == "bf16", True, True]] * 2
    assert outcome.alarms == []


@pytest.mark.parametrize(("split", "precision"), [("tensor", "bf16"), ("pipeline", "fp16")])
def test_a_nan_in_the_forward_pass_is_one_error(launcher, split, precision):
    assert_one_origin(train(launcher, split, precision, "forward"), split, "forward")


@each_split
def test_a_nan_that_its_own_check_raises_on_is_one_error(split):
    """Both ranks raise, and the launcher would kill the slower before its ending."""
    command = [sys.executable, JOB, split, "bf16", "backward", "check"]
    search_path = os.pathsep.join(filter(None, [str(SITE), os.environ.get("PYTHONPATH")]))
    outcome = guarded.run(
        command, ranks=2, check=False, PYTHONPATH=search_path, OMP_NUM_THREADS=1, **VARIABLES
    )
    assert "found NaN in local grad norm" in outcome.stderrs[BAD_RANK]
    assert_one_origin(outcome, split, "backward")


@each_split
def test_a_nan_that_keeps_its_scaler_skipping_is_one_error(launcher, split):
    outcome = train(launcher, split, "fp16", "backward", "lasting")
    assert not any(outcome.results[BAD_RANK])
    (origin,) = origins(outcome)
    assert (origin["severity"], origin["kind"]) == ("error", "stuck-loss-scaler")
    assert (origin["rank"], origin["module"]) == (BAD_RANK, CULPRITS[split])
    assert origin["step"] >= BAD_STEP


def test_its_own_loop_gives_the_iteration_after_a_resume_and_the_sample(launcher, tmp_path):
    """Its activations have the sequence first."""
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": guarded.free_port()}
    for last in 2, 3:
        outcome = launcher.run("megatron_pretrain.py", tmp_path, last, **address, **VARIABLES)
        assert outcome.failure is None
    (error,) = outcome.alarms
    assert (error["step"], error["last_clean_step"]) == (3, 0)
    assert (error["samples"], error["tokens"]) == ([1], [2])
