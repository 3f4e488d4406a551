"""What the report makes of folders with many jobs, strangers, far hosts and bad lines."""

import json
import os
import pty
import shutil
import subprocess
import sys
import time

import guarded
import live_job
import long_logs
import merge_bench
import pytest
from live_job import Report, report_of
from made_logs import GIB, LONG_AGO, Log


def census_of(report):
    return [(job["guarded"], job["world_size"], job["unguarded_ranks"]) for job in report.jobs]


@guarded.needs_simulator
@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("RANK=3 WORLD_SIZE=8 LOCAL_RANK=0 SLURM_PROCID=1 SLURM_NTASKS=2", (3, 8, 0, 0)),
        ("RANK=3 WORLD_SIZE=8 SLURM_RESTART_COUNT=1 TORCHELASTIC_RESTART_COUNT=2", (3, 8, None, 3)),
        ("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 SLURM_PROCID=0", (2, 4, None, 0)),
        ("PMI_RANK=1 PMI_SIZE=4 MPI_LOCALRANKID=1", (1, 4, 1, 0)),
        ("SLURM_PROCID=5 SLURM_NTASKS=16 SLURM_STEP_NUM_TASKS=6 SLURM_LOCALID=1", (5, 6, 1, 0)),
        ("SLURM_PROCID=0 SLURM_NTASKS=16 SLURM_JOB_ID=9", (0, None, None, 0)),
        ("RANK=x PMI_RANK=7 PMI_SIZE=2", (7, None, None, 0)),
    ],
)
def test_each_launchers_variables_are_read(tmp_path, variables, expected):
    job = [sys.executable, guarded.ROOT / "tests" / "command" / "racy_job.py", "fixed"]
    command = [guarded.GUARD, "run", "--sim", "--dir", tmp_path, "--", *job]
    subprocess.run(command, env=dict(pair.split("=") for pair in variables.split()), check=True)
    (process,) = Report(tmp_path).processes
    assert tuple(process[f] for f in ("rank", "world_size", "local_rank", "attempt")) == expected


@guarded.needs_simulator
def test_variables_that_are_set_after_cuda_has_started_count(tmp_path):
    script = (
        "import ctypes, os; cuda = ctypes.CDLL('libcudart.so.12');"
        "cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 8);"
        "os.environ.update(RANK='5', WORLD_SIZE='8')"
    )
    (process,) = guarded.run([sys.executable, "-c", script], SLURM_PROCID=1).processes
    assert (process["rank"], process["world_size"], process["rank_source"]) == (5, 8, "RANK")


@guarded.needs_simulator
def test_two_runs_in_one_folder_are_not_mixed_up(tmp_path):
    live_job.run(tmp_path, "mismatch", "count", MASTER_PORT=1)
    report = live_job.run(tmp_path, "mismatch", "fixed", MASTER_PORT=1)
    assert (report.only("mismatch")["job"], census_of(report)) == (0, [(3, 3, [])] * 2)


def test_the_ranks_that_were_not_guarded_are_named(tmp_path):
    report = report_of(tmp_path, (Log(r, 16).finish() for r in range(16) if r not in (3, 4)))
    assert (report.status, census_of(report)) == (0, [(14, 16, [3, 4])])
    assert report.text().startswith(
        "verdict: no error or warning\n14 of 16 ranks were guarded; there is no log of ranks 3-4\n"
    )


@pytest.mark.parametrize(
    "later",
    [{"attempt": 1}, {"launch_id": "9.1"}, {"master_port": 1}, {"run": "second"}, {}],
    ids=str,
)
def test_a_later_launch_does_not_fill_the_gaps_of_an_earlier_one(tmp_path, later):
    first = [Log(0, 2).join().finish()]
    second = [Log(r, 2, started=LONG_AGO + 60, **later).join(identity=2).finish() for r in (0, 1)]
    assert census_of(report_of(tmp_path, first + second)) == [(1, 2, [1]), (2, 2, [])]


def test_runs_that_reuse_a_unique_id_are_kept_apart(tmp_path):
    logs = [
        Log(rank, 2, started=LONG_AGO + run).join().progress(10 + run).finish()
        for run in (0, 60)
        for rank in (0, 1)
    ]
    report = report_of(tmp_path, logs)
    assert (report.alarms, census_of(report)) == ([], [(2, 2, [])] * 2)


def test_tasks_that_each_made_up_a_run_name_are_one_job(tmp_path):
    logs = [Log(rank, 2, run=f"{LONG_AGO}.000000001-{rank}").finish() for rank in (0, 1)]
    assert census_of(report_of(tmp_path, logs)) == [(2, 2, [])]


def test_launchers_and_workers_are_no_ranks_and_may_end_as_they_like(tmp_path):
    logs = [Log(rank, 2, ancestors=[7]).join().pulse(60).finish() for rank in (0, 1)]
    logs.append(Log(0, 1, pid=7, rank_source="SLURM_PROCID").pulse())
    logs.append(Log(1, 2, pid=8, ancestors=[99, 1001, 7]).pulse())
    logs.append(Log(1, 2, pid=9, started=LONG_AGO - 60).finish())
    report = report_of(tmp_path, logs)
    roles = {process["pid"]: process["role"] for process in report.processes}
    assert roles == {1000: "rank", 1001: "rank", 7: "launcher", 8: "worker", 9: "worker"}
    assert (report.alarms, census_of(report)) == ([], [(2, 2, [])])


