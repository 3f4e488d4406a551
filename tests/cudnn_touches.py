"""Compares what the guard takes cuDNN's calls to touch with what the simulator touched."""

import itertools
import json

import guarded


def read_lines(paths):
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def bytes_in_ranges(ranges):
    return {address for start, size in ranges for address in range(start, start + size)}


def bytes_accessed(footprint, direction):
    ranges = []
    for access in footprint["accesses"]:
        if access["direction"] in (direction, "updates"):
            steps = [range(0, count * stride, stride) for count, stride in access["axes"]]
            starts = (access["base"] + sum(offsets) for offsets in itertools.product(*steps))
            ranges += [(start, access["run"]) for start in starts]
    return bytes_in_ranges(ranges)


def run_and_compare(run, folder):
    """Takes a function of the environment. Returns the outcome and cuDNN's footprints."""
    logs, touch_log = folder / "logs", folder / "touches.jsonl"
    outcome = run(schedule="eager", GUARD_FOOTPRINTS="on", GUARD_DIR=logs, SIM_TOUCH_LOG=touch_log)
    report = guarded.read_report(logs)
    outcome.findings, outcome.processes = report["findings"], report["processes"]
    footprints = [
        record
        for record in read_lines(logs.glob("*.jsonl"))
        if record["type"] == "footprint" and record["op"].startswith("cudnn")
    ]
    touches = [touch for touch in read_lines([touch_log]) if touch["kernel"].startswith("cudnn")]
    assert footprints
    for footprint, touch in zip(footprints, touches, strict=True):
        assert footprint["op"].startswith(touch["kernel"])
        assert not footprint["unseen_inputs"]
        for direction in ("reads", "writes"):
            assert bytes_accessed(footprint, direction) == bytes_in_ranges(touch[direction])
    return outcome, footprints
