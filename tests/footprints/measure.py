"""Runs cases under the guard, and holds each footprint against two witnesses.

One is the simulator's log of the bytes that each launch touched. The other is the tensors that
PyTorch's dispatcher saw, which needs no kernel to run.
"""

import json
import sys
import tempfile
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path

import guarded
from footprints import ranges

HERE = Path(__file__).parent
SCAN_KERNELS = "guard_scan"
COPY_CALLS = ("cudaMem", "cuMem")
READING = ("reads", "updates")
WRITING = ("writes", "updates")


@dataclass
class Launch:
    """An op in the guard's log. Reads and writes are the simulator's, if it ran the op."""

    position: int
    name: str
    symbol: str | None
    accesses: list
    reads: list = field(default_factory=list)
    writes: list = field(default_factory=list)

    def claimed(self, directions):
        return ranges.of_views(
            access
            for access in self.accesses
            if access["direction"] in directions and access["certainty"] != "unknown"
        )

    def scanned(self):
        return ranges.of_views(access for access in self.accesses if access["scanned"])

    def exact(self):
        return [access for access in self.accesses if access["certainty"] in ("exact", "named")]


@dataclass
class Score:
    """By one witness. The lists name a launch or an operator once for each miss."""

    writers: int = 0
    exact: int = 0
    accesses: int = 0
    unscanned: list = field(default_factory=list)
    wrong: list = field(default_factory=list)
    incomplete: list = field(default_factory=list)

    @property
    def scanned_share(self):
        return 1 - len(self.unscanned) / self.writers


@dataclass
class Result:
    by_bytes: Score = field(default_factory=Score)
    by_dispatcher: Score = field(default_factory=Score)
    launches: list = field(default_factory=list)


def read_launches(folder):
    (path,) = folder.glob("*.jsonl")
    launches, position = [], 0
    for line in path.read_bytes().splitlines(keepends=True):
        record = json.loads(line)
        if record["type"] == "footprint":
            launches.append(
                Launch(position, record["op"], record.get("symbol"), record["accesses"])
            )
        position += len(line)
    return launches


def add_touches(launches, path):
    """Under the eager schedule, work runs in the order in which it was issued."""
    with path.open() as lines:
        touches = [json.loads(line) for line in lines if f'"{SCAN_KERNELS}' not in line]
    ran = [launch for launch in launches if not launch.name.startswith(COPY_CALLS)]
    for launch, touch in zip(ran, touches, strict=True):
        assert launch.symbol in (None, touch["kernel"]), (launch.name, touch["kernel"])
        launch.reads = [(start, start + size) for start, size in touch["reads"]]
        launch.writes = [(start, start + size) for start, size in touch["writes"]]


def live_writes(operator, launches):
    """What each launch wrote that became an output, or that a later launch read."""
    live = ranges.of_views(operator["outputs"])
    kept = []
    for launch in reversed(launches):
        kept.append(ranges.intersect(launch.writes, live))
        live = ranges.merge(ranges.subtract(live, launch.writes) + launch.reads)
    return reversed(kept)


def float_writes(operator, launches):
    """Yields the floats that each of an operator's launches wrote.

    The dispatcher does not see temporaries. They count, unless made from integers alone.
    """
    floats = ranges.of_views(each for each in operator["outputs"] if each["is_float"])
    tensors = operator["inputs"] + operator["outputs"]
    integers = ranges.of_views(each for each in tensors if not each["is_float"])
    for launch, written in zip(launches, live_writes(operator, launches), strict=True):
        if launch.reads and not ranges.subtract(launch.reads, integers):
            integers = ranges.merge(integers + ranges.subtract(written, floats))
        yield ranges.subtract(written, integers)


def is_true_to_bytes(access, launch):
    """Every byte was used as claimed, and none that is only claimed as read was written.

    A named tensor is its operator's, and one launch need only use it whole if it claims to fill it.
    """
    claim = ranges.of_views([access])
    is_named = access["certainty"] == "named"
    if access["direction"] in READING and not is_named and ranges.subtract(claim, launch.reads):
        return False
    if access["direction"] in WRITING:
        may_be_partial = is_named and (access["direction"] == "updates" or access["dtype"] is None)
        return may_be_partial or not ranges.subtract(claim, launch.writes)
    return not ranges.subtract(ranges.intersect(claim, launch.writes), launch.claimed(WRITING))


def score_bytes(score, launch, floats):
    exact = launch.exact()
    score.accesses += len(launch.accesses)
    score.exact += len(exact)
    score.wrong += [launch.name for access in exact if not is_true_to_bytes(access, launch)]
    if floats:
        score.writers += 1
        if ranges.subtract(floats, launch.scanned()):
            score.unscanned.append(launch.name)


