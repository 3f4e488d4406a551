"""The log's folder, stderr or the GPU fails, and the job goes on as it would have."""

import fcntl
import os
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import faulty
import guarded
import pytest

pytestmark = guarded.needs_simulator

STALLED = "the log has stalled; until it answers again, findings go to stderr only"
MANY_RACES = 300
PAGE = 4096


def assert_unharmed(ending):
    assert (ending.status, ending.output.splitlines()[-1:]) == (faulty.JOB_STATUS, ["done"])


def logged(folder):
    return len(guarded.read_report(folder / "logs")["findings"])


def resume(job):
    job.stdin.write("\n")
    job.stdin.flush()


def run_with_fault_midway(folder, fault, *flags):
    flag = folder / "flag"
    arguments = ["three_races", "pause", *flags]
    job = faulty.start(folder, *arguments, FAULT_DISK=fault, FAULT_DISK_WHILE=flag)
    assert job.stdout.readline() == "paused\n"
    flag.touch()
    resume(job)
    return job


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("full", "No space left on device"), ("read-only", "Read-only file system")],
)
@pytest.mark.parametrize("is_midway", [False, True], ids=["at_once", "midway"])
def test_findings_go_to_stderr_when_the_disk_fails(fault, reason, is_midway, tmp_path):
    if is_midway:
        ending = faulty.finish(run_with_fault_midway(tmp_path, fault))
    else:
        ending = faulty.run(tmp_path, "three_races", FAULT_DISK=fault)
    assert_unharmed(ending)
    (message,) = ending.messages
    assert message.endswith(f"{reason}; findings go to stderr only")
    assert (ending.error_count, len(faulty.records(tmp_path, "finding"))) == (3, int(is_midway))
    assert ending.summary.startswith("3 errors")
    assert "log:" not in ending.summary


def test_a_folder_that_not_even_root_can_write(tmp_path):
    ending = faulty.run(tmp_path, "three_races", GUARD_DIR="/proc/self/logs")
    assert_unharmed(ending)
    assert (len(ending.messages), ending.error_count) == (1, 3)


def test_a_job_that_has_used_up_its_descriptors(tmp_path):
    ending = faulty.run(tmp_path, "descriptors_run_out")
    assert_unharmed(ending)
    (message,) = ending.messages
    assert "Too many open files" in message
    assert (ending.error_count, logged(tmp_path)) == (2, 1)


def test_a_limit_on_file_sizes_raises_no_signal(tmp_path):
    limit = 4 * PAGE
    with (tmp_path / "stderr").open("w") as file:
        streams = {
            "stderr": file,
            "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        }
        assert_unharmed(faulty.run(tmp_path, "many_races", streams=streams))
    printed = (tmp_path / "stderr").read_text()
    assert len(printed) == limit
    assert printed.count("File too large; findings go to stderr only") == 1
    assert logged(tmp_path) > 0


def stall_at_once(folder):
    return faulty.run(folder, "many_races", FAULT_DISK="stalled")


def stall_midway(folder):
    return faulty.finish(run_with_fault_midway(folder, "stalled"))


def stall_before(*flags):
    def stall(folder):
        flag = folder / "flag"
        arguments = ["three_races", "pause_at_end", *flags]
        job = faulty.start(folder, *arguments, FAULT_DISK="stalled", FAULT_DISK_WHILE=flag)
        assert job.stdout.readline() == "paused\n"
        flag.touch()
        resume(job)
        return faulty.finish(job)

    return stall


def stall_and_recover(folder):
    job = run_with_fault_midway(folder, "stalled", "pause_at_end")
    assert job.stdout.readline() == "paused\n"
    assert len(faulty.records(folder, "finding")) == 1
    (folder / "flag").unlink()
    deadline = time.monotonic() + guarded.TIMEOUT_SECONDS
    while len(faulty.records(folder, "finding")) < 3 and time.monotonic() < deadline:
        time.sleep(0.01)
    resume(job)
    return faulty.finish(job)


def stall_for_real(folder):
    """Opening a FIFO that has no reader hangs in the kernel, as a call to a dead server does."""
    job = faulty.start(folder, "three_races", "pause")
    assert job.stdout.readline() == "paused\n"
    (log,) = folder.glob("logs/*.jsonl")
    os.mkfifo(folder / "fifo")
    (folder / "fifo").replace(log)
    resume(job)
    ending = faulty.finish(job)
    log.unlink()
    return ending


def stall_stderr(folder, *flags):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, PAGE)
    ending = faulty.run(folder, "many_races", *flags, streams={"stderr": writer})
    os.close(reader)
    os.close(writer)
    return ending


STALLS = {
    "at_once": stall_at_once,
    "midway": stall_midway,
    "before_exit": stall_before(),
    "before_quick_exit": stall_before("quick_exit"),
    "recovering": stall_and_recover,
    "in_the_kernel": stall_for_real,
    "stderr": stall_stderr,
    "stderr_amid_signals": lambda folder: stall_stderr(folder, "ticking"),
}


