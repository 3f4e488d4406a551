"""Jobs that defeat the guard's economies. Usage: hard_to_watch.py CASE."""

import sys

import torch

LIVE_TENSORS = 2000
LOSSES = 200


def far_ahead():
    """Many losses are issued, each with many tensors to sweep, before the GPU runs any."""
    weight = torch.ones(2, device="cuda", requires_grad=True)
    live = [weight.detach() + 1 for _ in range(LIVE_TENSORS)]
    for left in reversed(range(LOSSES)):
        (weight * left / left).sum().backward()
    return live


globals()[sys.argv[1]]()
torch.cuda.synchronize()