def is_true_to_tensors(access, operator, rewritten):
    """An access that meets the operator's tensors stays in them, and writes only outputs.

    Bytes that a later launch writes afresh may have belonged to a temporary until then.
    """
    claim = ranges.of_views([access])
    tensors = ranges.of_views(operator["inputs"] + operator["outputs"])
    if not ranges.intersect(claim, ranges.subtract(tensors, rewritten)):
        return True
    allowed = ranges.of_views(operator["outputs"]) if access["direction"] in WRITING else tensors
    return not ranges.subtract(claim, allowed)


def misses_an_input(operator, launches):
    """Yields the launches that read a tensor or a temporary and were not known to."""
    inputs = ranges.of_views(operator["inputs"])
    for launch in launches:
        read = ranges.subtract(ranges.intersect(launch.reads, inputs), launch.writes)
        if ranges.subtract(read, launch.claimed(READING)):
            yield launch.name
        inputs = ranges.merge(inputs + launch.writes)


def score_dispatcher(score, operator, launches):
    name = operator["operator"]
    rewritten = []
    for launch in reversed(launches):
        exact = launch.exact()
        score.accesses += len(launch.accesses)
        score.exact += len(exact)
        score.wrong += [name for each in exact if not is_true_to_tensors(each, operator, rewritten)]
        rewritten = ranges.merge(rewritten + launch.claimed(["writes"]))
    floats = ranges.of_views(each for each in operator["outputs"] if each["is_float"])
    if floats and not all(launch.name.startswith(COPY_CALLS) for launch in launches):
        score.writers += 1
        # A schema marks an argument that may be written; one that was only read needs no scan.
        written = ranges.merge(run for launch in launches for run in launch.scanned())
        read = ranges.merge(run for launch in launches for run in launch.claimed(["reads"]))
        updated = ranges.intersect(floats, ranges.of_views(operator["inputs"]))
        missed = ranges.subtract(ranges.subtract(floats, written), ranges.intersect(updated, read))
        if missed or not ranges.intersect(floats, written):
            score.unscanned.append(name)


def score_case(case, operators, launches):
    positions = [launch.position for launch in launches]

    def during(stretch):
        start, end = (bisect_left(positions, stretch[edge]) for edge in ("start", "end"))
        return launches[start:end]

    result = Result(launches=during(case))
    floats = {}
    for operator in operators:
        if case["start"] <= operator["start"] < case["end"]:
            own = during(operator)
            score_dispatcher(result.by_dispatcher, operator, own)
            result.by_bytes.incomplete += misses_an_input(operator, own)
            for launch, written in zip(own, float_writes(operator, own), strict=True):
                # An operator that is nested in another comes first, and knows better.
                floats.setdefault(launch.position, written)
    for launch in result.launches:
        if launch.reads or launch.writes:
            score_bytes(result.by_bytes, launch, floats.get(launch.position, launch.writes))
    return result


def job_variables(folder):
    return {
        "PYTHONPATH": guarded.ROOT / "tests" / "torch" / "jobs",
        "ADAM_LIBRARIES": guarded.BUILD / "tests" / "footprints",
        "GUARD_DIR": folder / "guard",
        "GUARD_FOOTPRINTS": "on",
        "WITNESS_LOG": folder / "witness",
        "TORCHINDUCTOR_COMPILE_THREADS": 1,
        "TRITON_LIBCUDA_PATH": guarded.simulator.LIBRARY_DIR,
        # conda-forge installs no assembler under the name that Triton has for Blackwell's.
        "TRITON_PTXAS_BLACKWELL_PATH": Path(sys.executable).with_name("ptxas"),
    }


def measure(cases, *, runs_kernels=True, python=sys.executable, **settings):
    """Runs the cases in one process. Returns a result for each, and the guard's findings."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        variables = job_variables(folder) | settings
        variables |= (
            {"SIM_TOUCH_LOG": folder / "touches"} if runs_kernels else {"SIM_KERNELS": "skip"}
        )
        guarded.run([python, HERE / "job.py", *cases], schedule="eager", **variables)
        launches = read_launches(folder / "guard")
        if runs_kernels:
            add_touches(launches, folder / "touches")
        records = [json.loads(line) for line in (folder / "witness").read_text().splitlines()]
        findings = guarded.read_report(folder / "guard")["findings"]
    operators = [record for record in records if "operator" in record]
    results = {r["case"]: score_case(r, operators, launches) for r in records if "case" in r}
    return results, findings
