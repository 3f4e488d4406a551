"""A job's results, errors and driver calls are the same with the guard as without."""

import re
from collections import defaultdict

import guarded
import pytest
from scenarios.programs import MAJORS, ROUNDS, STATIC, each_schedule, functions_of, run, seen

FOLDER = guarded.BUILD / "tests" / "harmless"
JOB = FOLDER / "job_12"
UNTOUCHED = "errno 4242, dlerror /no/such/library"

each_job = pytest.mark.parametrize(
    "job",
    [FOLDER / f"job_{major}{linking}" for major in MAJORS for linking in ("", f"_{STATIC}")],
    ids=lambda path: path.name,
)


def steady_lines(outcome):
    """What a real driver leaves in errno depends on the timing of its own threads."""
    output = outcome.outputs[0]
    return (re.sub(r"errno \d+", "", output) if guarded.REAL_GPUS else output).splitlines()


def run_both_ways(*command, **options):
    """Returns the guarded run, having checked that it printed what the bare one did."""
    bare = run(*command, guard=False, **options)
    outcome = run(*command, **options)
    assert steady_lines(outcome) == steady_lines(bare)
    assert [process["finished"] for process in outcome.processes] == [True]
    return outcome


@each_job
@pytest.mark.parametrize("flag", ["clear_error", "keep_error"])
def test_calls_leave_the_same_status_and_errors(job, flag):
    outcome = run_both_ways(job, "calls_with_device", flag)
    lines = outcome.outputs[0].splitlines()
    assert any(f"status 0, {UNTOUCHED}" in line for line in lines)
    assert any("status 0," not in line for line in lines)
    assert seen(outcome, "launches") == 6, "only launches that succeeded count"
    assert outcome.alarms == []


@each_job
def test_starting_up_leaves_errno_and_dlerror(job):
    assert "status 0" in run_both_ways(job, "first_call").outputs[0]


@each_job
def test_captures_succeed_and_fail_alike(job):
    output = run_both_ways(job, "calls_that_capture_forbids").outputs[0]
    first, second = re.findall(r"cudaStreamEndCapture.*: status (\d+)", output)
    assert first == "0"
    assert second != "0"


@each_schedule
@each_job
def test_results_are_the_same_bit_for_bit(job, schedule):
    outcome = run_both_ways(job, "print_results", schedule=schedule)
    assert len(set(outcome.outputs[0].split())) > 100
    assert seen(outcome, "scans") >= 3 * ROUNDS


@each_schedule
@pytest.mark.parametrize(
    "scenario", ["fork_with_work_pending", "device_reset", "first_use_during_capture"]
)
@each_job
def test_values_are_still_scanned_afterwards(job, scenario, schedule):
    outcome = run(job, scenario, schedule=schedule)
    (finding,) = outcome.findings
    assert (finding["kind"], finding["accesses"][0]["op"]) == ("nan", "divide")
    assert scenario in functions_of(finding["accesses"][0])
    assert len(outcome.processes) == 1
    assert outcome.stderrs[0].count("guard: rank 0:") == 1


def test_child_forked_before_cuda_is_guarded_and_its_parent_is_not():
    outcome = run(JOB, "fork_before_cuda")
    (finding,) = outcome.findings
    assert (finding["kind"], finding["count"]) == ("read-before-copy", ROUNDS)
    assert len(outcome.processes) == 1


@guarded.needs_simulator
def test_exit_does_not_wait_for_scans_and_counts_them():
    outcome = run(JOB, "exit_with_work_pending", schedule="lazy")
    assert seen(outcome, "pending_scans") > 0


@guarded.needs_simulator
def test_per_thread_streams_end_with_their_threads():
    """Kept for ever, the clocks of 2,000 of them take about 170 MiB."""
    outcome = run(JOB, "many_short_threads")
    assert outcome.findings == []
    in_use = re.findall(r"in use bytes += +(\d+)", outcome.stderrs[0])[-1]
    assert int(in_use) < 20 * 2**20


def calls_by_process(log):
    """Handles are renumbered by first use, since the guard's module takes numbers too."""
    calls = defaultdict(list)
    numbers = defaultdict(dict)
    for line in log.read_text().splitlines():
        # An executable graph holds the scans among its nodes.
        pid, call = re.sub(r" nodes=\d+", "", line).split(" ", 1)
        # A scan may be the first to name a stream.
        handles = [] if is_scan(call) else re.findall(r"(?:stream|event|context)=\d+", call)
        for handle in handles:
            number = numbers[pid].setdefault(handle, len(numbers[pid]))
            call = re.sub(rf"{handle}\b", f"{handle.split('=')[0]}:{number}", call)
        calls[int(pid)].append(call)
    return [calls[pid] for pid in sorted(calls)]


def is_scan(call):
    return call.startswith("cuLaunchKernel ") and "guard_scan" in call


def without_first_use(calls):
    """Takes out the one run of calls with which the guard loads its scans and maps its ring."""
    loads = [index for index, call in enumerate(calls) if "load guard_scan" in call]
    start, end = loads[0] - 1, loads[-1] + 2
    assert calls[start].startswith("cuModuleLoadData")
    assert calls[end - 1].startswith("cuMemHostRegister")
    assert loads == list(range(start + 1, end - 1))
    assert not any(call.startswith("cuLaunch") for call in calls[:start])
    return calls[:start] + calls[end:]


@guarded.needs_simulator
@each_schedule
@pytest.mark.parametrize(
    ("command", "ranks"),
    [
        ((JOB, "print_results"), 1),
        ((FOLDER / "job_13_static", "calls_with_device"), 1),
        (("plain_12", "copy_then_kernel"), 1),
        (("plain_12", "memory_freed_and_allocated_again"), 1),
        (("plain_12", "captured_work"), 1),
        (("runtime_forms_13", "form_*"), 1),
        (("training_12", "gemm_overflow_reaches_collective"), 2),
        (("collectives_12", "form_*", "grouped"), 2),
    ],
    ids=lambda value: value[1] if isinstance(value, tuple) else None,
)
def test_guard_adds_only_scans_after_first_use(command, ranks, schedule, tmp_path):
    options = {"ranks": ranks, "schedule": schedule}
    run(*command, guard=False, SIM_CALL_LOG=tmp_path / "bare", **options)
    run(*command, SIM_CALL_LOG=tmp_path / "guarded", **options)
    with_guard = calls_by_process(tmp_path / "guarded")
    assert len(with_guard) == ranks
    jobs_own = [
        [call for call in without_first_use(calls) if not is_scan(call)] for calls in with_guard
    ]
    assert sorted(jobs_own) == sorted(calls_by_process(tmp_path / "bare"))
