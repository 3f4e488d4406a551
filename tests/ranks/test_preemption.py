"""Preemption and suspension are no faults, and a kill is still told from them."""

import signal
import time

import guarded
import pytest
from live_job import LIVES, report_of, started
from made_logs import LONG_AGO, Log

pytestmark = guarded.needs_simulator

SUSPENSION_SECONDS = 4


def await_start(job):
    for process in job.processes:
        assert process.stdout.readline() == "paused\n"


def told(seconds, number=signal.SIGTERM):
    return {"signal": number, "signal_ms": int((LONG_AGO + seconds) * 1000)}


@pytest.mark.parametrize(
    ("flags", "statuses", "states"),
    [
        ([], [0, -signal.SIGTERM], ["finished", "interrupted"]),
        (["fails", "meets"], [3, -signal.SIGTERM], ["finished", "interrupted"]),
        (["all_handle", "meets"], [0, 0], ["finished", "finished"]),
    ],
    ids=["saves", "fails to meet the other", "is a round ahead"],
)
def test_both_get_sigterm_and_one_saves_for_7_s(tmp_path, flags, statuses, states):
    with started(tmp_path, "preempted", *flags, ranks=2, program=LIVES) as job:
        await_start(job)
        job.processes[0].terminate()
        job.end(signal.SIGTERM, 1)
        while job.processes[0].poll() is None:
            assert job.report().alarms == []
            time.sleep(0.5)
        assert job.wait() == statuses
    report = job.report()
    assert (report.status, report.alarms, report.states) == (0, [], states)


def test_a_save_that_outlasts_its_grace_is_no_fault(tmp_path):
    with started(tmp_path, "preempted", ranks=2, program=LIVES) as job:
        await_start(job)
        job.processes[0].terminate()
        job.end(signal.SIGTERM, 1)
        job.await_report(lambda report: report.processes[0]["last_seen"]["signal"])
        job.end(signal.SIGKILL, 0)
    assert (job.report().alarms, job.report().states) == ([], ["interrupted"] * 2)


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_kill_is_told_though_the_launcher_ends_the_rest_at_once(tmp_path, ranks):
    with started(tmp_path, "preempted", ranks=ranks, program=LIVES) as job:
        await_start(job)
        job.end(signal.SIGKILL, 1)
        job.end(signal.SIGTERM, *range(2, ranks), 0)
    finding = job.report().only("killed", "warning")
    assert (finding["ranks"], finding["memory"]["resident"] > 0) == ([1], True)


@pytest.mark.parametrize(
    ("number", "severity", "words"),
    [(signal.SIGKILL, "error", "was killed"), (signal.SIGTERM, "warning", "ended by signal 15")],
)
def test_one_rank_of_a_busy_job_is_ended(tmp_path, number, severity, words):
    with started(tmp_path, "trains", "checks", program=LIVES) as job:
        job.await_report(lambda report: all(p["last_seen"]["step"] for p in report.processes))
        job.end(number, 1)
        assert job.wait() == [1, -number, 1]
    finding = job.report().only("killed", severity)
    assert (finding["ranks"], finding["step"] > 0, words in finding["message"]) == ([1], True, True)


