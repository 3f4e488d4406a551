"""Kernels that assert. Usage: asserts.py WAY [fixed]"""

import sys

import torch
from torch import nn

IS_FIXED = "fixed" in sys.argv


def look_up(table, tokens):
    return table[tokens]


def bad_token():
    table = torch.ones(5, 3).cuda()
    tokens = torch.tensor([0, 4 if IS_FIXED else 5]).cuda()
    return look_up(table.exp(), tokens).sin().cos().sum().item()


def beside_a_stream():
    """Later ops use all the same buffers, so the history of accesses forgets the first."""
    table, rows, other = (torch.ones(2, 3).cuda() for _ in range(3))
    tokens = torch.tensor([0, 1 if IS_FIXED else 5]).cuda()
    with torch.cuda.stream(torch.cuda.Stream()):
        other.neg_()
    torch.index_select(table, 0, tokens, out=rows)
    for tensor in table, rows, tokens:
        tensor.zero_()
    torch.cuda.synchronize()


def in_a_graph():
    table, tokens = torch.ones(5, 3).cuda(), torch.tensor([0, 4]).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rows = look_up(table.exp(), tokens).sin()
    graph.replay()
    tokens.fill_(5)
    graph.replay()
    return rows.sum().item()


def nan_probability():
    scores = nn.Linear(3, 3).cuda()(torch.ones(2, 3).cuda())
    chances = (scores * 0 / int(IS_FIXED)).sigmoid()
    return nn.functional.binary_cross_entropy(chances, torch.ones_like(chances)).item()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
