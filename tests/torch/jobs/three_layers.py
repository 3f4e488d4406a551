"""Trains three small layers on a fixed batch.

The arguments are a gain for the middle weight, and the step before which it applies: 0 for the CPU.
"""

import sys
from collections import OrderedDict

import torch
from torch import nn

WIDTH = 8
BATCH = 4
STEPS = 4

gain, scaled_step = float(sys.argv[1]), int(sys.argv[2])
torch.manual_seed(0)
middle = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Dropout())
layers = OrderedDict(first=nn.Linear(WIDTH, WIDTH), middle=middle, last=nn.Linear(WIDTH, 1))
if scaled_step == 0:
    middle[0].weight.data.mul_(gain)
model = nn.Sequential(layers).cuda()
batch = torch.randn(BATCH, WIDTH).cuda()
optimizer = torch.optim.AdamW(model.parameters())

for step in range(1, STEPS + 1):
    if step == scaled_step:
        middle[0].weight.data.mul_(gain)
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    print(loss.item(), flush=True)
