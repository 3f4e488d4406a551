"""Times 'guard report' on the logs of large jobs, short and long, with ranks at fault."""

import functools
import multiprocessing
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import long_logs
import made_logs
import simulator
from made_logs import DONE, Log, line_of

GUARD = simulator.BUILD / "bin" / "guard"
RECORDS = 1000
RANKS = 4096
TARGET_SECONDS, TARGET_MEGABYTES = 60, 1000
NODE_SIZE = 8
ROUNDS_PER_PULSE = 20
NAN_RANK, FLIPPED_RANK = 5, 11
NAN_ROUND, FLIPPED_ROUND = 400, 200


def round_line(number, sequence, call, checksum):
    row = [sequence, call, 1 << 20, -1, sequence // 50, DONE, f"{checksum:016x}"]
    return line_of("rounds", communicator=number, rows=[row])


@functools.cache
def round_lines(number, count):
    calls = [made_logs.ALL_REDUCE, made_logs.ALL_GATHER]
    return [round_line(number, i, calls[i % 2 == 0], 7919**4 * i) for i in range(1, count + 1)]


def log_of(rank, world_size):
    """Nine records in ten hold a collective each. The library packs many into one."""
    log = Log(rank, world_size).join().join(2, 2 + rank // NODE_SIZE, rank % NODE_SIZE, NODE_SIZE)
    for number, count in [(1, 600), (2, 300)]:
        rounds = list(round_lines(number, count))
        if (rank, number) == (FLIPPED_RANK, 1):
            rounds[FLIPPED_ROUND - 1] = round_line(1, FLIPPED_ROUND, made_logs.ALL_GATHER, 1)
        if (rank, number) == (NAN_RANK, 1):
            rounds[NAN_ROUND - 1] = rounds[NAN_ROUND - 1].replace(',1,"', ',11,"')
        for start in range(0, count, ROUNDS_PER_PULSE):
            log.lines += rounds[start : start + ROUNDS_PER_PULSE]
            log.progress(start + ROUNDS_PER_PULSE, number=number)
    if rank == NAN_RANK:
        log.finding("nan", "NaN computed by gemm reached the loss", origin_key="a")
        log.bad_sends(NAN_ROUND)
    else:
        log.echo(NAN_ROUND)
    log.finding("read-before-write", "a race", check="order")
    log.pulse()
    log.lines += log.lines[-1:] * (RECORDS - len(log.lines) - 2)
    return log.finish()


def write_logs(folder, world_size):
    for rank in range(world_size):
        log_of(rank, world_size).write(folder)


def measure(folder, flags):
    """From a new process, since a child's peak memory starts at that of its parent."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_report, folder, flags).result()


def run_report(folder, flags):
    start = time.monotonic()
    process = subprocess.Popen([GUARD, "report", folder, *flags], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main():
    print(f"Merging the logs of {RANKS} ranks on {len(os.sched_getaffinity(0))} cores", end="; ")
    print(f"the target is {TARGET_SECONDS} s and {TARGET_MEGABYTES} MB")
    print("job               logs MB  output  wall s  CPU s  peak MB")
    for job, write in [("1,000 records", write_logs), ("a million steps", long_logs.write_logs)]:
        with tempfile.TemporaryDirectory() as name:
            write(Path(name), RANKS)
            megabytes = sum(log.stat().st_size for log in Path(name).iterdir()) / 1e6
            outputs = {"text": [], "json": ["--json"], "html": ["--html", f"{name}/page.html"]}
            for output, flags in outputs.items():
                wall, cpu, peak = measure(name, flags)
                print(f"{job:16}  {megabytes:7.0f}  {output:>6}", end="  ")
                print(f"{wall:6.1f}  {cpu:5.1f}  {peak:7.0f}", flush=True)


if __name__ == "__main__":
    main()
