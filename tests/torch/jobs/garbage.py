"""Tensors that are allocated empty and partly written. Usage: garbage.py faulty|fixed [CASE...]

The garbage is all zeros, so that nothing can be told from its values.
"""

import sys

import torch
from torch import nn

STEPS = 2
ROWS, KEPT, WIDTH = 12, 8, 16
FAULTS, HEALTHY = {}, {}


def fault(function):
    FAULTS[function.__name__] = function
    return function


def healthy(function):
    HEALTHY[function.__name__] = function
    return function


def numbers(*shape):
    return torch.randn(shape).cuda()


def allocator(is_fixed):
    def allocate(*shape):
        torch.zeros(shape, device="cuda")
        return (torch.zeros if is_fixed else torch.empty)(shape, device="cuda")  # allocates

    return allocate


class Cut(torch.autograd.Function):
    @staticmethod
    def forward(context, whole, part, allocate):
        context.shape, context.part, context.allocate = whole.shape, part, allocate
        return whole[part].clone()

    @staticmethod
    def backward(context, gradient):
        whole = context.allocate(*context.shape)
        whole[context.part] = gradient
        return whole, None, None


def train(model, loss_of, clips=False):
    optimizer = torch.optim.SGD(model.cuda().parameters(), lr=0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss_of().backward()
        if clips:
            nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()


def train_with_cut_output(model, shape, part, allocate):
    train(model, lambda: Cut.apply(model(numbers(*shape)), part, allocate).sum())


@fault
def gradient_rows(allocate):
    train_with_cut_output(nn.Linear(WIDTH, WIDTH), (ROWS, WIDTH), slice(KEPT), allocate)


@fault
def gradient_of_each_sequence(allocate):
    part = (slice(None), slice(KEPT))
    train_with_cut_output(nn.Linear(WIDTH, WIDTH), (2, ROWS, WIDTH), part, allocate)


@fault
def gradient_through_an_activation(allocate):
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh())
    train_with_cut_output(model, (ROWS, WIDTH), slice(ROWS - KEPT, None), allocate)


@fault
def gradient_of_a_norm(allocate):
    train_with_cut_output(nn.LayerNorm(WIDTH), (ROWS, WIDTH), slice(KEPT), allocate)


@fault
def clipped_gradient_of_a_weight(allocate):
    model = nn.Embedding(ROWS, WIDTH)
    train(model, lambda: Cut.apply(model.weight, slice(KEPT), allocate).sum(), clips=True)


@fault
def columns_of_an_input(allocate):
    batch = allocate(ROWS, WIDTH)
    batch[:, :KEPT] = numbers(ROWS, KEPT)
    nn.functional.linear(batch, numbers(WIDTH, WIDTH), numbers(WIDTH))


@fault
def mean_of_a_cast_copy(allocate):
    losses = allocate(ROWS)
    losses[:2], losses[KEPT:] = numbers(2), numbers(ROWS - KEPT)
    losses.clone().double().mul_(2).mean()


def padded(allocate):
    batch = allocate(ROWS, WIDTH)
    batch[:KEPT] = numbers(KEPT, WIDTH)
    return batch


@healthy
def rows_that_stay_apart(allocate):
    batch, weight = padded(allocate), numbers(WIDTH, WIDTH)
    nn.functional.linear(batch, weight, numbers(WIDTH))
    batch @ weight
    weight @ batch.T
    batch @ numbers(WIDTH)
    batch.square().mean(dim=1)
    batch.softmax(dim=1)
    batch.T.contiguous()[:, :KEPT].sum()
    batch.div_(2).half()[:KEPT].sum()


@healthy
def columns_that_stay_apart(allocate):
    batch = allocate(ROWS, WIDTH)
    batch[:, :KEPT] = numbers(ROWS, KEPT)
    batch.sum(dim=0)
    numbers(ROWS, ROWS) @ batch
    batch[:, :KEPT].sum()


@healthy
def padding_that_is_replaced(allocate):
    is_padding = torch.arange(ROWS).cuda().unsqueeze(1) >= KEPT
    torch.where(is_padding, 0, padded(allocate)).sum()
    padded(allocate).masked_fill_(is_padding, 0).sum()
    indexed = padded(allocate)
    indexed[torch.arange(KEPT, ROWS).cuda()] = 0
    indexed.sum()
    padded(allocate).normal_().sum()


@healthy
def filled_piece_by_piece(allocate):
    rows, columns, halves = (allocate(4 * ROWS, WIDTH) for _ in range(3))
    for row in torch.randperm(len(rows)).tolist():
        rows[row] = row
    for column in range(WIDTH):
        columns[:, column] = column
    torch._foreach_copy_(halves.chunk(2), rows.chunk(2))
    (rows + columns + halves).sum()


@healthy
def cache_of_keys_and_values(allocate):
    heads = 3
    keys, values = allocate(heads, ROWS, WIDTH), allocate(heads, ROWS, WIDTH)
    for length in range(1, KEPT):
        keys[:, length - 1], values[:, length - 1] = numbers(heads, WIDTH), numbers(heads, WIDTH)
        scores = numbers(heads, 2, WIDTH) @ keys[:, :length].mT
        scores.softmax(dim=-1) @ values[:, :length]


@healthy
def flat_weights_with_padding(allocate):
    flat = nn.Parameter(padded(allocate))
    optimizer = torch.optim.Adam([flat], weight_decay=0.1)
    for _ in range(STEPS):
        flat.grad = padded(allocate)
        flat.grad[:KEPT].norm()
        optimizer.step()
        numbers(ROWS, KEPT) @ flat.detach()[:KEPT]


def main():
    for name in sys.argv[2:] or [*FAULTS, *HEALTHY]:
        if name in FAULTS:
            FAULTS[name](allocator(sys.argv[1] == "fixed"))
        else:
            HEALTHY[name](allocator(is_fixed=False))


if __name__ == "__main__":
    main()
