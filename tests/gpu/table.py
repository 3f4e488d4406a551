"""The one table that gpu-check prints."""

import re
from collections import Counter
from dataclasses import dataclass

RESULTS = ("passed", "FAILED", "skipped", "cut")
CHECK_WIDTH = 76
DETAIL_WIDTH = 130


@dataclass
class Row:
    check: str
    result: str
    seconds: float = 0
    detail: str = ""


def short_name(node):
    """From tests/torch/test_models.py::test_mt5[fp16] to models: mt5[fp16]."""
    path, _, test = node.partition("::")
    file = re.sub(r".*/(test_)?|\.py$", "", path)
    return f"{file}: {test.removeprefix('test_')}" if test else file


def merge_cases(rows):
    """Cases of one test share a row when there is nothing more to say about any of them."""
    groups = {}
    for row in rows:
        stands_alone = row.result == "FAILED" or (row.result == "passed" and row.detail)
        test = row.check if stands_alone else row.check.partition("[")[0]
        groups.setdefault((test, row.result, row.detail), []).append(row)
    for (test, result, detail), cases in groups.items():
        name = f"{short_name(test)} (x{len(cases)})" if cases[1:] else short_name(cases[0].check)
        yield Row(name, result, sum(case.seconds for case in cases), detail)


def shorten(text, width):
    line = " ".join(text.split())
    kept = (width - len("...")) // 2
    return line if len(line) <= width else f"{line[:kept]}...{line[-kept:]}"


def render(rows):
    cells = [("check", "result", "seconds", "detail")] + [
        (shorten(row.check, CHECK_WIDTH), row.result, f"{row.seconds:.1f}", row.detail)
        for row in merge_cases(rows)
    ]
    width = max(len(check) for check, *_ in cells)
    return "\n".join(
        f"{check:{width}}  {result:7}  {seconds:>7}  {shorten(detail, DETAIL_WIDTH)}".rstrip()
        for check, result, seconds, detail in cells
    )


def totals(rows):
    counts = Counter(row.result for row in rows)
    return ", ".join(f"{counts[result]} {result.lower()}" for result in RESULTS)
