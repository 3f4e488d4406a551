"""Runs DeepSpeed, DDP and FSDP under the guard, and tests each order finding for harm."""

import argparse
import fnmatch
import json
import sys
from dataclasses import dataclass, field

import guarded
from trials import launcher
from trials.healthy import blind_spots
from trials.launcher import Launcher

RANKS = 2
NEWEST = "0.20.3"
GUARDED_SCHEDULES = ["eager", "lazy"]
BARE_SCHEDULES = [*GUARDED_SCHEDULES, "seed:1"]
PINNED = {"device": "cpu", "pin_memory": True}
# Between the sizes of a bias and a weight in jobs/overlapped.py.
BELOW_A_WEIGHT = 100


@dataclass
class Setup:
    framework: str
    options: dict = field(default_factory=dict)
    flags: tuple = ("--accumulate=2",)
    release: str = NEWEST
    # A fix is run without the guard too, to show that it takes the harm away.
    is_fix: bool = False

    @property
    def command(self):
        options = [f"--options={json.dumps(self.options)}", f"--site={site_of(self.release)}"]
        return ["overlapped.py", self.framework, *options, *self.flags]

    @property
    def offloads(self):
        return any(option.startswith("offload") for option in self.options)


def zero(stage, **options):
    return Setup("deepspeed", {"stage": stage, **options})


def synchronized(setup):
    return Setup(setup.framework, setup.options, (*setup.flags, "--synchronize"), is_fix=True)


def released(release, is_fix=False):
    return Setup("deepspeed", {"stage": 2, "timed": True}, (), release, is_fix)


def two_streams(release, is_fix=False):
    options = {"stage": 2, "two_streams": True, "awaits_reduction": is_fix}
    return Setup("deepspeed", options, (), release, is_fix)


SETUPS = {
    "released-0.14.2": released("0.14.2"),
    "released-0.14.3": released("0.14.3", is_fix=True),
    "released-0.17.4": released("0.17.4"),
    "released-0.17.5": released("0.17.5", is_fix=True),
    "two-streams-0.19.3": two_streams("0.19.3"),
    "two-streams-0.19.3-awaited": two_streams("0.19.3", is_fix=True),
    "two-streams": two_streams(NEWEST),
    "two-streams-awaited": two_streams(NEWEST, is_fix=True),
    "zero1": zero(1),
    "zero1-offload": zero(1, offload_optimizer=PINNED),
    "zero2": zero(2),
    "zero2-oversized": zero(2, reduce_bucket_size=BELOW_A_WEIGHT),
    "zero2-scattered": zero(2, contiguous_gradients=False),
    "zero2-offload": zero(2, offload_optimizer=PINNED),
    "zero3": zero(3),
    "zero3-timed": zero(3, timed=True),
    "zero3-synchronized": synchronized(zero(3)),
    "zero3-persistent": zero(3, stage3_param_persistence_threshold=BELOW_A_WEIGHT),
    "zero3-no-overlap": zero(3, overlap_comm=False),
    "zero3-offload": zero(3, offload_optimizer=PINNED),
    "zero3-offload-weights": zero(3, offload_optimizer=PINNED, offload_param=PINNED),
    "hpz": zero(3, zero_hpz_partition_size=RANKS),
    "hpz-synchronized": synchronized(zero(3, zero_hpz_partition_size=RANKS)),
    "ddp": Setup("ddp"),
    "ddp-views": Setup("ddp", {"gradient_as_bucket_view": True}),
    "fsdp": Setup("fsdp"),
    "fsdp-mixed": Setup("fsdp", {"mixed": True, "forward_prefetch": True, "use_orig_params": True}),
    "fsdp-offload": Setup("fsdp", {"offload": True}),
    "fully_shard": Setup("fully_shard"),
    "fully_shard-mixed": Setup("fully_shard", {"mixed": True}),
    "fully_shard-offload": Setup("fully_shard", {"offload": True}),
}


def site_of(release):
    return guarded.ROOT / ".deps" / f"deepspeed-{release}" / "site"


