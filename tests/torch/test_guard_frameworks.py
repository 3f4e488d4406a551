"""DeepSpeed's bucket races before and after their fixes, and a sample of "make frameworks"."""

import guarded
import pytest
from trials import frameworks
from trials.frameworks import line_of, order_findings

# The bundle of "make gpu-check" has no room for these releases.
pytestmark = guarded.needs_simulator

REFILL = "in reduce_independent_p_g_buckets_and_remove_grads"


@pytest.fixture(scope="module")
def run():
    def run_soundly(name, schedule, **variables):
        outcome = runner.run(name, schedule, **variables)
        assert list(frameworks.flaws(outcome)) == []
        return outcome

    with frameworks.Runner() as runner:
        yield run_soundly


@pytest.mark.parametrize(
    ("bad", "good", "line", "schedule"),
    [("0.14.2", "0.14.3", 950, "eager"), ("0.17.4", "0.17.5", 1014, "lazy")],
)
def test_a_bucket_refilled_too_early_is_flagged_until_its_fix(run, bad, good, line, schedule):
    racy = run(f"released-{bad}", schedule)
    assert {finding["rank"] for finding in racy.errors} == {0, 1}
    assert sum(not {"folded_under", "same_as"} & set(finding) for finding in racy.errors) == 1
    assert {finding["kind"] for finding in racy.errors} == {
        "write-during-read",
        "write-during-write",
    }
    for finding in racy.errors:
        reduction, refill = finding["accesses"]
        assert any(frame.endswith(" in reduce_ipg_grads") for frame in reduction["stack"])
        assert line_of(refill) == f"stage_1_and_2.py:{line} {REFILL}"
        assert reduction["stream"] != refill["stream"]

    fixed = run(f"released-{good}", schedule)
    assert fixed.alarms == order_findings(fixed) == []
    assert fixed.results != racy.results


def test_the_newest_zero2_refills_a_bucket_from_a_stream_that_never_waited(run):
    racy = run("two-streams", "lazy")
    assert {finding["rank"] for finding in racy.errors} == {0, 1}
    for finding in racy.errors:
        reduction, refill = finding["accesses"]
        assert finding["kind"] in {"write-during-read", "write-during-write"}
        assert any(frame.endswith(" in reduce_ipg_grads") for frame in reduction["stack"])
        assert line_of(refill) == f"stage_1_and_2.py:1587 {REFILL}"
        assert reduction["stream"] != refill["stream"]

    fixed = run("two-streams-awaited", "lazy")
    assert fixed.alarms == order_findings(fixed) == []


def test_the_newest_zero3_gathers_weights_that_the_step_still_writes(run):
    racy = run("hpz", "lazy")
    assert sorted(finding["rank"] for finding in racy.alarms) == [0, 1]
    for finding in racy.alarms:
        assert (finding["kind"], finding["severity"]) == ("read-before-write", "error")
        written, read = map(line_of, finding["accesses"])
        assert written.endswith(" in _reassign_or_swap_out_partitioned_parameters")
        assert read.endswith(" in _all_gather_dtype")

    fixed = run("hpz-synchronized", "lazy")
    assert fixed.alarms == order_findings(fixed) == []
    assert fixed.results != racy.results


@pytest.mark.parametrize(
    ("name", "schedule"), [("ddp-views", "eager"), ("fsdp-mixed", "lazy"), ("fully_shard", "eager")]
)
def test_overlapped_training_is_silent(run, name, schedule):
    outcome = run(name, schedule)
    assert outcome.alarms == order_findings(outcome) == []
