"""The training step that step_time.py times, in one process for each contender.

Usage: step_job.py JOB CONTENDERS. The second is JSON: a list of each one's tool, variables and
pipes. The frameworks are imported once, and the contenders are forked before CUDA's first use.
"""

import gc
import json
import os
import sys
import time
from pathlib import Path

import models
import torch
import torch.distributed as dist
from fork_server import import_without_cuda
from torch.distributed import fsdp
from transformers import debug_utils

DEEP_FRAMES = 60
CAPTURE_WARM_UP_STEPS = 3
GUARD_THREAD = "guard"


class HealthyOverflowCheck(debug_utils.DebugUnderflowOverflow):
    """It does all its work, but kernels that do not run give it garbage for answers."""

    detected_overflow = property(lambda self: False, lambda self, verdict: None)


class Plain:
    """Reading the loss waits for the stream, so no work of a step is left for the next."""

    captures = False

    def __init__(self, model):
        self.model = model
        self.batch = models.make_batch("llama", "cuda")
        self.optimizer = torch.optim.AdamW(model.parameters(), capturable=self.captures)

    def issue(self):
        loss = self.model(**self.batch).loss
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss

    def step(self):
        self.issue().item()


class Replicated(Plain):
    """One rank is enough to bring in NCCL's stream, its events and the gradient buckets."""

    wrapper = torch.nn.parallel.DistributedDataParallel

    def __init__(self, model):
        dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
        super().__init__(self.wrapper(model))


class Flattened(Replicated):
    """With one rank nothing is sharded, but the weights lie in one flat buffer."""

    wrapper = fsdp.FullyShardedDataParallel


class Deep(Plain):
    def step(self, frames=DEEP_FRAMES):
        return self.step(frames - 1) if frames > 0 else super().step()


class Replayed(Plain):
    captures = True

    def __init__(self, model):
        super().__init__(model)
        # The model would make its mask with an upload, which cannot be captured.
        shape = (models.BATCH, 1, models.LENGTH, models.LENGTH)
        self.batch["attention_mask"] = torch.zeros(shape, device="cuda")
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(CAPTURE_WARM_UP_STEPS):
                self.issue()
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.loss = self.issue()

    def step(self):
        self.graph.replay()
        self.loss.item()


JOBS = {"plain": Plain, "ddp": Replicated, "fsdp": Flattened, "deep": Deep, "graph": Replayed}


def make_job(name, tool):
    if tool == "sanitizer":
        from torch.cuda import _sanitizer

        _sanitizer.enable_cuda_sanitizer()
    torch.manual_seed(0)
    model = models.make_model("llama").cuda()
    if tool == "overflow":
        debug_utils.print = lambda *_: None
        HealthyOverflowCheck(model)
    return JOBS[name](model)


def guard_thread_nanoseconds():
    return sum(
        int((thread / "schedstat").read_text().split()[0])
        for thread in Path("/proc/self/task").iterdir()
        if (thread / "comm").read_text().strip() == GUARD_THREAD
    )


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def run_round(job, steps):
    """Times are in nanoseconds a step. One more step comes first, to refill the caches."""
    job.step()
    guard_start = guard_thread_nanoseconds()
    cpu_start = time.process_time_ns()
    wall_start = time.perf_counter_ns()
    for _ in range(steps):
        job.step()
    wall = time.perf_counter_ns() - wall_start
    cpu = time.process_time_ns() - cpu_start
    guard = guard_thread_nanoseconds() - guard_start
    times = {"wall": wall, "cpu": cpu, "job_cpu": cpu - guard, "guard_thread": guard}
    return {name: total / steps for name, total in times.items()} | {"resident": resident_bytes()}


def serve(job_name, contender):
    """A request is a number of steps, and 0 is the last."""
    os.environ.update(contender["variables"])
    job = make_job(job_name, contender["tool"])
    with open(contender["requests"]) as requests, open(contender["replies"], "w") as replies:
        while steps := int(requests.readline() or 0):
            print(json.dumps(run_round(job, steps)), file=replies, flush=True)
    if dist.is_initialized():
        dist.destroy_process_group()


def close_pipes(contenders):
    for contender in contenders:
        os.close(contender["requests"])
        os.close(contender["replies"])


def main():
    job_name, contenders = sys.argv[1], json.loads(sys.argv[2])
    import_without_cuda(["transformers.models.llama.modeling_llama"])
    gc.freeze()
    for contender in contenders:
        if os.fork() == 0:
            close_pipes(other for other in contenders if other is not contender)
            serve(job_name, contender)
            return
    close_pipes(contenders)
    statuses = [os.wait()[1] for _ in contenders]
    sys.exit(any(statuses))


if __name__ == "__main__":
    main()
