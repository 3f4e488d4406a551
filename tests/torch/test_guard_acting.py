"""GUARD_ON_ERROR, GUARD_CAPTURE, findings() and metrics(), through the frameworks."""

import functools
import math
import os
import signal

import guarded
import pytest
from trials.launcher import Launcher

torch = pytest.importorskip("torch")

# The bundle of "make gpu-check" has no room for these packages.
pytestmark = guarded.needs_simulator

DEEPSPEED = os.environ.get("LIBGUARD_DEEPSPEED_RELEASE", "deepspeed-0.13.5")
DROPPING_DEEPSPEED = "deepspeed-0.20.3"
PACKAGES = ["trainers", "accelerate", "tensorboard", DEEPSPEED]
SITES = [guarded.ROOT / ".deps" / name / "site" for name in PACKAGES]
MODULE = guarded.BUILD / "lib" / "guard" / "python"
PRELOADED = ["torch._dynamo", "deepspeed", "transformers.trainer", "lightning", "strategies"]
GOOD_STEPS, BAD_STEPS = [1, 3, 5], ["2", "4"]
NOTICE = "waits for the GPU once a step"
SECONDS = 120


@pytest.fixture(scope="module")
def run():
    with Launcher(gpus=2, modules=PRELOADED, search_path=[*SITES, MODULE]) as launcher:
        yield lambda *words, **options: launcher.run(
            "acting.py", *words, seconds=SECONDS, **options
        )


def go_on(run, setup, fault, mode="full", on_error="raise", **options):
    ranks = 1 if setup.startswith("alone") else 2
    options.update(GUARD_ON_ERROR=on_error, GUARD_MODE=mode)
    outcome = run("going_on", *setup.split(), fault, ranks=ranks, **options)
    assert outcome.failure is None
    return outcome


def are_finite(tensors):
    return all(tensor.isfinite().all() for tensor in tensors)


@pytest.mark.parametrize(
    ("setup", "fault", "mode"),
    [
        ("alone fp32 foreach", "loss", "full"),
        ("alone fp32 fused", "gradient", "watch"),
        ("alone bf16 loop", "infinite", "watch"),
        ("alone fp16 foreach", "loss", "watch"),
        ("alone fp16 fused", "infinite", "full"),
        ("ddp fp32 foreach", "infinite", "watch"),
        ("fsdp fp32 foreach", "gradient", "full"),
        ("zero2 fp32 foreach", "gradient", "watch"),
        ("zero3 bf16 fused", "gradient", "full"),
    ],
)
def test_every_rank_refuses_each_bad_step_and_no_other(run, setup, fault, mode):
    outcome = go_on(run, setup, fault, mode)
    for result, stderr in zip(outcome.results, outcome.stderrs, strict=True):
        assert (list(result["raised"]), result["applied"]) == (BAD_STEPS, GOOD_STEPS)
        assert all(raised["is_recoverable"] for raised in result["raised"].values())
        assert all(map(math.isfinite, result["weights"]))
        assert result["weights"] == outcome.results[0]["weights"]
        assert stderr.count(NOTICE) == 1
    assert {error["step"] for error in outcome.errors} <= set(map(int, BAD_STEPS))
    assert outcome.errors != []


@pytest.mark.parametrize("setup", ["alone fp16 fused", "zero2 fp16 foreach"])
def test_a_skipped_step_is_no_error(run, setup):
    outcome = go_on(run, setup, "scale")
    assert outcome.alarms == []
    for result in outcome.results:
        assert result["raised"] == {}
        assert 1 not in result["applied"]
        assert 5 in result["applied"]


