"""Starts the job of this folder under the guard and the library that makes its calls fail."""

import json
import re
import subprocess
from dataclasses import dataclass

import guarded

FOLDER = guarded.BUILD / "tests" / "faults"
JOB = FOLDER / "job"
FAULTS = FOLDER / "libfaults.so"
SPENT_LIBRARY = FOLDER / "spent" / "libguard.so"
JOB_STATUS = 7
ERROR = "guard: error: "


def environment(folder, *, guard=True, library=guarded.LIBRARY, schedule="lazy", **variables):
    base = guarded.base_environment(2, schedule)
    preloads = [library, FAULTS] if guard else []
    settings = {
        **base,
        "LD_PRELOAD": ":".join(map(str, [*preloads, base.get("LD_PRELOAD", "")])),
        "GUARD_DIR": folder / "logs",
        "NCCL_ID_PATH": folder / "id",
        "OWN_FILE": folder / "own",
        **variables,
    }
    return {name: str(value) for name, value in settings.items()}


def start(folder, *arguments, streams=(), **variables):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        [JOB, *arguments],
        env=environment(folder, **variables),
        text=True,
        **{**pipes, **dict(streams)},
    )


@dataclass
class Ending:
    status: int
    output: str
    stderr: str

    @property
    def messages(self):
        """The guard's lines that are neither findings nor the summary."""
        return re.findall(
            r"^guard: (?!error: |warning: |rank \d+: )(.*)", self.stderr, re.MULTILINE
        )

    @property
    def summary(self):
        return "".join(re.findall(r"^guard: rank \d+: (.*)", self.stderr, re.MULTILINE))

    @property
    def error_count(self):
        return self.stderr.count(ERROR)


def finish(job):
    with job:
        try:
            output, stderr = job.communicate(timeout=guarded.TIMEOUT_SECONDS)
        finally:
            job.kill()
    return Ending(job.returncode, output, stderr or "")


def run(folder, *arguments, **options):
    return finish(start(folder, *arguments, **options))


def records(folder, kind):
    """Those of one type, from the whole lines of each log."""
    logs = (log.read_text().split("\n")[:-1] for log in folder.glob("logs/*.jsonl"))
    parsed = (json.loads(line) for lines in logs for line in lines)
    return [record for record in parsed if record["type"] == kind]
