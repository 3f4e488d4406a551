"""The wheel with PyPI's PyTorch, which is built for CUDA 13 and carries no PTX."""

import re
from pathlib import Path

import installs
import pytest
from opinfo import table


@pytest.fixture(scope="module")
def bytecode(tmp_path_factory):
    """Variables with which PyTorch's modules are compiled only once."""
    return {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": tmp_path_factory.mktemp("pyc")}


@pytest.fixture(scope="module")
def patterns(venv, bytecode, tmp_path_factory):
    command = [installs.PYPI_PYTHON, Path(__file__).with_name("no_ptx.py"), installs.JOBS]
    return installs.run_job(venv / "bin/guard", command, tmp_path_factory.mktemp("job"), **bytecode)


def is_in(finding, function):
    return any(frame.endswith(f" in {function}") for frame in finding["accesses"][0]["stack"])


def test_each_race_is_one_error_and_nothing_else_is_an_alarm(patterns):
    races = patterns.results[0]["races"]
    found = [race for finding in patterns.errors for race in races if is_in(finding, race)]
    assert sorted(found) == sorted(races)
    assert len(patterns.alarms) == len(races)
    assert all(is_in(finding, "run_faulty") for finding in patterns.alarms)
    assert {finding["check"] for finding in patterns.findings} == {"order"}
    assert patterns.processes[0]["coverage"]["unknown_ops"] == 0


def test_a_sample_of_the_opinfo_database():
    score = table.measure(installs.PYPI_PYTHON, first=3, stride=10, runs_kernels=False)
    assert (score.missed_races, score.false_alarms) == ([], [])
    assert len(score.raced) > 40


def test_a_result_reads_as_zero_and_an_uploaded_count_is_kept(patterns):
    assert (patterns.results[0]["norm"], patterns.results[0]["uploaded"]) == (0, 7)


def test_it_catches_the_hpz_race_and_says_that_values_are_not_checked(venv, bytecode, tmp_path):
    outcome = installs.run_hpz(venv / "bin/guard", [installs.PYPI_PYTHON], tmp_path, **bytecode)
    installs.assert_hpz_race(outcome)
    assert {finding["check"] for finding in outcome.findings} == {"order"}
    for stderr, process in zip(outcome.stderrs, outcome.processes, strict=True):
        (message,) = re.findall(r"^sim: .*", stderr, re.MULTILINE)
        assert "no PTX" in message and "not run" in message
        assert process["coverage"]["unknown_ops"] == 0
        assert process["coverage"]["pending_scans"] > 0


def exports_of(library):
    table = installs.output_of("nm", "--dynamic", "--defined-only", library)
    return set(re.findall(r" [TW] (\w+)", table))


@pytest.mark.parametrize(
    "soname",
    ["libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13", "libcudnn.so.9", "libnccl.so.2"],
)
def test_the_simulator_has_every_public_function_of_nvidia_s_library(unpacked, soname):
    """What is missing belongs in sim/newer_functions.txt."""
    (real,) = installs.PYPI_PYTHON.parent.parent.glob(f"lib/*/*/nvidia/*/lib/{soname}")
    headers = "".join(path.read_text() for path in real.parent.parent.glob("include/**/*.h"))
    public = exports_of(real) & set(re.findall(r"\b(?:cuda|cublas|cudnn|nccl)[A-Z]\w+", headers))
    assert public
    assert public - exports_of(unpacked / "lib/guard/sim" / soname) == set()