@pytest.mark.parametrize(
    ("setup", "fault", "rules", "refused"),
    [
        ("alone fp32 foreach", "gradient", "kind:overflow", []),
        ("alone fp32 foreach", "gradient", "kind:spike", BAD_STEPS),
        ("ddp fp32 foreach", "infinite", "kind:overflow", []),
        ("zero2 fp32 foreach", "gradient", "kind:overflow\nkind:received", []),
    ],
)
def test_a_suppressed_fault_refuses_nothing(run, tmp_path, setup, fault, rules, refused):
    (tmp_path / "rules").write_text(rules + "\n")
    outcome = go_on(run, setup, fault, GUARD_SUPPRESS=tmp_path / "rules")
    for result in outcome.results:
        assert list(result["raised"]) == refused
        assert fault == "gradient" or all(map(math.isfinite, result["weights"]))


def test_a_step_that_deepspeed_drops_with_no_loss_scale_is_an_error():
    sites = [guarded.ROOT / ".deps" / DROPPING_DEEPSPEED / "site", MODULE]
    with Launcher(gpus=2, modules=["torch._dynamo", "deepspeed"], search_path=sites) as launcher:
        run = functools.partial(launcher.run, "acting.py", seconds=SECONDS)
        for on_error, refused in [("continue", []), ("raise", BAD_STEPS)]:
            outcome = go_on(run, "zero2 fp32 foreach", "gradient", "watch", on_error)
            assert [list(result["raised"]) for result in outcome.results] == [refused] * 2
            (error,) = outcome.errors
            assert (error["rank"], error["step"], error["node"]) == (1, 2, "SqrtBackward0")


def test_a_healthy_job_has_the_same_weights_and_collectives(run):
    checked, plain = (go_on(run, "ddp fp32 foreach", "none", on_error=c) for c in ("raise", ""))
    assert checked.results == plain.results
    assert checked.alarms == []
    assert NOTICE not in plain.stderrs[0]
    for ours, theirs in zip(checked.processes, plain.processes, strict=True):
        assert ours["coverage"]["collectives"] == theirs["coverage"]["collectives"] > 0


def test_the_job_can_read_its_findings(run):
    outcome = go_on(run, "alone fp32 foreach", "gradient")
    (result,) = outcome.results
    (finding,) = [each for each in result["findings"] if each["severity"] == "error"]
    (logged,) = outcome.errors
    assert (finding["kind"], finding["node"], finding["count"]) == ("overflow", "SqrtBackward0", 2)
    assert all(finding[name] == logged[name] for name in ("step", "message", "accesses", "path"))
    assert [raised["harms"] for raised in result["raised"].values()] == [["gradients"]] * 2


def test_spoilt_buffers_are_not_recoverable(run):
    assert run("normalising", GUARD_ON_ERROR="raise").results == [[False, False]]


def test_a_compiled_step_is_refused(run, tmp_path):
    outcome = run("compiled", GUARD_ON_ERROR="raise", GUARD_CAPTURE=tmp_path)
    assert (outcome.statuses, outcome.outputs) == ([1], ["stepped\n" * 2])
    assert "\nlibguard.Error: " in outcome.stderrs[0]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("framework", ["trainer", "lightning"])
def test_a_job_that_knows_nothing_of_the_guard_keeps_good_weights(run, tmp_path, framework):
    saves, captures = tmp_path / "saves", tmp_path / "captures"
    options = {"GUARD_ON_ERROR": "raise", "GUARD_MODE": "watch", "GUARD_CAPTURE": captures}
    outcome = run("fitting", framework, "gradient", saves, CUDA_VISIBLE_DEVICES=0, **options)
    assert outcome.statuses == [1]
    assert "\nlibguard.Error: " in outcome.stderrs[0]
    assert all(map(math.isfinite, outcome.results[0]))
    assert [path.stem for path in saves.iterdir()] == ["checkpoint-1"]
    (path,) = captures.iterdir()
    (call,) = torch.load(path, map_location="cpu")
    batch = call["kwargs"] if framework == "trainer" else call["args"][0]
    assert batch["knobs"][0].tolist() == [0, 1, 1]


