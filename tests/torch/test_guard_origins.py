"""Where bad values are born in PyTorch, and what a finding says of them."""

import json
import linecache
import re

import pytest
from trials.launcher import Launcher

BAD_STEP = 3


@pytest.fixture(scope="module")
def run():
    with Launcher(modules=["torch._dynamo"]) as launcher:

        def run_case(case, job="faults.py", **variables):
            outcome = launcher.run(job, case, **variables)
            assert outcome.failure is None
            return outcome

        yield run_case


def marker_in(stack):
    """The comment on the innermost line of the job."""
    frame = next(frame for frame in stack if "/jobs/" in frame)
    path, line = re.fullmatch(r"(.*):(\d+) in .*", frame).groups()
    return linecache.getline(path, int(line)).partition("# ")[2].strip()


def scope_of(record):
    return tuple(record[field] for field in ("phase", "module", "class", "node"))


def only_error(outcome, kind):
    (finding,) = outcome.alarms
    assert (finding["severity"], finding["kind"]) == ("error", kind)
    return finding


def test_a_fully_masked_row_is_the_fault_of_the_softmax(run):
    finding = only_error(run("masked_row"), "nan")
    assert marker_in(finding["accesses"][0]["stack"]) == "softmax"
    assert scope_of(finding) == ("forward", "block.odd", "Apply", None)
    assert (finding["step"], finding["last_clean_step"]) == (BAD_STEP, BAD_STEP - 1)
    assert finding["element"]["index"] == [1, 0]
    assert [hop["module"] for hop in finding["path"]] == ["block.odd", "last", None]
    assert "masked" in finding["advice"]


@pytest.mark.parametrize(
    "case",
    [
        "born_in_backward",
        "born_in_backward_with_accumulation",
        "born_in_checkpoint",
        "born_in_reentrant_checkpoint",
    ],
)
def test_a_backward_op_is_named_by_its_forward_op(run, case):
    finding = only_error(run(case), "overflow")
    assert scope_of(finding) == ("backward", "block.odd", "Apply", "SqrtBackward0")
    assert marker_in(finding["accesses"][0]["stack"]) == "root"
    assert (finding["step"], finding["last_clean_step"]) == (BAD_STEP, BAD_STEP - 1)
    assert finding["path"][-1]["phase"] == "optimizer"


def test_a_checkpoint_that_runs_again_is_in_the_backward_pass(run):
    frames = only_error(run("born_in_checkpoint"), "overflow")["frames"]
    assert ("backward", "block.mix", "Linear", "recomputation") in map(scope_of, frames)


def test_adam_in_fp16_is_told_of_its_epsilon(run):
    finding = only_error(run("adam_in_fp16"), "nan")
    assert (finding["phase"], finding["step"], finding["last_clean_step"]) == ("optimizer", 1, 0)
    assert "epsilon" in finding["advice"]


@pytest.mark.parametrize(
    "case",
    ["state_overflows", "state_that_moves_overflows", "state_beside_a_sparse_tensor_overflows"],
)
def test_an_inf_that_stays_in_the_optimizers_state_is_an_error(run, case):
    finding = only_error(run(case), "overflow")
    assert (finding["phase"], finding["step"]) == ("optimizer", BAD_STEP)
    assert finding["message"].endswith("reached the optimizer's state")


@pytest.mark.parametrize("case", ["nan_in_batch", "inf_in_batch"])
def test_a_bad_batch_is_traced_to_its_upload(run, case):
    finding = only_error(run(case), "uploaded")
    assert marker_in(finding["accesses"][0]["stack"]) == "upload"
    assert (finding["step"], finding["last_clean_step"]) == (BAD_STEP, BAD_STEP - 1)
    assert finding["element"]["index"] == [2, 5]


def test_the_index_follows_the_tensors_strides(run):
    element = only_error(run("nan_in_transposed_tensor"), "nan")["element"]
    assert element == {"offset": 5 * 4 + 2, "shape": [4, 16], "index": [2, 5]}


@pytest.mark.parametrize("case", ["stuck_scaler", "stuck_scaler_with_fused_optimizer"])
def test_a_scaler_that_never_recovers_names_the_op_that_overflows(run, case):
    finding = only_error(run(case), "stuck-loss-scaler")
    assert marker_in(finding["accesses"][0]["stack"]) == "root"
    # The scale halves from 2^8, so it is 1 in the ninth step that is skipped.
    assert (finding["step"], finding["last_clean_step"]) == (BAD_STEP + 8, BAD_STEP - 1)
    assert "a lower scale will not help" in finding["advice"]
    assert "no finite derivative" in finding["advice"]


def test_shrinking_headroom_is_noted_a_step_before_the_overflow(run):
    outcome = run("growing_activations")
    finding = only_error(outcome, "overflow")
    assert (finding["step"], finding["module"]) == (6, "block.odd")
    assert "A lower loss scale will not help" in finding["advice"]
    assert "block.odd in bf16 or fp32" in finding["advice"]
    (note,) = (note for note in outcome.findings if note["kind"] == "headroom")
    assert (note["step"], note["module"]) == (5, "block.odd")
    assert note["share"] == pytest.approx(8 * 5**5 / 65504, rel=1e-3)


def test_an_fp16_loss_may_overflow_only_by_being_scaled(run):
    assert run("fp16_loss_overflows_when_scaled").alarms == []
    finding = only_error(run("fp16_loss_overflows_by_itself"), "overflow")
    assert marker_in(finding["accesses"][0]["stack"]) == "sum"


def test_underflow_is_a_note_with_its_share(run):
    (note,) = run("tiny_gradients").findings
    assert (note["severity"], note["kind"], note["share"]) == ("note", "underflow", 1)
    assert scope_of(note) == ("backward", "last", "Linear", "AddmmBackward0")


