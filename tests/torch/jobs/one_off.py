"""Faults that strike once, in the third of four blocks unless they are in the batch.

Usage: one_off.py CASE [BAD_STEP]. A line that makes a fault has a marker.
"""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

BLOCKS = 4
BAD_BLOCK = 2
BAD_STEP = int(sys.argv[2]) if sys.argv[2:] else 2
TURNING_STEP = 10
TOKENS = 3
WIDTH = 4
CASE = sys.argv[1]
LARGEST_NORM = float("inf") if "unbounded" in CASE else 1.0


class Odd(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(WIDTH))
        self.factor = 1.0

    def forward(self, x):
        if "backward" in CASE:
            return x + (x.abs() * self.factor).sqrt()  # origin: root
        if "weight" in CASE:
            return x + (self.gain * self.factor).sqrt()  # origin: weight
        return x * self.factor / self.factor  # origin: quotient


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(WIDTH, WIDTH)
        self.odd = Odd()
        self.second = nn.Linear(WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH) if "normed" in CASE else nn.Identity()
        self.register_buffer("ones", torch.ones(TOKENS, WIDTH) if "turning" in CASE else None)
        self.has_turned = False

    def forward(self, x, mask):
        if self.ones is not None:
            x = torch.mul(*((self.ones, x) if self.has_turned else (x, self.ones)))
        x = self.norm(x)
        mixed = (x @ x.T + mask).softmax(-1) @ x
        return x + self.second(self.odd(self.first(mixed).tanh()))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.head = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        # Both are bad, live and innocent.
        self.mask = torch.ones(TOKENS, TOKENS, device="cuda").tril().log()
        self.unused = torch.zeros(WIDTH, device="cuda") / 0
        for layer in self.layers:
            if "checkpoint" in CASE:
                x = checkpoint(layer, x, self.mask, use_reentrant=False)
            else:
                x = layer(x, self.mask)
        return self.head(x)


def make_batch(is_bad):
    x = torch.randn(TOKENS, WIDTH)
    x[1] *= not (is_bad and CASE == "batch")
    x = x.cuda()
    return x / x.norm(dim=-1, keepdim=True)  # origin: batch


def main():
    torch.manual_seed(0)
    model = Model().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(1, BAD_STEP + 2):
        is_bad = step == BAD_STEP and "healthy" not in CASE
        model.layers[BAD_BLOCK].odd.factor = 0.0 if is_bad and CASE != "batch" else 1.0
        for layer in model.layers:
            layer.has_turned = step >= TURNING_STEP
        with torch.set_grad_enabled("inference" not in CASE):
            loss = model(make_batch(is_bad)).square().mean()
        if CASE == "raise" and not loss.isfinite():
            raise FloatingPointError
        if "inference" not in CASE:
            loss.backward()
            if "clip" in CASE:
                nn.utils.clip_grad_norm_(model.parameters(), LARGEST_NORM)
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()


main()
