"""Runs many short PyTorch jobs, for which the imports would cost more than the work."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import guarded

JOBS = guarded.ROOT / "tests" / "torch" / "jobs"
SERVER = Path(__file__).with_name("fork_server.py")
MODEL_MODULES = [
    "torch._dynamo",
    "transformers.models.gpt2.modeling_gpt2",
    "transformers.models.llama.modeling_llama",
    "transformers.models.mt5.modeling_mt5",
]
# What jobs/train.py offers. Importing it to ask would load PyTorch.
MODELS = ["mt5", "llama", "gpt2", "convnet"]
PRECISIONS = ["fp32", "bf16", "fp16"]
OPTIMIZERS = ["foreach", "fused", "loop"]
OTHER_LOOPS = ["raise", "skip", "evaluate", "generate"]
SHOWN_LINES = 8


@dataclass
class Run(guarded.Outcome):
    footprints: list

    @property
    def failure(self):
        """None, unless a rank ended badly."""
        if not any(self.statuses):
            return None
        lines = [f"the job ended with {self.statuses}"]
        for text in self.stderrs:
            # An abort's native stack would push the reason out of sight.
            lines += [line for line in text.splitlines() if "frame #" not in line][-SHOWN_LINES:]
        return "\n".join(lines)


def read_footprints(logs):
    lines = [line for log in sorted(logs.glob("*.jsonl")) for line in log.read_text().splitlines()]
    return [record for record in map(json.loads, lines) if record["type"] == "footprint"]


class Launcher:
    """Keeps one fork server for each thread that runs jobs."""

    def __init__(self, *, guard=True, gpus=1, modules=MODEL_MODULES, search_path=()):
        self.command = [sys.executable, SERVER, *modules]
        self.environment = dict(guarded.base_environment(guarded.gpus_for(gpus), "lazy"))
        folders = [JOBS, *search_path, os.environ.get("PYTHONPATH")]
        self.environment["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, folders)))
        self.environment["OMP_NUM_THREADS"] = "1"
        self.environment["DS_ACCELERATOR"] = "cuda"
        if guard:
            preloaded = self.environment.get("LD_PRELOAD", "")
            self.environment["LD_PRELOAD"] = f"{guarded.LIBRARY}:{preloaded}".rstrip(":")
        self.servers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers.values():
            server.communicate()

    def ask(self, job):
        thread = threading.get_ident()
        if thread not in self.servers:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.servers[thread] = subprocess.Popen(self.command, env=self.environment, **pipes)
        server = self.servers[thread]
        print(json.dumps(job, default=str), file=server.stdin, flush=True)
        reply = server.stdout.readline()
        if not reply:
            raise RuntimeError(f"the fork server ended with {server.wait()}")
        return json.loads(reply)

    def run(self, script, *arguments, ranks=1, keep=None, seconds=None, **variables):
        """Runs a script of tests/torch/jobs. Its output and logs stay in keep, if that is given."""
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(keep or temporary)
            folder.mkdir(parents=True, exist_ok=keep is None)
            logs = folder / "logs"
            variables["GUARD_DIR"] = logs
            job = {
                "command": [JOBS / script, *arguments],
                "folder": folder,
                "seconds": seconds or guarded.TIMEOUT_SECONDS,
                "variables": [
                    {name: str(value) for name, value in {**own, **variables}.items()}
                    for own in guarded.rank_variables(ranks)
                ],
            }
            statuses = self.ask(job)
            outputs, stderrs = (
                [(folder / f"{rank}.{suffix}").read_text(errors="replace") for rank in range(ranks)]
                for suffix in ("out", "err")
            )
            report = guarded.read_report(logs)
            return Run(statuses, outputs, stderrs, **report, footprints=read_footprints(logs))


def in_parallel(function, items, workers):
    """Yields the results in order."""
    pool = ThreadPoolExecutor(max(workers, 1))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def add_common_flags(parser, ranks=1):
    parser.add_argument(
        "--jobs",
        type=int,
        default=len(os.sched_getaffinity(0)) // ranks,
        help="how many to run at once",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FOLDER",
        help="a new folder that keeps each job's output and logs",
    )


def describe(finding):
    origin = finding["accesses"][0] if finding["accesses"] else {}
    place = [origin.get(field) for field in ("op", "phase", "module", "node")]
    lines = [frame for frame in origin.get("stack", []) if ".py:" in frame]
    where = ", ".join(filter(None, [*place, *lines[:1]]))
    heading = f"{finding['severity']} {finding['kind']}, rank {finding['rank']}"
    return f"{heading}, step {finding.get('step')}: {finding['message']} ({where})"


def print_table(heading, rows):
    widths = [max(len(str(cell)) for cell in column) for column in zip(heading, *rows, strict=True)]
    for row in [heading, ["-" * width for width in widths], *rows]:
        cells = [str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)]
        print(f"| {' | '.join(cells)} |")
