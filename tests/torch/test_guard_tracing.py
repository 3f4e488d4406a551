"""Traces of a PyTorch job, their comparison, and rules for its modules."""

import json
import subprocess
import sys
from pathlib import Path

import guarded
import pytest

pytest.importorskip("torch")

JOB = Path(__file__).parent / "jobs" / "three_layers.py"


def train(gain=1.0, step=0, **options):
    return guarded.run([sys.executable, JOB, str(gain), str(step)], **options)


def guard(*arguments):
    result = subprocess.run([guarded.GUARD, *arguments, "--json"], capture_output=True, text=True)
    assert result.stderr == ""
    return result.returncode, json.loads(result.stdout)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    logs = tmp_path_factory.mktemp("reference")
    train(GUARD_DIR=logs, GUARD_TRACE="all", schedule=guarded.SCHEDULES[0])
    return logs


def test_two_identical_runs_do_not_part(reference, tmp_path):
    train(GUARD_DIR=tmp_path, GUARD_TRACE="all", schedule=guarded.SCHEDULES[-1])
    status, verdict = guard("compare", reference, tmp_path)
    assert (status, verdict["same"]) == (0, True)
    (trace,) = guard("trace", reference)[1]["traces"]
    assert verdict["ranks"][0]["ops"] == len(trace["ops"])
    assert verdict["ranks"][0]["outputs"] > len(trace["ops"]) / 2


def test_a_changed_weight_parts_the_runs_at_its_module(reference, tmp_path):
    outcome = train(1.001, GUARD_DIR=tmp_path, GUARD_TRACE="1-2", GUARD_STOP_AFTER="2")
    assert len(outcome.outputs[0].splitlines()) == 2
    status, verdict = guard("compare", reference, tmp_path)
    (rank,) = verdict["ranks"]
    assert (status, rank["steps"], rank["sequence"]) == (1, 2, None)
    a, b = rank["bits"]["a"], rank["bits"]["b"]
    assert (b["step"], b["phase"], b["module"], b["class"]) == (1, "forward", "middle.0", "Linear")
    a_weights, b_weights = (
        [each["abs_max"] for each in op["tensors"] if each.get("shape") == [8, 8]] for op in (a, b)
    )
    assert b_weights == [pytest.approx(1.001 * a_weights[0])]


def test_two_steps_part_where_the_magnitude_jumps(tmp_path):
    train(1000, 3, GUARD_DIR=tmp_path, GUARD_TRACE="2,4")
    status, verdict = guard("compare", tmp_path)
    (rank,) = verdict["ranks"]
    assert (status, verdict["a"]["step"], verdict["b"]["step"]) == (1, 2, 4)
    assert (rank["sequence"], rank["magnitude"]["b"]["module"]) == (None, "middle.0")


def test_a_module_rule_silences_an_overflow_inside_it(tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("module:first\nmodule:middle\n")
    outcome = train(3e38, GUARD_SUPPRESS=rules)
    assert outcome.outputs[0].splitlines()[-1] == "nan"
    assert outcome.alarms == []
    first, middle = outcome.processes[0]["suppressions"]
    assert (first["hits"], middle["hits"] > 0) == (0, True)
