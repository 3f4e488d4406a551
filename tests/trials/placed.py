"""Plants one NaN or inf in one of twelve blocks, and counts those that watch mode places there."""

import bisect
import itertools
import math
import random
import re
import statistics
from dataclasses import dataclass

from trials.launcher import MODEL_MODULES, Launcher, describe, in_parallel, print_table
from trials.survey import Plant, draw_plant, survey

JOB = "twelve_blocks.py"
PLANTED_STEP = 4  # the first in which looks at crossings go by forecasts
SETUPS = {
    "llama fp32 alone": "plain",
    "gpt2 bf16 alone --no-clip": "plain",
    "llama bf16 alone --checkpoint": "checkpointing",
    "gpt2 fp32 alone --checkpoint": "checkpointing",
    "llama bf16 fsdp": "FSDP",
    "gpt2 fp32 fsdp --checkpoint": "FSDP",
}
PHASES = ["forward", "backward"]
CELLS = list(itertools.product(SETUPS, PHASES))
MOST_RANKS = 2
MODULES = [name for name in MODEL_MODULES if "mt5" not in name] + ["torch.distributed.fsdp"]
REQUIRED_SHARE = 0.95


def block_of(path):
    found = re.match(r".*?\.\d+", path or "")
    return found and found[0]


def ranks_of(setup):
    return 1 if "alone" in setup else MOST_RANKS


@dataclass
class Trial:
    seed: int
    setup: str
    plant: Plant
    module: str
    has_reached: bool = False
    alarms: tuple = ()
    flaw: str | None = None

    @property
    def error(self):
        """The one that the report begins with."""
        return next((alarm for alarm in self.alarms if alarm["severity"] == "error"), {})

    @property
    def is_in_block(self):
        error = self.error
        is_in_step = error.get("step") == PLANTED_STEP and error["rank"] == 0
        return is_in_step and block_of(error.get("module")) == block_of(self.module)

    @property
    def is_in_module(self):
        return self.is_in_block and self.error["module"] == self.module

    @property
    def suspects(self):
        """One that the sample or an alert has met is its own."""
        return self.error["placement"]["ops"] if "placement" in self.error else [self.error]

    @property
    def is_listed(self):
        return self.is_in_block and any(op.get("module") == self.module for op in self.suspects)

    @property
    def has_other_alarms(self):
        return len(self.alarms) > self.has_reached

    @property
    def is_missed(self):
        return self.has_reached and not self.is_in_block

    def __str__(self):
        verdict = "MISSED" if self.is_missed else "placed" if self.has_reached else "not reached"
        lines = [
            f"seed {self.seed}: {'VOID' if self.flaw else verdict}: "
            f"{self.plant.launch.phase} of {self.module}, {JOB} {self.setup}",
            f"SIM_PLANT={self.plant.setting}",
            *filter(None, [self.flaw]),
            *map(describe, self.alarms),
        ]
        return "\n    ".join(lines)


def module_of(launch, dry_run):
    changes = dry_run.result["modules"]
    return changes[bisect.bisect(changes, [launch.time]) - 1][1]


def cell_of(seed):
    return CELLS[seed % len(CELLS)]


def choose(seed, surveys):
    setup, phase = cell_of(seed)
    dry_run = surveys[setup]
    launches = [
        launch
        for launch in dry_run.launches
        if (launch.step, launch.phase) == (PLANTED_STEP, phase)
        and block_of(module_of(launch, dry_run))
    ]
    plant = draw_plant(random.Random(seed), launches)
    return Trial(seed, setup, plant, module_of(plant.launch, dry_run))


def carry_out(trial, launcher, keep=None):
    run = launcher.run(
        JOB,
        *trial.setup.split(),
        ranks=ranks_of(trial.setup),
        keep=keep and keep / str(trial.seed),
        SIM_PLANT=trial.plant.setting,
        GUARD_MODE="watch",
    )
    trial.flaw = run.failure or trial.plant.flaw_in(run.stderrs[0])
    if not trial.flaw:
        trial.has_reached = not all(map(math.isfinite, run.results[0]["losses"]))
        folds = {"echo_of", "same_as", "folded_under"}
        trial.alarms = tuple(alarm for alarm in run.alarms if folds.isdisjoint(alarm))
    return trial


def survey_all(seeds, workers):
    setups = list(dict.fromkeys(cell_of(seed)[0] for seed in seeds))
    with Launcher(guard=False, gpus=MOST_RANKS, modules=MODULES) as unguarded:

        def survey_one(setup):
            return survey(unguarded, setup.split(), JOB, ranks_of(setup))

        return dict(zip(setups, in_parallel(survey_one, setups, workers), strict=True))


def run_trials(seeds, surveys, workers, keep=None):
    trials = [choose(seed, surveys) for seed in seeds]
    with Launcher(gpus=MOST_RANKS, modules=MODULES) as launcher:
        yield from in_parallel(lambda trial: carry_out(trial, launcher, keep), trials, workers)


def row_of(name, group):
    harmful = [trial for trial in group if trial.has_reached]
    counts = [len(trial.suspects) for trial in harmful if trial.is_in_block]
    return [
        name,
        len(group),
        len(harmful),
        sum(trial.is_in_block for trial in harmful),
        sum(trial.is_in_module for trial in harmful),
        sum(trial.is_listed for trial in harmful),
        statistics.median(counts) if counts else "-",
        sum(trial.has_other_alarms for trial in group),
    ]


def print_totals(trials):
    rows = [
        row_of(
            f"{kind}, {phase}",
            [t for t in trials if (SETUPS[t.setup], t.plant.launch.phase) == (kind, phase)],
        )
        for kind, phase in itertools.product(dict.fromkeys(SETUPS.values()), PHASES)
    ]
    heading = ["watch", "Planted", "Reached", "Right block", "Right module", "Module listed"]
    print_table([*heading, "Median ops", "With another alarm"], [*rows, row_of("all", trials)])


def measure(seeds, wanted, workers, keep=None, tells_all=False):
    """Goes through the seeds until that many have done harm. Returns what is amiss, or None."""
    trials = []
    for trial in run_trials(seeds, survey_all(seeds, workers), workers, keep):
        trials.append(trial)
        if tells_all or trial.is_missed or trial.flaw or trial.has_other_alarms:
            print(trial, flush=True)
        if sum(trial.has_reached for trial in trials) == wanted:
            break
    valid = [trial for trial in trials if not trial.flaw]
    print_totals(valid)
    reached = sum(trial.has_reached for trial in valid)
    placed = reached - sum(trial.is_missed for trial in valid)
    print(f"Watch mode placed {placed} of the {reached} that did harm in the right block.")
    if len(valid) < len(trials):
        return f"{len(trials) - len(valid)} trials were void"
    return f"that is less than {REQUIRED_SHARE:.0%}" if placed < REQUIRED_SHARE * reached else None
