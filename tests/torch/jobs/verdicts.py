"""One way for a job to meet a bad value. Usage: verdicts.py CASE faulty|fixed

The line that makes the value is marked with the case's name.
"""

import faulthandler
import math
import os
import resource
import signal
import sys

import torch
from torch import nn

WIDTH = 8
STEPS = 3
BAD_STEP = 2
IGNORED_LABEL = -100
FAILURE = 3
# Its square passes fp16's limit, and that of the second passes fp32's.
OUTLIER = 400
HUGE = 1e22
OPS_LATER = 300


def batch(dtype=torch.float32):
    return torch.randn(4, WIDTH).to("cuda", dtype)


def make_model(*middle):
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), *middle, nn.Linear(WIDTH, WIDTH)).cuda()
    return model, torch.optim.SGD(model.parameters(), lr=0.01)


def steps(faulty):
    """Whether each is the bad one."""
    return [faulty and step == BAD_STEP for step in range(1, STEPS + 1)]


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def share_of(count, is_bad):
    counts = torch.full((count,), 0.0 if is_bad else 2.0, device="cuda")
    return counts / counts  # share


class Root(nn.Module):
    shift = 1

    def forward(self, hidden):
        return (hidden.square() + self.shift).sqrt()  # root


def bad_output(faulty):
    model, _ = make_model(Root())
    model[1].shift = -100 if faulty else 1
    with torch.no_grad():
        return model(batch())


def skipped_loss(faulty):
    model, optimizer = make_model()
    for is_bad in steps(faulty):
        loss = (model(batch()) * share_of(WIDTH, is_bad)).mean()
        if loss.isfinite():
            descend(optimizer, loss)


def gradient_steps(faulty):
    model, optimizer = make_model()
    for is_bad in steps(faulty):
        optimizer.zero_grad()
        (model(batch()) * (not is_bad)).square().sum().sqrt().backward()  # gradient
        yield list(model.parameters()), optimizer


def skipped_gradients(faulty):
    for weights, optimizer in gradient_steps(faulty):
        if all([bool(weight.grad.isfinite().all()) for weight in weights]):
            optimizer.step()


def mended_gradients(faulty):
    for weights, optimizer in gradient_steps(faulty):
        for weight in weights:
            if not weight.grad.isfinite().all():
                weight.grad.nan_to_num_(0, 0, 0)
        optimizer.step()


def strict_clipping(faulty):
    for weights, optimizer in gradient_steps(faulty):
        nn.utils.clip_grad_norm_(weights, 1, error_if_nonfinite=True)
        optimizer.step()


def infinite_norm(faulty):
    model, optimizer = make_model()
    for is_bad in steps(faulty):
        optimizer.zero_grad()
        (model(batch()).sum() * (HUGE if is_bad else 1)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)  # norm
        optimizer.step()


def spoilt_statistics(faulty):
    """The variance overflows, and the batch is normalised to zero. The loss stays finite."""
    model = nn.BatchNorm1d(WIDTH).cuda()
    model(batch())
    model(batch() * (HUGE if faulty else 1))  # statistics


def validation_loss(faulty):
    model, optimizer = make_model()
    descend(optimizer, model(batch()).square().mean())
    with torch.no_grad():
        nn.functional.mse_loss(model(batch()) * share_of(WIDTH, faulty), batch()).item()


def predictions(faulty):
    bad_output(faulty).cpu()


def greedy_choice(faulty):
    bad_output(faulty).argmax(-1).tolist()


def best_few(faulty):
    bad_output(faulty).topk(2).indices.tolist()


def threshold(faulty):
    (bad_output(faulty) > 0).tolist()


def factorisation(faulty):
    """A library refuses the value, which the job never looked at."""
    held = share_of(WIDTH, faulty) * 2
    torch.cuda.synchronize()
    if faulty:
        raise ValueError(f"a tensor of shape {held.shape} was refused")


def checked_batch(faulty):
    data = torch.randn(4, WIDTH)
    data[1, 2] = torch.nan if faulty else 0
    if data.cuda().isnan().any():  # upload
        sys.exit(FAILURE)