def test_an_origin_that_did_no_harm_on_its_own_rank_is_found(tmp_path):
    skipped_step = Log(0, 3).join().bad_sends(3, op="scale", value="inf").echo(9)
    skipped_step.bad_sends(1, last=9, op="fill", kind="filled")
    logs = [skipped_step, Log(1, 3).join().bad_sends(9, op="log"), Log(2, 3).join().echo(9)]
    report = report_of(tmp_path, (log.finish() for log in logs))
    spread = report.only("spread")
    assert (spread["rank"], spread["accesses"][0]["op"], spread["gpu"]) == (
        1,
        "log",
        "GPU-00000001",
    )
    assert (report.findings[0], spread["echo_ranks"]) == (spread, [0, 2])


def test_a_rank_out_of_memory_is_told_from_those_ended_a_moment_later(tmp_path):
    full = {"host_used": 63 * GIB, "resident": 50 * GIB}
    logs = [Log(1, 3).join().progress(8).pulse(**full)]
    logs += [Log(r, 3).join().progress(9, 8).pulse(0.1, quiet_ms=60, oom_kills=1) for r in (0, 2)]
    report = report_of(tmp_path, logs)
    killed = report.only("killed")
    assert (killed["rank"], killed["step"], killed["accesses"][0]["op"]) == (1, 7, "gemm")
    assert killed["advice"].startswith(
        "Rank 1 last held 50.0 GiB of host memory, with its cgroup at 63.0 GiB of 64.0 GiB, and at "
        "least 1.0 GiB of 80.0 GiB of device memory. The kernel then killed"
    )
    assert report.states == ["terminated", "killed", "terminated"]


def test_a_busy_job_that_was_cancelled_has_ranks_at_different_points_and_no_fault(tmp_path):
    logs = [Log(rank, 4).join().progress(50 + rank, 40).pulse(rank / 4) for rank in range(4)]
    assert report_of(tmp_path, logs).alarms == []


def test_a_log_from_another_host_that_grows_is_of_a_running_process(tmp_path):
    tmp_path /= os.fsdecode(b"not UTF-8: \xff")
    log = Log(0, 1).pulse(time.time() - LONG_AGO)
    path = log.write(tmp_path)
    command = [guarded.GUARD, "report", tmp_path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as report:
        while report.poll() is None:
            with path.open("a") as file:
                file.write(log.lines[-1])
            time.sleep(live_job.POLL_SECONDS)
        assert json.load(report.stdout)["processes"][0]["state"] == "running"


def test_a_trace_is_read_from_a_folder_whose_name_is_not_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    Log(0, 1).add("op", index=1, step=1, op="gemm", tensors=[]).finish().write(folder)
    result = subprocess.run([guarded.GUARD, "trace", folder, "--json"], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert [op["op"] for op in json.loads(result.stdout)["traces"][0]["ops"]] == ["gemm"]


def test_names_from_the_logs_stay_text(tmp_path):
    odd = "\x1b[2J"
    logs = [Log(r, 2, host=f"h{odd}", run=odd).join().progress(r).pulse(op=odd) for r in (0, 1)]
    logs[1].finish()
    logs.append(Log(0, 1, launch_id=odd).pulse(op=odd))
    report = report_of(tmp_path, logs)
    text = report.text() + report.text("--all")
    assert ("\x1b" not in text, text.count("?[2J") > 5) == (True, True)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"type":"' + "x" * (16 << 20) + '"}', "is longer than 16 MiB"),
        ("[" * 100_000, "is nested more than 2048 deep"),
    ],
    ids=["long", "deep"],
)
def test_a_line_past_the_limits_is_refused_and_the_rest_is_read(tmp_path, line, complaint):
    log = Log(0, 1)
    log.lines.append(line + "\n")
    log.finish().write(tmp_path)
    result = subprocess.run([guarded.GUARD, "report", tmp_path], capture_output=True, text=True)
    assert (result.returncode, f".jsonl:8 {complaint}" in result.stderr) == (2, True)
    assert "saw 1000 launches" in result.stdout


def test_a_large_job_gets_a_short_report_and_progress_on_a_terminal(tmp_path):
    size = 256
    merge_bench.write_logs(tmp_path, size)
    report = Report(tmp_path)
    assert len(report.findings) == 2 * size + 1
    origin = report.findings[0]
    assert (origin["rank"], len(origin["echo_ranks"])) == (merge_bench.NAN_RANK, size - 1)
    odd = report.only("different-bytes")
    assert (odd["rank"], odd["sequence"]) == (merge_bench.FLIPPED_RANK, merge_bench.FLIPPED_ROUND)

    terminal, device = pty.openpty()
    command = [guarded.GUARD, "report", tmp_path]
    text = subprocess.run(command, stdout=subprocess.PIPE, stderr=device, text=True).stdout
    assert f" of {size} logs\r".encode() in os.read(terminal, 4096)
    os.close(terminal)
    os.close(device)
    assert len(text.splitlines()) < 70
    assert "  found on ranks 0-255\n" in text
    assert "256 finished (ranks 0-255): together they saw 256000 launches" in text


def test_long_logs_merge_within_their_share_of_memory_and_keep_their_last_rounds(tmp_path):
    size = 320
    long_logs.write_logs(tmp_path, size)
    for flags in ([], ["--json"], ["--html", tmp_path / "page.html"]):
        _, _, megabytes = merge_bench.measure(tmp_path, flags)
        assert megabytes < merge_bench.TARGET_MEGABYTES * size / merge_bench.RANKS
    odd = Report(tmp_path).only("different-bytes")
    assert (odd["rank"], odd["sequence"]) == (long_logs.FLIPPED_RANK, long_logs.FLIPPED_ROUND)
    shutil.rmtree(tmp_path)
