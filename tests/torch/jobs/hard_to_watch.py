"""Jobs that defeat the guard's economies. Usage: hard_to_watch.py CASE."""

import sys

import torch

LIVE_TENSORS = 2000
LOSSES = 200
HELPERS = 4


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


globals()[sys.argv[1]]()
torch.cuda.synchronize()
