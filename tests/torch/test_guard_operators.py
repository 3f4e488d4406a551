"""Operands that PyTorch's dispatcher names."""

import sys
from pathlib import Path

import guarded
from footprints import measure
from opinfo import table

JOB = [sys.executable, Path(__file__).parent / "jobs" / "dispatched.py"]
# Every twentieth operator of the database. The start was drawn once, and is kept.
SAMPLE = {"first": 7, "stride": 20}
RACES = {
    "custom": "example::root",
    "cat_after_many_on_the_cpu": "aten::cat",
    "gather": "aten::gather",
    "topk_of_a_part_written": "aten::topk",
    "topk_late": "aten::topk",
    "topk_under_the_profiler": "aten::topk",
    "topk_after_an_exception": "aten::topk",
}


def operators_by_case(outcome, cases):
    def is_in(finding, case):
        return any(frame.endswith(f" in {case}") for frame in finding["accesses"][0]["stack"])

    return {
        case: {each["operator"] for each in outcome.alarms if is_in(each, case)} for case in cases
    }


def test_each_race_is_an_error_that_names_its_operator():
    outcome = guarded.run([*JOB, *RACES])
    assert outcome.alarms == outcome.errors
    assert {finding["kind"] for finding in outcome.errors} == {"read-before-copy"}
    assert operators_by_case(outcome, RACES) == {case: {name} for case, name in RACES.items()}


def test_their_fixed_forms_are_silent():
    outcome = guarded.run([*JOB, *RACES, "healthy_custom", "fixed"])
    assert outcome.findings == []
    assert outcome.processes[0]["coverage"]["unknown_ops"] == 0


def test_an_indexed_read_beside_a_write_of_a_part_is_only_counted():
    outcome = guarded.run([*JOB, "gather_beside_a_write"])
    assert outcome.findings == []
    assert outcome.processes[0]["coverage"]["undecided_pairs"] == 1


def test_windows_beside_a_write_of_a_part_are_only_a_warning():
    (finding,) = guarded.run([*JOB, "pooling_beside_a_write"]).findings
    assert (finding["severity"], finding["operator"]) == ("warning", "aten::avg_pool2d")


def test_a_nan_names_its_operator():
    cases = {
        "custom_nan": {"example::root"},
        "undeclared_nan": {"example::root_into"},
        "division_late": {"aten::div"},
        "nan_in_a_long_list": {"aten::_foreach_sqrt"},
        "overflow_where_infs_were": {"aten::_embedding_bag_forward_only"},
    }
    outcome = guarded.run([*JOB, *cases])
    assert sorted(finding["kind"] for finding in outcome.alarms) == ["nan"] * 4 + ["overflow"]
    assert operators_by_case(outcome, cases) == cases


@guarded.needs_simulator
def test_a_large_output_is_not_scanned_behind_each_of_many_launches(tmp_path):
    job = [*JOB, "unfold_a_large_batch"]
    guarded.run(job, GUARD_DIR=tmp_path, GUARD_FOOTPRINTS="on", SIM_KERNELS="skip")
    launches = [each for each in measure.read_launches(tmp_path) if each.name == "im2col_kernel"]
    assert [bool(launch.scanned()) for launch in launches] == [True] * 4 + [False] * 28


@guarded.needs_simulator
def test_a_sample_of_the_opinfo_database():
    score = table.measure(sys.executable, **SAMPLE)
    assert (score.missed_races, score.missed_nans, score.false_alarms) == ([], [], [])
    assert len(score.raced) > 20
    assert len(score.planted) > 10
