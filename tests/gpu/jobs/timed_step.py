"""Times a training step, alone or under a peer. The last line is JSON: seconds a step."""

import argparse
import json
import math
import os
import time
from pathlib import Path

import torch
from workloads import WORKLOADS, make_training

PEERS = ["anomaly", "overflow", "sanitizer"]
# Past compiling, capturing, and the alert that a first mask raises in watch mode.
WARM_UP_STEPS = 8
TINY_WARM_UP_STEPS = 3
# As Linux numbers the clock of a thread's processor time.
CLOCK_ID_SHIFT = 3
CLOCK_OF_THREAD = 6


def clocks_of_guards_threads():
    threads = Path("/proc/self/task").iterdir()
    own = [int(each.name) for each in threads if (each / "comm").read_text().startswith("guard")]
    return [~thread << CLOCK_ID_SHIFT | CLOCK_OF_THREAD for thread in own]


def wall_seconds(training, steps):
    """A mean, since watch mode does some of its work only every few steps."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        loss = training.step()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    assert math.isfinite(loss.item())
    return seconds / steps


def processor_seconds(training, steps):
    """Each step starts on an idle GPU, and the wait for it is left out: the driver spins in it."""
    clocks = clocks_of_guards_threads()

    def in_guard():
        return sum(map(time.clock_gettime, clocks))

    job, guard = 0.0, -in_guard()
    for _ in range(steps):
        job -= time.process_time() - in_guard()
        training.step()
        job += time.process_time() - in_guard()
        torch.cuda.synchronize()
    guard += in_guard()
    return {"job": job / steps, "process": (job + guard) / steps}


def make_training_under(peer, name, is_tiny):
    if peer == "sanitizer":
        from torch.cuda import _sanitizer

        _sanitizer.enable_cuda_sanitizer()
    torch.autograd.set_detect_anomaly(peer == "anomaly")
    training = make_training(name, is_tiny)
    if peer == "overflow":
        from transformers.debug_utils import DebugUnderflowOverflow

        DebugUnderflowOverflow(training.model)
    return training


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("steps", type=int, help="for each of the two clocks; 0 only warms up")
    parser.add_argument("--peer", choices=PEERS)
    options = parser.parse_args()
    is_tiny = "LIBGUARD_REHEARSAL" in os.environ
    training = make_training_under(options.peer, options.workload, is_tiny)
    wall_seconds(training, TINY_WARM_UP_STEPS if is_tiny or options.peer else WARM_UP_STEPS)
    times = {}
    if options.steps > 0:
        times["wall"] = wall_seconds(training, options.steps)
        times |= processor_seconds(training, options.steps)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
