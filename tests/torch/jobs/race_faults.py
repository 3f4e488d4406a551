"""Races that show in many places, or that a query may hide.

Usage: race_faults.py CASE faulty|fixed
"""

import contextlib
import os
import sys
import time

import torch
import torch.distributed as dist

SIZE = 1024
STEPS = 4
MANY_STREAMS = 20
REUSES = 60
WATCHDOG_SECONDS = 0.5


def current():
    return torch.cuda.current_stream()


def train_on_staged_batches(waits, records):
    loader = torch.cuda.Stream()
    model = torch.nn.Linear(SIZE, 1, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def stage():
        with torch.cuda.stream(loader):
            return torch.ones(2, SIZE, pin_memory=True).cuda(non_blocking=True).mul_(2).add_(1)

    upcoming = stage()
    for _ in range(STEPS):
        if waits:
            current().wait_stream(loader)
        batch = upcoming
        if records:
            batch.record_stream(current())
        upcoming = stage()
        model(batch).sum().backward()
        optimizer.step()


def batches_without_wait(fixed):
    train_on_staged_batches(waits=fixed, records=True)


def batches_without_record(fixed):
    train_on_staged_batches(waits=True, records=fixed)


def two_missing_waits(fixed):
    side = torch.cuda.Stream()
    first = torch.ones(SIZE, device="cuda")
    if fixed:
        side.wait_stream(current())
    with torch.cuda.stream(side):
        kept = [first.sum()]
        kept.append(first.neg())
    second = torch.ones(SIZE, device="cuda")
    if fixed:
        side.wait_stream(current())
    with torch.cuda.stream(side):
        kept.append(second.abs())
    torch.cuda.synchronize()


def two_missing_records(fixed):
    side = torch.cuda.Stream()
    inputs = torch.ones(SIZE, device="cuda")
    targets = torch.ones(SIZE, device="cuda")
    side.wait_stream(current())
    with torch.cuda.stream(side):
        inputs.sum()
        targets.neg()
    if fixed:
        inputs.record_stream(side)
        targets.record_stream(side)
    del inputs, targets
    torch.zeros(2 * SIZE, device="cuda")


def join_group():
    rank = int(os.environ["RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", device_id=torch.device("cuda", rank))


def exchange_without_wait(fixed):
    def exchange(tokens):
        received = torch.full_like(tokens, torch.nan)
        dist.all_to_all_single(received, tokens, halves, halves, async_op=not fixed)
        return received

    join_group()
    halves = [SIZE // 2] * 2
    order = torch.arange(SIZE, device="cuda").flip(0)
    weight = torch.ones(SIZE, 4, device="cuda", requires_grad=True)
    routed = exchange(torch.ones(SIZE, 4, device="cuda"))[order]
    returned = exchange(routed * 2)
    returned.sum()
    torch.cuda.synchronize()
    (returned * weight).sum().backward()


def reuse_after(query, fixed, frees_first=False):
    """`query` sees the side stream finish with a tensor that nobody keeps for it."""
    side = torch.cuda.Stream()
    tensor = torch.ones(SIZE, device="cuda")
    held = [torch.ones(8 * SIZE, device="cuda")]
    side.wait_stream(current())
    with torch.cuda.stream(side):
        total = tensor.sum()
    if fixed:
        tensor.record_stream(side)
    if frees_first:
        del tensor
    query(side, held, total)
    tensor = None
    torch.zeros(SIZE, device="cuda")
    torch.cuda.synchronize()


def let_the_device_catch_up():
    """A lazy device runs its work once it has been asked often enough."""
    for _ in range(16):
        torch.empty(1 << 20, device="cuda")
        torch.empty(1, pin_memory=True)


def allocator_asks(side, held, _):
    held.pop().record_stream(side)
    let_the_device_catch_up()


def pinned_allocator_asks(side, _, total):
    with torch.cuda.stream(side):
        total.to("cpu", non_blocking=True)
    let_the_device_catch_up()


def watchdog_asks(side, _, total):
    with torch.cuda.stream(side):
        dist.all_reduce(total)
    time.sleep(WATCHDOG_SECONDS)


def job_glances(side, *_):
    side.query()


def job_polls(side, *_):
    while not side.query():
        pass


def reuse_after_allocator_query(fixed):
    reuse_after(allocator_asks, fixed)


def reuse_after_pinned_allocator_query(fixed):
    reuse_after(pinned_allocator_asks, fixed)


def reuse_after_watchdog_query(fixed):
    join_group()
    dist.barrier()
    reuse_after(watchdog_asks, fixed)


def reuse_after_glance(fixed):
    reuse_after(job_glances, fixed, frees_first=True)


def free_recorded(stream_count, around_free):
    sides = [torch.cuda.Stream() for _ in range(stream_count)]
    kept = []
    for _ in range(2):
        other = torch.ones(1, device="cuda")
        tensor = torch.ones(SIZE, device="cuda")
        for side in sides:
            side.wait_stream(current())
            with torch.cuda.stream(side):
                kept.append(tensor * 2)
            tensor.record_stream(side)
        with around_free():
            del tensor
        other = other * 2 + 1
        kept += [torch.ones(SIZE, device="cuda") for _ in range(REUSES)]


def freed_inside_a_pool(_):
    pool = torch.cuda.MemPool()
    free_recorded(1, lambda: torch.cuda.use_mem_pool(pool))


def recorded_on_many_streams(_):
    free_recorded(MANY_STREAMS, contextlib.nullcontext)


def kept_until_polled(_):
    reuse_after(job_polls, fixed=False)


def kept_by_the_process_group(_):
    join_group()
    for _ in range(STEPS):
        dist.all_reduce(torch.ones(SIZE, device="cuda"), async_op=True)
        parts = [torch.zeros(SIZE, device="cuda") for _ in range(2)]
        dist.all_gather(parts, torch.ones(SIZE, device="cuda"), async_op=True)
        del parts
        time.sleep(WATCHDOG_SECONDS / 2)


def pinned_transfers(fixed):
    tensor = torch.ones(SIZE, pin_memory=True).to("cuda", non_blocking=not fixed)
    tensor.sum().item()
    tensor.to("cpu", non_blocking=not fixed)
    torch.cuda.synchronize()


if __name__ == "__main__":
    case, form = sys.argv[1:]
    globals()[case](form == "fixed")
    torch.cuda.synchronize()
    if dist.is_initialized():
        dist.destroy_process_group()
