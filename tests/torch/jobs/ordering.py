"""Ordering bugs in PyTorch, each faulty or fixed. Usage: ordering.py faulty|fixed|late [NAME]...

Findings are matched to cases by function name, so one process can run many. "late" is faulty
only once the guard has long known every kernel and operator.
"""

import json
import sys
import time

import torch

SIZE = 1024
# Larger than the 20 MiB pages that expandable segments map one by one.
SPANNING_BYTES = 24 << 20
REHEARSALS = 17
CASES = []


def case(function):
    CASES.append(function)
    return function


def ones(size=SIZE, device="cuda:0"):
    """A tensor that every stream may use."""
    tensor = torch.ones(size, device=device)
    torch.cuda.synchronize(device)
    return tensor


@case
def copy_read_too_early(fixed):
    shard, gather = ones(), torch.cuda.Stream()
    secondary = torch.empty_like(shard)
    secondary.copy_(shard)
    if fixed:
        gather.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(gather):
        weight = torch.cat([secondary, shard])
    return weight, secondary, shard


@case
def bucket_refilled(fixed):
    bucket, gradient, reducer = ones(), ones() * 2, torch.cuda.Stream()
    with torch.cuda.stream(reducer):
        total = bucket.sum()
    if fixed:
        torch.cuda.current_stream().wait_stream(reducer)
    bucket.copy_(gradient)
    return total, bucket


@case
def wrong_stream_awaited(fixed):
    gradient, producer, consumer = ones(), torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.stream(producer):
        gradient.mul_(2)
    consumer.wait_stream(producer if fixed else torch.cuda.default_stream())
    with torch.cuda.stream(consumer):
        total = gradient.sum()
    return total, gradient


@case
def slice_not_awaited(fixed):
    bucket = ones()
    first, second, reducer = (torch.cuda.Stream() for _ in range(3))
    with torch.cuda.stream(first):
        bucket[256:512].fill_(2)
    with torch.cuda.stream(second):
        bucket[512:].fill_(3)
    if fixed:
        reducer.wait_stream(first)
    reducer.wait_stream(second)
    with torch.cuda.stream(reducer):
        total = bucket.sum()
    return total, bucket


@case
def missing_record_stream(fixed):
    side = torch.cuda.Stream()
    activation = torch.ones(3 * SIZE, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total = activation.sum()
    if fixed:
        activation.record_stream(side)
    del activation
    other = torch.empty(3 * SIZE, device="cuda")
    other.zero_()
    return total, other


@case
def new_tensor_on_another_stream(fixed):
    side = torch.cuda.Stream()
    total = ones(5 * SIZE).sum()
    buffer = torch.empty(5 * SIZE, device="cuda")
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        buffer.zero_()
    return total, buffer


@case
def peer_copy_read_too_early(fixed):
    hidden, second_stage = ones(), torch.cuda.Stream("cuda:1")
    received = hidden.to("cuda:1", non_blocking=True)
    if fixed:
        second_stage.wait_stream(torch.cuda.current_stream("cuda:1"))
    with torch.cuda.stream(second_stage):
        total = received.sum()
    return total, received, hidden


@case
def read_after_the_pinned_allocator_polled(fixed):
    batch, side = ones(), torch.cuda.Stream()
    # Freeing the pinned tensor records an event behind the copy, which the next allocation polls.
    batch.copy_(torch.full((SIZE,), 2.0).pin_memory(), non_blocking=True)
    time.sleep(0.01)
    torch.empty(SIZE, pin_memory=True)
    torch.ones(SIZE).pin_memory()
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total = batch.sum()
    return total, batch


@case
def read_across_two_mappings(fixed):
    flat, side = torch.empty(SPANNING_BYTES // 4, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    flat[:: SIZE * 8].fill_(1)
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total = flat[:: SIZE * 8].sum()
    return total, flat


@case
def ordered_by_a_query(fixed):
    batch, side, copied = ones(), torch.cuda.Stream(), torch.cuda.Event()
    batch.mul_(2)
    copied.record()
    torch.empty(SIZE, pin_memory=True)
    while not copied.query():
        pass
    if fixed:
        side.wait_event(copied)
    with torch.cuda.stream(side):
        total = batch.sum()
    return total, batch


@case
def pinned_block_reused_on_another_stream(_):
    targets = [ones() for _ in range(4)]
    for target in targets:
        with torch.cuda.stream(torch.cuda.Stream()):
            target.copy_(target.to("cpu", non_blocking=True), non_blocking=True)
    torch.cuda.synchronize()
    return (targets[0].sum(),)


def run_cases(form, names):
    sums = {}
    for function in CASES:
        if names and function.__name__ not in names:
            continue
        # A case hands its tensors back, so that none is freed while it is in use.
        tensors = function(form == "fixed")
        for device in dict.fromkeys(tensor.device for tensor in tensors):
            torch.cuda.synchronize(device)
        sums[function.__name__] = tensors[0].cpu().sum().item()
        del tensors
    return sums


def main():
    form, *names = sys.argv[1:]
    for _ in range(REHEARSALS if form == "late" else 0):
        run_cases("fixed", names)
    sums = run_cases(form, names)
    torch.cuda.empty_cache()
    print(json.dumps(sums))


if __name__ == "__main__":
    main()