def quick_exit(faulty):
    if share_of(WIDTH, faulty).isnan().any():
        os._exit(FAILURE)


def aborted(faulty):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if share_of(WIDTH, faulty).isnan().any():
        os.abort()


def aborted_with_faulthandler(faulty):
    faulthandler.enable()
    aborted(faulty)


def aborted_with_handler(faulty):
    batch()
    assert signal.signal(signal.SIGABRT, lambda *_: None) == signal.SIG_DFL
    aborted(faulty)


def aborted_before_collective(faulty):
    rank = int(os.environ["RANK"])
    torch.cuda.set_device(rank)
    torch.distributed.init_process_group("nccl")
    torch.distributed.all_reduce(batch())
    torch.cuda.synchronize()
    aborted(faulty and rank == 1)
    torch.distributed.all_reduce(batch())


def survived_abort_signal(faulty):
    signal.signal(signal.SIGABRT, lambda *_: None)
    metric(faulty)
    os.kill(os.getpid(), signal.SIGABRT)


def freed_scalar(faulty):
    """Only what is computed from the freed one goes unchecked."""
    weight = batch().requires_grad_()
    freed = weight.sum()
    loss = weight.sum() + share_of(WIDTH, faulty).sum()
    freed.data = torch.empty(1, device="cuda")
    loss.backward()


def loss_after_freed_scalar(faulty):
    weight = batch().requires_grad_()
    weight.sum().data = torch.empty(1, device="cuda")
    (weight.sum() + share_of(WIDTH, faulty).sum()).backward()


def reshaped_loss(faulty):
    loss = batch().requires_grad_().sum() + share_of(WIDTH, faulty).sum()
    loss.data = loss.data.view(1)
    loss.backward(torch.ones_like(loss))


def loss_freed_on_other_gpu(faulty):
    with torch.cuda.device(1):
        torch.cuda.set_stream(torch.cuda.Stream())
        loss = batch().requires_grad_().sum() + share_of(WIDTH, faulty).sum()
    loss.data = torch.empty(1, device=loss.device)
    torch.cuda.synchronize(loss.device)


def loss_freed_on_other_default_stream(faulty):
    with torch.cuda.device(1):
        loss = batch().requires_grad_().sum() + share_of(WIDTH, faulty).sum()
    loss.data = torch.empty(1, device=loss.device)
    torch.cuda.synchronize(loss.device)


def metric(faulty):
    share_of(WIDTH, faulty).cpu()


def metric_long_before_failure(faulty):
    metric(faulty)
    for _ in range(OPS_LATER):
        batch().neg_()
    sys.exit(FAILURE)


def squared_outlier(faulty):
    hidden = batch(torch.float16)
    hidden[1, 2] = OUTLIER
    mean = (hidden if faulty else hidden.float()).square().mean(-1, keepdim=True)  # square
    (hidden * mean.rsqrt()).cpu()


def sigmoid_by_hand(faulty):
    hidden = batch(torch.float16) - (OUTLIER if faulty else 0)
    (1 / (1 + (-hidden).exp())).cpu()  # exponential


def unlabelled_task(faulty, replace):
    model, optimizer = make_model()
    for is_bad in steps(faulty):
        logits = model(batch())
        labels = torch.full((4,), IGNORED_LABEL if is_bad else 1, device="cuda")
        extra = nn.functional.cross_entropy(logits, labels)  # task
        descend(optimizer, logits.square().mean() + replace(extra))


def replaced_task(faulty):
    unlabelled_task(faulty, torch.nan_to_num)


def dropped_task(faulty):
    unlabelled_task(faulty, lambda loss: 0 if loss.isnan() else loss)


def replaced_before_failure(faulty):
    share = share_of(WIDTH, faulty)
    if share.isnan().any():
        share.nan_to_num().cpu()
    sys.exit(FAILURE)


