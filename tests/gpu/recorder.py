"""Runs the bundle's pytest, and writes a JSON line for each check as soon as it ends.

Usage: recorder.py BUNDLE RECORDS MISSING PART/PARTS PYTEST_ARGUMENT...
MISSING lists, with commas, the optional modules and libraries that this machine lacks.
The tests are dealt out into PARTS, counted from 0, and only PART runs.
"""

import json
import os
import signal
import sys
from pathlib import Path

# For this process only: the jobs that the tests start must not see pytest's packages.
sys.path.insert(0, str(Path(sys.argv[1], "python", "portable-pytest", "site")))

import pytest

IS_REHEARSAL = "LIBGUARD_REHEARSAL" in os.environ
CHECK_TIMEOUT_SECONDS = 900 if IS_REHEARSAL else 150


def time_out(_signal, _frame):
    pytest.fail(f"no end after {CHECK_TIMEOUT_SECONDS} s")


class Recorder:
    def __init__(self, records, missing, part):
        self.records = records
        self.missing = missing
        self.part = part

    def write(self, **record):
        print(json.dumps(record), file=self.records, flush=True)

    def missing_in(self, failure):
        """Only the loader's or the importer's own words excuse a failure."""
        for name in self.missing:
            complaints = (f"No module named '{name}'", f"{name}: cannot open shared object file")
            if any(complaint in failure for complaint in complaints):
                return name
        return None

    def verdict(self, report):
        if report.skipped:
            is_expected_failure = hasattr(report, "wasxfail")
            reason = report.wasxfail if is_expected_failure else report.longrepr[-1]
            name = self.missing_in(reason)
            return "skipped", f"needs {name}" if name else reason.removeprefix("Skipped: ")
        if report.passed:
            return "passed", dict(report.user_properties).get("detail", "")
        if name := self.missing_in(report.longreprtext):
            return "skipped", f"needs {name}"
        crash = getattr(report.longrepr, "reprcrash", None)
        return "FAILED", crash.message if crash else report.longreprtext.splitlines()[-1]

    def write_verdict(self, report):
        result, detail = self.verdict(report)
        seconds = getattr(report, "duration", 0)
        self.write(check=report.nodeid, result=result, seconds=seconds, detail=detail)

    def pytest_collectreport(self, report):
        if not report.passed:
            self.write_verdict(report)

    def pytest_collection_modifyitems(self, items):
        items[:] = items[self.part]

    def pytest_collection_finish(self, session):
        for item in session.items:
            self.write(check=item.nodeid, result="cut", seconds=0, detail="not started")

    def pytest_runtest_setup(self, item):
        self.write(check=item.nodeid, result="cut", seconds=0, detail="was running")
        signal.alarm(CHECK_TIMEOUT_SECONDS)
        if IS_REHEARSAL and "nvidia_static" in item.nodeid:
            pytest.skip("NVIDIA's static runtime needs NVIDIA's driver")

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.write_verdict(report)

    def pytest_runtest_logfinish(self):
        signal.alarm(0)


def main():
    _, _, records_path, missing, fraction, *arguments = sys.argv
    part, parts = map(int, fraction.split("/"))
    signal.signal(signal.SIGALRM, time_out)
    with open(records_path, "w") as records:
        recorder = Recorder(
            records, list(filter(None, missing.split(","))), slice(part, None, parts)
        )
        sys.exit(pytest.main(arguments, plugins=[recorder]))


if __name__ == "__main__":
    main()
