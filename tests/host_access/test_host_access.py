"""The host's accesses to pinned memory, from C."""

import re
import signal
import subprocess

import guarded
import pytest

PROGRAM = guarded.BUILD / "tests" / "host_access" / "scenarios"
ROUNDS = 3
READ = "host-read-before-copy"
SHARED_SIGNALS = 1 << signal.SIGSEGV - 1 | 1 << signal.SIGTRAP - 1

each_schedule = pytest.mark.parametrize("schedule", guarded.SCHEDULES)
each_memory = pytest.mark.parametrize("memory", ["allocated", "registered"])
each_race = pytest.mark.parametrize(
    ("scenario", "kind", "copier", "toucher"),
    [
        ("read_at_once", READ, "start_download", "load"),
        ("read_after_wrong_event", READ, "start_download", "load"),
        ("refill_during_upload", "host-write-during-read", "start_upload", "store"),
        ("write_during_download", "host-write-during-write", "start_download", "store"),
        ("read_after_neighbours", READ, "start_download", "load"),
        ("read_beside_a_finished_copy", READ, "start_download", "load"),
        ("read_of_a_pitched_row", READ, "round_race_read_of_a_pitched_row", "load"),
        ("refill_after_a_host_function", "host-write-during-read", "start_upload", "store"),
        ("read_after_a_replay", READ, "start_download", "load"),
        ("read_on_several_threads", READ, "start_download", "load"),
    ],
)


def run(*arguments, **options):
    return guarded.run([PROGRAM, *arguments], GUARD_HOST_ACCESS=1, **options)


def functions_of(access):
    return [frame.split()[0] for frame in access["stack"]]


def unwatched(outcome):
    return outcome.processes[0]["coverage"]["unwatched_transfers"]


@each_schedule
@each_memory
@each_race
def test_a_race_is_one_error_with_both_places(scenario, kind, copier, toucher, memory, schedule):
    outcome = run(f"race_{scenario}", memory, schedule=schedule)
    (finding,) = outcome.findings
    assert (finding["check"], finding["kind"], finding["severity"]) == ("order", kind, "error")
    assert finding["count"] == ROUNDS
    copy, access, *launches = finding["accesses"]
    assert [launch["op"] for launch in launches] == ["the graph"] * ("replay" in scenario)
    assert (copy["stream"], access["stream"]) == ("stream 1", "the host")
    assert copier in functions_of(copy)
    assert functions_of(access)[0] == toucher
    assert unwatched(outcome) == 0
    if not guarded.REAL_GPUS:
        bare = run(f"race_{scenario}", memory, schedule=schedule, guard=False)
        assert outcome.outputs == bare.outputs


@each_schedule
@each_memory
@pytest.mark.parametrize("pattern", ["race_re*", "race_write*", "healthy_*", "harmless_*"])
def test_fixed_and_healthy_forms_are_silent(pattern, memory, schedule):
    outcome = run(pattern, "fixed", memory, schedule=schedule)
    assert outcome.findings == []
    assert outcome.processes[0]["coverage"]["copies"] > ROUNDS


@guarded.needs_simulator
@each_memory
def test_the_late_schedule_really_gives_stale_data(memory):
    assert run("race_read_at_once", memory).outputs == ["0\n" * ROUNDS]
    assert run("race_refill_during_upload", memory).outputs == ["2\n" * ROUNDS]


def test_a_busy_neighbour_costs_one_page_and_is_counted():
    outcome = run("busy_neighbour")
    (finding,) = outcome.findings
    assert finding["accesses"][1]["detail"] == "at byte 512"
    assert unwatched(outcome) == 1
    assert "missed 1 pinned transfer not fully watched" in outcome.stderrs[0]


def test_a_buffer_on_the_stack_is_counted_and_left_alone():
    outcome = run("unwatched_buffer_on_the_stack")
    assert (outcome.findings, unwatched(outcome)) == ([], 1)


def test_an_access_in_an_ignored_region_is_suppressed():
    outcome = run("ignored_read")
    assert outcome.findings == []
    assert "1 suppressed" in outcome.stderrs[0]


