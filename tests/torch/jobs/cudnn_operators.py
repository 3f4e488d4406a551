"""Runs operators on cuDNN and on the CPU, and prints each one's greatest relative difference."""

import json
import math
import sys
from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

HEADS = (2, 2, 16, 8)  # batch, heads, length, width
LENGTH = HEADS[2]
MASKED_KEYS = 3
IMAGES = (2, 4, 7, 6)
FILTERS = (6, 4, 3, 2)
OUTPUTS = (2, 6, 5, 5)


def attention(query, key, value, **options):
    backend = SDPBackend.CUDNN_ATTENTION if query.is_cuda else SDPBackend.MATH
    with sdpa_kernel(backend):
        return functional.scaled_dot_product_attention(query, key, value, **options)


def masked_attention(query, key, value):
    mask = query.new_zeros(1, 1, LENGTH, LENGTH)
    mask[..., -MASKED_KEYS:] = -math.inf
    return attention(query, key, value, attn_mask=mask)


@torch.no_grad()
def fused_convolution(images, filters, bias, residual=None):
    geometry = ((1, 1), (0, 0), (1, 1), 1)
    if not images.is_cuda:
        added = 0 if residual is None else 2 * residual
        return functional.relu(functional.conv2d(images, filters, bias) + added)
    if residual is None:
        return torch.cudnn_convolution_relu(images, filters, bias, *geometry)
    return torch.cudnn_convolution_add_relu(images, filters, residual, 2, bias, *geometry)


# The function, the type that cuDNN computes it in, and the shapes of its arguments.
OPERATORS = {
    "grouped": (
        partial(functional.conv2d, stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2),
        torch.float32,
        [IMAGES, (6, 2, 3, 2)],
    ),
    "transposed": (
        partial(functional.conv_transpose2d, stride=2),
        torch.float32,
        [OUTPUTS, FILTERS],
    ),
    "volume": (functional.conv3d, torch.float64, [(1, 2, 4, 3, 5), (3, 2, 2, 2, 3)]),
    "relu": (fused_convolution, torch.float32, [IMAGES, FILTERS, FILTERS[:1]]),
    "add_relu": (fused_convolution, torch.float32, [IMAGES, FILTERS, FILTERS[:1], OUTPUTS]),
    "causal_attention": (partial(attention, is_causal=True), torch.float16, [HEADS] * 3),
    "masked_attention": (masked_attention, torch.float16, [HEADS] * 3),
}


def result_and_gradients(function, arguments):
    arguments = [argument.detach().requires_grad_() for argument in arguments]
    result = function(*arguments)
    gradients = torch.autograd.grad(result, arguments, result) if result.requires_grad else []
    return torch.cat([tensor.detach().cpu().double().flatten() for tensor in (result, *gradients)])


def difference(function, dtype, shapes):
    arguments = [torch.randn(shape).to(dtype) for shape in shapes]
    expected = result_and_gradients(function, [argument.double() for argument in arguments])
    found = result_and_gradients(function, [argument.cuda() for argument in arguments])
    return ((found - expected).abs().max() / expected.abs().max()).item()


def main():
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    print(json.dumps({name: difference(*OPERATORS[name]) for name in sys.argv[1:] or OPERATORS}))


if __name__ == "__main__":
    main()
