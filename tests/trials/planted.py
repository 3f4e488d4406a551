"""Has the simulator plant NaNs and infs, and counts those that the guard traces to their launch."""

import argparse
import itertools
import math
import random
import re
import sys
from dataclasses import dataclass

from trials import placed
from trials.launcher import (
    MODELS,
    OPTIMIZERS,
    OTHER_LOOPS,
    PRECISIONS,
    Launcher,
    add_common_flags,
    describe,
    in_parallel,
    print_table,
)
from trials.survey import VALUES, Plant, draw_plant, survey

PHASES = ["forward", "backward", "optimizer"]
CELLS = list(itertools.product(MODELS, PRECISIONS, [("train", phase) for phase in PHASES]))
# Seeds from here on are of jobs that check for themselves, evaluate or generate.
FIRST_OTHER_SEED = 1000
OTHER_PHASES = [
    *itertools.product(["raise", "skip"], ["forward", "backward"]),
    ("evaluate", "evaluation"),
    ("generate", "generation"),
]
OTHER_CELLS = list(itertools.product(MODELS, PRECISIONS, OTHER_PHASES))
# Seeds from here on are of watch mode, and go on until enough of them have done harm.
FIRST_WATCHED_SEED = 10000
# How a job that has met a bad value may end.
OWN_FAILURES = re.compile("FloatingPointError|device-side assert")
# Nothing is planted in the last step, which lets a bad value in the optimizer's state come out.
STEPS = 3
TRIALS = 200
REQUIRED_SHARE = 0.98


@dataclass(frozen=True)
class Setup:
    model: str
    precision: str
    loop: str

    @property
    def arguments(self):
        """Each model and each precision meets each kind of optimizer."""
        turn = MODELS.index(self.model) + PRECISIONS.index(self.precision)
        optimizer = OPTIMIZERS[turn % len(OPTIMIZERS)]
        flags = [f"--optimizer={optimizer}", f"--steps={STEPS}", f"--loop={self.loop}"]
        return [self.model, self.precision, "alone", *flags]


@dataclass
class Trial:
    seed: int
    setup: Setup
    plant: Plant
    has_reached: bool = False
    is_traced: bool = False
    other_alarms: tuple = ()
    # Why the trial itself, and not the guard, is at fault.
    flaw: str | None = None

    @property
    def is_missed(self):
        return self.has_reached and not self.is_traced

    def __str__(self):
        verdict = "MISSED" if self.is_missed else "traced" if self.has_reached else "not reached"
        lines = [
            f"seed {self.seed}: {'VOID' if self.flaw else verdict}: "
            f"{self.plant.launch.phase} of step {self.plant.launch.step}, "
            f"train.py {' '.join(self.setup.arguments)}",
            f"SIM_PLANT={self.plant.setting}",
            *filter(None, [self.flaw]),
            *self.other_alarms,
        ]
        return "\n    ".join(lines)


def cell_of(seed):
    cells = CELLS if seed < FIRST_OTHER_SEED else OTHER_CELLS
    model, precision, (loop, phase) = cells[seed % len(cells)]
    return Setup(model, precision, loop), phase


def choose(seed, surveys):
    setup, phase = cell_of(seed)
    launches = [
        launch
        for launch in surveys[setup].launches
        if launch.phase == phase and launch.step < STEPS
    ]
    return Trial(seed, setup, draw_plant(random.Random(seed), launches))


def is_healthy(result):
    is_finite = result["weights_are_finite"] and all(map(math.isfinite, result["losses"]))
    return is_finite and not result["has_met_bad_value"]


def has_given_up(run):
    return run.statuses == [1] and OWN_FAILURES.search(run.stderrs[0]) is not None


def is_harmed(trial, run, launcher):
    """To read the logits would help the guard, so a second run does that."""
    if trial.setup.loop == "generate" and not has_given_up(run):
        run = launcher.run(
            "train.py", *trial.setup.arguments, "--witness", SIM_PLANT=trial.plant.setting
        )
    return has_given_up(run) or not is_healthy(run.results[0])


def find_flaw(trial, run):
    if run.failure and not has_given_up(run):
        return run.failure
    return trial.plant.flaw_in(run.stderrs[0])


def name_of(footprint):
    """As the simulator has it. The guard adds a cuDNN graph's kind to the name of the call."""
    return footprint.get("symbol") or footprint["op"].partition("<")[0]


def index_in_log(launch, launches, footprints):
    """The guard's number for a launch, if it lists just the simulator's launches up to that one."""
    names = {other.name for other in launches}
    expected = [other.name for other in launches[: launches.index(launch) + 1]]
    logged = [record for record in footprints if name_of(record) in names]
    logged = logged[: len(expected)]
    if [name_of(record) for record in logged] != expected:
        return None
    return logged[-1].get("index")


def origin_index(finding):
    frames = finding.get("frames")
    return frames[-1]["index"] if finding["check"] == "value" and frames else None


