"""Data-parallel training whose ranks keep or lose equal weights. Usage: replicas.py WAY"""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.join import Join
from torch.distributed.algorithms.model_averaging.averagers import PeriodicModelAverager
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

STEPS = 6
PARTING_STEP = 3
LATE_STEP = 67


def network():
    return nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 2)).cuda()


def train(model, steps=STEPS, before=None, after=None, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(1, steps + 1):
        if before:
            before(step, optimizer)
        optimizer.zero_grad()
        model(torch.randn(3, 4).cuda()).square().mean().backward()
        optimizer.step()
        if after:
            after()


def ddp():
    train(DistributedDataParallel(network()))


def own_schedule(parting_step=PARTING_STEP):
    def decay(step, optimizer):
        if step == parting_step and dist.get_rank() == 1:
            optimizer.param_groups[0]["lr"] /= 2

    train(DistributedDataParallel(network()), parting_step + PARTING_STEP + 1, before=decay)


def late_schedule():
    own_schedule(LATE_STEP)


def unwrapped():
    train(DistributedDataParallel(network()).module)


def local_sgd():
    model = DistributedDataParallel(network())
    averager = PeriodicModelAverager(period=2, warmup_steps=PARTING_STEP)

    def go_local(step, _):
        model.require_backward_grad_sync = step < PARTING_STEP

    train(model, before=go_local, after=lambda: averager.average_parameters(model.parameters()))


def uneven_inputs():
    model = DistributedDataParallel(network())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(2):
        with Join([model]):
            train(model, steps=PARTING_STEP + dist.get_rank(), optimizer=optimizer)


def sharded():
    model = network()
    for weight in model.parameters():
        dist.broadcast(weight.data, 0)
    train(fully_shard(model))


def own_seeds():
    dist.barrier()
    train(network())


def stops_on_nan():
    model = DistributedDataParallel(network())
    train(model, steps=2)
    loss = (model(torch.randn(3, 4).cuda()) * 0 / (1 - dist.get_rank())).mean()
    if loss.isnan():
        raise RuntimeError("the loss is NaN")
    loss.backward()
    loss.item()


if __name__ == "__main__":
    dist.init_process_group("nccl")
    torch.cuda.set_device(dist.get_rank())
    torch.manual_seed(dist.get_rank())
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
    dist.destroy_process_group()
