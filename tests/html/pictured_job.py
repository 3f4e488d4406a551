"""The job in docs/report.png: mixed-precision DDP with two faults. Run it under torchrun.

A side stream reads the loss too early, and one rank's data drifts until fp16 overflows.
"""

import os
from collections import OrderedDict

import torch
from torch import distributed, nn

WIDTH = 16
BATCH = 4
STEPS = 30
LOGGED_STEPS = 8
LOGGING_RANK = 3
DRIFTING_RANK = 2
DRIFT_START = 12
DRIFT_PER_STEP = 1.45
LARGEST_NORM = 10.0


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, WIDTH)
        self.down = nn.Linear(WIDTH, WIDTH)

    def forward(self, hidden):
        up = self.up(hidden)
        return hidden + self.down(up * up)


def main():
    rank = int(os.environ["RANK"])
    torch.cuda.set_device(rank)
    distributed.init_process_group("nccl")
    torch.manual_seed(rank)
    layers = OrderedDict(block=Block(), norm=nn.LayerNorm(WIDTH), head=nn.Linear(WIDTH, 1))
    model = nn.parallel.DistributedDataParallel(nn.Sequential(layers).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    scaler = torch.amp.GradScaler(init_scale=2.0**16)
    latest, total = torch.zeros(2, device="cuda")
    metrics = torch.cuda.Stream()
    for step in range(1, STEPS + 1):
        drift = max(0, step - DRIFT_START) if rank == DRIFTING_RANK else 0
        batch = torch.randn(BATCH, WIDTH).mul(DRIFT_PER_STEP**drift).cuda()
        torch.cuda.synchronize()
        metrics.wait_stream(torch.cuda.current_stream())
        with torch.autocast("cuda", torch.float16):
            loss = model(batch).float().square().mean()
        if rank == LOGGING_RANK and step % LOGGED_STEPS == 0:
            latest.copy_(loss.detach())
            with torch.cuda.stream(metrics):
                total += latest
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), LARGEST_NORM)
        scaler.step(optimizer)
        scaler.update()
    distributed.destroy_process_group()


main()
