"""Small training loops, with or without a spike. Usage: spikes.py LOOP FAULT

It prints the loss and the gradient norm of each step, as the job itself knows them.
"""

import json
import os
import sys
from collections import OrderedDict

import torch
from torch import nn
from torch.nn.utils import clip_grad_norm_

STEPS = 30
BAD_STEP = 26
BAD_RANK = int(os.environ.get("WORLD_SIZE", "1")) - 1
RANK = int(os.environ.get("RANK", "0"))
WIDTH = 8
BATCHES = 3
LOOP, FAULT = sys.argv[1:]


class Gain(nn.Module):
    def __init__(self):
        super().__init__()
        self.forward_factor = self.backward_factor = 1.0

    def forward(self, hidden):
        return hidden * self.backward_factor + hidden.detach() * (
            self.forward_factor - self.backward_factor
        )


def make_model():
    layers = OrderedDict(first=nn.Linear(WIDTH, WIDTH), gain=Gain(), last=nn.Linear(WIDTH, 1))
    return nn.Sequential(layers).cuda()


def batch_for(model, step):
    fault = FAULT if (step, RANK) == (BAD_STEP, BAD_RANK) else None
    model.gain.forward_factor = 100.0 if fault == "module" else 1.0
    model.gain.backward_factor = 1000.0 if fault == "gradient" else 1.0
    batch = torch.randn(16, WIDTH)
    batch[2] *= 300 if fault == "sample" else 1
    return batch.cuda()


def loss_of(output):
    return (output.float() - 1).square().mean()


def plain(model, optimizer, called=None, clip=clip_grad_norm_, offset=0):
    for step in range(1, STEPS + 1):
        loss = loss_of((called or model)(batch_for(model, step))) + offset
        optimizer.zero_grad()
        loss.backward()
        norm = clip(model.parameters(), 1.0)
        optimizer.step()
        yield loss, norm


def in_blocks(model, optimizer):
    """The model is the second of three blocks."""
    outer = nn.Module()
    outer.blocks = nn.Sequential(nn.Linear(WIDTH, WIDTH), model, nn.Linear(1, 1)).cuda()
    optimizer = torch.optim.SGD(outer.parameters(), 1e-4)
    for step in range(1, STEPS + 1):
        loss = loss_of(outer.blocks(batch_for(model, step)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss, 0


def negative(model, optimizer):
    return plain(model, optimizer, offset=-20)


def compiled_clip(model, optimizer):
    def clip(weights, largest):
        return compiled([*weights], largest)

    compiled = torch.compile(clip_grad_norm_, backend="eager")
    return plain(model, optimizer, clip=clip)


def replicated(model, optimizer):
    torch.distributed.init_process_group("nccl")
    yield from plain(model, optimizer, nn.parallel.DistributedDataParallel(model))
    torch.distributed.destroy_process_group()


def sharded(model, optimizer):
    from torch.distributed.fsdp import FullyShardedDataParallel

    torch.distributed.init_process_group("nccl")
    whole = FullyShardedDataParallel(model, use_orig_params=True)
    yield from plain(model, optimizer, whole, lambda _, largest: whole.clip_grad_norm_(largest))
    torch.distributed.destroy_process_group()


def accumulated(model, optimizer):
    """The last steps have many more batches, and so a much larger sum."""
    for step in range(1, STEPS + 1):
        optimizer.zero_grad()
        total = 0
        for index in range(BATCHES if step < STEPS - 1 else 8 * BATCHES):
            loss = loss_of(model(batch_for(model, step if index == 1 else 0)))
            loss.backward()
            total += loss.detach()
        norm = clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        yield total, norm


def scaled(model, optimizer):
    scaler = torch.amp.GradScaler(init_scale=2.0, growth_factor=64.0, growth_interval=23)
    for step in range(1, STEPS + 1):
        loss = loss_of(model(batch_for(model, step)))
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        norm = clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        yield loss, norm


def adversarial(model, optimizer):
    """Two losses of very different sizes take turns under one scaler. One has a penalty."""
    critic = nn.Linear(WIDTH, 1).cuda()
    of_critic = torch.optim.SGD(critic.parameters(), 1e-10)
    scaler = torch.amp.GradScaler(init_scale=2.0, growth_factor=64.0, growth_interval=23)
    for step in range(1, STEPS + 1):
        real = batch_for(model, 0).requires_grad_()
        (slope,) = torch.autograd.grad(critic(real).sum(), real, create_graph=True)
        critic_loss = 1e6 * slope.square().mean()
        of_critic.zero_grad()
        scaler.scale(critic_loss).backward()
        scaler.step(of_critic)
        yield critic_loss, 0
        loss = loss_of(model(batch_for(model, step)))
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        yield loss, 0


def zero(model, optimizer):
    import deepspeed

    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    deepspeed.init_distributed("nccl")
    config = {
        "train_micro_batch_size_per_gpu": 16,
        "fp16": {"enabled": True, "initial_scale_power": 1, "loss_scale_window": 12},
        "gradient_clipping": 1.0,
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 1000},
        "zero_allow_untested_optimizer": True,
    }
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)
    for step in range(1, STEPS + 1):
        loss = loss_of(engine(batch_for(model, step).half()))
        engine.backward(loss)
        engine.step()
        yield loss, engine.get_global_grad_norm()


def main():
    torch.cuda.set_device(RANK)
    torch.manual_seed(RANK)
    model = make_model()
    steps = [*globals()[LOOP](model, torch.optim.SGD(model.parameters(), 1e-4))]
    print(json.dumps([[loss.item(), float(norm)] for loss, norm in steps]))


main()