@pytest.fixture(scope="module")
def stalled(tmp_path_factory):
    """Each waits five seconds, so they all run at once."""
    folders = {name: tmp_path_factory.mktemp(name) for name in STALLS}
    with ThreadPoolExecutor(len(STALLS)) as pool:
        runs = {name: pool.submit(stall, folders[name]) for name, stall in STALLS.items()}
    return lambda name: (runs[name].result(), folders[name])


@pytest.mark.parametrize(
    ("name", "printed", "in_log"),
    [
        ("at_once", MANY_RACES, 0),
        ("midway", 3, 1),
        ("before_exit", 3, 3),
        ("before_quick_exit", 3, 3),
        ("recovering", 3, 3),
        ("in_the_kernel", 3, 0),
    ],
)
def test_a_stalled_log_holds_up_neither_the_job_nor_its_exit(stalled, name, printed, in_log):
    ending, folder = stalled(name)
    assert_unharmed(ending)
    assert (ending.messages, ending.error_count) == ([STALLED], printed)
    assert len(faulty.records(folder, "finding")) == in_log
    assert ending.summary.startswith(f"{printed} errors") == (name != "before_quick_exit")


@pytest.mark.parametrize("name", ["stderr", "stderr_amid_signals"])
def test_a_reader_of_stderr_that_has_stopped_does_not_stop_the_job(stalled, name):
    ending, folder = stalled(name)
    assert_unharmed(ending)
    assert logged(folder) == MANY_RACES


def test_stderr_is_a_pipe_with_no_reader(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    ending = faulty.run(tmp_path, "three_races", streams={"stderr": writer})
    os.close(writer)
    assert_unharmed(ending)
    assert logged(tmp_path) == 3


def test_a_slow_reader_of_a_non_blocking_stderr_gets_everything(tmp_path):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, PAGE)
    os.set_blocking(reader, True)
    job = faulty.start(tmp_path, "many_races", streams={"stderr": writer})
    os.close(writer)
    time.sleep(0.2)
    with os.fdopen(reader) as pipe:
        assert pipe.read().count(faulty.ERROR) == MANY_RACES
    assert_unharmed(faulty.finish(job))


CLOSED = {"stderr": subprocess.DEVNULL, "preexec_fn": lambda: os.close(2)}


def test_stderr_is_closed(tmp_path):
    assert_unharmed(faulty.run(tmp_path, "three_races", streams=CLOSED))
    assert logged(tmp_path) == 3


@pytest.mark.parametrize("flags", [[], ["at_once"]], ids=["midway", "at_once"])
@pytest.mark.parametrize("streams", [{}, CLOSED], ids=["closed_by_job", "closed_by_parent"])
def test_the_jobs_file_that_gets_descriptor_2_is_left_alone(streams, flags, tmp_path):
    assert_unharmed(faulty.run(tmp_path, "descriptor_reused", *flags, streams=streams))
    assert (tmp_path / "own").read_text() == "data"
    assert logged(tmp_path) == 2 - len(flags)


@pytest.mark.parametrize("way", ["dup2", "dup3", "freopen"])
def test_findings_follow_a_stderr_that_the_job_redirects(way, tmp_path):
    ending = faulty.run(tmp_path, "stderr_redirected", way)
    assert_unharmed(ending)
    assert (ending.error_count, (tmp_path / "own").read_text().count(faulty.ERROR)) == (2, 1)


def test_a_forked_child_redirects_without_the_loaders_lock(tmp_path):
    assert_unharmed(faulty.run(tmp_path, "child_redirects_with_loader_locked"))


def test_a_child_of_vfork_redirects_only_its_own_stderr(tmp_path):
    ending = faulty.run(tmp_path, "child_redirects_its_stderr")
    assert_unharmed(ending)
    assert ending.error_count == 2


@pytest.mark.parametrize("schedule", guarded.SCHEDULES)
@pytest.mark.parametrize("flags", [[], ["reset"]], ids=["exit", "reset"])
def test_a_sticky_error_reaches_the_job_as_it_would_have(schedule, flags, tmp_path):
    bare = faulty.run(tmp_path, "sticky_error", *flags, guard=False, schedule=schedule)
    ending = faulty.run(tmp_path, "sticky_error", *flags, schedule=schedule)
    assert_unharmed(ending)
    assert ending.output == bare.output
    assert ending.output.startswith("wait 700\nlaunch 700\ncopy 700\n")
    assert ending.messages == []
    findings = faulty.records(tmp_path, "finding")
    kinds = [finding["kind"] for finding in findings]
    assert kinds == ["nan", "device-fault", *["write-during-write"] * len(flags)]
    assert findings[1]["severity"] == "error"
    assert findings[1]["message"].startswith("illegal memory access in fill_every")
