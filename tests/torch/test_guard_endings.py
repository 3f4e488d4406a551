"""Jobs that end in a device assert, or whose ranks part ways."""

import json
from pathlib import Path

import pytest
from trials.launcher import Launcher

MODES = ["full", "watch"]


@pytest.fixture(scope="module")
def launcher():
    with Launcher(gpus=2, modules=["torch._dynamo", "torch.distributed.fsdp"]) as launcher:
        yield launcher


def operators_in(fault):
    return [op["operator"] for op in fault["running"] or fault["accesses"][:1]]


@pytest.mark.parametrize("schedule", ["lazy", "eager"])
def test_an_assert_is_placed_at_its_op(launcher, schedule):
    run = launcher.run("asserts.py", "bad_token", SIM_SCHEDULE=schedule)
    (fault,) = run.alarms
    assert (fault["kind"], operators_in(fault)) == ("device-fault", ["aten::index"])
    assert fault["accesses"][0]["role"] == "failed"
    assert fault["accesses"][0]["stack"][0].endswith(" in look_up")
    assert "guard: error: device-side assert in " in run.stderrs[0]


@pytest.mark.parametrize("schedule", ["lazy", "eager"])
@pytest.mark.parametrize(
    ("way", "culprit"), [("bad_token", "aten::index"), ("beside_a_stream", "aten::index_select")]
)
def test_without_scans_it_is_a_range_that_holds_the_op(launcher, schedule, way, culprit):
    run = launcher.run("asserts.py", way, SIM_SCHEDULE=schedule, GUARD_MODE="watch", GUARD_SAMPLE=0)
    (fault,) = [alarm for alarm in run.alarms if alarm["check"] == "device"]
    assert culprit in operators_in(fault)
    assert f" in one of {len(fault['running'])} ops" in fault["message"]


@pytest.mark.parametrize("schedule", ["lazy", "eager"])
@pytest.mark.parametrize(("way", "queues"), [("in_a_graph", 8), ("bad_token", 1)])
def test_scans_in_a_graph_or_held_ones_never_clear_the_op(launcher, schedule, way, queues):
    run = launcher.run("asserts.py", way, SIM_SCHEDULE=schedule, CUDA_DEVICE_MAX_CONNECTIONS=queues)
    (fault,) = run.alarms
    assert "aten::index" in operators_in(fault)


@pytest.mark.parametrize("schedule", ["lazy", "eager"])
def test_a_replay_that_repeats_still_has_its_suspects_in_watch_mode(launcher, schedule):
    run = launcher.run("asserts.py", "in_a_graph", SIM_SCHEDULE=schedule, GUARD_MODE="watch")
    (fault,) = run.alarms
    assert "aten::index" in operators_in(fault)


@pytest.mark.parametrize("schedule", ["lazy", "eager"])
def test_an_assert_on_a_nan_is_its_consequence(launcher, schedule):
    run = launcher.run("asserts.py", "nan_probability", SIM_SCHEDULE=schedule)
    (value,) = run.alarms
    (consequence,) = value["consequences"]
    assert (value["kind"], value["severity"]) == ("nan", "error")
    assert run.stderrs[0].index("guard: error: NaN") < run.stderrs[0].index(f"note: {consequence}")


@pytest.mark.parametrize("way", ["bad_token", "nan_probability"])
def test_the_fixed_jobs_are_silent(launcher, way):
    run = launcher.run("asserts.py", way, "fixed")
    assert (run.failure, run.alarms) == (None, [])


def test_a_rank_that_stops_on_its_nan_is_the_only_error(launcher):
    run = launcher.run("replicas.py", "stops_on_nan", ranks=2)
    assert [(alarm["kind"], alarm["rank"]) for alarm in run.alarms] == [("nan", 1)]
    assert run.processes[1]["last_seen"]["after_bad_value"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("way", "severity", "step"), [("own_schedule", "error", 3), ("unwrapped", "warning", 1)]
)
def test_replicas_that_drift_apart_are_found(launcher, mode, way, severity, step):
    run = launcher.run("replicas.py", way, ranks=2, GUARD_MODE=mode)
    (drift,) = run.alarms
    assert (drift["kind"], drift["severity"], drift["step"]) == ("replica-drift", severity, step)


@pytest.mark.parametrize(("mode", "last"), [("full", [71]), ("watch", [])])
def test_a_long_run_logs_ever_fewer_digests_and_in_full_its_last(launcher, tmp_path, mode, last):
    keep = tmp_path / "job"
    run = launcher.run("replicas.py", "late_schedule", ranks=2, keep=keep, GUARD_MODE=mode)
    (drift,) = run.errors
    assert (drift["last_equal_step"], drift["step"]) == (66, 68)
    records = map(json.loads, Path(run.processes[0]["log"]).read_text().splitlines())
    updates = [row[0] for each in records if each["type"] == "weights" for row in each["rows"]]
    assert updates == [*range(1, 64), 64, 66, 68, 70, *last]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("way", ["ddp", "local_sgd", "uneven_inputs", "sharded", "own_seeds"])
def test_weights_that_are_equal_or_meant_to_differ_are_silent(launcher, mode, way):
    run = launcher.run("replicas.py", way, ranks=2, GUARD_MODE=mode)
    assert (run.failure, run.alarms) == (None, [])