def load_checkpoint(writer, path):
    if writer == "deepspeed":
        return torch.load(path / "last" / "mp_rank_00_model_states.pt", "cpu")["module"]
    if writer == "safetensors":
        return pytest.importorskip("safetensors.torch").load_file(path)
    if writer == "distributed":
        formats = pytest.importorskip("torch.distributed.checkpoint.format_utils")
        formats.dcp_to_torch_save(path, path / "whole.pt")
        path = path / "whole.pt"
    return torch.load(path, "cpu")


@pytest.mark.parametrize(
    ("writer", "fault", "ranks"),
    [
        ("torch", "gradient", 1),
        ("torch", "optimizer", 1),
        ("safetensors", "optimizer", 1),
        ("distributed", "loss", 2),
        ("deepspeed", "gradient", 2),
    ],
)
def test_abort_leaves_the_last_good_checkpoint(run, tmp_path, writer, fault, ranks):
    outcome = run("saving", writer, fault, tmp_path / "last", ranks=ranks, GUARD_ON_ERROR="abort")
    assert -signal.SIGABRT in outcome.statuses
    for output in outcome.outputs:
        assert [line for line in output.splitlines() if line.startswith("saved")] == ["saved 1"]
    weights = load_checkpoint(writer, tmp_path / "last")
    assert len(weights) == 3
    assert are_finite(weights.values())


@pytest.mark.parametrize("setup", ["fp32 foreach", "fp16 fused"])
def test_abort_never_waits_in_healthy_steps(run, setup):
    outcome = run("averaging", setup, GUARD_ON_ERROR="abort")
    assert (outcome.failure, outcome.results) == (None, [0])
    assert NOTICE not in outcome.stderrs[0]


def test_abort_waits_for_a_thread_that_saves(run, tmp_path):
    outcome = run("saving", "thread", "loss", tmp_path / "last", GUARD_ON_ERROR="abort")
    assert outcome.statuses == [-signal.SIGABRT]
    assert (tmp_path / "last").read_text() == "first half\nsecond half\n"


def test_abort_does_not_land_between_the_files_of_a_checkpoint(run, tmp_path):
    outcome = run("error_between_files", tmp_path, GUARD_ON_ERROR="abort")
    assert (outcome.statuses, outcome.outputs) == ([-signal.SIGABRT], ["saved\n"])


@pytest.mark.parametrize(
    ("fault", "part", "options"),
    [
        ("gradient", 1, {"GUARD_MODE": "watch", "GUARD_ON_ERROR": "raise"}),
        ("infinite", 0, {"GUARD_ON_ERROR": "abort"}),
        ("loss", 2, {}),
    ],
)
def test_three_lines_replay_the_failing_micro_batch(run, tmp_path, fault, part, options):
    captures, weights = tmp_path / "captures", tmp_path / "weights.pt"
    failed = run("accumulating", fault, str(part), weights, GUARD_CAPTURE=captures, **options)
    (path,) = captures.iterdir()
    assert f"the failing micro-batch is saved in {path}" in failed.stderrs[0]
    (call,) = torch.load(path, map_location="cpu")
    assert call["batch"]["label"] == 3 + part
    if fault == "gradient":
        (replayed,) = run("replaying", path, weights).results
        assert [replayed["hidden"]] == failed.results
        assert 0 < replayed["hidden"].count(0) < len(replayed["hidden"])
        assert all(map(math.isnan, replayed["gain"]))


def test_a_capture_that_cannot_be_written_costs_one_message(run, tmp_path):
    weights = tmp_path / "weights.pt"
    outcome = run("accumulating", "infinite", "0", weights, GUARD_CAPTURE=weights / "below")
    assert outcome.failure is None
    assert outcome.stderrs[0].count("could not be saved") == 1


def test_metrics_go_to_tensorboard(run, tmp_path):
    outcome = run("charting", tmp_path)
    assert outcome.failure is None
    (charts,) = outcome.results
    assert charts["guard/errors"] == [0, 0, 0, 0, 1]
    assert charts["guard/warnings"] == [0] * 5
    assert charts["guard/loss"][-1] == pytest.approx(charts["losses"][-2], rel=1e-5)
    assert charts["guard/gradient_norm"][-1] > 0
