"""Weights go bad in the last step, with no loss after. Usage: last_weights.py CASE [STEPS]"""

import ctypes
import io
import os
import sys

import torch


def train(steps=3, last_epsilon=0.0):
    """An input that is always zero has no gradient, and Adam divides that by its epsilon."""
    model = torch.nn.Linear(4, 2).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    batch = torch.tensor([[1.0, 2.0, 0.0, 3.0]]).cuda()
    for step in range(1, int(steps) + 1):
        optimizer.zero_grad()
        model(batch).square().sum().backward()
        if step == int(steps):
            optimizer.param_groups[0]["eps"] = last_epsilon
        optimizer.step()
    return model, optimizer


def exits(steps):
    return train(steps)


def frees():
    train()
    return torch.zeros(2, 4, device="cuda")


def saves_and_dies():
    model, _optimizer = train()
    torch.save(model.state_dict(), io.BytesIO())
    os._exit(0)


def healthy():
    model, optimizer = train(last_epsilon=1e-8)
    torch.save(model.bias, io.BytesIO())
    return model, optimizer


def moves():
    """The weights' memory is reused, and the look must not take that for them."""
    model, optimizer = train(last_epsilon=1e-8)
    for weight in model.parameters():
        weight.data = weight.data.double()
    return optimizer, [torch.full((8,), torch.nan, device="cuda") for _ in range(8)]


def gets_stuck():
    """The stream waits for a flag that nobody sets."""
    kept = train(last_epsilon=1e-8), torch.zeros(1, dtype=torch.int32, device="cuda")
    wait = ctypes.CDLL("libcuda.so.1").cuStreamWaitValue32_v2
    assert wait(None, ctypes.c_uint64(kept[1].data_ptr()), 1, 0) == 0
    return kept


kept = globals()[sys.argv[1]](*sys.argv[2:])
