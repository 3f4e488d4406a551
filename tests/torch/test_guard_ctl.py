"""guard ctl and guard report --follow, on a PyTorch job that was started in watch mode."""

import json
import subprocess
import sys
from pathlib import Path

import guarded
from ranks.live_job import started

JOB = Path(__file__).parent / "jobs" / "steered.py"
WATCH = {"GUARD_MODE": "watch", "GUARD_SAMPLE": 0, "OMP_NUM_THREADS": 1}


def guard(*arguments):
    command = [guarded.GUARD, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_a_job_that_was_turned_up_names_the_op_and_has_a_trace(tmp_path):
    with started(tmp_path, JOB, program=sys.executable, ranks=2, **WATCH) as job:
        assert [rank.stdout.readline() for rank in job.processes] == ["training\n"] * 2
        follower = guard("report", job.logs, "--follow", "--json")
        asking = guard("ctl", job.logs, "--trace", "--from", "1", "--steps", "1000")
        assert "2 of 2 ranks took it" in asking.communicate()[0]
        print(file=job.processes[0].stdin, flush=True)
        assert job.wait() == [0, 0]
    findings = map(json.loads, follower.communicate()[0].splitlines())
    (error,) = [finding for finding in findings if finding["severity"] != "note"]
    assert (error["kind"], error["rank"], error["operator"]) == ("nan", 1, "aten::div")
    assert (error["module"], error["class"]) == ("1", "Normalise")

    traces = json.loads(guard("trace", job.logs, "--json").communicate()[0])["traces"]
    for trace, process in zip(traces, job.report().processes, strict=True):
        (answer,) = process["controls"]
        steps = {op["step"] for op in trace["ops"] if op["operator"] == "aten::div"}
        assert steps == set(range(answer["first_step"], error["step"] + 1))
