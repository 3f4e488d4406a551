"""A healthy rank spares the file system, and its log still explains a hang."""

import json
import signal

import guarded
import log_load
import pytest
from live_job import LIVES, run, started

pytestmark = guarded.needs_simulator

SECONDS = 30
# However short the job, its exit says how far each communicator got.
BYTES_FOR_AN_ENDING = 600


@pytest.fixture(scope="module")
def loads(tmp_path_factory):
    return log_load.measure_all(tmp_path_factory.mktemp("loads"), SECONDS)


@pytest.mark.parametrize("name", log_load.JOBS)
def test_a_healthy_rank_averages_an_open_in_3_s_and_2_kb_a_second(loads, name):
    load = loads[name]
    assert (load.report.alarms, load.report.states) == ([], ["finished"])
    assert 2 < load.opens <= load.seconds / 3
    beyond_eight = log_load.JOBS[name][0] - 8
    assert 0 < load.written <= load.seconds * 2000 + beyond_eight * BYTES_FOR_AN_ENDING


def test_each_brief_communicator_is_logged_or_counted(loads):
    (process,) = loads["8, and a brief one in each step"].report.processes
    with open(process["log"]) as log:
        logged = sum(json.loads(line)["type"] == "communicator" for line in log)
    dropped = process["coverage"]["dropped_records"]
    assert dropped > 0
    assert logged + dropped == 8 + process["last_seen"]["step"]


@pytest.mark.parametrize(("communicators", "steps"), [(8, 1500), (100, 100)])
def test_a_hang_is_explained_after_a_busy_run(tmp_path, communicators, steps):
    options = {"program": LIVES, "ranks": 2, "COMMUNICATORS": communicators, "STEPS": steps}
    with started(tmp_path, "hang_after_many_steps", **options) as job:
        assert job.processes[1].stdout.readline() == "paused\n"
        running = job.await_report(lambda report: report.alarms)
        job.end(signal.SIGTERM, 0, 1)
    for report in running, job.report():
        assert report.alarms
        for finding in report.alarms:
            assert (finding["kind"], finding["ranks"]) == ("never-arrived", [1])
            assert (finding["sequence"], finding["step"]) == (steps + 1, steps + 1)
            assert finding["accesses"][0]["op"] == "ncclAllReduce"


def test_a_job_that_keeps_closing_all_descriptors_meets_none_of_the_logs(tmp_path):
    own = tmp_path / "own"
    options = {"program": LIVES, "SECONDS": 2, "OWN_FILE": own, "GUARD_TRACE": "all"}
    report = run(tmp_path, "closes_all_descriptors", ranks=1, **options)
    assert (own.read_bytes(), report.states) == (b"", ["exited"])
