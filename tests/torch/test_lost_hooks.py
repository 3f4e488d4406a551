"""A hook that a PyTorch no longer has, or no longer calls, must not be lost in silence."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import guarded
import pytest

JOB = [sys.executable, Path(__file__).parent / "jobs" / "dispatched.py", "train"]
MISSING = "a function is missing"
NOT_CALLED = "its calls do not reach the guard"


def install_with_renamed(folder, part, reason):
    """The guard then looks for another symbol than PyTorch has. The exported name comes first."""
    for name in "bin", "lib":
        shutil.copytree(guarded.BUILD / name, folder / name, symlinks=True)
    library = folder / "lib" / "libguard.so"
    whole = library.read_bytes()
    assert part.encode() in whole
    count = -1 if reason == MISSING else 1
    library.write_bytes(whole.replace(part.encode(), part.swapcase().encode(), count))
    return library


def lost_hooks(process):
    return {name for name, count in process["coverage"].items() if "lost_" in name and count}


@pytest.mark.parametrize(
    ("hook", "part", "reason"),
    [
        ("allocator", "reportMemoryUsageToProfiler", MISSING),
        ("allocator", "reportMemoryUsageToProfiler", NOT_CALLED),
        ("iterator", "TensorIteratorBase8data_ptr", MISSING),
        ("iterator", "TensorIteratorBase8data_ptr", NOT_CALLED),
        ("dispatcher", "FunctionSchemaE\0", MISSING),
        ("dispatcher", "getStepCallbacksUnlessEmpty", NOT_CALLED),
        ("dispatcher", "runRecordFunction", NOT_CALLED),
        ("autograd", "Engine17evaluate_function", NOT_CALLED),
    ],
)
def test_it_is_told_at_once_and_in_the_closing_line(tmp_path, monkeypatch, hook, part, reason):
    monkeypatch.setattr(guarded, "LIBRARY", install_with_renamed(tmp_path, part, reason))
    outcome = guarded.run(JOB)
    told, closing = [line for line in outcome.stderrs[0].splitlines() if line.startswith("guard:")]
    assert told.startswith(f"guard: PyTorch's {hook} hook is lost ({reason}): ")
    assert f"what PyTorch's {hook} hook tells" in closing
    assert lost_hooks(outcome.processes[0]) == {f"lost_{hook}_hook"}
    assert outcome.alarms == []


@pytest.mark.parametrize(
    "allocator",
    [
        {},
        {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1},
        {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    ],
    ids=["caching", "plain", "stream-ordered"],
)
def test_none_is_lost_with_this_pytorch(allocator):
    outcome = guarded.run(JOB, schedule="eager", **allocator)
    assert lost_hooks(outcome.processes[0]) == set()
    assert "hook" not in outcome.stderrs[0]


def test_the_dispatchers_hook_goes_with_that_of_births(tmp_path, monkeypatch):
    monkeypatch.setattr(guarded, "LIBRARY", install_with_renamed(tmp_path, "_generic", MISSING))
    outcome = guarded.run(JOB)
    assert lost_hooks(outcome.processes[0]) == {"lost_birth_hook", "lost_dispatcher_hook"}


def test_the_doctor_names_it(tmp_path):
    install_with_renamed(tmp_path, "TensorIteratorBase8data_ptr", NOT_CALLED)
    doctor = subprocess.run(
        [tmp_path / "bin" / "guard", "doctor", "--python", sys.executable, "--json"],
        env=guarded.base_environment(1, "eager"),
        capture_output=True,
        text=True,
    )
    (check,) = [each for each in json.loads(doctor.stdout)["checks"] if each["check"] == "hooks"]
    assert check["result"] == "warning"
    assert check["found"].startswith("PyTorch's iterator hook is lost")
