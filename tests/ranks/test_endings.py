"""Ranks that never arrive, are killed, or are only late."""

import signal

import guarded
import pytest
from live_job import run, started

pytestmark = guarded.needs_simulator


def has_waited(milliseconds):
    return lambda report: all(
        (process["last_seen"] or {}).get("quiet_ms", 0) >= milliseconds
        for process in report.processes
    )


@pytest.mark.parametrize(
    ("how", "status", "state", "words"),
    [
        ("returns", 0, "finished", "exited with status 0"),
        ("fails", 3, "finished", "exited with status 3"),
        ("quits", 3, "exited", "left through _exit with status 3"),
    ],
)
def test_a_rank_that_left_early_never_arrived(tmp_path, how, status, state, words):
    report = run(tmp_path, "absence", how, statuses=[1, status, 1])
    finding = report.only("never-arrived")
    waiting = finding["accesses"][0]
    assert (finding["rank"], waiting["ranks"]) == (1, [0, 2])
    assert words in finding["advice"]
    assert (report.states[1], report.processes[1]["exit_status"]) == (state, status)
    assert (finding["sequence"], waiting["op"]) == (3, "ncclAllReduce")


def test_a_send_that_is_never_received(tmp_path):
    finding = run(tmp_path, "transfer", "absent").only("never-arrived")
    assert (finding["rank"], finding["accesses"][0]["op"]) == (1, "ncclSend")


def test_a_late_rank_is_no_error_until_the_job_counts_as_hung(tmp_path):
    with started(tmp_path, "absence", "pauses") as job:
        job.await_pause(1)
        assert job.report().status == 0
        report = job.await_report(has_waited(2000))
        late = report.only("never-arrived", "warning")
        assert (report.status, late["rank"], late["sequence"]) == (0, 1, 3)
        assert report.states == ["waiting", "running", "waiting"]
        hung = job.report("--hang-after=2").only("never-arrived")
        assert hung["accesses"][1]["op"].startswith("divide")
        job.processes[1].stdin.write("\n")
        job.processes[1].stdin.flush()
        assert job.wait() == [0, 0, 0]
    assert job.report().alarms == []


def test_a_hung_job_that_was_cancelled_names_the_rank_it_waited_for(tmp_path):
    with started(tmp_path, "absence", "pauses") as job:
        job.await_pause(1)
        job.await_report(has_waited(2000))
        job.end(signal.SIGKILL, 0, 2, 1)
    assert job.report().only("never-arrived", "warning")["ranks"] == [1]
    assert job.report("--hang-after=2").only("never-arrived")["ranks"] == [1]


def test_ranks_that_wait_for_each_other_are_both_named(tmp_path):
    with started(tmp_path, "communicators_in_different_orders", ranks=2) as job:
        report = job.await_report(lambda report: len(report.alarms) == 2)
    assert [(alarm["kind"], alarm["rank"]) for alarm in report.alarms] == [
        ("never-arrived", 0),
        ("never-arrived", 1),
    ]
    assert "in different orders" in report.alarms[0]["advice"]


def test_a_killed_rank_is_named_with_its_last_op_and_its_memory(tmp_path):
    with started(tmp_path, "absence", "pauses") as job:
        job.await_pause(1)
        job.end(signal.SIGKILL, 1)
        assert job.wait() == [1, -signal.SIGKILL, 1]
    report = job.report()
    finding = report.only("killed")
    last, waiting = finding["accesses"]
    assert (finding["ranks"], finding["step"], waiting["ranks"]) == ([1], 3, [0, 2])
    assert last["op"].startswith("divide")
    assert last["stack"][0].startswith("divide (ranks+")
    memory = finding["memory"]
    assert 0 < memory["resident"] < memory["host_limit"]
    assert 3 * 1024 <= memory["device_used"] < memory["device_limit"]
    assert report.states == ["finished", "killed", "finished"]


def test_ranks_that_the_launcher_ends_afterwards_are_told_from_the_killed_one(tmp_path):
    with started(tmp_path, "ending", "all_pause") as job:
        job.await_pause(0, 1, 2)
        assert (job.report().alarms, job.report().states) == ([], ["running"] * 3)
        job.end(signal.SIGKILL, 1)
        assert job.report().only("killed")["ranks"] == [1]
        death = job.report().processes[1]["last_seen"]["time_ms"]
        job.await_report(
            lambda report: all(
                report.processes[rank]["last_seen"]["time_ms"] > death + 7000 for rank in (0, 2)
            )
        )
        job.end(signal.SIGTERM, 0, 2)
    report = job.report()
    assert report.only("killed")["ranks"] == [1]
    assert report.states == ["terminated", "killed", "terminated"]


def test_ranks_ended_after_anothers_failure_were_not_killed(tmp_path):
    with started(tmp_path, "ending", "fails", "all_pause") as job:
        job.processes[1].wait()
        job.await_pause(0, 2)
        job.end(signal.SIGTERM, 0, 2)
    report = job.report()
    assert (report.alarms, report.states) == ([], ["terminated", "finished", "terminated"])


def test_a_job_that_is_cancelled_as_a_whole_blames_no_rank(tmp_path):
    with started(tmp_path, "ending", "all_pause") as job:
        job.await_pause(0, 1, 2)
        job.end(signal.SIGTERM, 0, 1, 2)
    report = job.report()
    assert (report.alarms, report.states) == ([], ["interrupted"] * 3)
    assert report.text().count("last seen at ncclAllReduce in step 2, holding ") == 3


@pytest.mark.parametrize(("flag", "count"), [("quits", 1), ("all_quit", 3)])
def test_leaving_through_exit_at_the_end_is_no_fault(tmp_path, flag, count):
    report = run(tmp_path, "ending", flag)
    assert (report.alarms, report.states.count("exited")) == ([], count)


@pytest.mark.parametrize(
    "scenario", ["exit_in_handler", "exit_with_cancellation_pending", "exit_after_children"]
)
def test_exit_ends_the_process_wherever_it_is_called(tmp_path, scenario):
    report = run(tmp_path, scenario, ranks=1, statuses=[5])
    assert (report.states, report.processes[0]["exit_status"]) == (["exited"], 5)
    (log,) = (tmp_path / "logs").iterdir()
    assert log.read_text().count('"type":"ending"') == 1


def test_a_rank_that_the_guard_stops_is_not_missed(tmp_path):
    options = {"GUARD_ON_ERROR": "abort", "GUARD_ABORT_STATUS": 7}
    with started(tmp_path, "nan_in_all_reduce", schedule="eager", **options) as job:
        assert job.wait()[1] == 7
    assert [alarm for alarm in job.report().alarms if alarm["check"] == "collective"] == []
