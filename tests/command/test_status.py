"""--error-exitcode tells of this run, whatever becomes of the logs and whatever else is there."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import guarded
import pytest
from script import op, sight

JOB = shlex.join([sys.executable, str(Path(__file__).parent / "racy_job.py")])
GUARD = shlex.quote(str(guarded.GUARD))
JUDGED = f"{GUARD} run --sim --error-exitcode=42"
PLAYER = guarded.BUILD / "tests" / "command" / "player"
SLURM_SWITCH = guarded.BUILD / "share" / "libguard" / "slurm" / "guard.sh"
RACE = "guard: error: read of a buffer whose copy has not completed"
CLOSING_LAUNCHER = (
    f"{sys.executable} -c 'import subprocess, sys; subprocess.run(sys.argv[1:], close_fds=True)'"
)
MISHAPS = {
    "no room": "ulimit -f 0; {job}",
    "little room": "ulimit -f 1; {job}",
    "folder deleted": '{job}; rm -r "$GUARD_DIR"',
    "other folder": "GUARD_DIR=elsewhere {job}",
    "other name": "GUARD_RUN=other {job}",
    "no folder": "GUARD_DIR=/dev/null/logs {job}",
    "descriptors closed": f"GUARD_DIR=/dev/null/logs {CLOSING_LAUNCHER} {{job}}",
}


def judge(shell, script, **variables):
    command = ["run", "--sim", "--error-exitcode=42", "--", "sh", "-c", script]
    return shell.guard(*command, **variables)


def statuses(shell, *commands, **variables):
    script = "".join(f"{command} >/dev/null; echo $?\n" for command in commands)
    return [int(word) for word in shell.execute(["bash", "-c", script], variables).stdout.split()]


@pytest.mark.parametrize("mishap", MISHAPS)
def test_an_error_counts_without_its_log(shell, mishap):
    faulty = judge(shell, MISHAPS[mishap].format(job=JOB))
    assert (faulty.returncode, RACE in faulty.stderr) == (42, True)
    assert judge(shell, MISHAPS[mishap].format(job=f"{JOB} fixed")).returncode == 0


@pytest.mark.parametrize("ending", ["killed", "replaced"])
def test_an_error_counts_without_a_log_or_an_exit(shell, ending):
    result = judge(shell, f"GUARD_DIR=/dev/null/logs {JOB} {ending}; true")
    assert (result.returncode, RACE in result.stderr) == (42, True)


def test_an_error_that_the_log_has_no_room_for_counts(shell):
    long = op("x" * 200)
    notes = [sight(long, long, key=key, kind=f"k{key}", severity="note") for key in range(2000)]
    command = [guarded.GUARD, "run", "--error-exitcode=42", "--log-limit=1", PLAYER]
    result = shell.execute(command, {}, "".join(notes) + sight(long, long, key=2000, kind="k" * 50))
    assert (result.returncode, "guard: error" in result.stderr) == (42, False)


@pytest.mark.parametrize("run", ["", "--run=same"])
def test_a_clean_job_passes_after_a_faulty_one(shell, run):
    commands = [f"{JUDGED} {run} -- {JOB} {ending}" for ending in ("0", "fixed", "0")]
    assert statuses(shell, *commands) == [42, 0, 42]


def test_a_step_after_the_slurm_file_answers_for_itself(shell):
    steps = [f"{JUDGED} -- {JOB}", f"{JUDGED} -- {JOB} fixed", "guard_report"]
    assert statuses(shell, f"source {SLURM_SWITCH}", *steps, SLURM_JOB_ID="7") == [0, 42, 0, 1]


def test_an_inner_launch_answers_for_itself_and_the_outer_for_all(shell):
    inner = f"{JUDGED} --dir=/dev/null/x -- {JOB}; echo $?; {JUDGED} -- {JOB} fixed; echo $?"
    result = judge(shell, inner, TMPDIR=str(shell.folder))
    assert (result.stdout.split(), result.returncode) == (["done", "42", "done", "0"], 42)


def test_a_launch_beside_it_under_the_same_name_does_not_count(shell):
    waiting = f"{JOB} fixed; read word"
    command = [guarded.GUARD, "run", "--sim", "--run=same", "--error-exitcode=42", "sh", "-c"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, waiting], cwd=shell.folder, **pipes) as clean:
        assert clean.stdout.readline() == b"done\n"
        assert shell.job("--run=same", "--error-exitcode=42").returncode == 42
        clean.communicate(b"go\n")
    assert clean.returncode == 0


def test_a_rank_that_was_handed_only_the_runs_name_counts_by_its_log(shell):
    remote = f"env -u GUARD_LAUNCH {JOB}"
    commands = [f"{JUDGED} --run=same -- {remote} {ending}" for ending in ("0", "fixed")]
    assert statuses(shell, *commands) == [42, 0]


def test_another_launchs_scoreboard_with_the_same_number_is_left_alone(shell):
    elsewhere = 'GUARD_DIR=elsewhere GUARD_LAUNCH="far:far@${GUARD_LAUNCH##*@}"'
    result = judge(shell, f"{elsewhere} {JOB}")
    assert (result.returncode, RACE in result.stderr) == (0, True)


def test_no_shared_memory_is_left_behind(shell):
    result = judge(shell, 'echo "${GUARD_LAUNCH##*@}"; kill -KILL $PPID')
    segments = [line.split()[1] for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
    assert result.stdout.strip().isdigit()
    assert result.stdout.strip() not in segments


RANKS = f"export WORLD_SIZE=2; RANK=0 {JOB} fixed"


@pytest.mark.parametrize(
    ("script", "status", "complaint"),
    [
        (f"{RANKS}; RANK=1 {JOB} fixed", 0, None),
        (f"{RANKS}; RANK=1 GUARD_DIR=elsewhere {JOB} fixed", 0, None),
        (f"{RANKS}; RANK=1 GUARD_MODE=off {JOB}", 2, "there is no log of rank 1"),
        (f"{RANKS}; exit 7", 7, "there is no log of rank 1"),
        (f"{RANKS}; RANK=1 {JOB} fixed; rm -r $GUARD_DIR", 2, "could not be compared"),
        (f"{RANKS}; ulimit -f 1; RANK=1 {JOB} fixed", 2, "cannot vouch"),
    ],
    ids=["whole", "two folders", "unguarded", "failed", "deleted", "cut short"],
)
def test_a_job_that_was_not_all_checked_does_not_pass(shell, script, status, complaint):
    result = judge(shell, script)
    assert result.returncode == status
    assert complaint in result.stderr if complaint else "cannot vouch" not in result.stderr


def test_an_earlier_run_does_not_fill_in_for_an_unguarded_rank(shell):
    assert judge(shell, f"{RANKS}; RANK=1 {JOB} fixed", GUARD_RUN="same").returncode == 0
    assert judge(shell, RANKS, GUARD_RUN="same").returncode == 2


def test_one_task_of_many_does_not_answer_for_the_others(shell):
    result = judge(shell, f"{JOB} fixed", RANK="0", WORLD_SIZE="2")
    assert (result.returncode, "no log of rank 1" in result.stderr) == (0, True)


def test_a_tree_of_data_is_not_walked(shell):
    data = shell.folder / "data"
    data.mkdir()
    os.utime(data, (1, 1))
    assert judge(shell, f"{JOB} fixed", GUARD_DIR=".").returncode == 0
    assert data.stat().st_atime == 1


def test_files_that_the_job_writes_beside_its_logs_do_not_count(shell):
    script = f"{JOB} fixed; echo {{}} | tee loss.jsonl part-1.jsonl; touch empty.jsonl"
    result = judge(shell, script, GUARD_DIR=".")
    assert (result.returncode, ".jsonl is" in result.stderr) == (0, False)


# No segment has that number, as on another host.
FAR = 'GUARD_LAUNCH="${GUARD_LAUNCH}000000"'


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (f"ulimit -f 0; {FAR} {JOB}", 2),
        (f"{FAR} prlimit --fsize=100 {JOB}", 2),
        (f"{FAR} {JOB} 0 full", 2),
        (f"{FAR} RANK=0 {JOB} 0 full", 2),
        (f"{FAR} RANK=0 {JOB} fixed killed; true", 2),
        (f"{FAR} RANK=0 {JOB} fixed", 0),
        (f"{FAR} {JOB} fixed killed; true", 0),
        (f"RANK=0 {JOB} fixed killed; true", 0),
        (f"{JOB} fixed; echo damage | tee -a $GUARD_DIR/*", 2),
    ],
    ids=["empty", "stub", "full", "full rank", "killed", "whole", "helper", "near", "damaged"],
)
def test_a_log_that_may_hide_an_error_does_not_pass(shell, script, status):
    result = judge(shell, script)
    assert (result.returncode, "cannot vouch" in result.stderr) == (status, status == 2)


def test_a_worker_that_a_far_rank_kills_is_no_fault(shell):
    work = "ctypes.CDLL('libcudart.so.12').cudaMalloc(ctypes.byref(ctypes.c_void_p()), 256)"
    program = f"import ctypes, os, sys; {work}; os.system(sys.argv[1])"
    rank = shlex.join([sys.executable, "-c", program])
    result = judge(shell, f"{FAR} RANK=0 {rank} '{JOB} fixed killed'")
    assert sorted(process["role"] for process in shell.report()["processes"]) == ["rank", "worker"]
    assert result.returncode == 0


def test_the_report_says_that_a_log_could_not_grow(shell):
    judge(shell, f"{JOB} 0 full")
    text = shell.guard("report").stdout
    assert "its log could not grow" in text
    assert "missed all that came after the log was cut short" in text


@pytest.mark.parametrize("folder", ["guard-logs", "elsewhere"])
@pytest.mark.parametrize("shells", [0, 8])
def test_a_job_that_drops_the_variables_counts_by_its_ancestors(shell, folder, shells):
    dropping = "env -u GUARD_DIR -u GUARD_RUN -u GUARD_LAUNCH" + " timeout 1h" * shells
    commands = [f"{JUDGED} --dir={folder} -- {dropping} {JOB} {end}" for end in ("0", "fixed")]
    assert statuses(shell, *commands) == [42, 0]


@pytest.mark.parametrize("variable", ["LOCAL_WORLD_SIZE", "LOCAL_SIZE"])
@pytest.mark.parametrize(("local_ranks", "status"), [([0, 1], 0), ([0], 2), ([1], 2)])
def test_one_node_answers_for_its_own_ranks(shell, variable, local_ranks, status):
    ranks = [f"RANK={2 + each} LOCAL_RANK={each} {JOB} fixed" for each in local_ranks]
    result = judge(shell, "; ".join([f"export WORLD_SIZE=6 {variable}=2", *ranks]))
    assert (result.returncode, "there is no log of ranks" in result.stderr) == (status, True)


@pytest.mark.parametrize("folder", ["guard-logs", "/dev/null/logs"])
@pytest.mark.parametrize(
    ("severity", "fail_on", "status"),
    [
        ("warning", "error", 0),
        ("warning", "warning", 42),
        ("error", "warning", 42),
        ("note", "warning", 0),
    ],
)
def test_fail_on_chooses_what_counts(shell, folder, severity, fail_on, status):
    command = [guarded.GUARD, "run", "--error-exitcode=42", "--fail-on", fail_on, "--"]
    command += ["env", f"GUARD_DIR={folder}", PLAYER]
    assert shell.execute(command, {}, sight(op("div"), severity=severity)).returncode == status
    if shell.logs.exists():
        assert shell.guard("report", "--fail-on", fail_on).returncode == bool(status)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["report", "--fail-on=note"], "--fail-on takes error or warning, not 'note'"),
        (["run", "--fail-on=warnings", "true"], "--fail-on takes error or warning, not 'warnings'"),
        (["run", "--fail-on=warning", "true"], "--fail-on warning needs --error-exitcode"),
    ],
)
def test_a_useless_fail_on_is_refused(shell, arguments, complaint):
    result = shell.guard(*arguments)
    assert (result.returncode, complaint in result.stderr) == (2, True)
