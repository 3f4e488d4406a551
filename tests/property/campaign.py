"""Compares the guard, the oracle and the simulator's schedules on random programs.

Usage: campaign.py COUNT [FIRST_SEED]
"""

import json
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import guarded

PROGRAM = guarded.BUILD / "tests" / "property" / "programs"
MAX_STEPS = 64
# Few enough that a process stays under the limit of 1,000 findings of one severity.
PROGRAMS_PER_PROCESS = 400
WORKERS = 2


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)

    def fault(self, kind, seed, detail):
        self.counts[kind] += 1
        self.faults.append(f"seed {seed}: {kind}: {detail}")


def run(seeds, schedule, **options):
    outcome = guarded.run(
        [PROGRAM, "random_programs"],
        gpus=2,
        schedule=schedule,
        FIRST_SEED=seeds[0],
        PROGRAM_COUNT=len(seeds),
        **options,
    )
    programs = [json.loads(line) for line in outcome.outputs[0].splitlines()]
    assert len(programs) == len(seeds)
    return outcome, programs


def place_of(access):
    """The program's index and the step's, from the marks on the stack."""
    digits = "".join(re.findall(r"\bmark_(\w) ", " ".join(access["stack"])))
    return divmod(int(digits, 16), MAX_STEPS)


def reported_races(outcome):
    (process,) = outcome.processes
    for counter in ("undecided_pairs", "dropped_findings", "dropped_accesses", "unknown_ops"):
        assert process["coverage"][counter] == 0, counter
    races = defaultdict(set)
    for finding in outcome.findings:
        (first, earlier), (second, later) = map(place_of, finding["accesses"])
        assert first == second, finding
        races[first].add((earlier, later, finding["severity"]))
    return races


def judge_guard(tally, seed, oracle, reported):
    """Every report is a race, and every step that races is reported.

    Not every pair is: of two ordered writes, the guard names only the second as a step's rival.
    """
    races = {(earlier, later, "warning" if guess else "error") for earlier, later, guess in oracle}
    racing_steps = {later for _, later, _ in races}
    tally.counts["racing steps"] += len(racing_steps)
    for race in reported - races:
        tally.fault("false alarms", seed, race)
    for step in racing_steps - {later for _, later, _ in reported}:
        tally.fault("misses", seed, f"step {step}")


def judge_oracle(tally, seed, runs):
    """The first run is the eager one, whose work goes in the order of issue."""
    differing = [run for run in runs if run["memory"] != runs[0]["memory"]]
    if any(not run["races"] for run in differing):
        tally.fault("race-free programs that differ", seed, runs)
    if any(run["races"] for run in runs):
        tally.counts["racy programs"] += 1
        tally.counts["racy programs that differ"] += bool(differing)


def check_batch(number, seeds):
    """The guard watches one of the schedules, and takes them and its settings in turn."""
    schedules = ["eager", "lazy", f"seed:{2 * number}", f"seed:{2 * number + 1}"]
    watched = number % (len(schedules) - 1)
    queries, races = [("note", "races"), ("error", "races_but_for_queries")][number % 2]
    mode = ["full", "watch"][number // 3 % 2]
    runs = [
        run(seeds, schedule, guard=index == watched, GUARD_QUERIES=queries, GUARD_MODE=mode)
        for index, schedule in enumerate(schedules)
    ]
    outcome, programs = runs[watched]
    reported = reported_races(outcome)
    tally = Tally()
    for index, seed in enumerate(seeds):
        tally.counts.update(programs=1, steps=programs[index]["steps"])
        judge_guard(tally, seed, programs[index][races], reported[index])
        judge_oracle(tally, seed, [results[index] for _, results in runs])
    return tally


def check(count, first_seed=0):
    seeds = range(first_seed, first_seed + count)
    batches = [seeds[i : i + PROGRAMS_PER_PROCESS] for i in range(0, count, PROGRAMS_PER_PROCESS)]
    total = Tally(Counter({"misses": 0, "false alarms": 0, "race-free programs that differ": 0}))
    with ThreadPoolExecutor(WORKERS) as pool:
        for tally in pool.map(check_batch, range(len(batches)), batches):
            total.counts.update(tally.counts)
            total.faults += tally.faults
    return total


def main():
    tally = check(*map(int, sys.argv[1:]))
    print(*tally.faults, *(f"{n:9,} {name}" for name, n in tally.counts.items()), sep="\n")
    return 1 if tally.faults else 0


if __name__ == "__main__":
    sys.exit(main())
