"""What follows when a rank dies of a bad value or a device fault is no second error."""

import pytest
from live_job import report_of
from made_logs import GIB, Log

ABSENCE = "rank 1 never arrived at ncclAllReduce"


def waiting(rank=0, size=2):
    return Log(rank, size).join().met(4, issued=5).pulse(30, quiet_ms=30_000)


def stopped(rank=1, size=2):
    return Log(rank, size).join().met(4)


def with_fault(log, **fields):
    return log.finding("device-fault", "the fault", check="device", **fields)


def kinds_of(findings):
    return [finding["kind"] for finding in findings]


def test_an_absence_follows_from_the_value_that_the_rank_died_of(tmp_path):
    failed = stopped().finding("nan", "the NaN").pulse(after_bad_value=True).finish(1)
    report = report_of(tmp_path, [waiting().finish(1), failed])
    cause, absence = report.findings
    assert (report.alarms, cause["consequences"]) == ([cause], [ABSENCE])
    assert (absence["kind"], absence["follows"]) == ("never-arrived", "value")
    assert f"  then     {ABSENCE}\n" in report.text()
    report.text("--html", tmp_path / "page.html")
    assert f"then <bdi>{ABSENCE}" in (tmp_path / "page.html").read_text().split("</header>")[0]


def test_a_rank_that_fails_long_after_its_nan_is_absent_for_another_reason(tmp_path):
    failed = stopped().finding("nan", "the NaN").pulse().finish(1)
    report = report_of(tmp_path, [waiting().finish(1), failed])
    assert kinds_of(report.alarms) == ["nan", "never-arrived"]


def test_one_rank_s_value_does_not_excuse_another_that_left(tmp_path):
    failed = stopped(1, 3).finding("nan", "the NaN").pulse(after_bad_value=True).finish(1)
    report = report_of(tmp_path, [waiting(0, 3).finish(1), failed, stopped(2, 3).pulse().finish()])
    assert kinds_of(report.alarms) == ["nan", "never-arrived"]


def test_a_rank_that_dies_of_an_echo_leaves_the_origin_the_only_cause(tmp_path):
    sender = waiting().bad_sends(3).finding("nan", "the NaN", origin_key="a").finish(1)
    failed = stopped().echo(3).pulse(after_bad_value=True).finish(1)
    origin = report_of(tmp_path, [sender, failed]).findings[0]
    assert (origin["rank"], origin["consequences"]) == (0, [ABSENCE])


@pytest.mark.parametrize("ending", ["exits", "aborts"])
def test_a_device_fault_leads_and_explains_the_stall(tmp_path, ending):
    failed = with_fault(stopped()).pulse()
    logs = [waiting().finish(1), failed.finish(1) if ending == "exits" else failed]
    report = report_of(tmp_path, logs)
    assert kinds_of(report.alarms) == ["device-fault"]
    assert [finding.get("follows") for finding in report.findings] == [None, "device"]
    assert report.text().startswith("verdict: error: the fault  [rank 1")


def test_a_value_explains_the_assert_and_the_stall_after_it(tmp_path):
    failed = with_fault(stopped().finding("nan", "the NaN"), severity="note", follows="value")
    report = report_of(tmp_path, [waiting().finish(1), failed.pulse().finish(1)])
    (cause,) = report.alarms
    assert cause["consequences"] == ["the fault", ABSENCE]


@pytest.mark.parametrize("used", [20 * GIB, 64 * GIB], ids=["at work", "out of memory"])
def test_a_kill_that_came_before_the_fault_is_still_an_error(tmp_path, used):
    logs = [with_fault(waiting()).finish(1), stopped().pulse(host_used=used)]
    assert kinds_of(report_of(tmp_path, logs).alarms) == ["device-fault", "killed"]
