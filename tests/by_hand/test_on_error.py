"""GUARD_ON_ERROR in a C program, and the Python module's questions without the library."""

import signal
import sys

import guarded
import pytest

PROGRAM = guarded.BUILD / "tests" / "by_hand" / "calls_12"
MODULES = guarded.BUILD / "lib" / "guard" / "python"


@pytest.mark.parametrize("variant", [[], ["fixed"]], ids=["closed", "open at exit"])
def test_abort_waits_for_the_file_that_is_being_written(tmp_path, variant):
    checkpoint = tmp_path / "checkpoint"
    command = [PROGRAM, "error_while_writing", *variant]
    outcome = guarded.run(command, check=False, GUARD_ON_ERROR="abort", CHECKPOINT=checkpoint)
    assert outcome.statuses == [-signal.SIGABRT]
    assert checkpoint.read_text() == "first half, second half"
    assert "the abort waits" in outcome.stderrs[0]
    assert len(outcome.errors) == 1


def test_raise_says_that_it_cannot_stop_a_c_program():
    outcome = guarded.run([PROGRAM, "checked_overflow"], GUARD_ON_ERROR="raise")
    assert len(outcome.errors) == 1
    assert outcome.stderrs[0].count("raise needs PyTorch, so this program goes on") == 1


@pytest.mark.parametrize("guard", [False, True], ids=["no library", "no GPU work"])
def test_the_questions_have_empty_answers(guard):
    code = "import libguard as g; print(g.findings(), g.metrics(), g.Error('x').findings)"
    outcome = guarded.run([sys.executable, "-c", code], guard=guard, PYTHONPATH=MODULES)
    assert outcome.outputs == ["[] {} ()\n"]
