"""Eight threads at once. "make test-sanitizers" runs this under each sanitizer as well."""

import guarded
import pytest

PROGRAM = guarded.BUILD / "tests" / "sanitizers" / "crowd"
SIGHTINGS = 8 * 4

pytestmark = guarded.needs_simulator


def run(*flags, **options):
    return guarded.run([PROGRAM, "crowd", *flags], **options)


@pytest.mark.parametrize("schedule", ["eager", "lazy", "seed:1"])
def test_the_faults_of_all_threads_are_found(schedule):
    outcome = run(schedule=schedule)
    assert {finding["kind"] for finding in outcome.alarms} == {"nan", "read-before-copy"}
    assert sum(found["count"] for found in outcome.errors if found["kind"] == "nan") == SIGHTINGS


@pytest.mark.parametrize(
    "options",
    [
        {"schedule": "eager"},
        {"schedule": "lazy"},
        {"GUARD_MODE": "watch"},
        {"GUARD_TRACE": "all", "GUARD_FOOTPRINTS": "on"},
    ],
    ids=lambda options: "+".join(options.values()),
)
def test_correct_threads_raise_no_alarm(options):
    outcome = run("fixed", **options)
    (process,) = outcome.processes
    assert outcome.alarms == []
    assert process["coverage"]["collectives"] == 2 * SIGHTINGS
    assert process["coverage"]["graph_launches"] == 0, "replays were missed"


@pytest.mark.parametrize("mode", ["full", "watch"])
def test_exit_while_the_threads_go_on(mode):
    outcome = run("keep_going", GUARD_MODE=mode)
    assert [process["finished"] for process in outcome.processes] == [True]
    assert "read-before-copy" in {finding["kind"] for finding in outcome.errors}


def test_the_report_reads_many_logs_at_once(tmp_path):
    logs = (guarded.ROOT / "tests" / "fuzz" / "seeds" / "logs" / "echo").read_text().split("\f")
    copies = 16
    for copy in range(copies):
        for rank, log in enumerate(logs):
            on_own_host = log.replace('"host":"', f'"host":"{copy}')
            (tmp_path / f"{copy}-{rank}.jsonl").write_text(on_own_host)
    assert len(guarded.read_report(tmp_path)["processes"]) == copies * len(logs)
