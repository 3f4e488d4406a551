"""'guard compare' on made-up traces."""

import json

import pytest
from script import op, tensor, trace

KINDS = ["sequence", "bits", "magnitude"]


def step(number=1, **outputs):
    """Three ops; the named ones get other outputs."""
    return [
        op(name, tensor("input"), outputs.get(name, tensor()), module=f"Net {name}", step=number)
        for name in ["first", "second", "third"]
    ]


def record(shell, ops, folder="guard-logs", **variables):
    shell.play(trace(*ops), GUARD_TRACE="all", GUARD_DIR=folder, **variables)


def compare(shell, *arguments):
    result = shell.guard("compare", "--json", *arguments)
    return result.returncode, json.loads(result.stdout)


def partings(shell, a, b, *flags):
    record(shell, a, "a")
    record(shell, b, "b")
    status, verdict = compare(shell, "a", "b", *flags)
    (rank,) = verdict["ranks"]
    found = {
        kind: [rank[kind][side] and rank[kind][side]["op"] for side in "ab"]
        for kind in KINDS
        if rank[kind] is not None
    }
    assert (status, verdict["same"]) == ((1, False) if found else (0, True))
    return found


def test_garbage_in_wider_scans_does_not_part_two_runs(shell):
    a = step(first=tensor(extent="wider", bits=1), second=tensor(extent="unscanned"))
    b = step(first=tensor(extent="wider", bits=2, high=1e4, nan=3))
    assert partings(shell, a, b) == {}
    assert shell.guard("compare", "a", "b").stdout == (
        "a: a\nb: b\n\nrank 0: the same; compared 1 output of 3 ops in 1 step, "
        "and not 2 without an exact scan\n"
    )


def test_bits_and_magnitudes_each_have_their_first_op(shell):
    b = step(second=tensor(bits=8, high=20), third=tensor(bits=9, high=21))
    assert partings(shell, step(), b) == {"bits": ["second"] * 2, "magnitude": ["third"] * 2}
    assert shell.guard("compare", "a", "b").stdout.split("\n\n")[2:] == [
        "rank 0: abs max first differs by more than 10 times, 2 against 21\n"
        "       abs min   abs max\n"
        "  a                       step 1: third Net\n"
        "  a                         #2 third\n"
        "  a   5.00e-01  2.00e+00      input  fp16[2, 4]\n"
        "  a   5.00e-01  2.00e+00      output fp16[2, 4]\n"
        "  b                       step 1: third Net\n"
        "  b                         #2 third\n"
        "  b   5.00e-01  2.00e+00      input  fp16[2, 4]\n"
        "  b   5.00e-01  2.10e+01      output fp16[2, 4]",
        "rank 0: they part; compared 3 outputs of 3 ops in 1 step\n",
    ]
    assert compare(shell, "b", "a", "--factor=9.5")[1]["ranks"][0]["magnitude"]["a"]["index"] == 1
    assert compare(shell, "b", "a", "--factor=11")[1]["ranks"][0]["magnitude"] is None


@pytest.mark.parametrize(("field", "word"), [("nan", "NaN"), ("inf", "inf")])
def test_a_bad_value_counts_where_it_is_on_one_side_only(shell, field, word):
    a = step(first=tensor(**{field: 1}))
    b = step(first=tensor(**{field: 2}), third=tensor() + tensor(**{field: 8}))
    a[2] += tensor()
    assert partings(shell, a, b) == {"magnitude": ["third"] * 2}
    printed = shell.guard("compare", "a", "b").stdout
    assert f"{word} first appears on one side only, b, in output 2\n" in printed
    magnitude = compare(shell, "a", "b")[1]["ranks"][0]["magnitude"]
    assert (magnitude["because"], magnitude["output"]) == (field, 1)


def test_ops_are_still_paired_after_the_sequence_differs(shell):
    a = [*step(), *step(third=tensor(high=50))]
    b = [*step(), *step(third=tensor(high=50), second=tensor(high=50))]
    b.insert(1, op("extra", tensor(high=1e4), step=1))
    assert partings(shell, a, b) == {"sequence": ["second", "extra"], "magnitude": ["second"] * 2}
    assert compare(shell, "a", "b")[1]["ranks"][0]["magnitude"]["b"]["index"] == 5


def test_a_step_that_ends_early_parts_there(shell):
    assert partings(shell, step(), step()[:2]) == {"sequence": ["third", None]}
    assert "  b  the step has no more ops\n" in shell.guard("compare", "a", "b").stdout


def test_the_same_kernel_in_another_module_is_another_op(shell):
    a, b = [op("gemm", module="Linear q")], [op("gemm", module="Linear k")]
    assert partings(shell, a, b) == {"sequence": ["gemm", "gemm"]}


def test_a_moved_line_or_a_late_path_is_the_same_op(shell):
    a = [op("gemm", module="Linear q", stack="a.py:1"), op("add", module="Linear q")]
    b = [op("gemm", module="Linear q", stack="a.py:2"), op("add", module="Linear")]
    assert partings(shell, a, b) == {}


def test_the_defaults_for_one_folder(shell):
    def chosen(*arguments):
        status, verdict = compare(shell, *arguments)
        return status, *[(verdict[side]["run"], verdict[side]["step"]) for side in "ab"]

    steps = [*step(1, first=tensor(bits=1)), *step(2), *step(5), op("item", step=6)]
    record(shell, steps, GUARD_RUN="z")
    assert chosen() == (0, ("z", 2), ("z", 5))
    record(shell, steps, GUARD_RUN="y")
    record(shell, [*step(1), *step(2), *step(3)], GUARD_RUN="x")
    assert chosen() == (1, ("y", None), ("x", None))
    assert chosen("--step=2") == (0, ("y", 2), ("x", 2))
    assert chosen("--step=1", "--step=3") == (0, ("x", 1), ("x", 3))
    assert chosen("--run=z", "--run=y") == (0, ("z", None), ("y", None))
    assert chosen("--run=z", "--step=1", "--step=2") == (1, ("z", 1), ("z", 2))


def test_every_rank_is_compared(shell):
    for rank in "01":
        record(shell, step(), "a", RANK=rank)
    record(shell, step(), "b", RANK="0")
    lacking = shell.guard("compare", "a", "b")
    assert (lacking.returncode, lacking.stderr) == (
        2,
        "guard: the run in b has no trace of rank 1\n",
    )
    record(shell, step(third=tensor(bits=1)), "b", RANK="1")
    status, verdict = compare(shell, "a", "b")
    assert (status, [rank["bits"] is None for rank in verdict["ranks"]]) == (1, [True, False])
    assert compare(shell, "a", "b", "--rank=0")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("a", "one step of one run"),
        ("a ./a --step=1", "one step of one run"),
        ("a b", "no step in common"),
        ("a b --step=1", "b has no trace of step 1 on rank 0"),
        ("a twice", "several traces of rank 0"),
        ("a missing", "cannot read the folder missing"),
        ("a --run=x", "a holds no trace of the run x"),
        ("a b a", "one folder or two"),
        ("a --step=1 --step=2 --step=3", "--step can be given twice at most"),
        ("a b --step=", "--step takes a number"),
        ("a b --factor=0.5", "--factor takes a number of 1 or more"),
        ("a b --factor=nan", "--factor takes a number of 1 or more"),
    ],
)
def test_what_cannot_be_compared_is_trouble(shell, arguments, complaint):
    for folder, number in [("a", 1), ("b", 2), ("twice", 1), ("twice", 1)]:
        record(shell, step(number), folder)
    result = shell.guard("compare", *arguments.split())
    assert result.returncode == 2
    assert complaint in result.stderr
