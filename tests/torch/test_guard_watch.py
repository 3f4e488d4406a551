"""Watch mode in PyTorch: little is scanned until there is trouble, and then the origin is named."""

import guarded
import pytest
from test_guard_origins import BAD_STEP, marker_in, only_error
from trials.launcher import Launcher

LATE_STEP = 24


@pytest.fixture(scope="module")
def launcher():
    with Launcher(modules=["torch._dynamo"]) as shared:
        yield shared


@pytest.fixture(scope="module")
def run(launcher):
    def run_case(case, job="faults.py", *arguments, **variables):
        outcome = launcher.run(job, case, *arguments, GUARD_MODE="watch", **variables)
        assert outcome.failure is None
        return outcome

    return run_case


def test_a_healthy_job_is_mostly_left_alone_and_says_so(run):
    outcome = run("healthy")
    coverage = outcome.processes[0]["coverage"]
    ops = coverage["launches"] + coverage["copies"] + coverage["gemms"]
    assert (outcome.findings, coverage["alerts"]) == ([], 0)
    assert ops - 32 <= coverage["unsampled_ops"] < ops
    assert f"missed {coverage['unsampled_ops']} ops' values outside" in outcome.stderrs[0]


def test_a_skipped_step_leads_to_the_op_that_keeps_the_scaler_stuck(run):
    outcome = run("stuck_scaler", GUARD_SAMPLE=0)
    assert marker_in(only_error(outcome, "stuck-loss-scaler")["accesses"][0]["stack"]) == "root"
    assert outcome.processes[0]["coverage"]["alerts"] == 1


def test_an_overflow_that_recurs_is_named_in_the_next_step(run):
    guess, named = run("growing_activations", GUARD_SAMPLE=0).alarms
    assert (guess["kind"], guess["step"]) == ("first-seen", 6)
    assert (named["kind"], named["step"], named["module"]) == ("overflow", 7, "block.odd")


@pytest.mark.parametrize("case", ["masked_row", "nan_in_batch", "born_in_backward"])
def test_a_fault_that_ruins_the_weights_is_one_error_with_its_step(run, case):
    finding = only_error(run(case, GUARD_SAMPLE=0), "first-seen")
    assert finding["step"] == BAD_STEP
    assert "GUARD_MODE=full" in finding["advice"]


def test_the_optimizers_state_is_scanned_when_its_turn_comes(run):
    assert run("state_overflows", GUARD_SAMPLE=0).processes[0]["coverage"]["alerts"] == 0
    finding = only_error(run("state_overflows", GUARD_SAMPLE=100), "overflow")
    assert finding["message"].endswith("reached the optimizer's state")


def test_a_traced_step_is_scanned_in_full(run):
    finding = only_error(run("masked_row", GUARD_SAMPLE=0, GUARD_TRACE=BAD_STEP), "nan")
    assert marker_in(finding["accesses"][0]["stack"]) == "softmax"


@pytest.mark.parametrize("percent", [0, 40])
@pytest.mark.parametrize(
    ("job", "case"),
    [
        ("faults.py", "scaler_that_starts_too_high"),
        ("faults.py", "overflow_that_is_clamped"),
        ("faults.py", "fp16_loss_overflows_when_scaled"),
        ("faults.py", "deterministic_mode"),
        ("idioms.py", "gradient_penalty"),
        ("idioms.py", "logits_from_a_prior"),
    ],
)
def test_healthy_idioms_are_silent(run, job, case, percent):
    assert run(case, job, GUARD_SAMPLE=percent).alarms == []


def markers_in(placement):
    return {marker_in([op["line"]]) for op in placement["ops"] if "/jobs/" in op["line"]}


