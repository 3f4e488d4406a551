"""A fault that strikes once inside a replay. Usage: graph_faults.py FORM FAULT BLOCK

The fault is "forward", "backward", "gradient" (of one weight alone) or "none".
"""

import json
import sys

import torch
from graphs import capture_whole_step
from torch import nn

BLOCKS = 3
WIDTH = 8
TOKENS = 4
BAD_STEP = 6
# The root of a negative number is a NaN, and that of zero has an infinite slope.
KNOBS = {"forward": (-1, 1), "backward": (0, 1), "gradient": (1, 0), "none": (1, 1)}
# Inductor would choose between kernels by timing each a hundred times.
NO_TIMING = {"deterministic": True, "triton.autotune_pointwise": False, "shape_padding": False}


def fragile(values, knob):
    return values + ((values * values + 1) * knob).sqrt()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first_norm = nn.LayerNorm(WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.second_norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, WIDTH)
        self.gain = nn.Parameter(torch.full((WIDTH,), 0.1))
        self.down = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("activation_knob", torch.ones(1))
        self.register_buffer("weight_knob", torch.ones(1))

    def forward(self, hidden, mask):
        query, key, value = self.project(self.first_norm(hidden)).chunk(3, -1)
        hidden = hidden + (query @ key.T + mask).softmax(-1) @ value
        inner = fragile(self.up(self.second_norm(hidden)), self.activation_knob)
        return hidden + self.down(inner * fragile(self.gain, self.weight_knob))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(WIDTH, WIDTH)
        self.layers = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, batch):
        hidden = self.embed(batch)
        mask = torch.full((TOKENS, TOKENS), -torch.inf, device=batch.device).triu(1)
        for layer in self.layers:
            hidden = layer(hidden, mask)
        return self.head(hidden).square().mean()


def eager_step(model, optimizer, batch):
    def step():
        optimizer.zero_grad()
        loss = model(batch)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def whole_step(model, optimizer, batch):
    graph, loss = capture_whole_step(lambda: model(batch), optimizer)

    def step():
        graph.replay()
        return loss.item()

    return step


def graphed_model(model, optimizer, batch):
    return eager_step(torch.cuda.make_graphed_callables(model, (batch,)), optimizer, batch)


def graphed_blocks(model, optimizer, batch):
    mask = torch.zeros(TOKENS, TOKENS, device="cuda")
    samples = tuple((batch.clone().requires_grad_(), mask.clone()) for _ in model.layers)
    torch.cuda.make_graphed_callables(tuple(model.layers), samples)
    return eager_step(model, optimizer, batch)


def reduce_overhead(model, optimizer, batch):
    from torch._inductor import config

    config.load_config(NO_TIMING)
    return eager_step(torch.compile(model, mode="reduce-overhead"), optimizer, batch)


def main():
    form, fault, number = sys.argv[1], sys.argv[2], int(sys.argv[3])
    torch.manual_seed(0)
    model = Model().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    batch = torch.randn(TOKENS, WIDTH).cuda()
    step = globals()[form](model, optimizer, batch)
    block = model.layers[number]
    losses = []
    for index in range(BAD_STEP + 2):
        activation, weight = KNOBS[fault if index == BAD_STEP else "none"]
        block.activation_knob.fill_(activation)
        block.weight_knob.fill_(weight)
        losses.append(str(step()))
    print(json.dumps(losses))


if __name__ == "__main__":
    main()
