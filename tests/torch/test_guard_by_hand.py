"""The Python module and torch.cuda.nvtx in a PyTorch job."""

import re
import sys
from pathlib import Path

import guarded

JOB = Path(__file__).parent / "jobs" / "by_hand.py"
MODULES = guarded.BUILD / "lib" / "guard" / "python"


def run(part, **options):
    return guarded.run([sys.executable, JOB, part], PYTHONPATH=MODULES, **options)


def errors_by_label(outcome):
    return {
        re.search(r"the check '(.*)'", error["message"]).group(1): error for error in outcome.errors
    }


def skips(outcome):
    return re.findall(r"guard: (.* is skipped: .*)", outcome.stderrs[0])


def test_checks_see_exactly_the_tensors_elements():
    outcome = run("checks", gpus=2)
    errors = errors_by_label(outcome)
    labels = "labelled,column,scalar,expanded,bfloat16,complex,corners,side stream,other GPU"
    assert set(errors) == {f"bad:{label}" for label in labels.split(",")}
    labelled = errors["bad:labelled"]
    assert labelled["step"] == 2
    assert labelled["accesses"][0]["region"] == "decorated/range/inner"
    assert skips(outcome) == [
        "the check 'cpu' is skipped: it is on the device 'cpu', not on a GPU",
        "the check 'integer' is skipped: its type, torch.int32, is not one that is scanned",
    ]
    assert outcome.processes[0]["coverage"]["skipped_scans"] == 4
    assert outcome.results == [{"device": 0}]


def test_calls_do_not_change_what_is_compiled():
    outcome = run("compiled")
    # What the same functions give with no calls to libguard in them.
    assert outcome.results[0] == {
        "whole": {"calls_captured": 2, "unique_graphs": 1},
        "decorated": {"calls_captured": 1, "unique_graphs": 1},
        "broken": {"calls_captured": 2, "unique_graphs": 2},
        "broken_in_decorator": {"calls_captured": 2, "unique_graphs": 2},
        "around_untraced": {"calls_captured": 2, "unique_graphs": 2},
    }
    assert outcome.results == run("compiled", guard=False).results
    assert set(errors_by_label(outcome)) == {"bad:untraced"}
    assert skips(outcome) == [
        "a call to libguard is skipped: it is in code that torch.compile traces; move it outside"
    ]