@pytest.mark.parametrize(
    ("case", "phase", "marker"),
    [
        ("forward", "forward", "origin: quotient"),
        ("backward", "backward", "origin: root"),
        ("weight", "backward", "origin: weight"),
        ("weight_clip", "backward", "origin: weight"),
        ("weight_unbounded_clip", "backward", "origin: weight"),
    ],
)
def test_a_fault_that_strikes_once_is_placed_in_its_module(run, case, phase, marker):
    finding = only_error(run(case, "one_off.py", GUARD_SAMPLE=0), "first-seen")
    placement = finding["placement"]
    assert (finding["step"], finding["phase"], finding["module"]) == (2, phase, "layers.2.odd")
    assert placement["block"] == "layers.2"
    assert placement["within"].startswith("layers.2")
    assert marker in markers_in(placement)
    first, last = placement["ops"][0], placement["ops"][-1]
    assert placement["last_clean"]["index"] < first["index"]
    assert last["index"] <= placement["first_bad"]["index"]
    assert (placement["last_clean"]["nan"], placement["first_bad"]["nan"] > 0) == (0, True)


def test_under_checkpointing_it_lies_between_the_outputs_of_two_blocks(run):
    outcome = run("checkpoint", "one_off.py", GUARD_SAMPLE=0)
    placement = only_error(outcome, "first-seen")["placement"]
    ends = [placement[end]["module"] for end in ("last_clean", "first_bad")]
    assert (ends, placement["within"]) == (["layers.1", "layers.2"], "layers.2")
    assert "origin: quotient" in markers_in(placement)
    for row in [
        "within   layers.2\n",
        "last ok  fp32[",
        "mul, div at one_off.py:",
        "1st bad  fp32[",
    ]:
        assert row in outcome.stderrs[0]


def test_a_bad_batch_is_placed_at_the_division_before_the_model(run):
    finding = only_error(run("batch", "one_off.py", GUARD_SAMPLE=0), "first-seen")
    assert finding["operator"] == "aten::div"
    assert marker_in(finding["accesses"][0]["stack"]) == "origin: batch"
    assert finding["element"]["index"] == [1, 0]


def test_with_no_loss_a_bad_output_of_a_block_is_a_note_and_an_alert(run):
    outcome = run("inference", "one_off.py", GUARD_SAMPLE=0)
    assert outcome.alarms == []
    blocks = [note["placement"]["block"] for note in outcome.findings if "placement" in note]
    assert (blocks, outcome.processes[0]["coverage"]["alerts"]) == (["layers.2"], 1)


@pytest.mark.parametrize("case", ["inference", "normed_inference", "turning_inference"])
def test_a_block_is_still_named_once_its_looks_are_forecast(run, case):
    """The crossing is an operand of a GEMM, of an operator, or of an iterator whose order turns."""
    outcome = run(case, "one_off.py", LATE_STEP, GUARD_SAMPLE=0)
    (placement,) = [note["placement"] for note in outcome.findings if "placement" in note]
    ends = [placement[end]["module"] for end in ("last_clean", "first_bad")]
    assert (outcome.alarms, ends) == ([], ["layers.1", "layers.2"])


@pytest.mark.parametrize("case", ["checkpoint", "backward"])
def test_a_late_fault_is_placed_as_an_early_one_is(run, case):
    early, late = (
        only_error(run(case, "one_off.py", step, GUARD_SAMPLE=0), "first-seen")
        for step in (2, LATE_STEP)
    )
    assert late["step"] == LATE_STEP
    assert markers_in(late["placement"]) == markers_in(early["placement"])
    assert len(late["placement"]["ops"]) == len(early["placement"]["ops"])


def test_forecasts_make_as_many_scans_as_looks_do_and_a_wrong_one_raises_no_alarm(run):
    def scans_in(case, steps):
        outcome = run(case, "one_off.py", steps - 1, GUARD_SAMPLE=0)
        coverage = outcome.processes[0]["coverage"]
        assert (outcome.findings, coverage["skipped_scans"], coverage["pending_scans"]) == (
            [],
            0,
            0,
        )
        return coverage["scans"]

    case = "healthy_turning_inference"
    in_a_step = scans_in(case, 3) - scans_in(case, 2)
    assert in_a_step == 5  # into each of four blocks, and out of the last
    assert scans_in(case, LATE_STEP) - scans_in(case, 2) == (LATE_STEP - 2) * in_a_step


