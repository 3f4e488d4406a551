"""The loss and the gradient norm of PyTorch's jobs, and the warning when one of them jumps."""

import json
import tempfile
from pathlib import Path

import guarded
import pytest
from trials.launcher import Launcher

DEEPSPEED = guarded.ROOT / ".deps" / "deepspeed-0.20.3" / "site"
STEPS = 30
BAD_STEP = 26


def logged_gauges(log):
    """The loss and the gradient norm, or 0, of each update in the steps that have a record each."""
    records = [json.loads(line) for line in log.read_text().splitlines()]
    return [
        [course.get(name, [0])[0] for name in ("loss", "gradient_norm")]
        for record in records
        if record["type"] == "step" and "interim" not in record
        for course in record.get("training", [])
    ]


@pytest.fixture(scope="module")
def run():
    with Launcher(gpus=2, modules=["torch._dynamo"], search_path=[DEEPSPEED]) as launcher:

        def run_loop(loop, fault, **options):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name) / "job"
                outcome = launcher.run("spikes.py", loop, fault, keep=folder, **options)
                assert outcome.failure is None
                outcome.gauges = logged_gauges(next(folder.glob("logs/*.jsonl")))
            return outcome

        yield run_loop


def only_spike(outcome, step=BAD_STEP):
    (spike,) = outcome.alarms
    assert (spike["kind"], spike["severity"]) == ("spike", "warning")
    assert (spike["step"], spike["count"]) == (step, 1)
    assert outcome.stderrs[0].count("guard: warning:") == 1
    return spike


def assert_logged_as_the_job_knows(outcome):
    for logged, known in zip(outcome.gauges[:STEPS], outcome.results[0][:STEPS], strict=True):
        assert logged == pytest.approx(known, rel=1e-4)


@pytest.mark.parametrize("mode", ["full", "watch"])
@pytest.mark.parametrize("loop", ["plain", "negative", "accumulated", "scaled", "adversarial"])
def test_one_bad_sample_is_one_warning_and_nothing_else_is(run, loop, mode):
    outcome = run(loop, "sample", GUARD_MODE=mode, GUARD_SAMPLE=0)
    turn = 2 * BAD_STEP if loop == "adversarial" else BAD_STEP
    spike = only_spike(outcome)
    assert spike["loss"]["value"] == pytest.approx(outcome.results[0][turn - 1][0], rel=1e-4)
    assert spike["module"] == ("first" if mode == "full" else None)
    assert ("input had left its range" in spike["advice"]) == (mode == "full")
    assert outcome.processes[0]["coverage"]["alerts"] == (mode == "watch")
    assert_logged_as_the_job_knows(outcome)


@pytest.mark.parametrize("variables", [{}, {"GUARD_MODE": "watch", "GUARD_SAMPLE": 100}])
def test_the_module_that_made_the_jump_is_named(run, variables):
    spike = only_spike(run("plain", "module", **variables))
    assert (spike["module"], spike["phase"]) == ("gain", "forward")
    assert spike["abs_max"]["value"] > 30 * spike["abs_max"]["high"]


@pytest.mark.parametrize(("fault", "block"), [("sample", "blocks.0"), ("module", "blocks.1")])
def test_watch_mode_names_the_block_with_no_sample(run, fault, block):
    spike = only_spike(run("in_blocks", fault, GUARD_MODE="watch", GUARD_SAMPLE=0))
    assert spike["module"] == block
    assert ("input was as usual" in spike["advice"]) == (fault == "module")


def test_a_jump_of_the_gradients_alone_is_placed_in_the_backward_pass(run):
    spike = only_spike(run("plain", "gradient"))
    assert spike["message"].startswith("the gradient norm jumped")
    assert (spike["module"], "loss" in spike) == ("gain", False)


@pytest.mark.parametrize("rule", ["kind:spike", "module:first"])
def test_a_spike_can_be_silenced(run, tmp_path, rule):
    (tmp_path / "rules").write_text(f"{rule}\n")
    assert run("plain", "sample", GUARD_SUPPRESS=tmp_path / "rules").alarms == []


def test_clipping_that_is_compiled_still_runs(run):
    assert only_spike(run("compiled_clip", "sample"))["module"] == "first"


@pytest.mark.parametrize("loop", ["replicated", "sharded"])
def test_the_rank_with_the_bad_sample_answers_for_the_others_gradients(run, loop):
    outcome = run(loop, "sample", ranks=2)
    origin, echo = outcome.alarms
    assert echo["gradient_norm"]["value"] == pytest.approx(outcome.results[0][BAD_STEP - 1][1])
    assert (origin["rank"], origin["step"], origin["module"]) == (1, BAD_STEP, "first")
    assert (origin["echo_ranks"], echo["rank"], echo["echo_of"]) == ([0], 0, 0)


def test_deepspeeds_loss_and_norm_are_read_without_their_scale(run):
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": guarded.free_port()}
    outcome = run("zero", "module", GUARD_MODE="watch", **address)
    assert "gradient_norm" in only_spike(outcome)
    assert_logged_as_the_job_knows(outcome)
