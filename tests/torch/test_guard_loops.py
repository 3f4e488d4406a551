"""The loss, the weights, the steps and the modules are followed in a loop of any shape."""

import pytest
from trials.launcher import Launcher

BAD_STEP = 3
STEPS = 4
NO_LOSS = "no backward pass was seen to start from a loss"
COMPILED = ["compiled-step", "compiled-caller", "compiled-whole"]


@pytest.fixture(scope="module")
def launcher():
    with Launcher(modules=["torch._dynamo"]) as launcher:
        yield launcher


def run(launcher, loop, fault, **variables):
    outcome = launcher.run("loop_shapes.py", loop, fault, **variables)
    assert outcome.failure is None
    return outcome


def assert_found(outcome, harms, phase):
    (finding,) = outcome.alarms
    assert (finding["severity"], finding["kind"]) == ("error", "nan")
    assert finding["harm"] in harms
    assert (finding["module"], finding["phase"], finding["step"]) == ("right.1", phase, BAD_STEP)


@pytest.mark.parametrize("loop", ["plain", "engine", "last-stage", "thread"])
def test_the_loss_is_seen(launcher, loop):
    assert_found(run(launcher, loop, "loss"), ["loss"], "forward")
    healthy = run(launcher, loop, "none")
    assert healthy.alarms == []
    assert "missed nothing" in healthy.stderrs[0]


@pytest.mark.parametrize("loop", ["thread", "first-stage", "native", *COMPILED])
def test_the_weights_are_checked_and_the_steps_counted(launcher, loop):
    assert_found(run(launcher, loop, "weights"), ["weights", "optimizer-state"], "backward")


@pytest.mark.parametrize("loop", ["first-stage", "no-loss", "native"])
def test_a_job_whose_loss_is_never_seen_is_told_so_once(launcher, loop):
    outcome = run(launcher, loop, "none")
    assert outcome.alarms == []
    assert outcome.stderrs[0].count(NO_LOSS) == 1
    assert outcome.processes[0]["coverage"]["steps_without_loss"] == STEPS
    assert f"missed {STEPS} optimizer steps' losses" in outcome.stderrs[0]


def test_graphs_and_warnings_are_as_without_the_guard(launcher):
    with Launcher(guard=False, modules=["torch._dynamo"]) as unguarded:
        for loop in ["plain", *COMPILED]:
            outcome = run(launcher, loop, "none")
            assert outcome.alarms == []
            assert outcome.results == run(unguarded, loop, "none").results


def test_a_worker_is_stopped_with_its_job(launcher):
    outcome = run(launcher, "thread", "loss", GUARD_STOP_AFTER=1)
    assert (outcome.outputs, outcome.alarms) == ([""], [])


def test_a_companion_that_never_started_is_counted(launcher):
    outcome = run(launcher, "no-companion", "none")
    assert outcome.processes[0]["coverage"]["absent_companion"] == 1
    assert "missed 1 process's modules, losses and weights" in outcome.stderrs[0]
