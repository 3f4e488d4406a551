"""Runs the scenario programs and reads what their findings say."""

import re
import tempfile
from pathlib import Path

import guarded
import pytest

FOLDER = guarded.BUILD / "tests" / "scenarios"
ROUNDS = 3
STATUS_SKIPPED = 77
MAJORS = ["12", "13"]
TOOLKITS = [*MAJORS, "12_per_thread", "13_per_thread"]
STATIC = "nvidia_static" if guarded.REAL_GPUS else "static"
RUNTIMES = [*TOOLKITS, *(f"{major}_{STATIC}" for major in MAJORS)]
# The guard does not read their arguments.
OPAQUE_LAUNCHES = [
    "cuLaunch",
    "cuLaunchGrid",
    "cuLaunchGridAsync",
    "cuLaunchCooperativeKernelMultiDevice",
]

each_schedule = pytest.mark.parametrize("schedule", guarded.SCHEDULES)
each_world = pytest.mark.parametrize("ranks", [1, 2])
each_nccl_style = pytest.mark.parametrize(
    "style", [[], ["grouped"], ["non_blocking"], ["grouped", "non_blocking"]], ids="+".join
)


def skip_if_it_cannot_run(outcome):
    for status, stderr in zip(outcome.statuses, outcome.stderrs, strict=True):
        lacks_library = guarded.REAL_GPUS and "error while loading shared libraries" in stderr
        if lacks_library or status == STATUS_SKIPPED:
            pytest.skip(stderr.splitlines()[0])


def run(program, *arguments, **options):
    """Runs a program, by its name among the scenarios or by its whole path."""
    with tempfile.TemporaryDirectory() as folder:
        outcome = guarded.run(
            [FOLDER / program, *arguments],
            check=False,
            KERNEL_IMAGE=FOLDER / "kernels.fatbin",
            NCCL_ID_PATH=Path(folder) / "id",
            # Connecting at a collective's first use would add waits of NCCL's own.
            NCCL_RUNTIME_CONNECT=0,
            **options,
        )
    skip_if_it_cannot_run(outcome)
    assert set(outcome.statuses) == {0}, "\n".join(outcome.outputs + outcome.stderrs)
    return outcome


def functions_of(access):
    """The names of the functions on an access's stack, innermost first."""
    return [re.match(r"[\w?]*", frame).group() for frame in access["stack"]]


def seen(outcome, *counters):
    """The least that any process counted, so that one blind rank shows."""
    assert len(outcome.processes) == len(outcome.statuses)
    for process in outcome.processes:
        assert process["finished"]
        assert not process["gave_up"]
    return min(sum(process["coverage"][name] for name in counters) for process in outcome.processes)


def seen_ops(outcome):
    return seen(outcome, "launches", "copies", "gemms", "collectives")


def assert_silent(outcome):
    """No error or warning, from a guard that saw more than the set-up's three copies."""
    assert outcome.alarms == []
    assert seen_ops(outcome) > 3
    assert all("guard: error" not in stderr for stderr in outcome.stderrs)
