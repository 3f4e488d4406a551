"""Small PyTorch patterns, each faulty or fixed. Usage: patterns.py faulty|fixed [NAME]...

Findings are matched to patterns by function name, so one process can run many.
"""

import sys
import threading
import time

import torch
import torch.nn.functional as F

SIZE = 64
RACES = []
BAD_VALUES = []
HEALTHY = []


def listed_in(patterns):
    return lambda function: patterns.append(function) or function


def matrix(dtype=torch.float32):
    return torch.randn(SIZE, SIZE).to(dtype).cuda()


def on_side_stream(work, waits):
    """Runs `work` on another stream, after the current one only if it `waits`."""
    side = torch.cuda.Stream()
    if waits:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        result = work()
    torch.cuda.synchronize()
    return result


def race_with_copy(read, fixed):
    source, target = matrix(), matrix()
    torch.cuda.synchronize()
    target.copy_(source)
    on_side_stream(lambda: read(target), waits=fixed)


@listed_in(RACES)
def elementwise_read(fixed):
    race_with_copy(lambda tensor: tensor.t()[::2] * 2, fixed)


@listed_in(RACES)
def reduction_read(fixed):
    race_with_copy(lambda tensor: tensor.sum(0), fixed)


@listed_in(RACES)
def gemm_read(fixed):
    race_with_copy(lambda tensor: tensor @ tensor, fixed)


@listed_in(RACES)
def linear_bias_read(fixed):
    weight = matrix()
    race_with_copy(lambda tensor: F.linear(weight, weight, tensor[1]), fixed)


@listed_in(RACES)
def strided_cat_read(fixed):
    other = matrix()
    race_with_copy(lambda tensor: torch.cat([other, tensor[:, 1:4]], dim=1), fixed)


@listed_in(RACES)
def dropout_read(fixed):
    race_with_copy(lambda tensor: F.dropout(tensor, 0.5), fixed)


@listed_in(RACES)
def foreach_read(fixed):
    other = matrix()
    race_with_copy(lambda tensor: torch._foreach_mul([other, tensor], 2.0), fixed)


@listed_in(RACES)
def split_copy_read(fixed):
    parts = [torch.empty(SIZE, width, device="cuda") for width in (1, SIZE - 1)]
    race_with_copy(
        lambda tensor: torch.split_with_sizes_copy(tensor, [1, SIZE - 1], 1, out=parts), fixed
    )


@listed_in(RACES)
def chunk_cat_read(fixed):
    other = matrix()
    race_with_copy(lambda tensor: torch._chunk_cat([other, tensor[1:]], 0, 2), fixed)


@listed_in(RACES)
def read_after_the_allocator_polled(fixed):
    source, target = matrix(), matrix()
    scratch = on_side_stream(matrix, waits=False)
    target.copy_(source)
    # Freeing this records an event behind the copy, which the next allocation polls.
    scratch.record_stream(torch.cuda.current_stream())
    del scratch
    time.sleep(0.1)
    on_side_stream(lambda: target * 2, waits=fixed)


