"""Trainer with LoRA, Lightning with validation, and generate() with sampling and beams."""

import guarded
import pytest
from trials.launcher import MODEL_MODULES, Launcher

pytest.importorskip("transformers")

SITES = [guarded.ROOT / ".deps" / name / "site" for name in ("trainers", "accelerate")]
PRELOADED = [*MODEL_MODULES, "transformers.trainer", "peft", "lightning"]
LINE_LIMIT = 25
# An evaluation belongs to the step that it follows, as the framework's own log has it.
EVALUATED_STEPS = {"unlabelled": 1, "logarithm": 3}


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
    run = launcher.run("tuning.py", framework, variant)
    (error,) = run.alarms
    told = run.stderrs[0].partition("guard: error")[2].partition("In full")[0]
    assert (told.count("\n") < LINE_LIMIT, "tuning.py:" in told) == (True, True)
    assert error.get("step") == EVALUATED_STEPS.get(variant, error.get("step"))
    assert (error["severity"], error["kind"]) == ("error", kind)
    assert (error["operator"], error["module"]) == (operator, module)


def assert_names_the_bad_token(run):
    (error,) = run.alarms
    assert error["parameter"] == "base_model.model.model.embed_tokens.weight"
    assert (error["rows"], error["step"], error["micro_batch"]) == ([31], 2, 2)
    assert (error["samples"], error["tokens"]) == ([1], [2])


def test_a_bad_row_of_an_embedding_is_named_with_the_sample_that_used_it(launcher):
    assert_names_the_bad_token(launcher.run("tuning.py", "lora", "bad-token"))


def test_the_trainers_step_holds_after_a_resume(launcher, tmp_path):
    assert launcher.run("tuning.py", "lora", "save", tmp_path).failure is None
    assert_names_the_bad_token(launcher.run("tuning.py", "lora", "resume", tmp_path))


def test_lightnings_step_holds_after_a_resume(launcher, tmp_path):
    assert launcher.run("tuning.py", "lightning", "save", tmp_path).failure is None
    run = launcher.run("tuning.py", "lightning", "resume", tmp_path)
    assert run.alarms[0]["step"] == int(run.outputs[0].split()[0]) == 4