def carry_out(trial, launcher, dry_run, keep=None):
    folder = keep and keep / str(trial.seed)
    variables = {"SIM_PLANT": trial.plant.setting, "GUARD_FOOTPRINTS": "on"}
    run = launcher.run("train.py", *trial.setup.arguments, keep=folder, **variables)
    trial.flaw = find_flaw(trial, run)
    if trial.flaw:
        return trial
    index = index_in_log(trial.plant.launch, dry_run.launches, run.footprints)
    right = [error for error in run.errors if index is not None and origin_index(error) == index]
    trial.has_reached = is_harmed(trial, run, launcher)
    trial.is_traced = bool(right)
    # An inf in Adam's second moment freezes a weight for good, and leaves it finite.
    deserved = right[:1] if trial.has_reached or not run.results[0]["state_is_finite"] else []
    planted_in = "an op that the guard lists otherwise" if index is None else f"op {index}"
    trial.other_alarms = tuple(
        f"planted in {planted_in}, blamed on op {origin_index(alarm)}: {describe(alarm)}"
        for alarm in run.alarms
        if alarm not in deserved
    )
    return trial


def survey_all(seeds, workers):
    setups = list(dict.fromkeys(cell_of(seed)[0] for seed in seeds))
    with Launcher(guard=False) as unguarded:
        found = in_parallel(lambda setup: survey(unguarded, setup.arguments), setups, workers)
        surveys = dict(zip(setups, found, strict=True))
    for setup, dry_run in surveys.items():
        if not is_healthy(dry_run.result) or not all(dry_run.result["taken"]):
            raise RuntimeError(f"{setup} is not healthy even with nothing planted")
    return surveys


def run_trials(seeds, surveys, workers, keep=None):
    trials = [choose(seed, surveys) for seed in seeds]
    with Launcher() as launcher:
        yield from in_parallel(
            lambda trial: carry_out(trial, launcher, surveys[trial.setup], keep), trials, workers
        )


def print_totals(trials, surveys):
    groups = {
        **{loop: [t for t in trials if t.setup.loop == loop] for loop in ["train", *OTHER_LOOPS]},
        **{phase: [t for t in trials if t.plant.launch.phase == phase] for phase in PHASES},
        **{model: [t for t in trials if t.setup.model == model] for model in MODELS},
        **{name: [t for t in trials if t.setup.precision == name] for name in PRECISIONS},
        **{value: [t for t in trials if t.plant.value == value] for value in VALUES},
        "all": trials,
    }
    rows = [
        [
            name,
            len(group),
            sum(trial.has_reached for trial in group),
            sum(trial.has_reached and trial.is_traced for trial in group),
            sum(bool(trial.other_alarms) for trial in group),
        ]
        for name, group in groups.items()
    ]
    print_table(["", "Planted", "Reached", "Traced", "With another alarm"], rows)
    launches = [launch for found in surveys.values() for launch in found.launches if launch.phase]
    untyped = sum(any(span.dtype is None for span in launch.spans) for launch in launches)
    print(
        f"\nOf {len(launches)} launches in the dry runs, "
        f"{sum(launch.writes_floats for launch in launches)} wrote floats and "
        f"{untyped} wrote bytes of no known type."
    )


def measure(seeds, arguments):
    """Returns what is amiss, or None."""
    surveys = survey_all(seeds, arguments.jobs)
    trials = []
    for trial in run_trials(seeds, surveys, arguments.jobs, arguments.keep):
        trials.append(trial)
        if arguments.seeds or trial.is_missed or trial.flaw or trial.other_alarms:
            print(trial, flush=True)
    valid = [trial for trial in trials if not trial.flaw]
    print_totals(valid, surveys)

    reached = sum(trial.has_reached for trial in valid)
    traced = reached - sum(trial.is_missed for trial in valid)
    print(f"Traced {traced} of the {reached} that did harm.")
    if len(valid) < len(trials):
        return f"{len(trials) - len(valid)} trials were void"
    return f"that is less than {REQUIRED_SHARE:.0%}" if traced < REQUIRED_SHARE * reached else None


def seeds_from(first):
    return range(first, first + (TRIALS if first < FIRST_WATCHED_SEED else 2 * TRIALS))


def main():
    parser = argparse.ArgumentParser(prog="make planted ARGS=", description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", help="these alone, each told in full")
    parser.add_argument(
        "--first",
        type=int,
        nargs="+",
        default=[0, FIRST_OTHER_SEED, FIRST_WATCHED_SEED],
        metavar="SEED",
        help=f"otherwise {TRIALS} seeds from each of these (default: %(default)s); "
        f"from {FIRST_WATCHED_SEED} on they try watch mode, until {TRIALS} have done harm",
    )
    add_common_flags(parser)
    arguments = parser.parse_args()
    blocks = [seed for first in arguments.first for seed in seeds_from(first)]
    seeds = list(dict.fromkeys(arguments.seeds or blocks))
    full = [seed for seed in seeds if seed < FIRST_WATCHED_SEED]
    watched = [seed for seed in seeds if seed >= FIRST_WATCHED_SEED]

    failures = [measure(full, arguments)] if full else []
    if watched:
        tells_all = bool(arguments.seeds)
        failures.append(placed.measure(watched, TRIALS, arguments.jobs, arguments.keep, tells_all))
    sys.exit("; ".join(filter(None, failures)) or None)


if __name__ == "__main__":
    main()