def missing_labels(faulty):
    model, optimizer = make_model()
    targets = torch.randn(4, WIDTH)
    targets[1, 2] = torch.nan if faulty else 0
    targets = targets.cuda()
    known = ~targets.isnan()
    descend(optimizer, nn.functional.mse_loss(model(batch())[known], targets[known]))
    targets.cpu()


def impossible_classes(faulty):
    """The logarithm of a probability of zero is sorted, tested and read."""
    with torch.no_grad():
        model, _ = make_model()
        prior = torch.arange(float(WIDTH)).cuda() + (not faulty)
        scores = model(batch()) + prior.log()  # prior
        scores.topk(2)
        scores.isinf().any().item()
        scores.cpu()


def overflow_before_failure(faulty):
    """A loss scaler's first step overflows, and the job then fails for a reason of its own."""
    model, optimizer = make_model()
    scaler = torch.amp.GradScaler(init_scale=2.0 ** (30 if faulty else 1))
    with torch.autocast("cuda", torch.float16):
        loss = model(batch()).float().square().mean()  # scaled
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1).item()
    scaler.step(optimizer)
    scaler.update()
    sys.exit(FAILURE)


def message_with_figures(faulty):
    output = bad_output(faulty)
    if not output.isfinite().all():
        raise ValueError(f"the others have a mean of {output.nansum().item()}")


def anomaly_mode(faulty):
    with torch.autograd.detect_anomaly():
        for _, optimizer in gradient_steps(faulty):
            optimizer.step()


def negative_overflow(faulty):
    hidden = batch(torch.float16)
    hidden[1, 2] = OUTLIER if faulty else 1
    assert (hidden * -hidden).isfinite().all()  # negative


def black_image(faulty):
    bad_output(faulty).clamp(0, 1).to(torch.uint8).cpu()


def skipped_beside_a_cache(faulty):
    """The first batch is dropped, and a table that it made serves the others."""
    model, optimizer = make_model()
    tables = []
    model[0].register_forward_hook(lambda *_: tables.append(batch().cos()))
    for step in range(STEPS):
        loss = (model(batch()) * tables[0] * share_of(WIDTH, faulty and step == 0)).mean()
        if not loss.isnan():
            descend(optimizer, loss)


def strict_clipping_with_scaler(faulty):
    model, optimizer = make_model()
    scaler = torch.amp.GradScaler(init_scale=2)
    loss = (model(batch()) * (not faulty)).square().sum().sqrt()  # scaled root
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1, error_if_nonfinite=True)


class Share(nn.Module):
    def forward(self, is_bad):
        return share_of(WIDTH, is_bad)


def metric_module(faulty):
    Share()(faulty).cpu()


def trust_ratio(faulty):
    model, _ = make_model()
    (model(batch()).sum() * (not faulty)).backward()
    (1 / model[0].weight.grad.norm()).item()  # ratio


def filtered_errors(faulty):
    model, _ = make_model(nn.Identity())
    model[1].register_forward_hook(lambda _, __, hidden: hidden * marks_first_row(faulty))
    with torch.no_grad():
        errors = model(batch())
    errors[~errors.isnan()].mean().item()


def marks_first_row(faulty):
    return (torch.arange(4.0).cuda()[:, None] + 1 - 2 * faulty).sqrt()  # first row


def cheapest_choice(faulty):
    model, _ = make_model()
    allowed = torch.arange(float(WIDTH)).cuda() + (not faulty)
    (model(batch()).exp() / allowed).argmin(-1).tolist()  # cost


def task_tested_on_the_host(faulty):
    unlabelled_task(faulty, lambda loss: 0 if math.isnan(loss.item()) else loss)


def benign_first(faulty):
    share_of(WIDTH, is_bad=True).nan_to_num()
    skipped_gradients(faulty)


def training_and_evaluation(faulty):
    model, optimizer = make_model(Root())
    model[1].shift = -100 if faulty else 1
    with torch.no_grad():
        model(batch()).cpu()
    descend(optimizer, model(batch()).mean())


torch.manual_seed(0)
globals()[sys.argv[1]](sys.argv[2] == "faulty")
torch.cuda.synchronize()
