"""Fused kernels on good and bad values. The argument names a case, and the last line is JSON."""

import json
import math
import sys

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

SHAPE = (2, 2, 20, 16)


def attend(inputs, mask):
    options = {"is_causal": True} if mask is None else {"attn_mask": mask.to(inputs[0])}
    output = functional.scaled_dot_product_attention(*inputs, **options)
    output.float().square().sum().backward()
    return [output.detach(), *(each.grad for each in inputs)]


def attention_error(backend, dtype, mask):
    """The largest difference from the CPU, over the largest element."""
    on_cpu = [torch.randn(SHAPE).to(dtype).float().requires_grad_() for _ in range(3)]
    on_gpu = [each.detach().to("cuda", dtype).requires_grad_() for each in on_cpu]
    with sdpa_kernel(backend):
        results = attend(on_gpu, mask)
    pairs = zip(attend(on_cpu, mask), results, strict=True)
    return max(((want - got.cpu()).abs().max() / want.abs().max()).item() for want, got in pairs)


def healthy_attention():
    mask = torch.full((SHAPE[2], SHAPE[2]), -math.inf).triu(1)
    return {
        "flash": attention_error(SDPBackend.FLASH_ATTENTION, torch.float16, None),
        "efficient": attention_error(SDPBackend.EFFICIENT_ATTENTION, torch.float16, mask),
        "efficient fp32": attention_error(SDPBackend.EFFICIENT_ATTENTION, torch.float32, mask),
    }


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, device="cuda", dtype=dtype, requires_grad=True)


def faults():
    """Each makes a NaN of finite inputs, and lets it reach a loss or the weights."""
    weight = ones(8)
    weight.grad = torch.zeros_like(weight)
    torch.optim.AdamW([weight], eps=0, fused=True).step()

    functional.layer_norm(ones(4, 8), (8,), eps=0).sum().backward()
    functional.rms_norm(ones(4, 8) - 1, (8,), eps=0).sum().backward()

    huge = ones(*SHAPE, dtype=torch.bfloat16) * 1e30
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        functional.scaled_dot_product_attention(huge, huge, huge).sum().backward()
    torch.cuda.synchronize()


torch.manual_seed(0)
print(json.dumps({"healthy_attention": healthy_attention, "faults": faults}[sys.argv[1]]()))
