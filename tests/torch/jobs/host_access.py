"""The host's use of pinned tensors, faulty or fixed. Prints what each case computed."""

import ctypes
import faulthandler
import json
import resource
import sys
import threading

import torch
from torch.utils.data import DataLoader, TensorDataset

FIXED = sys.argv[1] == "fixed"
STEPS = 3
SIZE = 256
# Above PyTorch's grain size several times over, so that every OpenMP thread gets a share.
SHARD = 1 << 17
THREADS = 4
# More queries than the simulator's latest schedule refuses.
POLLS = 20


def on_gpu(value, size=SIZE):
    tensor = torch.tensor([float(value)]).repeat(size).cuda()
    torch.cuda.synchronize()
    return tensor


def pinned(size=SIZE):
    return torch.zeros(size).pin_memory()


def wait_if_fixed():
    if FIXED:
        torch.cuda.current_stream().synchronize()


def read_at_once():
    loss = on_gpu(2).to("cpu", non_blocking=True)
    wait_if_fixed()
    return loss[0].item() == 2


def read_after_wrong_event():
    gradient, host, side = on_gpu(2), pinned(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        host.copy_(gradient, non_blocking=True)
    done = torch.cuda.Event()
    done.record(side if FIXED else torch.cuda.current_stream())
    done.synchronize()
    return float(host.numpy().sum())


def refill_during_upload():
    staging, batches = pinned(), []
    for step in range(STEPS):
        staging.fill_(step)
        batches.append(staging.to("cuda", non_blocking=True))
        wait_if_fixed()
    return [batch.cpu()[0].item() for batch in batches]


def read_after_the_pinned_allocator_polled():
    gradient, host = on_gpu(2), pinned()
    host.copy_(gradient, non_blocking=True)
    for _ in range(STEPS):
        torch.empty(SIZE, pin_memory=True).cuda(non_blocking=True)
    wait_if_fixed()
    return host[0].item()


def refill_after_the_device_allocator_polled():
    staging, side = pinned(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        batch = staging.cuda(non_blocking=True)
    for _ in range(STEPS):
        torch.empty(SIZE, device="cuda").record_stream(side)
    if FIXED:
        side.synchronize()
    staging.fill_(1)
    torch.cuda.synchronize()
    return batch.cpu()[0].item()


def loader_batch_changed_in_place():
    data = TensorDataset(torch.arange(float(2 * STEPS * SIZE)).view(-1, SIZE))
    firsts = []
    for (batch,) in DataLoader(data, batch_size=2, pin_memory=True, num_workers=1):
        firsts.append(batch.cuda(non_blocking=True))
        wait_if_fixed()
        batch.neg_()
    return [first.cpu()[0, 1].item() for first in firsts]


def offload():
    """Gradients go to slices of one pinned buffer, and the host updates the weights."""
    torch.set_num_threads(THREADS)
    odd = SHARD + 3
    weights, gradients, side = on_gpu(1, 2 * odd), pinned(2 * odd), torch.cuda.Stream()
    master = torch.ones(2 * odd).pin_memory()
    shards = [slice(0, odd), slice(odd, 2 * odd)]
    for _ in range(STEPS):
        arrivals = []
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for shard in shards:
                gradients[shard].copy_(weights[shard], non_blocking=True)
                arrivals.append(side.record_event())
        for index, shard in enumerate(shards):
            arrivals[index if FIXED else 0].synchronize()
            master[shard].sub_(gradients[shard], alpha=0.5)
            torch.cuda.current_stream().wait_event(arrivals[index])
            weights[shard].copy_(master[shard], non_blocking=True)
    return weights.cpu()[::odd].tolist()


def read_on_another_thread():
    host, seen = on_gpu(2).to("cpu", non_blocking=True), []
    wait_if_fixed()

    def log_loss():
        seen.append(host[0].item() == 2)

    logger = threading.Thread(target=log_loss)
    logger.start()
    logger.join()
    return seen


def healthy_loader():
    data = TensorDataset(torch.arange(float(8 * STEPS * SIZE)).view(-1, SIZE))
    batches, sums = [], []
    for workers in (0, 1):
        for (batch,) in DataLoader(data, batch_size=2, pin_memory=True, num_workers=workers):
            batches.append(batch.cuda(non_blocking=True))
            sums.append(batch.sum().item())
    return [batch.cpu().sum().item() for batch in batches] == sums


def healthy_reuse_of_pinned_blocks():
    """Nothing but the allocator's own queries tells that a block is free again."""
    source, addresses = on_gpu(2), []
    for step in range(4 * STEPS):
        for _ in range(POLLS):
            torch.empty(SIZE, pin_memory=True)
        block = torch.empty(SIZE, pin_memory=True) if step % 3 else pinned()
        assert block.fill_(step)[0].item() == step
        addresses.append(block.data_ptr())
        if step % 2:
            block.copy_(source, non_blocking=True)
        else:
            source.copy_(block, non_blocking=True)
        del block
    return len(set(addresses)) < len(addresses) / 2


def healthy_read_into_a_recycled_block():
    """A system call cannot fault, so the block's pages must be open by then."""
    host = on_gpu(2).to("cpu", non_blocking=True)
    address = host.data_ptr()
    host.to("cuda", non_blocking=True)
    size = host.numel()
    del host
    blocks = [torch.empty(size, pin_memory=True)]
    while blocks[-1].data_ptr() != address:
        blocks.append(torch.empty(size, pin_memory=True))
    with open("/dev/zero", "rb", buffering=0) as zeros:
        return zeros.readinto(blocks[-1].numpy()) == blocks[-1].nbytes


def healthy_polled_event():
    host = on_gpu(2).to("cpu", non_blocking=True)
    done = torch.cuda.current_stream().record_event()
    while not done.query():
        pass
    return host[0].item()


def crash():
    """With a fault handler that comes while a page is protected."""
    host = on_gpu(2).to("cpu", non_blocking=True)
    faulthandler.enable()
    host[0].item()
    print("raced", flush=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


CASES = [
    read_at_once,
    read_after_wrong_event,
    refill_during_upload,
    read_after_the_pinned_allocator_polled,
    refill_after_the_device_allocator_polled,
    loader_batch_changed_in_place,
    offload,
    read_on_another_thread,
    healthy_loader,
    healthy_reuse_of_pinned_blocks,
    healthy_read_into_a_recycled_block,
    healthy_polled_event,
]

if __name__ == "__main__":
    if "crash" not in sys.argv:
        faulthandler.enable()
    results = {}
    for case in [globals()[name] for name in sys.argv[2:]] or CASES:
        results[case.__name__] = case()
        torch.cuda.synchronize()
    print(json.dumps(results))
