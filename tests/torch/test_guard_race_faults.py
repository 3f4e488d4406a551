"""One fault is one error, and no lucky query hides one."""

import subprocess
import sys

import guarded
import pytest
from trials.launcher import JOBS, Launcher

each_schedule = pytest.mark.parametrize("schedule", guarded.SCHEDULES)
EAGER = guarded.SCHEDULES[0]


@pytest.fixture(scope="module")
def run():
    with Launcher(gpus=2, modules=["torch._dynamo"]) as launcher:

        def run_case(case, form="faulty", schedule=guarded.SCHEDULES[-1], **options):
            outcome = launcher.run("race_faults.py", case, form, SIM_SCHEDULE=schedule, **options)
            assert outcome.failure is None
            return outcome

        yield run_case


def told(outcome):
    folds = {"folded_under", "same_as", "echo_of"}
    return [(each["kind"], each["severity"]) for each in outcome.alarms if not folds & set(each)]


def report_on(folder):
    command = [guarded.GUARD, "report", folder / "logs"]
    return subprocess.run(command, capture_output=True, text=True).stdout


@each_schedule
@pytest.mark.parametrize(
    ("case", "kind"),
    [("batches_without_wait", "read-before-write"), ("batches_without_record", "block-reuse")],
)
def test_one_fault_is_one_error_everywhere(run, tmp_path, case, kind, schedule):
    outcome = run(case, schedule=schedule, keep=tmp_path / "run")
    first, *rest = outcome.alarms
    assert told(outcome) == [(kind, "error")]
    assert first["folded"] == list(range(1, len(rest) + 1)) != []
    assert {finding["folded_under"] for finding in rest} == {0}
    (stderr,) = outcome.stderrs
    assert (stderr.count("guard: error"), stderr.count("guard: also")) == (1, min(len(rest), 2))
    assert stderr.count("more follows from that race") == (len(rest) > 2)
    assert "rank 0: 1 error, 0 warnings" in stderr
    report = report_on(tmp_path / "run")
    assert (report.count("guard: error"), report.count("\n  also ")) == (1, len(rest))
    assert report.splitlines()[-1].startswith("1 error, 0 warnings")
    assert run(case, "fixed", schedule).alarms == []


@pytest.mark.parametrize(
    ("case", "kind"),
    [("two_missing_waits", "read-before-write"), ("two_missing_records", "block-reuse")],
)
def test_two_faults_are_two_errors(run, case, kind):
    assert told(run(case)) == [(kind, "error")] * 2
    assert run(case, "fixed").alarms == []


def test_a_suppressed_race_leaves_its_place_to_the_next(run, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("kernel:reduce_kernel*\n")
    outcome = run("two_missing_waits", GUARD_SUPPRESS=rules)
    assert len(told(outcome)) == outcome.stderrs[0].count("guard: error") == 2


@guarded.needs_simulator
def test_the_nan_of_an_exchange_that_nobody_awaited_is_folded_under_the_race(run, tmp_path):
    outcome = run("exchange_without_wait", ranks=2, keep=tmp_path / "run")
    assert told(outcome) == [("read-before-write", "error")]
    assert outcome.alarms[0]["accesses"][0]["op"] == "ncclRecv"
    assert "value" in {finding["check"] for finding in outcome.errors}
    assert "corrupted" not in {finding["kind"] for finding in outcome.findings}
    assert [stderr.count("guard: error") for stderr in outcome.stderrs] == [1, 1]
    assert report_on(tmp_path / "run").startswith("verdict: error: read of a buffer")
    assert run("exchange_without_wait", "fixed", ranks=2).alarms == []


@each_schedule
@pytest.mark.parametrize(
    ("asker", "ranks"), [("allocator", 1), ("pinned_allocator", 1), ("watchdog", 2)]
)
def test_a_frameworks_query_hides_no_missing_record_stream(run, asker, ranks, schedule):
    case = f"reuse_after_{asker}_query"
    assert told(run(case, "faulty", schedule, ranks=ranks)) == [("block-reuse", "error")]
    assert run(case, "fixed", schedule, ranks=ranks).findings == []


def test_nor_does_it_hide_an_early_free_in_stream_order():
    pooled = {"schedule": EAGER, "PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    command = [sys.executable, JOBS / "race_faults.py", "reuse_after_pinned_allocator_query"]
    assert told(guarded.run([*command, "faulty"], **pooled)) == [("free-during-use", "error")]
    assert guarded.run([*command, "fixed"], **pooled).findings == []


@guarded.needs_simulator
@pytest.mark.parametrize(
    ("schedule", "queries", "severity"),
    [("lazy", "note", "error"), ("eager", "note", "warning"), ("eager", "error", "error")],
)
def test_nor_does_a_glance_of_the_jobs_after_the_free(run, schedule, queries, severity):
    outcome = run("reuse_after_glance", "faulty", schedule, GUARD_QUERIES=queries)
    assert told(outcome) == [("block-reuse", severity)]
    assert "record_stream" in outcome.alarms[0]["advice"]
    assert run("reuse_after_glance", "fixed", schedule, GUARD_QUERIES=queries).findings == []


@pytest.mark.parametrize(
    ("case", "ranks", "schedule"),
    [
        *(("kept_until_polled", 1, each) for each in guarded.SCHEDULES),
        ("kept_by_the_process_group", 2, EAGER),
    ],
)
def test_a_tensor_kept_until_a_query_succeeds_is_only_counted(run, case, ranks, schedule):
    outcome = run(case, "fixed", schedule, ranks=ranks)
    assert outcome.alarms == []
    assert outcome.processes[0]["coverage"]["queried_pairs"] > 0
    assert "ordered only by a query" in outcome.stderrs[0]


def test_only_pinned_transfers_that_the_host_could_race_with_are_counted(run):
    assert "; missed the host's side of 2 pinned transfers;" in run("pinned_transfers").stderrs[0]
    assert "; missed nothing;" in run("pinned_transfers", "fixed").stderrs[0]


@each_schedule
@pytest.mark.parametrize("case", ["freed_inside_a_pool", "recorded_on_many_streams"])
def test_an_allocators_event_that_is_tied_to_no_block_raises_no_alarm(run, case, schedule):
    assert run(case, "fixed", schedule).findings == []