@pytest.mark.parametrize(
    ("case", "excuse"),
    [("scaler_that_starts_too_high", "loss-scaling"), ("overflow_that_is_clamped", "replaced")],
)
def test_overflows_that_are_caught_are_counted_in_a_note_for_each_place(run, case, excuse):
    outcome = run(case)
    assert outcome.alarms == []
    notes = [note for note in outcome.findings if note["kind"] == "harmless"]
    assert {note["excuse"] for note in notes} == {excuse}
    assert max(note["count"] for note in notes) > 1


@pytest.mark.parametrize(
    ("case", "marker"),
    [("empty_operand", "empty"), ("empty_operand_with_finite_garbage", "finite garbage")],
)
def test_computing_on_an_empty_tensor_names_its_allocation(run, case, marker):
    *errors, warning = run(case).alarms
    assert (warning["severity"], warning["buffer"]) == ("warning", "fp32[16]")
    # Garbage with a NaN in it goes on to do harm.
    for finding in (warning, *errors):
        assert (finding["kind"], marker_in(finding["buffer_stack"])) == ("unwritten", marker)


def test_memory_that_another_device_may_fill_is_never_unwritten(run):
    (warning,) = run("empty_operand_open_to_other_devices").alarms
    assert (warning["kind"], marker_in(warning["accesses"][0]["stack"])) == ("unwritten", "read")


@pytest.mark.parametrize("case", ["empty_padding", "deterministic_mode", "healthy"])
def test_padding_is_silent(run, case):
    assert run(case).findings == []


def test_a_bad_value_points_to_the_race_before_it(run):
    race, value = run("race_then_nan").alarms
    assert (race["check"], value["check"]) == ("order", "value")
    sides = [marker_in(access["stack"]) for access in value["accesses"][-2:]]
    assert sides == ["racing write", "racing read"]
    assert "race" in value["advice"]


@pytest.mark.parametrize("case", ["after_an_error_in_backward", "nothing_is_kept_alive"])
def test_what_came_before_leaves_no_trace_in_the_names(run, case):
    assert scope_of(only_error(run(case), "nan")) == ("forward", "block.odd", "Apply", None)


@pytest.mark.parametrize("frames", [0, 3])
def test_the_number_of_frames_is_settable(run, frames):
    finding = only_error(run("masked_row", GUARD_FRAMES=frames), "nan")
    assert len(finding.get("frames", [])) == frames


def test_the_very_first_op_has_its_module_and_its_weight(run, tmp_path):
    run("healthy", GUARD_TRACE=1, keep=tmp_path / "run")
    (log,) = tmp_path.glob("run/logs/*.jsonl")
    ops = [
        record for record in map(json.loads, log.read_text().splitlines()) if "tensors" in record
    ]
    first = min(ops, key=lambda op: op["index"])
    assert scope_of(first) == ("forward", "first", "Linear", None)
    weights = [tensor["shape"] for tensor in first["tensors"] if tensor["role"] == "weight"]
    assert [16, 16] in weights


def test_the_job_stops_once_it_has_finished_the_given_step(run):
    outcome = run("healthy", GUARD_STOP_AFTER=2)
    assert [line.split(":")[0] for line in outcome.outputs[0].splitlines()] == ["step 1", "step 2"]
    assert outcome.processes[0]["coverage"]["pending_scans"] == 0


def test_a_step_that_is_never_reached_is_mentioned(run):
    assert "GUARD_STOP_AFTER=9 did not apply" in run("healthy", GUARD_STOP_AFTER=9).stderrs[0]


@pytest.mark.parametrize("case", ["vector_products", "gradient_penalty", "logits_from_a_prior"])
def test_healthy_idioms_are_silent(run, case):
    assert run(case, "idioms.py").alarms == []


def test_a_vector_product_is_an_op(run):
    finding = only_error(run("overflow_in_a_vector_product", "idioms.py"), "overflow")
    assert (finding["accesses"][0]["op"], finding["element"]["shape"]) == ("cublasSgemv_v2", [4])


def test_an_overflowed_mask_is_not_blamed_for_the_scores(run):
    finding = only_error(run("overflow_beside_an_overflowed_mask", "idioms.py"), "overflow")
    assert marker_in(finding["accesses"][0]["stack"]) == "scores"


def test_a_healthy_scaler_does_not_hide_a_stuck_one(run):
    assert only_error(run("two_scalers", "idioms.py"), "stuck-loss-scaler")["module"] == "block.odd"


def test_a_closure_is_the_forward_pass(run):
    assert only_error(run("loss_in_a_closure", "idioms.py"), "nan")["phase"] == "forward"


def test_a_step_lasts_to_the_end_of_its_backward_pass(run):
    finding = only_error(run("optimizer_in_the_backward_pass", "idioms.py"), "overflow")
    assert finding["step"] == BAD_STEP


@pytest.mark.parametrize("case", ["sliced_sequential", "part_before_the_whole", "functional_call"])
def test_a_module_has_its_path_in_the_whole_model(run, case):
    assert only_error(run(case, "idioms.py"), "nan")["module"] == "block.odd"


@pytest.mark.parametrize(("silenced", "other"), [("one", "two.1"), ("two", "one.1")])
def test_a_silenced_origin_hides_no_other(run, tmp_path, silenced, other):
    rules = tmp_path / "rules"
    rules.write_text(f"module:{silenced}\n")
    outcome = run("two_faulty_branches", "idioms.py", GUARD_SUPPRESS=rules)
    assert only_error(outcome, "overflow")["module"] == other
