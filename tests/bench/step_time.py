"""Times a launch-bound Llama step bare, under the guard and its peers. See docs/figures.md."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import guarded
from bench import contenders

TITLES = {
    "bare": "bare",
    "off": "guard, off",
    "watch": "guard, watch",
    "full": "guard, full",
    "overflow": "DebugUnderflowOverflow",
    "sanitizer": "stream sanitizer",
}
PEERS = ["overflow", "sanitizer"]
CHECKING_MODES = ["watch", "full"]
JOBS = {
    "plain": "",
    "ddp": ", under DDP with one rank",
    "fsdp": ", under FSDP with one rank",
    "deep": ", under a deep Python stack",
    "graph": ", replayed as one graph",
}
OP_COUNTERS = ["launches", "copies", "gemms", "collectives"]
MISS_COUNTERS = {"skipped_scans", "pending_scans", "dropped_accesses", "graph_launches"}
# A capture forgets PyTorch's seeds for it. Watch mode's few nodes cannot serve a trace.
MISSED_BY_DESIGN = {
    ("graph", "full"): {"dropped_accesses"},
    ("graph", "watch"): {"dropped_accesses", "skipped_scans"},
}
# A peer's step is many times as long, and its ratio needs fewer digits.
PEER_SHORTENING = 5
MICROSECOND = 1e3
MILLISECOND = 1e6
MEGABYTE = 1e6


class WorkNotDone(Exception):
    pass


@dataclass
class Work:
    """What the guard did in an average step, the first ones included."""

    ops: float
    scans: float
    launches: float
    scanned_bytes: float


def traced_ops(logs):
    trace = subprocess.run([guarded.GUARD, "trace", logs, "--json"], capture_output=True, text=True)
    if trace.returncode != 0:
        raise WorkNotDone(f"no step was traced: {trace.stderr}")
    return json.loads(trace.stdout)["traces"][0]["ops"]


def check_places(ops):
    for phase in ("forward", "backward"):
        of_phase = [op for op in ops if op["phase"] == phase]
        if not any(op["module"] and "modeling_llama.py" in (op["line"] or "") for op in of_phase):
            raise WorkNotDone(f"no op of the {phase} pass has the model's line and a module")


def read_work(job, contender):
    """A figure counts only if the guard did all that it does on a GPU."""
    report = guarded.read_report(contender.logs)
    (process,) = report["processes"]
    coverage = process["coverage"]
    counters = MISS_COUNTERS - MISSED_BY_DESIGN.get((job, contender.tool), set())
    missed = {name: coverage[name] for name in counters if coverage[name] > 0}
    found = [finding["message"] for finding in report["findings"]]
    if missed or found or process["gave_up"] or not process["finished"] or not coverage["scans"]:
        raise WorkNotDone(f"under '{contender.tool}' it missed {missed}, found {found}: {process}")
    check_places(traced_ops(contender.logs))
    ops = sum(coverage[name] for name in OP_COUNTERS)
    totals = (ops, coverage["scans"], coverage["own_launches"], coverage["scanned_bytes"])
    return Work(*(total / contender.steps_run for total in totals))


def take_turns(everyone, options):
    """Rounds are short and shuffled, so that whatever else the machine does falls on all alike."""
    shuffler = random.Random(0)

    def run(contender, steps):
        return contender.run(max(1, steps // PEER_SHORTENING) if contender.tool in PEERS else steps)

    for contender in everyone:
        run(contender, options.warm_up)
    for _ in range(options.rounds):
        for contender in shuffler.sample(everyone, len(everyone)):
            contender.rounds.append(run(contender, options.steps))


def samples(everyone, tool, quantity):
    """Those of two tools pair up by copy and round."""
    return [one[quantity] for each in everyone if each.tool == tool for one in each.rounds]


def ratios(everyone, tool, clock):
    pairs = zip(samples(everyone, tool, clock), samples(everyone, "bare", clock), strict=True)
    return statistics.quantiles([own / bare for own, bare in pairs], n=4)


def describe(everyone, tool, works):
    low, ratio, high = ratios(everyone, tool, "wall")
    bare = statistics.median(samples(everyone, "bare", "wall"))
    ops, full_bytes = works["full"].ops, works["full"].scanned_bytes
    is_checking = tool in works
    guard_thread = statistics.median(samples(everyone, tool, "guard_thread"))
    growth = max(
        each.rounds[-1]["resident"] - each.rounds[0]["resident"]
        for each in everyone
        if each.tool == tool
    )
    return {
        "": TITLES[tool],
        "ms a step": f"{ratio * bare / MILLISECOND:.2f}",
        "ratio": f"{ratio:.3f}",
        "quartiles": f"{low:.2f}-{high:.2f}",
        "us added/op": f"{(ratio - 1) * bare / ops / MICROSECOND:.2f}",
        "launches added/op": f"{works[tool].launches / ops:.2f}" if is_checking else "-",
        "bytes read": f"{works[tool].scanned_bytes / full_bytes:.1%}" if is_checking else "-",
        "job's CPU": f"{ratios(everyone, tool, 'job_cpu')[1]:.3f}",
        "process's CPU": f"{ratios(everyone, tool, 'cpu')[1]:.3f}",
        "guard thread ms": f"{guard_thread / MILLISECOND:.3f}" if is_checking else "-",
        "MB grown": f"{growth / MEGABYTE:.1f}",
    }


def print_table(rows):
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for title, *cells in lines:
        print(" ", title.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def measure(job, options):
    tools = [tool for tool in TITLES if tool not in PEERS or (job == "plain" and options.peers)]
    with tempfile.TemporaryDirectory() as folder:
        with contenders.running(job, tools, options.copies, Path(folder)) as everyone:
            take_turns(everyone, options)
        works = {
            each.tool: read_work(job, each) for each in everyone if each.tool in CHECKING_MODES
        }
    full = works["full"]
    print(
        f"A Llama training step{JOBS[job]}, on the simulator with kernels not executed: "
        f"{full.ops:.0f} ops, and {full.scans:.0f} buffers of "
        f"{full.scanned_bytes / MEGABYTE:.2f} MB scanned in full."
    )
    print_table([describe(everyone, tool, works) for tool in tools])
    return works


def at_least(minimum):
    def number(text):
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return number


def parse(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["plain"])
    parser.add_argument("--rounds", type=at_least(2), default=50)
    parser.add_argument("--steps", type=at_least(1), default=10, help="in each round")
    parser.add_argument("--warm-up", type=at_least(2), default=30, help="steps before the rounds")
    parser.add_argument("--copies", type=at_least(1), default=2, help="processes for each tool")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    return parser.parse_args(arguments)


def main():
    options = parse()
    try:
        for job in options.jobs:
            measure(job, options)
    except (contenders.ContenderFailed, WorkNotDone) as failure:
        sys.exit(f"no figures: {failure}")


if __name__ == "__main__":
    main()
