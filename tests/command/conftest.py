import json
import os
import subprocess
import sys
from pathlib import Path

import guarded
import pytest

JOB = Path(__file__).parent / "racy_job.py"
PLAYER = guarded.BUILD / "tests" / "command" / "player"


class Shell:
    """Runs the guard command in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.logs = folder / "guard-logs"
        self.program = guarded.GUARD

    def execute(self, command, variables, script=None):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GUARD_", "SIM_"))}
        return subprocess.run(
            command,
            input=script,
            cwd=self.folder,
            env={**inherited, **variables},
            capture_output=True,
            text=True,
            timeout=guarded.TIMEOUT_SECONDS,
        )

    def guard(self, *arguments, **variables):
        return self.execute([self.program, *arguments], variables)

    def play(self, script, rules=None, **variables):
        if rules is not None:
            (self.folder / "rules").write_text(rules)
            variables["GUARD_SUPPRESS"] = "rules"
        return self.execute([PLAYER], variables, script)

    def job(self, *flags, ending="0", **variables):
        return self.guard("run", "--sim", *flags, "--", sys.executable, JOB, ending, **variables)

    def report(self):
        return json.loads(self.guard("report", self.logs, "--json").stdout)


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)
