"""What a healthy rank's log costs its file system, as the kernel counts it, from start to exit."""

import ctypes
import os
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import live_job

BENCH_SECONDS = 60
IN_CLOSE, IN_OPEN = 0x18, 0x20
EVENT_BYTES = 4 << 20
EVENT = struct.Struct("iIII")
JOBS = {
    "8 communicators": (8, []),
    "8, and a pause every 100 steps": (8, ["pauses"]),
    "8, and a brief one in each step": (8, ["churns"]),
    "100 communicators": (100, []),
}


@dataclass
class Load:
    seconds: float
    opens: int
    written: int
    report: live_job.Report


def count_opens(events):
    """Closes are asked for too, or the kernel would merge one open with the next."""
    opens = 0
    while events:
        _, mask, _, length = EVENT.unpack_from(events)
        opens += bool(mask & IN_OPEN)
        events = events[EVENT.size + length :]
    return opens


def bytes_written_by(process):
    """All of the job's writes, which are the log and one line on stderr."""
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    lines = Path(f"/proc/{process.pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["wchar"])


def measure(folder, name, seconds):
    communicators, flags = JOBS[name]
    (folder / "logs").mkdir(parents=True)
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb") as events:
        mask = IN_OPEN | IN_CLOSE
        assert libc.inotify_add_watch(events.fileno(), bytes(folder / "logs"), mask) >= 0
        options = {"program": live_job.LIVES, "COMMUNICATORS": communicators, "SECONDS": seconds}
        start = time.monotonic()
        with live_job.started(folder, "steady", *flags, ranks=1, **options) as job:
            written = bytes_written_by(job.processes[0])
            lifetime = time.monotonic() - start
            assert job.wait() == [0]
        opens = count_opens(os.read(events.fileno(), EVENT_BYTES))
        return Load(lifetime, opens, written, job.report())


def measure_all(folder, seconds):
    with ThreadPoolExecutor(len(JOBS)) as pool:
        loads = pool.map(lambda name: measure(folder / name, name, seconds), JOBS)
        return dict(zip(JOBS, loads, strict=True))


def main():
    with tempfile.TemporaryDirectory() as folder:
        loads = measure_all(Path(folder), BENCH_SECONDS)
    print(
        f"| One rank for {BENCH_SECONDS} s, with | Collectives | Opens | Seconds an open | kB/s |"
    )
    print("|---|---|---|---|---|")
    for name, load in loads.items():
        collectives = load.report.processes[0]["coverage"]["collectives"]
        gap, rate = load.seconds / load.opens, load.written / load.seconds / 1000
        print(f"| {name} | {collectives:,} | {load.opens} | {gap:.2f} | {rate:.2f} |")


if __name__ == "__main__":
    main()
