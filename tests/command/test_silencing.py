"""Rules for modules, ignored regions, and what they must not hide."""

import pytest
from script import op, sight

DROPOUT = op("dropout", module="Dropout encoder.block.1.dropout")
HEAD = op("gemm", module="Linear lm_head")
SAME_TOP = ";".join(f"model.py:{line} in forward" for line in range(10))


def outcome(shell):
    report = shell.report()
    hits = {rule["rule"]: rule["hits"] for rule in report["processes"][0]["suppressions"]}
    return [finding["count"] for finding in report["findings"]], hits


@pytest.mark.parametrize(
    ("pattern", "hits"),
    [
        ("encoder.block.1.dropout", 1),
        ("encoder.block.1", 1),
        ("encoder", 1),
        ("*.block.?", 1),
        ("Drop*", 1),
        ("encoder.block.10", 0),
        ("enc", 0),
        ("encoder.block.1.dropout.inner", 0),
        ("lm_head", 0),
    ],
)
def test_a_module_rule_covers_origins_in_that_module(shell, pattern, hits):
    shell.play(sight(DROPOUT, HEAD), f"module:{pattern}")
    assert outcome(shell) == ([1] * (1 - hits), {f"module:{pattern}": hits})


@pytest.mark.parametrize("pattern", ["encoder", "lm_head"])
def test_a_module_rule_covers_either_side_of_a_race(shell, pattern):
    shell.play(sight(DROPOUT, HEAD, check="order") * 2, f"module:{pattern}\nkind:none")
    assert outcome(shell) == ([], {f"module:{pattern}": 2, "kind:none": 0})
    assert f"  2 suppressed by module:{pattern}\n  0 suppressed by kind:none\n" in (
        shell.guard("report").stdout
    )


def test_a_module_rule_waits_for_a_path_that_comes_late(shell):
    shell.play(sight(op("a", module="Dropout")) + "path encoder.dropout\n", "module:encoder")
    assert outcome(shell) == ([], {"module:encoder": 1})


def test_a_path_that_never_comes_loses_no_finding(shell):
    shell.play(sight(op("a", module="Dropout")), "module:encoder")
    assert outcome(shell) == ([1], {"module:encoder": 0})


def test_an_ignored_region_covers_an_origin_or_either_side_of_a_race(shell):
    ignored = op("a", ignored="probe")
    script = [
        sight(ignored, HEAD, key=1),
        sight(ignored, HEAD, key=2, check="order"),
        sight(HEAD, ignored, key=3, check="order"),
        sight(HEAD, ignored, key=4),
        sight(op("a"), HEAD, key=1),
    ]
    assert "2 errors, 0 warnings, 0 notes, 3 suppressed;" in shell.play("".join(script)).stderr
    assert outcome(shell) == ([1, 1], {"ignored regions": 3})


@pytest.mark.parametrize(
    ("rule", "silenced", "other"),
    [
        ("module:encoder", sight(DROPOUT), sight(op("dropout", module="Dropout decoder.dropout"))),
        ("kind:overflow", sight(DROPOUT, kind="overflow"), sight(DROPOUT, kind="nan")),
        ("kernel:gemm", sight(DROPOUT, HEAD), sight(DROPOUT, op("adam"))),
        (
            "line:eval.py:1",
            sight(op("a", stack=f"{SAME_TOP};eval.py:1 in main")),
            sight(op("a", stack=f"{SAME_TOP};train.py:1 in main")),
        ),
    ],
    ids=["module", "kind", "kernel", "line"],
)
def test_a_silenced_sighting_neither_hides_nor_swells_another_with_its_key(
    shell, rule, silenced, other
):
    printed = shell.play(silenced + other * 2 + silenced * 2, rule).stderr
    assert printed.count("guard: error:") == 1
    assert outcome(shell) == ([2], {rule: 3})


def test_silenced_findings_do_not_count_towards_the_limit(shell):
    silenced = "".join(sight(op("a"), key=key) for key in range(1, 1101))
    shell.play(silenced + sight(op("b"), key=0), "kernel:a")
    assert outcome(shell) == ([1], {"kernel:a": 1100})


@pytest.mark.parametrize(
    ("pattern", "nearest"),
    [
        ("ordered-by-qeury", "ordered-by-query"),
        ("read_before_write", "read-before-write"),
        ("NaN", "nan"),
        ("kiled*", "killed"),
        ('"overflow"', "overflow"),
    ],
)
def test_a_misspelt_kind_gets_a_warning(shell, pattern, nearest):
    printed = shell.play(sight(op("a")), f"kind:host-*\nkind:{pattern}\nkernel:a").stderr
    warning = (
        f"guard: rules:2 silences nothing: no kind of finding matches '{pattern}'; "
        f"the nearest is '{nearest}'\n"
    )
    assert (printed.startswith(warning), printed.count("silences nothing")) == (True, 1)
    assert outcome(shell)[1]["kernel:a"] == 1
    assert shell.guard("report", "--suppress", "rules").stderr == warning
