"""PyTorch's workers, exceptions and compiled graphs are the same with the guard as without."""

import sys
from pathlib import Path

import guarded
import pytest

COMMAND = [sys.executable, Path(__file__).parent / "jobs" / "harmless.py"]


@pytest.fixture(scope="module")
def outcome():
    return guarded.run(COMMAND)


@pytest.fixture(scope="module")
def bare():
    return guarded.run(COMMAND, guard=False).results[0]


def test_forked_workers_feed_the_same_batches_and_leave_no_trace(outcome, bare):
    assert outcome.results[0]["losses"] == bare["losses"]
    assert len(set(bare["losses"])) == 6
    assert outcome.results[0]["child"] == "child\n"
    assert len(outcome.processes) == outcome.stderrs[0].count("guard: rank") == 1


def test_cpp_exceptions_pass_through_the_hooks(outcome, bare):
    assert outcome.results[0]["errors"] == bare["errors"]
    kinds = [kind for kind, _ in bare["errors"]]
    assert kinds == [*["OutOfMemoryError"] * 2, *["RuntimeError"] * 2, "ArithmeticError"]


def test_a_module_compiles_to_the_same_graphs(outcome, bare):
    assert outcome.results[0]["compiled"] == bare["compiled"]
    assert len(bare["compiled"]["graphs"]) == 2


def test_the_guard_still_sees_afterwards(outcome):
    (finding,) = outcome.alarms
    assert (finding["kind"], finding["node"]) == ("nan", None)
    assert "DivFunctor" in finding["accesses"][0]["op"]
    assert "harmless.py" in finding["accesses"][0]["stack"][0]
