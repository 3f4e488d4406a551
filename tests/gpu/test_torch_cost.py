"""Training steps under each tool, and torch.isfinite. Run alone by 'make gpu-check'.

The most telling come first. A missed target is said in the table, and fails nothing.
"""

import functools
import importlib.util
import sys
from pathlib import Path

import guarded
import pytest
from gpu.figures import IS_REHEARSAL, SIZES, bandwidth_detail, each_size, speed_detail, verdict
from trials.launcher import Launcher

JOBS = Path(__file__).parent / "jobs"
MODEL_MODULES = [
    f"transformers.models.{name}.modeling_{name}" for name in ("llama", "gpt2", "resnet")
]
HAS_TRANSFORMERS = importlib.util.find_spec("transformers") is not None
MODELS = ["llama-1b", "gpt2", "resnet-50"]
PEERS = {
    "detect_anomaly": "anomaly",
    "DebugUnderflowOverflow": "overflow",
    "sanitizer": "sanitizer",
}
STEPS = 1 if IS_REHEARSAL else 24
PEER_STEPS = 1 if IS_REHEARSAL else 3
CLOCKS = 2  # each has its own steps
# Less than a check's own limit, which would leave the job running beside the next.
JOB_SECONDS = 800 if IS_REHEARSAL else 140

TARGETS = {"watch": 1.02, "full": 1.25}
TARGET_LAUNCHES_PER_OP = 0.06
TARGET_SHARE_OF_BYTES = 0.05
TARGET_MICROSECONDS_PER_REPLAYED_OP = 0.2
OPS = ["launches", "copies", "gemms"]

SIMULATOR_VARIABLES = {
    "TORCHINDUCTOR_COMPILE_THREADS": 1,
    "TRITON_LIBCUDA_PATH": guarded.simulator.LIBRARY_DIR,
    "TRITON_PTXAS_BLACKWELL_PATH": Path(sys.executable).with_name("ptxas"),
}


class Bench:
    """Runs each job once, for all the checks that need it."""

    def __init__(self, bare, under_guard):
        self.launchers = {False: bare, True: under_guard}
        self.run = functools.cache(self.run_once)

    def run_once(self, workload, tool, steps):
        is_guarded = tool in TARGETS
        flags = ["--peer", PEERS[tool]] if tool in PEERS else []
        variables = {"GUARD_MODE": tool} if is_guarded else {}
        variables |= SIMULATOR_VARIABLES if IS_REHEARSAL else {}
        outcome = self.launchers[is_guarded].run(
            JOBS / "timed_step.py", workload, str(steps), *flags, seconds=JOB_SECONDS, **variables
        )
        assert outcome.failure is None, outcome.failure
        assert outcome.alarms == []
        return outcome

    def seconds(self, workload, tool):
        return self.run(workload, tool, PEER_STEPS if tool in PEERS else STEPS).results[0]

    def work(self, workload, mode):
        """Counters for one step: those of a run, less those of one that only warms up."""
        whole, start = (self.run(workload, mode, steps).processes[0] for steps in (STEPS, 0))
        counts = {
            name: (count - start["coverage"][name]) / (CLOCKS * STEPS)
            for name, count in whole["coverage"].items()
        }
        return counts | {"ops": sum(counts[name] for name in OPS)}


@pytest.fixture(scope="module")
def bench():
    options = {
        "modules": ["torch._dynamo", *(MODEL_MODULES if HAS_TRANSFORMERS else [])],
        "search_path": [JOBS],
    }
    with Launcher(guard=False, **options) as bare, Launcher(**options) as under_guard:
        yield Bench(bare, under_guard)


def describe_step(bench, workload, tool):
    own, bare = bench.seconds(workload, tool), bench.seconds(workload, "bare")
    ratios = {clock: own[clock] / bare[clock] for clock in own}
    text = f"{own['wall'] * 1e3:.2f} ms, {ratios['wall']:.3f} times bare"
    if tool in TARGETS:
        text += f": {verdict(ratios['wall'] <= TARGETS[tool], TARGETS[tool])}"
    cpu = f"CPU of the job's threads {ratios['job']:.2f}, of the process {ratios['process']:.2f}"
    return speed_detail(f"{text}; {cpu}")


def check_step(bench, workload, mode):
    coverage = bench.run(workload, mode, STEPS).processes[0]["coverage"]
    assert coverage["scans"] > 0
    skipped = coverage["skipped_scans"]
    return describe_step(bench, workload, mode) + (f"; {skipped} scans skipped" if skipped else "")


@pytest.mark.parametrize("mode", TARGETS)
@pytest.mark.parametrize("workload", [*MODELS, "replayed", "gemms"])
def test_step(bench, workload, mode, record_property):
    record_property("detail", check_step(bench, workload, mode))


@pytest.mark.parametrize("mode", TARGETS)
def test_host_time_of_a_replay(bench, mode, record_property):
    ops = bench.work("replayed", mode)["ops"]
    assert ops > 0
    own, bare = bench.seconds("replayed", mode), bench.seconds("replayed", "bare")
    job, process = ((own[clock] - bare[clock]) / ops * 1e6 for clock in ("job", "process"))
    text = f"{job:.3f} us an op on the job's threads, {process:.3f} in the process"
    if mode == "watch":
        target = TARGET_MICROSECONDS_PER_REPLAYED_OP
        text += f": {verdict(job <= target, target)}"
    record_property("detail", f"{ops:.0f} ops; {speed_detail(text)}")


@pytest.mark.parametrize("workload", MODELS)
def test_launches_and_bytes_of_watch(bench, workload, record_property):
    """They include the scans at the blocks' boundaries and the gated ones."""
    watch, full = bench.work(workload, "watch"), bench.work(workload, "full")
    launches = watch["own_launches"] / watch["ops"]
    share = watch["scanned_bytes"] / full["scanned_bytes"]
    assert 0 < share <= 1
    parts = [
        f"{launches:.3f} launches an op",
        verdict(launches <= TARGET_LAUNCHES_PER_OP, TARGET_LAUNCHES_PER_OP),
        f"{share:.1%} of full's {full['scanned_bytes'] / 1e9:.3g} GB a step",
        verdict(share <= TARGET_SHARE_OF_BYTES, f"{TARGET_SHARE_OF_BYTES:.0%}"),
    ]
    record_property("detail", speed_detail("{}: {}; {}: {}".format(*parts)))


@pytest.mark.parametrize("peer", PEERS)
@pytest.mark.parametrize("workload", MODELS)
def test_step_under_a_peer(bench, workload, peer, record_property):
    record_property("detail", describe_step(bench, workload, peer))


def test_compiling(bench, record_property):
    """Apart, since it takes most of a check's time. The next two find Inductor's cache filled."""
    wall = bench.seconds("compiled-gpt2", "bare")["wall"]
    record_property("detail", speed_detail(f"{wall * 1e3:.2f} ms bare"))


@pytest.mark.parametrize("mode", TARGETS)
def test_compiled_step(bench, mode, record_property):
    record_property("detail", check_step(bench, "compiled-gpt2", mode))


@pytest.fixture(scope="module")
def isfinite_seconds():
    command = [sys.executable, JOBS / "isfinite.py", *map(str, SIZES)]
    return guarded.run(command, guard=False).results[0]


@each_size
def test_isfinite(isfinite_seconds, size, record_property):
    record_property("detail", bandwidth_detail(size, {"bf16": isfinite_seconds[str(size)]}))
