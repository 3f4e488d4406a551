"""Writes made-up logs, makes pages of logs, and reads back what the browser has drawn."""

import json
import os
import subprocess

import guarded

PROGRAMS = guarded.BUILD / "tests" / "html"
LETTERS = {
    "clean": ".",
    "bad": "!",
    "skipped": "s",
    "spike": "^",
    "origin": "O",
    "unreached": "-",
    "unguarded": "x",
    "unscanned": "?",
}

# Asks what lies at the middle of each column, so that the layout is tested too.
CELLS = """(() => {
    e.scrollIntoView({block: "center"});
    const box = e.querySelector(".cells").getBoundingClientRect();
    const count = +getComputedStyle(e).getPropertyValue("--columns");
    const cells = [...e.querySelectorAll("i")].map(i => [i, i.getBoundingClientRect()]);
    const at = x => cells.find(([, cell]) => cell.left <= x && x < cell.right)[0].className;
    const middles = [...Array(count).keys()].map(i => box.left + (i + 0.5) / count * box.width);
    return [e.querySelector(".label").textContent, middles.map(at)];
})()"""

# The height of the line in each column, as a share of the plot's; null in a gap.
HEIGHTS = """(() => {
    const area = e.querySelector(".area"), {width, height} = area.ownerSVGElement.viewBox.baseVal;
    const depths = [...Array(height * 2).keys()].map(i => i / 2 + 0.1);
    const top = x => depths.find(y => area.isPointInFill({x: x + 0.5, y}));
    return [...Array(width).keys()].map(x => top(x) === undefined ? null : 1 - top(x) / height);
})()"""


def report(*arguments, **options):
    command = [guarded.GUARD, "report", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", **options)


def show(browser, logs, status, **view):
    """Opens the page of a folder. It must fetch nothing, raise no complaint and fit the window."""
    page = logs.parent / "report.html"
    result = report(logs, "--html", page)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    page.read_bytes().decode()
    browser.open(page, **view)
    assert browser.requests == [page.resolve().as_uri()]
    assert browser.complaints == []
    assert set(browser.each("html, header, section", "e.scrollWidth - e.clientWidth")) == {0}
    targets = browser.each("[href]", "document.getElementById(e.hash.slice(1)) !== null")
    assert all(targets)
    return page


def rank_map(browser):
    """A letter for each cell; a race in a clean step is an r."""
    rows = browser.each("#map .row:not(.axis)", CELLS)
    return {
        label: "".join("r" if cell == "clean race" else LETTERS[cell.split()[0]] for cell in cells)
        for label, cells in rows
    }


def heights(browser):
    names = browser.texts("#peaks > .chart b")
    return dict(zip(names, browser.each("#peaks > .chart", HEIGHTS), strict=True))


def run_job(logs, *flags, ranks=3, **variables):
    command = [PROGRAMS / "job", "training", *flags]
    guarded.run(command, ranks=ranks, GUARD_DIR=logs, NCCL_ID_PATH=logs.parent / "id", **variables)
    return logs


def feed(logs, steps, skip_period=0, error_step=0, ending="exit", **variables):
    """Returns the feeder's log, and what it printed."""
    command = [PROGRAMS / "feeder", str(steps), str(skip_period), str(error_step), ending]
    environment = {**os.environ, "GUARD_DIR": str(logs), **variables}
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=guarded.TIMEOUT_SECONDS
    )
    (log,) = logs.glob("*.jsonl")
    return log, result.stderr


def write_log(logs, rank, *records, finished=True, **fields):
    logs.mkdir(exist_ok=True)
    process = {"type": "process", "format": 1, "run": "one", "host": f"node{rank // 8}"}
    process |= {"pid": 100 + rank, "rank": rank, "program": "python", "mode": "full", **fields}
    end = {"type": "coverage", "final": finished, "gave_up": None, "launches": 1000 + rank}
    lines = [
        record if isinstance(record, str) else json.dumps(record, separators=(",", ":"))
        for record in (process, *records, end)
    ]
    (logs / f"{rank}.jsonl").write_text("\n".join(lines) + "\n")


def step(first, last=None, *, outputs=9, peaks=(), training=(), **marks):
    """A mark is (steps, first, last)."""
    record = {"type": "step", "first": first, "last": last or first, "outputs": outputs}
    for name, mark in marks.items():
        record[name] = dict(zip(["steps", "first", "last"], mark, strict=True))
    return {**record, "training": list(training), "peaks": list(peaks)}


def access(role, stream, op="kernel", **fields):
    return {"role": role, "op": op, "stream": stream, "stack": ["/job/a.py:7 in f"], **fields}


def finding(check="value", kind="overflow", severity="error", **fields):
    record = {"type": "finding", "id": 1, "check": check, "kind": kind, "severity": severity}
    defaults = {"message": f"a {kind}", "advice": "Mend it.", "accesses": [access("born", "s")]}
    return {**record, "count": 1, **defaults, **fields}
