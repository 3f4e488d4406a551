"""A bad value in the job's own terms: its sample, step and arithmetic, and how it is printed."""

import re
import subprocess
import time

import guarded
import pytest
from trials.launcher import JOBS, Launcher

TERMS = ["samples", "more_samples", "tokens", "micro_batch", "parameter", "rows", "more_rows"]
THE_ONE = {"samples": [5], "tokens": [7]}
LINE_LIMIT = 25
ASSUMED = "(assuming that the input's first axis is the batch)"


@pytest.fixture(scope="module")
def run():
    with Launcher(modules=["torch._dynamo"], search_path=[guarded.ROOT / "python"]) as launcher:

        def run_case(*case, **options):
            outcome = launcher.run("terms.py", *case, **options)
            assert outcome.failure is None
            return outcome

        yield run_case


def line_with(text):
    lines = (JOBS / "terms.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def guard(*arguments):
    return subprocess.run([guarded.GUARD, *arguments], capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("nan_in_data", THE_ONE),
        ("slice_of_resident_data", THE_ONE),
        ("folded_by_linear", {**THE_ONE, "micro_batch": 3, "parameter": "0.weight"}),
        ("several_samples", {"samples": [1, 3, 4, 6], "tokens": [0, 2, 9]}),
        ("many_samples", {"samples": [*range(1, 32, 2)], "more_samples": True, "tokens": [1]}),
        ("beside_a_mask", THE_ONE),
        ("turned_inside", THE_ONE),
        ("turned_inside_and_folded", {**THE_ONE, "parameter": "project.weight"}),
        ("sequence_first_from_loader", THE_ONE),
        ("sequence_first", {}),
        ("sequence_first_with_no_sign_but_its_loader", {}),
        ("turned_inside_and_square", {}),
        ("rows_in_another_order", {}),
        ("in_chunks", {"samples": [5]}),
        ("dead_feature", {}),
        ("figure_for_each_sample", {"samples": [5]}),
    ],
)
def test_the_samples_are_right_or_left_out(run, case, expected):
    (error,) = run(case).alarms
    assert {term: error[term] for term in TERMS if term in error} == expected


@pytest.mark.parametrize(
    ("case", "samples", "is_assumed"),
    [
        ("sequence_first_with_no_sign", [7], True),
        ("batch_first_from_loader", [5], False),
        ("sequence_first_from_loader", [5], False),
    ],
)
def test_a_batch_axis_that_nothing_shows_is_said_to_be_assumed(run, case, samples, is_assumed):
    outcome = run(case)
    (error,) = outcome.alarms
    assert (error["samples"], error.get("assumes_batch_first", False)) == (samples, is_assumed)
    assert (ASSUMED in outcome.stderrs[0]) == is_assumed


def test_a_weight_is_named_though_it_was_cast_after_its_upload(run):
    (error,) = run("weight_that_was_cast").alarms
    assert (error["parameter"], error["rows"]) == ("project.weight", [3, 11, 20])


@pytest.mark.parametrize(
    ("case", "step", "last_clean"),
    [
        ("take_turns 1", 5, 4),
        ("take_turns 2", 5, 4),
        ("one_model_after_another", 4, 3),
        ("numbered_by_hand 100 101 7 8", 8, 7),
        ("numbered_by_hand 0", 0, 0),
        ("numbered_by_hand 0 1", 1, None),
    ],
)
def test_a_step_has_the_loops_own_number(run, case, step, last_clean):
    (error,) = run(*case.split()).alarms
    assert (error["step"], error.get("last_clean_step")) == (step, last_clean)


def test_a_number_that_is_none_is_complained_of(run):
    outcome = run("numbered_by_hand", "4", "five")
    assert outcome.alarms[0]["step"] == 5
    assert outcome.stderrs[0].count("a step's number must be an integer") == 1


