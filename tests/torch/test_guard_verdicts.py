"""The table of harms and excuses in docs/nans.md, through PyTorch."""

import signal

import guarded
import pytest
from trials.launcher import JOBS, Launcher

JOB = "verdicts.py"
FAILED = "just before the job failed"


@pytest.fixture(scope="module")
def launcher():
    with Launcher(gpus=2, modules=["torch._dynamo"]) as shared:
        yield shared


def is_born_at(finding, mark):
    lines = (JOBS / JOB).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"  # {mark}")]
    stack = finding["accesses"][0]["stack"]
    return f"{JOB}:{number} " in next(frame for frame in stack if JOB in frame)


@pytest.mark.parametrize(
    ("case", "severity", "harm", "mark", "fails"),
    [
        ("skipped_loss", "error", "test", "share", False),
        ("skipped_gradients", "error", "gradients", "gradient", False),
        ("strict_clipping", "error", "gradients", "gradient", True),
        ("infinite_norm", "error", "gradients", "norm", False),
        ("spoilt_statistics", "error", "buffers", "statistics", False),
        ("validation_loss", "error", "loss", "share", False),
        ("predictions", "error", "host", "root", False),
        ("greedy_choice", "error", "decision", "root", False),
        ("best_few", "error", "decision", "root", False),
        ("threshold", "error", "test", "root", False),
        ("factorisation", "error", "held", "share", True),
        ("checked_batch", "error", "test", "upload", True),
        ("quick_exit", "error", "test", "share", True),
        ("freed_scalar", "error", "loss", "share", False),
        ("loss_after_freed_scalar", "error", "loss", "share", False),
        ("reshaped_loss", "error", "loss", "share", False),
        ("loss_freed_on_other_gpu", "error", "loss", "share", False),
        ("loss_freed_on_other_default_stream", "error", "loss", "share", False),
        ("survived_abort_signal", "warning", "host", "share", False),
        ("benign_first", "error", "gradients", "gradient", False),
        ("training_and_evaluation", "error", "host", "root", False),
        ("message_with_figures", "error", "test", "root", True),
        ("anomaly_mode", "error", "held", "gradient", True),
        ("negative_overflow", "error", "test", "negative", True),
        ("black_image", "error", "decision", "root", False),
        ("skipped_beside_a_cache", "error", "test", "share", False),
        ("strict_clipping_with_scaler", "error", "gradients", "scaled root", True),
        ("metric_module", "warning", "host", "share", False),
        ("trust_ratio", "warning", "host", "ratio", False),
        ("metric", "warning", "host", "share", False),
        ("metric_long_before_failure", "warning", "host", "share", False),
        ("squared_outlier", "warning", "zeros", "square", False),
    ],
)
def test_a_harm_is_one_finding_at_its_origin(launcher, case, severity, harm, mark, fails):
    guarded.need_gpus(2 if "_on_other_" in case else 1)
    run = launcher.run(JOB, case, "faulty")
    (finding,) = run.alarms
    assert (finding["severity"], finding["harm"]) == (severity, harm)
    assert is_born_at(finding, mark)
    assert (FAILED in finding["message"]) == fails
    assert finding["message"] in run.stderrs[0]
    assert finding["frames"][-1]["op"] == finding["accesses"][0]["op"]
    assert launcher.run(JOB, case, "fixed").alarms == []


@pytest.mark.parametrize(
    ("case", "excuse", "mark"),
    [
        ("mended_gradients", "replaced", "gradient"),
        ("replaced_task", "replaced", "task"),
        ("filtered_errors", "replaced", "first row"),
        ("cheapest_choice", "bound", "cost"),
        ("task_tested_on_the_host", "left-out", "task"),
        ("dropped_task", "left-out", "task"),
        ("replaced_before_failure", "replaced", "share"),
        ("impossible_classes", "negative-inf", "prior"),
        ("sigmoid_by_hand", "replaced", "exponential"),
        ("overflow_before_failure", "loss-scaling", "scaled"),
    ],
)
def test_an_excused_value_is_a_note_that_names_its_excuse(launcher, case, excuse, mark):
    run = launcher.run(JOB, case, "faulty")
    assert run.alarms == []
    notes = [note for note in run.findings if note["kind"] == "harmless"]
    assert {note["excuse"] for note in notes} == {excuse}
    assert all(is_born_at(note, mark) for note in notes)


def test_a_jobs_own_missing_labels_are_not_worth_a_note(launcher):
    run = launcher.run(JOB, "missing_labels", "faulty")
    assert (run.failure, run.findings) == (None, [])


@pytest.mark.parametrize("case", ["aborted", "aborted_with_faulthandler", "aborted_with_handler"])
def test_an_abort_is_a_failure_and_still_ends_the_job(launcher, case):
    run = launcher.run(JOB, case, "faulty")
    assert run.statuses == [-signal.SIGABRT]
    (finding,) = run.alarms
    assert (finding["severity"], finding["harm"]) == ("error", "test")
    assert FAILED in finding["message"]
    assert "faulthandler" not in case or "Fatal Python error: Aborted" in run.stderrs[0]


def test_a_rank_that_waits_for_an_aborted_one_adds_no_error(launcher):
    run = launcher.run(JOB, "aborted_before_collective", "faulty", ranks=2)
    assert run.statuses[1] == -signal.SIGABRT
    assert [(alarm["kind"], alarm["rank"]) for alarm in run.alarms] == [("nan", 1)]
