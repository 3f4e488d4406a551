"""One rank of the further bugs that "make sanitizer" runs. Usage: compared.py faulty|fixed NAME"""

import os
import sys

import torch
import torch.distributed as dist
from patterns import on_side_stream

SIZE = 256


def ones(size=SIZE):
    tensor = torch.ones(size, device="cuda")
    torch.cuda.synchronize()
    return tensor


def shard_gathered_too_early(fixed):
    shard, whole = ones(), ones(SIZE * dist.get_world_size())
    secondary = torch.empty_like(shard)
    secondary.copy_(shard)
    on_side_stream(lambda: dist.all_gather_into_tensor(whole, secondary), waits=fixed)


def sum_read_before_wait(fixed):
    gradient = ones()
    work = dist.all_reduce(gradient, async_op=True)
    if fixed:
        work.wait()
    gradient.sum()
    work.wait()
    torch.cuda.synchronize()


def copy_ranked_too_early(fixed):
    """The guard does not know the kernels of topk, which take their tensors in structs."""
    source, target = ones(), ones()
    target.copy_(source)
    on_side_stream(lambda: target.topk(1), waits=fixed)


CASES = {
    case.__name__: case
    for case in [shard_gathered_too_early, sum_read_before_wait, copy_ranked_too_early]
}


def main():
    form, name = sys.argv[1:]
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    CASES[name](form == "fixed")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
