"""Less common ways to train, healthy or with one fault. Usage: idioms.py CASE."""

import sys

import torch
from faults import BAD_STEP, BATCH, WIDTH, Apply, make_model, plain_batch, root_at_zero, train
from torch import nn


def negative_log(hidden, step):
    return (-hidden.abs()).log()


def vector_products():
    model = make_model(lambda hidden, step: hidden * torch.dot(hidden[0], hidden[1]))
    nn.utils.spectral_norm(model.first)
    train(model)
    row = torch.ones(WIDTH, device="cuda")
    torch.addr(torch.empty(WIDTH, WIDTH, device="cuda"), row, row, beta=0).sum().item()


def overflow_in_a_vector_product():
    large = torch.full((WIDTH,), 3e38, device="cuda")
    train(make_model(lambda hidden, step: hidden * ((hidden.abs() + 1) @ large)[:, None]))


def gradient_penalty():
    model = make_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    first_scale = 2.0**20
    scaler = torch.amp.GradScaler(init_scale=first_scale, backoff_factor=2.0**-4)
    for _ in range(4):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            loss = model(plain_batch(0).cuda()).float().square().mean()
        gradients = torch.autograd.grad(scaler.scale(loss), model.parameters(), create_graph=True)
        loss = loss + sum((gradient / scaler.get_scale()).square().sum() for gradient in gradients)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() < first_scale and loss.isfinite()


def logits_from_a_prior():
    prior = torch.ones(WIDTH, device="cuda")
    prior[0] = 0
    logits = nn.Parameter(prior.log())
    model = make_model(lambda hidden, step: (hidden + logits).softmax(-1))
    train(model, optimizer=torch.optim.SGD([logits, *model.parameters()], lr=1e-3))


def overflow_beside_an_overflowed_mask():
    lowest = torch.zeros(BATCH, WIDTH, dtype=torch.half, device="cuda")
    lowest[:, 0] = torch.finfo(torch.half).min
    mask = lowest - 20

    def attend(hidden, step):
        scores = hidden.half().abs() * (1e6 if step == BAD_STEP else 1)  # scores
        return (scores + mask).softmax(-1).float()

    train(make_model(attend))


def two_scalers():
    stuck = make_model(root_at_zero)
    stuck.block.odd.step = BAD_STEP
    players = [
        (model, torch.optim.SGD(model.parameters(), lr=1e-3), torch.amp.GradScaler(init_scale=4.0))
        for model in (stuck, make_model())
    ]
    for _ in range(6):
        for model, optimizer, scaler in players:
            optimizer.zero_grad()
            scaler.scale(model(plain_batch(0).cuda()).mean()).backward()
            scaler.step(optimizer)
            scaler.update()


def loss_in_a_closure():
    model = make_model()

    def closure():
        negative_log(model(plain_batch(0).cuda()), 0).mean().backward()

    torch.optim.SGD(model.parameters(), lr=1e-3).step(closure)


def optimizer_in_the_backward_pass():
    model = make_model(root_at_zero)
    optimizers = {weight: torch.optim.SGD([weight], lr=1e-3) for weight in model.parameters()}
    for weight in optimizers:
        weight.register_post_accumulate_grad_hook(lambda ready: optimizers[ready].step())
    for step in range(1, BAD_STEP + 1):
        model.block.odd.step = step
        model(plain_batch(step).cuda()).mean().backward()


def sliced_sequential():
    model = make_model(negative_log)
    block = model.block
    block.forward = lambda hidden: block[1:](block[:1](hidden))
    train(model)


def part_before_the_whole():
    model = make_model(negative_log)
    model.block.mix(plain_batch(0).cuda())
    model.block(plain_batch(0).cuda())
    train(model)


def functional_call():
    model = make_model(negative_log)
    weights = {name: weight.detach() for name, weight in model.named_parameters()}
    inputs = plain_batch(0).cuda()
    loss = torch.func.grad_and_value(
        lambda given: torch.func.functional_call(model, given, inputs).mean()
    )(weights)[1]
    loss.item()


def two_faulty_branches():
    branches = nn.ModuleDict(
        {name: nn.Sequential(nn.Linear(WIDTH, 1), Apply(root_at_zero)) for name in ("one", "two")}
    )
    branches.forward = lambda inputs: branches["one"](inputs) + branches["two"](inputs)
    for branch in branches.values():
        branch[1].step = BAD_STEP
    optimizer = torch.optim.SGD(branches.cuda().parameters(), lr=1e-3)
    branches(plain_batch(0).cuda()).mean().backward()
    optimizer.step()


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
