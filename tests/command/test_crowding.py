"""A flood of findings of one kind leaves room for the first of every other."""

import pytest
from script import op, sight

NAN = sight(op("divide"), key=0)
HEADROOM = sight(op("gemm"), key=10**9, kind="headroom", severity="note")


def races(count, name="copy"):
    options = {"check": "order", "kind": "write-during-read"}
    return "".join(sight(op(f"{name}{key}"), key=key, **options) for key in range(1, count + 1))


def kinds_in(shell):
    return [finding["kind"] for finding in shell.report()["findings"]]


@pytest.mark.parametrize("count", [1000, 100_100], ids=["shown", "told apart"])
def test_races_do_not_push_out_the_first_nan(shell, count):
    printed = shell.play(races(count) + NAN).stderr
    assert (printed.count("guard: error:"), "born     divide" in printed) == (1001, True)
    assert kinds_in(shell).count("nan") == 1
    assert shell.report()["processes"][0]["coverage"]["dropped_findings"] == count - 1000


def test_nor_do_they_take_all_of_a_small_log(shell):
    shell.play(races(1000, "x" * 2000) + NAN + HEADROOM, GUARD_LOG_LIMIT="1")
    kinds = kinds_in(shell)
    assert (kinds.count("nan"), kinds.count("headroom"), len(kinds) < 1000) == (1, 1, True)
    assert next(shell.logs.iterdir()).stat().st_size <= 1 << 20


def test_nor_all_of_the_page(shell):
    shell.play(races(1000, "x" * 9000) + sight(op("divide"), key=0, severity="warning") + HEADROOM)
    page = shell.guard("report", "--html", "/dev/stdout").stdout
    assert ("divide" in page, "gemm" in page) == (True, True)
