"""Runs the same faulty and fixed scripts under the guard and under PyTorch's stream sanitizer."""

import argparse
import re
import sys
from dataclasses import dataclass, field

from trials import launcher
from trials.frameworks import NEWEST, RANKS, SETUPS, site_of
from trials.launcher import Launcher

SILENT = "silent"
ENDS = "the job fails"
# The sanitizer prints this, and then raises.
SANITIZER_REPORT = re.compile(r"^CSAN detected a possible data race.*\n.*\n([\w:]+)", re.MULTILINE)
HOST_ACCESS = {"GUARD_HOST_ACCESS": 1}


@dataclass
class Case:
    """Each form is a script of tests/torch/jobs with its arguments."""

    story: str
    faulty: list | None
    fixed: list
    ranks: int = 1
    variables: dict = field(default_factory=dict)


def pair(story, script, name, **details):
    return Case(story, [script, "faulty", name], [script, "fixed", name], **details)


def on_host(story, name):
    return pair(story, "host_access.py", name, variables=HOST_ACCESS)


def healthy(story, name):
    return Case(story, None, ["patterns.py", "fixed", name])


def hpz(story, *releases):
    forms = (["zero_hpz.py", "--path=cat", f"--site={site_of(release)}"] for release in releases)
    return Case(story, *forms, ranks=RANKS)


def trained(story, faulty, fixed):
    return Case(story, SETUPS[faulty].command, SETUPS[fixed].command, ranks=RANKS)


def on_gpu(story, name):
    return pair(story, "ordering.py", name)


def on_ranks(story, name):
    return pair(story, "compared.py", name, ranks=RANKS)


def graphed(story, name):
    return pair(story, "graphs.py", name)


CASES = {
    "copy": on_gpu("A cat reads a copy made on another stream", "copy_read_too_early"),
    "gather": on_ranks("An all-gather reads such a copy", "shard_gathered_too_early"),
    "topk": on_ranks("`topk` reads such a copy", "copy_ranked_too_early"),
    "refill": on_gpu("A bucket is refilled while it is summed", "bucket_refilled"),
    "wrong-stream": on_gpu("The wrong stream is waited for", "wrong_stream_awaited"),
    "slice": on_gpu("One slice of a bucket is not waited for", "slice_not_awaited"),
    "reuse": on_gpu("A block is reused for want of `record_stream`", "missing_record_stream"),
    "async": on_ranks("An asynchronous all-reduce is read before `wait()`", "sum_read_before_wait"),
    "host-read": on_host("The host reads a non-blocking download at once", "read_at_once"),
    "host-event": on_host("The host reads one after the wrong event", "read_after_wrong_event"),
    "host-refill": on_host("The host refills a pending upload", "refill_during_upload"),
    "peer": on_gpu("A second GPU reads a peer copy too early", "peer_copy_read_too_early"),
    "no-gradient": graphed("Weights in a forward-only graph get no gradient", "forward_only"),
    "rebound": graphed("A replay reads an input that was rebound and freed", "rebound_input"),
    "graph-input": graphed(
        "Another stream fills a replay's input", "input_filled_on_another_stream"
    ),
    "graph-output": graphed("Another stream reads its output", "output_read_on_another_stream"),
    "graph-nan": graphed("A NaN is born in a replay", "nan_in_a_whole_step"),
    "hpz": hpz("hpZ in DeepSpeed 0.13.4, fixed in 0.13.5", "0.13.4", "0.13.5"),
    "0.14": trained("A bucket in 0.14.2, fixed in 0.14.3", "released-0.14.2", "released-0.14.3"),
    "0.17": trained("A bucket in 0.17.4, fixed in 0.17.5", "released-0.17.4", "released-0.17.5"),
    "two-streams": trained(
        f"A bucket filled from two streams in {NEWEST}", "two-streams", "two-streams-awaited"
    ),
    "zero3": trained(f"ZeRO-3's weights in {NEWEST}", "zero3", "zero3-synchronized"),
    "polled": healthy("No bug: a polled event orders two streams", "order_through_a_polled_event"),
    "columns": healthy("No bug: two streams share out a matrix", "column_slices_on_two_streams"),
}


class Tools:
    """The sanitizer starts as PyTorch is imported, so each tool has its own fork server."""

    def __init__(self, keep=None):
        self.guard = Launcher(gpus=RANKS, modules=["torch._dynamo"])
        self.sanitizer = Launcher(guard=False, gpus=RANKS, modules=["torch._dynamo"])
        self.sanitizer.environment["TORCH_CUDA_SANITIZER"] = "1"
        self.keep = keep

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.guard, self.sanitizer:
            pass

    def run(self, tool, name, form):
        case = CASES[name]
        return getattr(self, tool).run(
            *getattr(case, form),
            ranks=case.ranks,
            keep=self.keep and self.keep / f"{name}-{form}-{tool}",
            SIM_SCHEDULE="eager",
            **case.variables,
        )

    def ask_guard(self, name, form):
        run = self.run("guard", name, form)
        if run.failure or len(run.processes) != CASES[name].ranks:
            return failed(name, run)
        kinds = {
            f"`{alarm['kind']}`" + (" (warning)" if alarm["severity"] == "warning" else "")
            for alarm in run.alarms
        }
        return ", ".join(sorted(kinds)) or SILENT

    def ask_sanitizer(self, name, form):
        run = self.run("sanitizer", name, form)
        ops = {op for stderr in run.stderrs for op in SANITIZER_REPORT.findall(stderr)}
        if ops:
            return "race at " + ", ".join(f"`{op}`" for op in sorted(ops))
        return failed(name, run) if run.failure else SILENT

    def compare(self, name):
        """The guard on each form, and then the sanitizer."""
        return [
            ask(name, form) if getattr(CASES[name], form) else ""
            for ask in (self.ask_guard, self.ask_sanitizer)
            for form in ("faulty", "fixed")
        ]


def failed(name, run):
    print(f"{name}: {run.failure or 'not every rank was guarded'}", file=sys.stderr)
    return ENDS


def main():
    parser = argparse.ArgumentParser(prog="make sanitizer ARGS=", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}")
    launcher.add_common_flags(parser, RANKS)
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in CASES:
            parser.error(f"no case is called {name}: there are {', '.join(CASES)}")
    names = list(dict.fromkeys(arguments.cases or CASES))

    with Tools(arguments.keep) as tools:
        answers = list(launcher.in_parallel(tools.compare, names, arguments.jobs))
    heading = ["What happens", "Guard", "Guard, fixed", "Sanitizer", "Sanitizer, fixed"]
    rows = [[CASES[name].story, *row] for name, row in zip(names, answers, strict=True)]
    launcher.print_table(heading, rows)
    if any(ENDS in row for row in answers):
        sys.exit("a job failed for another reason than a report")


if __name__ == "__main__":
    main()
