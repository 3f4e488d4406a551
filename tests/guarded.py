"""Runs a job under the guard and reads its report.

Jobs run on the simulator, or on the machine's GPUs when LIBGUARD_REAL_GPUS gives their number.
"""

import json
import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import simulator

ROOT = simulator.ROOT
BUILD = simulator.BUILD
LIBRARY = BUILD / "lib" / "libguard.so"
GUARD = BUILD / "bin" / "guard"
REAL_GPUS = int(os.environ.get("LIBGUARD_REAL_GPUS", "0"))
TIMEOUT_SECONDS = 300

# A real GPU has one schedule: its own.
SCHEDULES = ["gpu"] if REAL_GPUS else ["eager", "lazy"]
needs_simulator = pytest.mark.skipif(REAL_GPUS > 0, reason="needs the simulator")


@dataclass
class Outcome:
    """What a job's processes printed, by rank, and what 'guard report --json' made of them."""

    statuses: list
    outputs: list
    stderrs: list
    findings: list
    processes: list

    def with_severity(self, *severities):
        return [finding for finding in self.findings if finding["severity"] in severities]

    @property
    def errors(self):
        return self.with_severity("error")

    @property
    def alarms(self):
        return self.with_severity("error", "warning")

    @property
    def results(self):
        """The JSON on each rank's last line."""
        return [json.loads(output.splitlines()[-1]) for output in self.outputs]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def need_gpus(count):
    if REAL_GPUS and count > REAL_GPUS:
        pytest.skip(f"needs {count} GPUs")


def gpus_for(ranks):
    """Ranks share the GPUs of a machine that has too few."""
    return min(ranks, REAL_GPUS or ranks)


def base_environment(gpus, schedule):
    need_gpus(gpus)
    environment = os.environ if REAL_GPUS else simulator.environment(gpus, schedule)
    return {name: value for name, value in environment.items() if not name.startswith("GUARD_")}


def on_a_host_of_its_own(rank):
    """NCCL refuses two ranks on one GPU only if it takes them to be on one host."""
    loopback = {"NCCL_NET": "Socket", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1}
    return {"NCCL_HOSTID": f"rank-{rank}", **loopback}


def rank_variables(ranks):
    if ranks == 1:
        return [{}]
    shared = {"WORLD_SIZE": ranks, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    gpus = gpus_for(ranks)
    return [
        {**shared, "RANK": rank, "LOCAL_RANK": rank % gpus}
        | (on_a_host_of_its_own(rank) if gpus < ranks else {})
        for rank in range(ranks)
    ]


def run_together(command, environments, folder):
    processes = []
    try:
        for rank, environment in enumerate(environments):
            with (
                (folder / f"{rank}.out").open("w") as out,
                (folder / f"{rank}.err").open("w") as err,
            ):
                strings = {name: str(value) for name, value in environment.items()}
                processes.append(subprocess.Popen(command, env=strings, stdout=out, stderr=err))
        return [process.wait(TIMEOUT_SECONDS) for process in processes]
    finally:
        for process in processes:
            process.kill()


def read_report(logs):
    if not logs.exists():
        return {"findings": [], "processes": []}
    report = subprocess.run([GUARD, "report", logs, "--json"], capture_output=True, text=True)
    assert report.stderr == ""
    return json.loads(report.stdout)


def run(command, *, ranks=1, gpus=None, schedule="lazy", guard=True, check=True, **variables):
    """Starts one process for each rank, with nothing but LD_PRELOAD to turn the guard on."""
    environment = base_environment(gpus or gpus_for(ranks), schedule)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if guard:
            environment["LD_PRELOAD"] = f"{LIBRARY}:{environment.get('LD_PRELOAD', '')}".rstrip(":")
            environment["GUARD_DIR"] = folder / "logs"
        environments = [{**environment, **own, **variables} for own in rank_variables(ranks)]
        outcome = Outcome(
            statuses=run_together(command, environments, folder),
            outputs=[(folder / f"{rank}.out").read_text() for rank in range(ranks)],
            stderrs=[(folder / f"{rank}.err").read_text(errors="replace") for rank in range(ranks)],
            **read_report(folder / "logs"),
        )
    if check:
        assert outcome.statuses == [0] * ranks, "\n".join(outcome.outputs + outcome.stderrs)
    return outcome
