"""Python frames are read right in every supported version of the interpreter."""

from pathlib import Path

import guarded
import pytest

JOB = Path(__file__).parent / "jobs" / "ctypes_race.py"

each_version = pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])


def run_in(version, job):
    return guarded.run([guarded.ROOT / ".deps" / f"python-{version}" / "bin" / "python", "-B", job])


def frame(source, function):
    lines = JOB.read_text(encoding="utf-8").splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.strip().startswith(source))
    return f"{JOB}:{number} in {function}"


@guarded.needs_simulator
@each_version
def test_stacks_have_the_right_files_lines_and_names(version):
    outcome = run_in(version, JOB)
    assert outcome.outputs == [f"{version}\n"]
    (finding,) = outcome.findings
    written, read = (access["stack"] for access in finding["accesses"])
    in_copy = frame("assert runtime.cudaMemcpyAsync", "copy")
    assert written == [
        in_copy,
        frame("copy(target, source)", "écrire"),
        "short-lived.py:1 in <module>",
        frame("exec(", "main"),
        frame("main()", "<module>"),
    ]
    assert read[:3] == [in_copy, frame("yield copy", "読む"), frame("reader = ", "<lambda>")]


@guarded.needs_simulator
@each_version
def test_code_at_a_dead_ones_address_has_its_own_file(version):
    outcome = run_in(version, JOB.with_name("recompiled.py"))
    lines = [finding["accesses"][1]["stack"][1] for finding in outcome.findings]
    assert lines == [f"cell-{number}.py:3 in read" for number in range(10, 30)]


@guarded.needs_simulator
def test_a_finding_keeps_its_lines_when_there_are_too_many_stacks():
    outcome = run_in("3.12", JOB.with_name("many_stacks.py"))
    (finding,) = outcome.findings
    assert finding["accesses"][1]["stack"][0] == frame("assert runtime.cudaMemcpyAsync", "copy")
    assert finding["accesses"][1]["stack"][1].endswith(" in race")
    assert outcome.processes[0]["coverage"]["shortened_stacks"] > 0
    assert outcome.results[0] < 100e6


@guarded.needs_simulator
@each_version
def test_the_statements_of_a_notebook_cell_keep_their_own_lines(version):
    (finding,) = run_in(version, JOB.with_name("notebook_cell.py")).findings
    lines = [access["stack"][1] for access in finding["accesses"]]
    assert lines == ["cell.py:2 in <module>", "cell.py:3 in <module>"]


@guarded.needs_simulator
@each_version
def test_a_safe_point_comes_on_any_thread_and_spares_the_jobs_profiler(version):
    python = guarded.ROOT / ".deps" / f"python-{version}" / "bin" / "python"
    probe = guarded.BUILD / "tests" / "safe_point_probe.so"
    (results,) = guarded.run([python, JOB.with_name("safe_points.py"), probe], guard=False).results
    assert set(results) == {True}
