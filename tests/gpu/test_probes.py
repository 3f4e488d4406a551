"""The guard's assumptions about NVIDIA's driver, runtime and NCCL. Run by 'make gpu-check'."""

import importlib.util
import os
import sys
from pathlib import Path

import guarded
import pytest

PROGRAMS = guarded.BUILD / "tests" / "gpu"
STATUS_SKIPPED = 77
RUNTIMES = {
    "shared": "shared_runtime",
    "static": "sim_static_runtime" if "LIBGUARD_REHEARSAL" in os.environ else "static_runtime",
}
with_each_runtime = pytest.mark.parametrize("runtime", RUNTIMES)


@pytest.fixture
def probe(record_property):
    def run(program, name, guard=False, **options):
        command = [PROGRAMS / f"{program}_probes", name]
        outcome = guarded.run(command, guard=guard, check=False, **options)
        for status, output, stderr in zip(
            outcome.statuses, outcome.outputs, outcome.stderrs, strict=True
        ):
            said = output.strip()
            if status == STATUS_SKIPPED:
                pytest.skip(said)
            if status != 0:
                pytest.fail(f"{said or f'status {status}'}\n{stderr}")
        record_property("detail", said.splitlines()[-1] if said else "holds")
        return outcome

    return run


@with_each_runtime
def test_the_guard_sees_the_runtime_reach_the_driver(probe, runtime):
    outcome = probe(RUNTIMES[runtime], "launch_once_and_copy_once", guard=True)
    (process,) = outcome.processes
    assert (process["coverage"]["launches"], process["coverage"]["copies"]) == (1, 1)
    assert process["coverage"]["scans"] > 0
    assert outcome.findings == []


@with_each_runtime
def test_entry_points_are_wrapped(probe, runtime):
    probe(RUNTIMES[runtime], "entry_points_are_wrapped", guard=True)


@with_each_runtime
@pytest.mark.parametrize(
    "name",
    [
        "finding_a_kernel_keeps_the_last_error",
        "finding_a_kernel_does_not_disturb_a_capture",
        "freeing_waits_for_the_device",
    ],
)
def test_runtime(probe, name, runtime):
    probe(RUNTIMES[runtime], name)


@pytest.mark.parametrize(
    "name",
    [
        "equal_abis_give_equal_pointers",
        "parameters_end_with_invalid_value",
        "a_handle_of_the_wrong_kind_fails_cleanly",
        "ids_are_never_reused",
        "a_green_context_has_an_id_of_its_own",
        "pageable_memory_has_no_type",
        "a_copy_to_pageable_memory_is_done_on_return",
        "a_copy_from_pageable_memory_is_staged_on_return",
        "freeing_pinned_memory_waits_for_the_device",
    ],
)
def test_driver(probe, name):
    probe("driver", name)


@pytest.mark.parametrize(
    "name",
    [
        "results_land_with_no_cuda_call",
        "the_ring_outlives_a_reset",
        "the_ring_outlives_a_fork",
        "a_first_scan_does_not_wait_for_a_busy_stream",
        "queries_do_not_disturb_a_capture",
        "setting_up_does_not_disturb_a_capture",
        "scans_run_in_replays_after_their_nodes_have_left_the_graph",
    ],
)
def test_scanner(probe, name):
    probe("scanner", name)


@pytest.mark.parametrize("ranks", [1, 2])
def test_nccl_keeps_its_order_across_streams(probe, ranks, tmp_path):
    pipe = tmp_path / "id"
    os.mkfifo(pipe)
    probe("nccl", "a_communicator_keeps_its_order_across_streams", ranks=ranks, ID_PIPE=pipe)


def test_launches_of_libraries_with_no_wrapper_are_seen():
    if "LIBGUARD_REHEARSAL" in os.environ or importlib.util.find_spec("torch") is None:
        pytest.skip("it needs PyTorch and NVIDIA's libraries")
    job = Path(__file__).parent / "jobs" / "unwrapped_libraries.py"
    assert guarded.run([sys.executable, job]).alarms == []