@pytest.fixture(params=[signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def fatal_signal(request):
    """Tests that run in the background inherit some of these as ignored."""
    previous = signal.signal(request.param, signal.SIG_DFL)
    yield request.param
    signal.signal(request.param, previous)


def test_a_busy_job_dies_of_the_signal_that_all_its_ranks_get(tmp_path, fatal_signal):
    number = fatal_signal
    with started(tmp_path, "trains", program=LIVES) as job:
        await_start(job)
        job.end(number, 0, 1, 2)
        assert job.wait() == [-number] * 3
    report = job.report()
    assert (report.alarms, report.states) == ([], ["interrupted"] * 3)
    assert [process["exit_status"] for process in report.processes] == [128 + number] * 3


@pytest.mark.parametrize("mode", ["off", "full"])
@pytest.mark.parametrize(
    ("scenario", "status"),
    [
        ("own_handlers", -signal.SIGTERM),
        ("waits_for_signal", 0),
        ("stuck_in_kernel", -signal.SIGTERM),
    ],
)
def test_signals_behave_as_without_the_guard(tmp_path, scenario, status, mode):
    with started(tmp_path, scenario, ranks=1, program=LIVES, GUARD_MODE=mode) as job:
        assert job.processes[0].wait(20) == status


def test_time_in_suspension_is_no_wait(tmp_path):
    with started(tmp_path, "preempted", ranks=2, program=LIVES) as job:
        await_start(job)
        for process in job.processes:
            process.send_signal(signal.SIGSTOP)
        time.sleep(SUSPENSION_SECONDS)
        stopped = job.report()
        for process in job.processes:
            process.send_signal(signal.SIGCONT)
        job.end(signal.SIGTERM, 1)
    assert (stopped.alarms, [each["suspended"] for each in stopped.processes]) == ([], [True] * 2)
    assert job.report().processes[1]["last_seen"]["quiet_ms"] < SUSPENSION_SECONDS * 1000 / 2


def test_a_rank_that_is_suspended_alone_is_named_in_a_warning(tmp_path):
    with started(tmp_path, "trains", ranks=2, program=LIVES) as job:
        job.await_report(lambda report: all(p["last_seen"]["step"] for p in report.processes))
        job.processes[1].send_signal(signal.SIGSTOP)
        finding = job.await_report(lambda report: report.alarms).only("never-arrived", "warning")
        assert (finding["ranks"], "It is suspended" in finding["advice"]) == ([1], True)
        near, far = job.report().processes[1], Log(0, 2).join().pulse()
        near = Log(1, 2, **{field: near[field] for field in ("pid", "pid_space", "start_ticks")})
        report = report_of(tmp_path / "two hosts", [far, near.join().pulse()])
    assert (report.alarms, report.states) == ([], ["unknown", "running"])


def test_silence_on_another_host_is_only_a_guess_while_the_job_runs(tmp_path, alive):
    silent = Log(0, 2).join().met(8).pulse()
    waiter = Log(1, 2, host="other", **alive).join().met(8, 9).pulse(60, quiet_ms=60_000)
    finding = report_of(tmp_path, [silent, waiter]).only("killed", "warning")
    assert finding["message"].startswith("rank 0 was killed or suspended")


def test_a_log_that_cannot_tell_of_signals_makes_a_kill_a_guess(tmp_path):
    saver = Log(0, 2).join().met(8).pulse(8, quiet_ms=8000).finish()
    report_of(tmp_path, [saver, Log(1, 2).join().met(8).pulse()]).only("killed", "warning")


def test_a_rank_that_died_long_before_the_job_was_cancelled_was_killed(tmp_path):
    cancelled = Log(0, 2).join().met(8).pulse(60, **told(60)).finish()
    report_of(tmp_path, [cancelled, Log(1, 2).join().met(8).pulse(signal=0)]).only("killed")


def test_a_rank_whose_log_is_a_few_seconds_old_is_not_absent(tmp_path, alive):
    busy = Log(0, 2, **alive).join().met(8).pulse(6)
    waiter = Log(1, 2, host="other", **alive).join().met(8, 9).pulse(10, quiet_ms=2500)
    assert report_of(tmp_path, [busy, waiter]).findings == []


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2"])
@pytest.mark.parametrize("status", [0, 99])
def test_one_obeys_a_stop_signal_and_the_other_is_killed_as_it_saves(tmp_path, name, status):
    notice = told(0, signal.Signals[name])
    done = Log(0, 2).join().met(8).pulse(1, **notice).finish(status)
    saver = Log(1, 2).join().met(8).pulse(9, quiet_ms=9000, **notice)
    report = report_of(tmp_path, [done, saver])
    assert (report.status, report.alarms, report.states) == (0, [], ["finished", "interrupted"])


def test_a_signal_that_the_job_went_on_from_excuses_no_kill(tmp_path):
    notice = told(0, signal.SIGUSR1)
    waiter = Log(0, 2).join().met(8, 9).pulse(90, quiet_ms=60_000, **notice).finish(1)
    victim = Log(1, 2).join().met(8).pulse(30, **notice)
    assert report_of(tmp_path, [waiter, victim]).only("killed")["ranks"] == [1]