def test_what_is_typed_and_what_is_shown_agree_on_steps(run, tmp_path):
    numbers = ["500", "501", "502", "503"]
    logs = tmp_path / "run" / "logs"
    outcome = run(
        "numbered_by_hand", *numbers, GUARD_TRACE=501, GUARD_STOP_AFTER=502, keep=logs.parent
    )
    assert outcome.alarms == []
    assert "stopping after step 502" in outcome.stderrs[0]
    assert set(re.findall(r"step (\d+)", guard("trace", logs))) == {"501"}
    guard("report", logs, "--html", tmp_path / "page.html")
    ticks = re.findall(r'class="tick[^>]*>(\d+)<', (tmp_path / "page.html").read_text())
    assert ticks[:3] == numbers[:3]


def test_the_arithmetic_is_named_where_the_inputs_show_it(run):
    outcome = run("arithmetic")
    names = outcome.outputs[0].split()
    found = {names[error["step"] - 1]: error for error in outcome.alarms}
    assert {name: error.get("arithmetic") for name, error in found.items()} == {
        **dict.fromkeys(["one_by_zero", "reciprocal", "rsqrt"], "division-by-zero"),
        "by_empty_count": "division-by-zero",
        **{name: "division-by-zero" for name in names if name.endswith("by_python_zero")},
        "all_by_tiny_constant": None,
        **dict.fromkeys(["zero_by_zero", "zero_by_empty_count"], "zero-by-zero"),
        **dict.fromkeys(["tiny_constant", "times_nan", "by_nan"]),
        "log_of_zero": "log-of-zero",
        "log_of_negative": "log-of-negative",
        "root_of_negative": "root-of-negative",
        "power_of_negative": "power-of-negative",
        "arc_cosine": "outside-domain",
        **dict.fromkeys(["zero_times_mask", "zero_times_constant"], "zero-times-inf"),
        "mask_minus_mask": "inf-minus-inf",
        **dict.fromkeys(["cast_to_e4m3", "cast_to_e5m2"], "cast"),
        **dict.fromkeys(["mean_of_nothing", "loss_of_nothing", "no_labels"], "mean-of-nothing"),
        "mean_of_nothing_once_it_is_familiar": "mean-of-nothing",
        **dict.fromkeys(["tiny_divisor", "zero_times_overflow", "filled"]),
    }
    assert found["tiny_divisor"]["message"].startswith("fp32 overflow in div")
    assert "past the range of fp8_e4m3" in found["cast_to_e4m3"]["message"]
    mask = found["zero_times_mask"]["accesses"][1]
    assert (mask["role"], mask["operator"]) == ("inf from", "aten::masked_fill_")
    assert f"terms.py:{line_with('# mask')} in" in mask["stack"][0]
    born, made_nan, _ = found["zero_times_overflow"]["accesses"]
    assert (born["operator"], made_nan["detail"]) == ("aten::exp", "as 0 times inf")


def test_one_nan_is_told_briefly_and_the_report_has_the_rest(run, tmp_path):
    started = time.time()
    outcome = run("zero_vector", keep=tmp_path / "run")
    (error,) = outcome.alarms
    assert started <= error["time"] <= time.time()
    source = "return hidden / hidden.norm(dim=-1, keepdim=True)"
    place = f"terms.py:{line_with(source)}"
    headline = f"NaN from a division of zero by zero in div at {place} reached the loss"
    lines = [line.strip() for line in outcome.stderrs[0].splitlines()]
    assert len(lines) <= LINE_LIMIT
    assert lines[0] == f"guard: error: {headline}  [rank 0, step 2, forward]"
    assert lines[2:5] == [f"{place} in forward", source, f"batch    sample 5; token 7 {ASSUMED}"]
    assert lines[6].startswith("fed by   linalg_vector_norm: fp32[8, 10, 1], abs 0 to ")
    assert lines[7].startswith("mm in project Linear at terms.py")

    report = guard("report", tmp_path / "run" / "logs")
    assert report.startswith(f"verdict: error: {headline}  [rank 0, step 2, in Net, on ")
    assert source in report
    assert ASSUMED in report
    assert "21 ops, ending with the origin" in report
