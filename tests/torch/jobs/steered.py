"""Trains on two ranks until rank 0 gets input. Two steps later, rank 1 makes one NaN."""

import os
import select
import sys

import torch
from torch import distributed, nn

WIDTH = 8
PAUSE_SECONDS = 0.2


class Normalise(nn.Module):
    is_broken = False

    def forward(self, values):
        values = values * (0.0 if self.is_broken else 1.0)
        return values / values.abs().sum()


def step(model, optimizer):
    model(torch.ones(2, WIDTH, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()


def has_any_input():
    ready, _, _ = select.select([sys.stdin], [], [], PAUSE_SECONDS)
    count = torch.tensor([len(ready)], device="cuda")
    distributed.all_reduce(count)
    return count.item() > 0


def main():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl")
    layers = nn.Sequential(nn.Linear(WIDTH, WIDTH), Normalise(), nn.Linear(WIDTH, WIDTH)).cuda()
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    step(model, optimizer)
    print("training", flush=True)
    while not has_any_input():
        step(model, optimizer)
    step(model, optimizer)
    layers[1].is_broken = distributed.get_rank() == 1
    step(model, optimizer)
    torch.cuda.synchronize()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