@listed_in(RACES)
def reuse_without_record_stream(fixed):
    side = torch.cuda.Stream()
    tensor = torch.ones(3 * SIZE, SIZE, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total = tensor.sum()
    if fixed:
        tensor.record_stream(side)
    del tensor
    torch.zeros(3 * SIZE, SIZE, device="cuda")
    torch.cuda.synchronize()
    return total


def train_on(make_loss):
    weight = matrix().requires_grad_()
    optimizer = torch.optim.SGD([weight], lr=0.1)
    make_loss(weight).backward()
    optimizer.step()
    torch.cuda.synchronize()


@listed_in(BAD_VALUES)
def gemm_overflow(fixed):
    def loss(weight):
        large = (weight * 200).to(torch.bfloat16 if fixed else torch.float16)
        return (large @ large).float().mean()

    train_on(loss)


@listed_in(BAD_VALUES)
def cast_overflow(fixed):
    train_on(lambda weight: (weight * (1 if fixed else 1e6)).half().float().sum())


@listed_in(BAD_VALUES)
def fully_masked_row(fixed):
    mask = torch.ones(SIZE, SIZE, dtype=torch.bool).triu(1 if fixed else 0).cuda()
    train_on(lambda weight: weight.masked_fill(mask, -torch.inf).softmax(-1).square().sum())


@listed_in(BAD_VALUES)
def nan_in_batch(fixed):
    batch = torch.ones(SIZE, SIZE)
    batch[3, 5] = 0 if fixed else torch.nan
    train_on(lambda weight: (batch.cuda() @ weight).sum())


@listed_in(BAD_VALUES)
def nan_after_slices_overwrote_a_poisoned_buffer(fixed):
    buffer = torch.full((SIZE, SIZE), torch.nan, device="cuda")
    buffer[:, : SIZE // 2] = 1
    buffer[:, SIZE // 2 :] = 1 if fixed else -1
    train_on(lambda weight: (buffer.sqrt() * weight).sum())


@listed_in(BAD_VALUES)
def scatter_add_overflow(fixed):
    index = torch.zeros(SIZE, dtype=torch.long).cuda()
    terms = torch.full((SIZE,), 1.0 if fixed else 2000.0, dtype=torch.float16).cuda()
    total = torch.zeros(SIZE, dtype=torch.float16, device="cuda").scatter_add_(0, index, terms)
    train_on(lambda weight: (weight.abs() * total).sum())


@listed_in(BAD_VALUES)
def nan_put_into_a_staging_buffer(fixed):
    staging = torch.empty(SIZE, SIZE).pin_memory()
    staging.copy_(matrix() * 2)
    staging[0, 0] = 0 if fixed else torch.nan
    train_on(lambda weight: (staging.cuda() * weight).sum())


@listed_in(HEALTHY)
def staging_buffer_that_the_host_repairs():
    staging = torch.empty(SIZE, SIZE).pin_memory()
    staging.copy_(matrix() / 0)
    staging.fill_(1.0)
    weight = torch.nn.Parameter(staging.cuda())
    torch.optim.SGD([weight], lr=0.1).step()


@listed_in(HEALTHY)
def column_slices_on_two_streams():
    tensor = matrix()
    torch.cuda.synchronize()
    tensor[:, : SIZE // 2].mul_(2)
    on_side_stream(lambda: tensor[:, SIZE // 2 :].add_(1), waits=False)
    tensor[::2].mul_(2)
    on_side_stream(lambda: tensor[1::2].add_(1), waits=False)


@listed_in(HEALTHY)
def cat_into_slices_on_two_streams():
    part, whole = matrix(), torch.empty(4 * SIZE, SIZE, device="cuda")
    torch.cuda.synchronize()
    torch.cat([part, part], out=whole[: 2 * SIZE])
    on_side_stream(lambda: torch.cat([part, part], out=whole[2 * SIZE :]), waits=False)


@listed_in(HEALTHY)
def order_through_a_polled_event():
    def poll(event):
        while not event.query():
            pass

    for event in torch.cuda.Event(), torch.Event("cuda"):
        source, target = matrix(), matrix()
        target.copy_(source)
        event.record()
        del source
        poller = threading.Thread(target=poll, args=[event])
        poller.start()
        poller.join()
        on_side_stream(target.neg, waits=False)


@listed_in(HEALTHY)
def two_readers():
    tensor, indices = matrix(), torch.arange(SIZE).cuda()
    torch.cuda.synchronize()

    def read():
        return tensor.softmax(-1), F.embedding(indices, tensor), F.layer_norm(tensor, [SIZE])

    read()
    on_side_stream(read, waits=False)


@listed_in(HEALTHY)
def mask_that_overflows_to_minus_inf():
    lowest = torch.finfo(torch.float16).min
    mask = torch.full((SIZE, SIZE), lowest, dtype=torch.float16).triu(1).cuda()
    train_on(lambda weight: (weight.half() - 32 + mask).softmax(-1).float().square().sum())


@listed_in(HEALTHY)
def labels_and_views_of_another_type():
    labels = torch.full((SIZE,), -100, dtype=torch.int32, device="cuda")
    floats = torch.zeros(SIZE, device="cuda")
    floats.view(torch.int32).copy_(labels + 0)
    torch.cat([floats.view(torch.int32), labels]).cpu()
    torch.empty(0, device="cuda").add_(1)


@listed_in(HEALTHY)
def deterministic_mode():
    torch.use_deterministic_algorithms(True, warn_only=True)
    padded = torch.empty(SIZE + 1, SIZE, device="cuda")
    padded[:SIZE] = 1
    train_on(lambda weight: ((padded / 2)[:SIZE] * weight).sum())
    torch.use_deterministic_algorithms(False)


@listed_in(HEALTHY)
def loss_scaler_that_skips_steps():
    weight = matrix().requires_grad_()
    optimizer = torch.optim.AdamW([weight])
    scaler = torch.amp.GradScaler(init_scale=2.0**18, backoff_factor=2.0**-6)
    for _ in range(4):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            loss = (weight @ weight).float().sum()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_([weight], 1.0).item()
        scaler.step(optimizer)
        scaler.update()
    assert 0 < optimizer.state[weight]["step"] < 4, "some steps should be skipped and some taken"


def main():
    form, *names = sys.argv[1:]
    torch.manual_seed(0)
    for pattern in RACES + BAD_VALUES:
        if not names or pattern.__name__ in names:
            pattern(form == "fixed")
    for pattern in HEALTHY:
        if form == "fixed" and (not names or pattern.__name__ in names):
            pattern()


if __name__ == "__main__":
    main()
