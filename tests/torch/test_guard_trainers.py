"""Modules, phases and steps under each way to train, with accumulation and checkpointing."""

import os
import sys
from pathlib import Path

import guarded
import pytest

pytest.importorskip("transformers")

JOB = Path(__file__).parent / "jobs" / "trainers.py"
RELEASES = Path(os.environ.get("LIBGUARD_DEEPSPEED", guarded.ROOT / ".deps"))
BAD_STEP = 2
CULPRIT = "model.layers.1.mlp.act_fn"


def train(driver, fault, **options):
    package = "deepspeed-0.13.5" if driver.startswith("zero") else "accelerate"
    if guarded.REAL_GPUS and not (RELEASES / package).exists():
        pytest.skip(f"needs {package}")
    search_path = [str(RELEASES / package / "site"), os.environ.get("PYTHONPATH")]
    return guarded.run(
        [sys.executable, JOB, driver, fault],
        ranks=2 if driver.startswith("zero") else 1,
        PYTHONPATH=os.pathsep.join(filter(None, search_path)),
        OMP_NUM_THREADS=1,
        **options,
    )


def weights_shown(finding, module):
    return [
        tensor
        for frame in finding["frames"]
        for tensor in frame["tensors"]
        if frame["module"] == module and tensor["role"] == "weight"
    ]


@pytest.mark.parametrize(
    ("driver", "phase"), [("loop", "forward"), ("trainer", "backward"), ("zero3", "forward")]
)
def test_the_origin_has_its_module_phase_step_and_frames(driver, phase, tmp_path):
    outcome = train(driver, phase, CHECKPOINTS=tmp_path, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1)
    assert len(outcome.alarms) == len(outcome.statuses)
    for finding in outcome.alarms:
        assert (finding["module"], finding["class"]) == (CULPRIT, "Saboteur")
        assert (finding["phase"], finding["step"]) == (phase, BAD_STEP)
        assert finding["last_clean_step"] == BAD_STEP - 1
        assert finding["micro_batch"] == 1
        assert len(finding["frames"]) == 21
        assert finding["frames"][-1]["op"] == finding["accesses"][0]["op"]
        weight, *_ = weights_shown(finding, "model.layers.1.mlp.gate_proj")
        assert (weight["extent"], weight["elements"]) == ("exact", 32 * 64)


def test_deepspeeds_scaler_is_explained_before_it_ends_the_job():
    outcome = train("zero2", "stuck", check=False)
    assert "already at minimum" in outcome.stderrs[0]
    assert len(outcome.alarms) == 2
    for finding in outcome.alarms:
        assert (finding["kind"], finding["module"]) == ("stuck-loss-scaler", CULPRIT)
        assert (finding["node"], finding["last_clean_step"]) == ("SqrtBackward0", BAD_STEP - 1)
        # Its weights lie in one flat buffer.
        weight, *_ = weights_shown(finding, "model.layers.1.mlp.up_proj")
        assert (weight["extent"], weight["elements"]) == ("exact", 32 * 64)
