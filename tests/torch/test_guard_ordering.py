"""What the guard says of ordering bugs in PyTorch, under each of its allocators."""

import functools
import sys
from pathlib import Path

import guarded
import pytest
from trials.launcher import Launcher

JOB = Path(__file__).parent / "jobs" / "ordering.py"
EAGER, LAZY = guarded.SCHEDULES[0], guarded.SCHEDULES[-1]
NATIVE, EXPANDABLE, POOLED = "backend:native", "expandable_segments:True", "backend:cudaMallocAsync"

KINDS = {
    "copy_read_too_early": "read-before-copy",
    "bucket_refilled": "write-during-read",
    "wrong_stream_awaited": "read-before-write",
    "slice_not_awaited": "read-before-write",
    "missing_record_stream": "block-reuse",
    "new_tensor_on_another_stream": "block-reuse",
    "peer_copy_read_too_early": "read-before-copy",
    "read_after_the_pinned_allocator_polled": "read-before-copy",
    "read_across_two_mappings": "read-before-write",
}
POOLED_KINDS = {
    **KINDS,
    "missing_record_stream": "free-during-use",
    "new_tensor_on_another_stream": "use-before-allocation",
}


@functools.cache
def run(form, allocator, schedule, queries):
    return guarded.run(
        [sys.executable, JOB, form],
        gpus=2,
        schedule=schedule,
        PYTORCH_CUDA_ALLOC_CONF=allocator,
        GUARD_QUERIES=queries,
    )


def case_of(finding):
    return finding["accesses"][1]["stack"][0].split(" in ")[-1]


def order_findings(outcome):
    return [finding for finding in outcome.findings if finding["check"] == "order"]


def finding_in(case, allocator=NATIVE, schedule=EAGER):
    findings = order_findings(run("faulty", allocator, schedule, "note"))
    (finding,) = (finding for finding in findings if case_of(finding) == case)
    return finding


def source_of(stack):
    number = int(stack[0].split(" in ")[0].rsplit(":", 1)[1])
    return JOB.read_text().splitlines()[number - 1].strip()


@pytest.mark.parametrize(
    ("allocator", "schedule", "queries", "kinds"),
    [
        (NATIVE, EAGER, "note", KINDS),
        (EXPANDABLE, LAZY, "error", KINDS),
        (POOLED, LAZY, "note", POOLED_KINDS),
    ],
)
def test_each_case_is_one_error(allocator, schedule, queries, kinds):
    findings = order_findings(run("faulty", allocator, schedule, queries))
    assert [(case_of(each), each["kind"], each["severity"]) for each in findings] == [
        *((case, kind, "error") for case, kind in kinds.items()),
        ("ordered_by_a_query", "ordered-by-query", queries),
    ]


def essentials(finding):
    """Streams are numbered and memory is placed otherwise after the rehearsals."""
    sides = [(each["op"], each["operator"], each["stack"][0]) for each in finding["accesses"]]
    return finding["kind"], finding["severity"], sides


def test_ops_that_are_judged_late_in_watch_mode_give_the_same_findings():
    """Each case has a process of its own, since after a race no op waits."""
    with Launcher(gpus=2) as launcher:
        for case in KINDS.keys() - {"read_across_two_mappings"}:
            outcome = launcher.run(JOB.name, "late", case, GUARD_MODE="watch", GUARD_SAMPLE=0)
            (finding,) = order_findings(outcome)
            assert essentials(finding) == essentials(finding_in(case))


@pytest.mark.parametrize(
    ("allocator", "schedule"), [(NATIVE, EAGER), (EXPANDABLE, LAZY), (POOLED, LAZY)]
)
def test_fixed_cases_are_silent_and_give_the_sums_of_a_serial_run(allocator, schedule):
    outcome = run("fixed", allocator, schedule, "error")
    assert outcome.findings == []
    assert outcome.results == run("fixed", NATIVE, EAGER, "error").results
    assert outcome.processes[0]["coverage"]["scans"] > len(KINDS)


@guarded.needs_simulator
def test_the_races_do_harm_on_a_lazy_device():
    (right,) = run("fixed", NATIVE, EAGER, "error").results
    (wrong,) = run("faulty", EXPANDABLE, LAZY, "error").results
    assert {case for case in right if wrong[case] != right[case]} == set(KINDS)


def test_a_wrong_wait_names_the_stream_awaited_and_the_one_to_await():
    finding = finding_in("wrong_stream_awaited")
    producer, consumer = finding["accesses"]
    assert consumer["detail"].startswith("which last waited for the default stream")
    assert finding["advice"].endswith(f"wait for {producer['stream']} after the write.")


def test_only_the_slice_that_was_not_awaited_is_named():
    finding = finding_in("slice_not_awaited")
    assert finding["buffer"] == "bytes 1024 to 2048 (elements 256 to 512) of fp32[1024]"
    assert source_of(finding["accesses"][0]["stack"]) == "bucket[256:512].fill_(2)"


def test_reuse_names_four_lines_and_the_stream_to_record():
    finding = finding_in("missing_record_stream")
    assert [(access["role"], source_of(access["stack"])) for access in finding["accesses"]] == [
        ("read", "total = activation.sum()"),
        ("written", "other.zero_()"),
        ("allocated", 'activation = torch.ones(3 * SIZE, device="cuda")'),
        ("freed", "del activation"),
    ]
    assert f"record_stream with {finding['accesses'][0]['stream']} on" in finding["advice"]


def test_a_free_in_stream_order_names_the_stream_to_record():
    finding = finding_in("missing_record_stream", POOLED, LAZY)
    use, free = finding["accesses"]
    assert source_of(finding["buffer_stack"]).startswith("activation = ")
    assert source_of(free["stack"]) == "del activation"
    assert f"record_stream with {use['stream']} on" in finding["advice"]


def test_record_stream_is_not_advised_for_a_tensors_own_stream():
    assert "record_stream" not in finding_in("new_tensor_on_another_stream")["advice"]


def test_a_race_between_gpus_names_both():
    copy, read = finding_in("peer_copy_read_too_early")["accesses"]
    assert (copy["stream"][-5:], read["stream"][-5:]) == ("GPU 0", "GPU 1")
