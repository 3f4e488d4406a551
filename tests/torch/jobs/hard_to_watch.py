"""Jobs that defeat the guard's economies. Usage: hard_to_watch.py CASE [COUNT]."""

import sys

import torch

LIVE_TENSORS = 2000
LOSSES = 200
HELPERS = 4
ROUNDS = 119
SHARD_ELEMENTS = 1000


def far_ahead():
    """Many losses are issued, each with many tensors to sweep, before the GPU runs any."""
    weight = torch.ones(2, device="cuda", requires_grad=True)
    live = [weight.detach() + 1 for _ in range(LIVE_TENSORS)]
    for left in reversed(range(LOSSES)):
        (weight * left / left).sum().backward()
    return live


def through_helpers(function, tensor, depth=HELPERS):
    return through_helpers(function, tensor, depth - 1) if depth > 1 else function(tensor)


def deep_helpers():
    """The innermost frames are the same for two calls, and the first launches nothing."""
    weight = torch.full((2, 2), -1.0, device="cuda", requires_grad=True)
    view = through_helpers(torch.t, weight)
    logarithm = through_helpers(torch.log, view)  # origin: logarithm
    logarithm.sum().backward()


def dying_code():
    """Code that has issued an op dies in every round, which renews what stacks are known by."""
    ones = torch.ones(4, device="cuda", requires_grad=True)
    for divisor in [ones] * ROUNDS + [ones * 0]:
        quotient = ones * 0 / divisor  # origin: quotient
        others = [ones + ones, ones * ones, ones - ones, ones + 1, ones * 2]
        others.append(eval(compile("ones + 1", "generated", "eval")))
    quotient.sum().backward()


def gathers(count):
    """A shard that does not change is gathered again and again, as between two updates."""
    torch.distributed.init_process_group(
        "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    shard = torch.ones(SHARD_ELEMENTS, device="cuda")
    for _ in range(count):
        torch.distributed.all_gather_into_tensor(torch.empty_like(shard), shard)
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


globals()[sys.argv[1]](*map(int, sys.argv[2:]))
torch.cuda.synchronize()
