"""Trainer with LoRA, Lightning with validation, and generate() with sampling and beams."""

import guarded
import pytest
from trials.launcher import MODEL_MODULES, Launcher

pytest.importorskip("transformers")

SITES = [guarded.ROOT / ".deps" / name / "site" for name in ("trainers", "accelerate")]
PRELOADED = [*MODEL_MODULES, "transformers.trainer", "peft", "lightning"]


@pytest.fixture(scope="module")
def launcher():
    if guarded.REAL_GPUS and not all(site.exists() for site in SITES):
        pytest.skip("needs Lightning and peft")
    with Launcher(modules=PRELOADED, search_path=SITES) as shared:
        yield shared


@pytest.mark.parametrize(
    ("framework", "variant"),
    [("lora", "ok"), ("lightning", "ok"), ("generate", "sampling"), ("generate", "beams")],
)
def test_a_healthy_job_raises_no_alarm(launcher, framework, variant):
    run = launcher.run("tuning.py", framework, variant)
    assert (run.failure, run.alarms) == (None, [])
    assert [
        note
        for note in run.findings
        if note["node"] == "recomputation" and note["kind"] == "underflow"
    ] == []


@pytest.mark.parametrize(
    ("framework", "variant", "kind", "operator", "module"),
    [
        ("lora", "overflow", "overflow", "aten::mul", "base_model.model.model.layers.1.mlp"),
        ("lora", "unlabelled", "nan", "aten::div", "base_model.model"),
        ("lightning", "logarithm", "nan", "aten::log", None),
        ("generate", "sampling-overflow", "overflow", "aten::mul", "model.layers.1.mlp"),
        ("generate", "beams-overflow", "overflow", "aten::mul", "model.layers.1.mlp"),
    ],
)
def test_a_fault_is_one_error_at_its_origin(launcher, framework, variant, kind, operator, module):
    (error,) = launcher.run("tuning.py", framework, variant).alarms
    assert (error["severity"], error["kind"]) == ("error", kind)
    assert (error["operator"], error["module"]) == (operator, module)
