"""A Triton kernel takes the root of a negative number, into a buffer that has been used before."""

import torch
import triton
import triton.language as tl

ELEMENTS = 100
BLOCK = 128


@triton.jit
def root(source, target, total, count, block: tl.constexpr):
    offsets = tl.arange(0, block)
    values = tl.load(source + offsets, offsets < count, other=0)
    tl.store(target + offsets, tl.sqrt(values), offsets < count)
    tl.atomic_add(total, tl.sum(values))


source = torch.full((ELEMENTS,), -1.0, device="cuda")
target = torch.zeros_like(source)
total = torch.zeros(1, device="cuda")
root[(1,)](source, target, total, ELEMENTS, BLOCK)
weight = torch.ones(ELEMENTS, device="cuda", requires_grad=True)
(weight * target).sum().backward()
torch.cuda.synchronize()
