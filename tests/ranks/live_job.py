"""Runs the scenarios of ranks.c, and lets a test watch them and send them signals."""

import json
import subprocess
import time
from contextlib import contextmanager

import guarded

PROGRAM = guarded.BUILD / "tests" / "ranks" / "ranks"
LIVES = guarded.BUILD / "tests" / "ranks" / "lives"
POLL_SECONDS = 0.05


def eventually(condition):
    deadline = time.monotonic() + guarded.TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(POLL_SECONDS)
    return result


class Report:
    def __init__(self, logs, *flags):
        self.command = [guarded.GUARD, "report", logs, *flags]
        result = subprocess.run([*self.command, "--json", "--all"], capture_output=True, text=True)
        assert result.stderr == ""
        whole = json.loads(result.stdout)
        self.status = result.returncode
        self.findings, self.processes, self.jobs = whole.values()
        self.alarms = [finding for finding in self.findings if finding["severity"] != "note"]
        self.states = [process["state"] for process in self.processes]

    def text(self, *flags):
        return subprocess.run([*self.command, *flags], capture_output=True, text=True).stdout

    def only(self, kind, severity="error"):
        (finding,) = [finding for finding in self.alarms if finding["check"] == "collective"]
        assert (finding["kind"], finding["severity"]) == (kind, severity)
        return finding


def report_of(folder, logs):
    for log in logs:
        log.write(folder)
    return Report(folder)


class Job:
    def __init__(self, folder):
        self.logs = folder / "logs"
        self.processes = []

    def report(self, *flags):
        return Report(self.logs, *flags)

    def await_report(self, condition, *flags):
        eventually(lambda: len(list(self.logs.glob("*.jsonl"))) == len(self.processes))
        eventually(lambda: all(log.stat().st_size for log in self.logs.glob("*.jsonl")))
        return eventually(lambda: condition(report := self.report(*flags)) and report)

    def await_pause(self, *ranks):
        """Returns once their logs say that they have been idle for a moment."""
        for rank in ranks:
            assert self.processes[rank].stdout.readline() == "paused\n"
        since = time.time() * 1000 + 100

        def have_caught_up(report):
            pulses = [p["last_seen"] for p in report.processes if p["rank"] in ranks]
            return all(pulse and pulse["time_ms"] > since for pulse in pulses)

        self.await_report(have_caught_up)

    def end(self, number, *ranks):
        for rank in ranks:
            self.processes[rank].send_signal(number)
        for rank in ranks:
            self.processes[rank].wait(guarded.TIMEOUT_SECONDS)

    def wait(self):
        return [process.wait(guarded.TIMEOUT_SECONDS) for process in self.processes]


@contextmanager
def started(
    folder, *arguments, program=PROGRAM, ranks=3, gpus=None, schedule="lazy", odd=None, **variables
):
    """The variables in `odd` are for rank 1 alone."""
    job = Job(folder)
    shared = guarded.base_environment(gpus or guarded.gpus_for(ranks), schedule)
    shared["LD_PRELOAD"] = f"{guarded.LIBRARY}:{shared.get('LD_PRELOAD', '')}".rstrip(":")
    shared.update(GUARD_DIR=job.logs, NCCL_ID_PATH=folder / f"id-{time.monotonic_ns()}")
    try:
        for rank, own in enumerate(guarded.rank_variables(ranks)):
            environment = {**shared, **own, **variables, **(odd if odd and rank == 1 else {})}
            job.processes.append(
                subprocess.Popen(
                    [program, *arguments],
                    env={name: str(value) for name, value in environment.items()},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
        yield job
    finally:
        for process in job.processes:
            process.kill()
            process.communicate()


def run(folder, *arguments, statuses=None, **options):
    with started(folder, *arguments, **options) as job:
        assert job.wait() == (statuses or [0] * len(job.processes))
    return job.report()