def test_watch_mode_finds_a_read_that_comes_too_early_after_many_replays():
    (finding,) = run("race_read_after_many_replays", GUARD_MODE="watch").findings
    assert (finding["kind"], finding["count"]) == (READ, 1)
    assert "start_download" in functions_of(finding["accesses"][0])
    assert run("race_read_after_many_replays", "fixed", GUARD_MODE="watch").findings == []


def test_a_device_reset_ends_every_watch():
    assert run("reset_while_pending").findings == []


@pytest.mark.parametrize(
    ("scenario", "function"),
    [("race_under_the_lock_of_malloc", "realloc"), ("race_at_exit", "touch_at_exit")],
)
def test_a_race_in_an_awkward_place_is_reported(scenario, function):
    (finding,) = run(scenario, schedule=guarded.SCHEDULES[0]).findings
    assert finding["kind"] == READ
    assert any(function in name for name in functions_of(finding["accesses"][1]))


def test_a_thread_that_holds_the_only_lock_of_malloc_goes_on():
    run("race_under_the_lock_of_malloc", schedule=guarded.SCHEDULES[0], MALLOC_ARENA_MAX=1)


def test_a_system_call_on_a_protected_page_fails():
    assert run("system_calls").outputs == ["ok\nEFAULT\nok\n"]


@pytest.mark.parametrize("when", ["early", "late"])
@pytest.mark.parametrize(
    ("handler", "status"),
    [
        ("default", -signal.SIGSEGV),
        ("default_for_null", -signal.SIGSEGV),
        ("default_for_a_sent_signal", -signal.SIGSEGV),
        ("default_for_a_breakpoint", -signal.SIGTRAP),
        ("ignoring", -signal.SIGSEGV),
        ("one_shot", -signal.SIGSEGV),
        ("of_iso_c", -signal.SIGSEGV),
        ("repairing", 0),
        ("of_breakpoints", 0),
        ("on_stack", 0),
        ("off_stack", 0),
    ],
)
def test_the_jobs_handlers_behave_as_without_the_guard(handler, status, when):
    outcome = run(f"handler_{handler}", when, check=False)
    bare = run(f"handler_{handler}", when, check=False, guard=False)
    assert outcome.statuses == bare.statuses == [status]
    assert outcome.outputs == bare.outputs
    assert outcome.outputs[0].startswith("raced\n")
    assert [finding["kind"] for finding in outcome.findings] == [READ]


def shared_signals_in(outcome):
    """Which of SIGSEGV and SIGTRAP are blocked, and which are caught."""
    masks = re.findall(r"\t(\w+)", outcome.outputs[0])
    return [int(mask, 16) & SHARED_SIGNALS for mask in masks]


@pytest.mark.parametrize(
    "variables", [{}, {"GUARD_HOST_ACCESS": 0}, {"GUARD_HOST_ACCESS": 1, "GUARD_MODE": "off"}]
)
def test_nothing_changes_unless_it_is_asked_for(variables):
    assert shared_signals_in(guarded.run([PROGRAM, "dispositions"], **variables)) == [
        SHARED_SIGNALS,
        0,
    ]
    assert guarded.run([PROGRAM, "system_calls"], **variables).outputs == ["ok\n" * 3]
    assert guarded.run([PROGRAM, "race_read_at_once"], **variables).findings == []


def test_the_option_takes_both_signals():
    assert shared_signals_in(run("dispositions")) == [0, SHARED_SIGNALS]


def test_abort_ends_the_job_at_the_access():
    outcome = run("race_read_at_once", check=False, GUARD_ON_ERROR="abort", GUARD_ABORT_STATUS=9)
    assert (outcome.statuses, outcome.outputs) == ([9], [""])


@guarded.needs_simulator
def test_the_flag_of_guard_run(tmp_path):
    flags = ["--sim", "--dir", tmp_path, "--host-access", "1", "--error-exitcode", "7"]
    command = [guarded.GUARD, "run", *flags, "--", PROGRAM, "race_read_at_once"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 7
    assert "the host read pinned memory that a copy may still be writing" in result.stderr
    assert "load on the host, at byte 512" in result.stderr