class Runner:
    """Older releases ask for the GPU as they load, so only the newest can be imported ahead."""

    def __init__(self, guard=True, keep=None):
        modules = ["torch._dynamo", "torch.distributed.fsdp"]
        self.older = Launcher(guard=guard, gpus=RANKS, modules=modules)
        self.newest = Launcher(
            guard=guard, gpus=RANKS, modules=[*modules, "deepspeed"], search_path=[site_of(NEWEST)]
        )
        self.keep = keep

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.older, self.newest:
            pass

    def run(self, name, schedule, **variables):
        setup = SETUPS[name]
        return (self.newest if setup.release == NEWEST else self.older).run(
            *setup.command,
            ranks=RANKS,
            keep=self.keep and self.keep / "-".join([name, schedule, *variables]),
            SIM_SCHEDULE=schedule,
            **variables,
        )


def order_findings(run):
    return [finding for finding in run.findings if finding["check"] == "order"]


def flaws(run):
    """Why silence would prove nothing."""
    if run.failure:
        yield run.failure
        return
    if len(run.processes) != RANKS:
        yield "not every rank was guarded"
    for process in run.processes:
        yield from blind_spots(process, RANKS)


def line_of(access):
    """The innermost frame that is no wrapper."""
    frames = [frame for frame in access["stack"] if "wrap" not in frame.rpartition(" in ")[2]]
    return frames[0].rpartition("/")[2] if frames else "an unknown place"


def describe(finding):
    sides = [f"{side['op']} at {line_of(side)}" for side in finding["accesses"]]
    return f"{finding['severity']} {finding['kind']}: {', then '.join(sides)}"


def count_results(runs):
    """NaN differs from itself, but its JSON does not."""
    return len({json.dumps(run.results) for run in runs})


def examine(name, runner, bare_runner):
    """Prints the findings. Returns the table's row, and whether it can be trusted."""
    ways = [{}, {"GUARD_HOST_ACCESS": 1}] if SETUPS[name].offloads else [{}]
    runs = [runner.run(name, schedule, **way) for way in ways for schedule in GUARDED_SCHEDULES]
    findings = sorted({describe(finding) for run in runs for finding in order_findings(run)})
    problems = [flaw for run in runs for flaw in flaws(run)]
    if findings or SETUPS[name].is_fix:
        compared = [bare_runner.run(name, schedule) for schedule in BARE_SCHEDULES]
        problems += [run.failure for run in compared if run.failure]
    else:
        compared = runs
    results = 0 if problems else count_results(compared)
    if results > 1 and not findings:
        problems.append("the schedule changes the result, and the guard is silent")
    lines = [*findings, *(f"VOID: {problem}" for problem in problems)]
    print(name, *lines, sep="\n    ", flush=True)

    processes = [process for run in runs for process in run.processes]
    undecided = max((process["coverage"]["undecided_pairs"] for process in processes), default=0)
    verdict = "void" if problems else "harmful" if results > 1 else "no harm seen"
    row = [name, len(findings), undecided, f"{results} in {len(compared)}"]
    return [*row, verdict if findings or problems else "silent"], not problems


def main():
    parser = argparse.ArgumentParser(prog="make frameworks ARGS=", description=__doc__)
    parser.add_argument("setups", nargs="*", help="such as zero3-offload, or a pattern: 'fsdp*'")
    launcher.add_common_flags(parser, RANKS)
    arguments = parser.parse_args()
    names = []
    for pattern in arguments.setups or ["*"]:
        matches = fnmatch.filter(SETUPS, pattern)
        if not matches:
            parser.error(f"no set-up matches {pattern}: there are {', '.join(SETUPS)}")
        names += [name for name in matches if name not in names]

    with Runner(keep=arguments.keep) as runner, Runner(guard=False) as bare_runner:
        examined = launcher.in_parallel(
            lambda name: examine(name, runner, bare_runner), names, arguments.jobs
        )
        rows, are_trusted = zip(*examined, strict=True)
    print()
    heading = ["Set-up", "Order findings", "Undecided pairs", "Distinct results", "Verdict"]
    launcher.print_table(heading, rows)
    if not all(are_trusted):
        sys.exit("a run was void")


if __name__ == "__main__":
    main()