def test_it_is_an_error_if_the_job_then_gives_up(launcher):
    outcome = launcher.run("one_off.py", "raise", GUARD_MODE="watch", GUARD_SAMPLE=0)
    assert "FloatingPointError" in outcome.stderrs[0]
    assert only_error(outcome, "first-seen")["placement"]["block"] == "layers.2"


@pytest.mark.parametrize("case", ["healthy_clip", "healthy_unbounded_clip"])
def test_a_healthy_step_reads_only_what_crosses_between_blocks(run, case):
    outcome = run(case, "one_off.py", GUARD_SAMPLE=0)
    coverage = outcome.processes[0]["coverage"]
    assert (outcome.findings, coverage["alerts"]) == ([], 0)
    steps, crossings, tensor_bytes, number_bytes = 3, 10, 48, 4
    last_look_bytes = 196 * number_bytes  # the weights, once
    step_bytes = crossings * tensor_bytes + 8 * number_bytes
    assert coverage["scanned_bytes"] <= steps * step_bytes + last_look_bytes


@pytest.mark.parametrize("gathers", [1, 4])
def test_a_shard_is_read_once_however_often_it_is_gathered(run, gathers):
    outcome = run("gathers", "hard_to_watch.py", gathers, GUARD_SAMPLE=0)
    shard_bytes = 4000
    assert outcome.processes[0]["coverage"]["scanned_bytes"] == (1 + gathers) * shard_bytes


@guarded.needs_simulator
def test_sweeps_leave_room_for_the_loss_when_the_host_is_far_ahead(run):
    variables = {"GUARD_SAMPLE": 0, "SIM_SCHEDULE": "lazy", "SIM_QUEUE_DEPTH": 10000}
    finding = only_error(run("far_ahead", "hard_to_watch.py", **variables), "first-seen")
    assert finding["message"].endswith("reached the loss")


def test_an_op_deep_in_helpers_does_not_get_the_line_of_a_view_before_it(launcher):
    finding = only_error(launcher.run("hard_to_watch.py", "deep_helpers"), "nan")
    assert marker_in(finding["accesses"][0]["stack"][4:]) == "origin: logarithm"


def test_an_op_keeps_its_line_however_much_code_has_died(launcher):
    finding = only_error(launcher.run("hard_to_watch.py", "dying_code"), "nan")
    assert marker_in(finding["accesses"][0]["stack"]) == "origin: quotient"


@pytest.mark.parametrize(
    ("case", "step"), [("exits 3", 3), ("exits 4", 4), ("frees", 3), ("saves_and_dies", 3)]
)
def test_weights_that_no_loss_follows_get_a_last_look(launcher, case, step):
    outcome = launcher.run("last_weights.py", *case.split(), GUARD_MODE="watch", GUARD_SAMPLE=0)
    finding = only_error(outcome, "first-seen")
    assert (finding["step"], finding["harm"]) == (step, "weights")
    assert finding["placement"]["first_bad"]["phase"] == "optimizer"
    assert finding["element"]["offset"] == 2


@pytest.mark.parametrize(("case", "unscanned"), [("healthy", 0), ("moves", 2)])
def test_weights_that_get_no_last_look_are_counted(run, case, unscanned):
    outcome = run(case, "last_weights.py", GUARD_SAMPLE=0)
    assert outcome.alarms == []
    assert outcome.processes[0]["coverage"]["unscanned_weights"] == unscanned
    assert ("2 weights' last updates" in outcome.stderrs[0]) == (unscanned == 2)


@guarded.needs_simulator
def test_a_stuck_stream_does_not_hold_up_the_exit(run):
    outcome = run("gets_stuck", "last_weights.py", GUARD_SAMPLE=0, seconds=30)
    assert outcome.processes[0]["coverage"]["unscanned_weights"] == 2
