"""Scan bandwidth and the guard's device memory. Run alone by 'make gpu-check'.

A missed target for speed is said in the table, and fails nothing.
"""

import guarded
import pytest
from gpu.figures import (
    IS_REHEARSAL,
    SIZES,
    bandwidth_detail,
    each_size,
    name_of_size,
    speed_detail,
    verdict,
)

PROGRAMS = guarded.BUILD / "tests" / "gpu"
RUNTIME = "sim_static_runtime" if IS_REHEARSAL else "static_runtime"
TARGET_SHARE = 0.9
TARGET_FROM_BYTES = 64 << 20
MEMORY_LIMIT = 32_000_000


@pytest.fixture(scope="module")
def seconds():
    command = [PROGRAMS / "bandwidth_probes", "scans_and_copies"]
    return guarded.run(command, guard=False, BANDWIDTH_BYTES=max(SIZES)).results[0]


@each_size
def test_scan_and_copy(seconds, size, record_property):
    scans = dict(seconds[str(size)])
    # A copy moves each byte twice, and a scan once.
    copy = scans.pop("copy") / 2
    share = copy / max(scans.values())
    judged = f"; worst {share:.0%} of copy"
    if size >= TARGET_FROM_BYTES:
        judged += f": {verdict(share >= TARGET_SHARE, f'{TARGET_SHARE:.0%}')}"
    record_property("detail", bandwidth_detail(size, {**scans, "copy": copy}, judged))


def test_gated_scans(record_property):
    """A healthy step pays for the launch with the clean gate."""
    command = [PROGRAMS / "bandwidth_probes", "gated_scans"]
    found = guarded.run(command, guard=False, BANDWIDTH_BYTES=max(SIZES)).results[0]
    load = f"{name_of_size(max(SIZES))} in {found['tensors']} tensors"
    times = (
        f"{found['clean'] * 1e6:.1f} us behind a clean gate, {found['bad'] * 1e6:.0f} behind a NaN"
    )
    record_property("detail", speed_detail(f"{load}: {times}"))


def test_device_memory(record_property):
    command = [PROGRAMS / f"{RUNTIME}_probes", "device_memory_in_use"]
    with_guard, bare = (guarded.run(command, guard=guard).results[0] for guard in (True, False))
    first, *_, last = (one - other for one, other in zip(with_guard, bare, strict=True))
    record_property("detail", f"{first / 1e6:.1f} MB at first, {last / 1e6:.1f} MB at the end")
    assert max(first, last) < MEMORY_LIMIT
