"""How real jobs end: logs lag, clocks differ, and ranks have work of their own."""

import pytest
from live_job import report_of
from made_logs import GIB, Log

HALF_AN_HOUR = 1800
FULL = {"host_used": 63 * GIB}


def on_host(number, rank, size=2):
    """As in containers, the host name and the pid are the same everywhere."""
    return Log(rank, size, host="box", pid=1, started=rank + 1, pid_space=f"boot{number}/{rank}")


def grades_of(report):
    return [(finding["kind"], finding["severity"], finding["rank"]) for finding in report.findings]


@pytest.mark.parametrize(
    ("wait", "is_idle", "skew", "expected"),
    [
        (60, True, 0, ("never-arrived", "warning", 0)),
        (60, False, 0, ("never-arrived", "note", 0)),
        (60, False, 40, ("never-arrived", "note", 0)),
        (60, False, -40, ("killed", "warning", 0)),
        (HALF_AN_HOUR, False, 0, ("never-arrived", "warning", 0)),
        (HALF_AN_HOUR, True, 0, ("never-arrived", "error", 0)),
    ],
)
def test_preemption_during_a_checkpoint_or_an_evaluation(tmp_path, wait, is_idle, skew, expected):
    absent = on_host(0, 0).join().met(8).pulse(wait + skew, quiet_ms=is_idle * wait * 1000)
    waiter = on_host(1, 1).join().met(8, 9).pulse(wait, quiet_ms=wait * 1000)
    assert grades_of(report_of(tmp_path, [absent, waiter])) == [expected]


@pytest.mark.parametrize(
    ("wait", "is_idle", "severity"),
    [
        (HALF_AN_HOUR, False, "note"),
        (HALF_AN_HOUR, True, "warning"),
        (2 * HALF_AN_HOUR, False, "warning"),
        (2 * HALF_AN_HOUR, True, "error"),
    ],
)
def test_a_running_job_may_wait_half_an_hour(tmp_path, alive, wait, is_idle, severity):
    absent = Log(0, 2, **alive).join().met(8).pulse(quiet_ms=is_idle * wait * 1000)
    waiter = Log(1, 2, host="other", **alive).join().met(8, 9).pulse(quiet_ms=wait * 1000)
    assert grades_of(report_of(tmp_path, [absent, waiter])) == [("never-arrived", severity, 0)]


def test_a_slow_rank_does_not_hide_a_killed_one(tmp_path, alive):
    slow = Log(0, 3, **alive).join().met(8).pulse(60)
    waiter = Log(1, 3, host="other", **alive).join().met(8, 9).pulse(60, quiet_ms=60_000)
    killed = Log(2, 3).join().met(8, 9).pulse(30, quiet_ms=30_000)
    assert report_of(tmp_path, [slow, waiter, killed]).only("killed", "warning")["rank"] == 2


def test_a_rank_that_dies_in_a_long_wait_was_killed(tmp_path):
    absent = on_host(0, 0).join().met(8).pulse(100, quiet_ms=100_000)
    waiter = on_host(0, 1).join().met(8, 9).pulse(150, quiet_ms=50_000)
    assert grades_of(report_of(tmp_path, [absent, waiter])) == [("killed", "error", 0)]


def test_a_cancelled_job_whose_hosts_wait_for_their_gpus_blames_no_one(tmp_path):
    logs = [
        Log(r, 4).join().met(40 + 9 * r, 45 + 9 * r).pulse(r / 4, quiet_ms=90) for r in range(4)
    ]
    assert report_of(tmp_path, logs).findings == []


def test_a_cancelled_job_blames_no_host_for_its_clock(tmp_path):
    logs = [on_host(r // 2, r, 4).join().met(40).pulse(r // 2 * 60) for r in range(4)]
    assert report_of(tmp_path, logs).findings == []


def test_a_killed_rank_is_missed_in_the_round_that_hangs_not_where_its_log_stops(tmp_path):
    logs = [
        Log(0, 2).join().met(100).pulse(),
        Log(1, 2).join().met(120, 125).pulse(9, quiet_ms=8000),
    ]
    assert report_of(tmp_path, logs).only("killed")["sequence"] == 121


@pytest.mark.parametrize("has_finished", [True, False], ids=["full disk", "copied while running"])
def test_a_log_that_stops_while_its_rank_goes_on_is_no_death(tmp_path, has_finished):
    logs = [Log(r, 3).join().met(100 + 500 * r).pulse(20 * r) for r in range(3)]
    if has_finished:
        logs[2].finish()
    report = report_of(tmp_path, logs)
    assert (report.findings, report.states[:2]) == ([], ["unknown"] * 2)


def test_a_log_that_exit_left_behind_is_no_absence(tmp_path):
    quick = Log(0, 2).join().met(8).pulse().add("ending", how="_exit", status=0)
    saving = Log(1, 2).join().met(9).pulse(4, quiet_ms=4000).finish()
    assert report_of(tmp_path, [quick, saving]).findings == []


@pytest.mark.parametrize(
    ("host", "seconds", "memory"), [(1, -60, {}), (0, 0, FULL)], ids=["clock", "full memory"]
)
def test_ranks_ended_after_an_exception_were_not_killed(tmp_path, host, seconds, memory):
    failed = on_host(0, 0).join().met(8, 9).pulse(quiet_ms=900, **memory).finish(1)
    other = on_host(host, 1).join().met(8).pulse(seconds, **memory)
    report = report_of(tmp_path, [failed, other])
    assert (report.findings, report.states) == ([], ["finished", "terminated"])
    assert "pid 1): exited with status 1; it saw" in report.text()


def test_a_kill_that_the_kernel_counted_is_not_put_down_to_the_exception_after_it(tmp_path):
    failed = on_host(0, 0).join().met(8).pulse(1, oom_kills=1).finish(1)
    report = report_of(tmp_path, [failed, on_host(0, 1).join().met(8).pulse()])
    assert grades_of(report) == [("killed", "error", 1)]


@pytest.mark.parametrize("status", [130, 143])
def test_ranks_whose_handlers_exit_at_different_points_were_only_told_to_stop(tmp_path, status):
    logs = [Log(r, 2).join().met(8, 8 + r).pulse().finish(status) for r in (0, 1)]
    assert report_of(tmp_path, logs).findings == []


def test_handlers_that_exit_after_a_kill_do_not_excuse_it(tmp_path):
    logs = [Log(r, 3).join().met(8, 9).pulse(3, quiet_ms=3000).finish(143) for r in (0, 2)]
    logs.append(Log(1, 3).join().met(8).pulse())
    assert grades_of(report_of(tmp_path, logs)) == [("killed", "error", 1)]


def test_ctrl_c_blames_no_one_though_a_rank_is_left_waiting(tmp_path):
    interrupted = Log(0, 2).join().met(8).add("ending", how="interrupt", status=130).pulse()
    stuck = Log(1, 2).join().met(8, 9).pulse(30, quiet_ms=30_000)
    report = report_of(tmp_path, [interrupted, stuck])
    assert (report.findings, report.states) == ([], ["interrupted", "terminated"])
