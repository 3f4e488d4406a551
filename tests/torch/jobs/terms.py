"""Faults whose sample, step or arithmetic is known. Usage: terms.py CASE [ARGUMENT]"""

import sys

import libguard
import torch
from torch import nn
from torch.utils.data import DataLoader

BATCH, LENGTH, WIDTH = 8, 10, 24
SAMPLE, TOKEN = 5, 7
BAD_STEP = 2


class Net(nn.Module):
    def __init__(self, inner=lambda hidden: hidden):
        super().__init__()
        self.project = nn.Linear(WIDTH, WIDTH, bias=False)
        self.inner = inner

    def forward(self, batch):
        hidden = self.project(self.inner(batch))
        return hidden / hidden.norm(dim=-1, keepdim=True)


def train(model, batches, parts=1, prepare=lambda batch: batch.cuda()):
    optimizer = torch.optim.SGD(model.cuda().parameters(), lr=0)
    for number, batch in enumerate(batches, 1):
        model(prepare(batch)).float().square().mean().backward()
        if number % parts == 0:
            optimizer.step()
            optimizer.zero_grad()
    torch.cuda.synchronize()


def batches_with(number, *places, batch=BATCH, length=LENGTH):
    batches = torch.randn(BAD_STEP, batch, length, WIDTH)
    for place in places or [(SAMPLE, TOKEN)]:
        batches[-1][place] = number
    return batches


def zero_vector():
    train(Net(), batches_with(0))


def nan_in_data():
    train(Net(), batches_with(torch.nan, (SAMPLE, TOKEN, 3)))


def several_samples():
    train(Net(), batches_with(0, (1, 2), (3, 9), (4, 0), (6, 2)))


def many_samples():
    train(Net(), batches_with(0, *[(sample, 1) for sample in range(1, 40, 2)], batch=40))


def slice_of_resident_data():
    data = batches_with(0).flatten(0, 1).cuda()
    train(Net(), data.split(BATCH))


def folded_by_linear():
    """The third of four micro-batches overflows."""
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2)).half()
    batches = torch.randn(BAD_STEP, 4, BATCH, LENGTH, WIDTH).half()
    batches[-1, 2, SAMPLE, TOKEN] = 6e4 * model[0].weight[0].detach().sign()
    train(model, batches.flatten(0, 1), parts=4)


def turn(batch):
    return batch.transpose(0, 1).contiguous()


def turned_inside():
    train(Net(turn), batches_with(0))


def turned_inside_and_square():
    train(Net(turn), batches_with(0, length=BATCH))


def turned_inside_and_folded():
    train(Net(turn).half(), batches_with(6e4 * torch.ones(WIDTH)).half())


def with_sequence_first_module():
    model = Net()
    model.attention = nn.MultiheadAttention(2, 1)
    return model


def sequence_first():
    train(with_sequence_first_module(), map(turn, batches_with(0)))


def sequence_first_from_loader():
    loader = DataLoader(batches_with(0).flatten(0, 1), batch_size=BATCH)
    train(with_sequence_first_module(), loader, prepare=lambda batch: turn(batch.cuda()))


def sequence_first_with_no_sign_but_its_loader():
    loader = DataLoader(batches_with(0).flatten(0, 1), batch_size=BATCH)
    train(Net(), loader, prepare=lambda batch: turn(batch.cuda()))


def sequence_first_with_no_sign():
    train(Net(), map(turn, batches_with(0)))


def batch_first_from_loader():
    train(Net(), DataLoader(batches_with(0).flatten(0, 1), batch_size=BATCH))


def rows_in_another_order():
    order = torch.arange(BATCH * LENGTH).flip(0).cuda()
    train(Net(lambda batch: (batch * 1).flatten(0, 1)[order]), batches_with(0))


class InChunks(Net):
    def forward(self, batch):
        return torch.cat([Net.forward(self, part) for part in batch.chunk(2, dim=1)], dim=1)


def in_chunks():
    train(InChunks(), batches_with(0))


def dead_feature():
    """There are as many features as samples, and no sample is at fault."""
    model = Net(lambda batch: batch * batch.std((0, 1)).reciprocal())
    train(model, batches_with(0, (..., 3), batch=WIDTH))


def figure_for_each_sample():
    model = Net(lambda batch: batch * batch.std((1, 2)).reciprocal()[:, None, None])
    train(model, batches_with(0, SAMPLE))


def beside_a_mask():
    """Sample 0 is padded, and only one row of another is masked in full."""
    hidden = torch.zeros(BATCH, LENGTH, WIDTH, dtype=torch.bool)
    hidden[0, :, -1] = hidden[SAMPLE, TOKEN] = True
    hidden = hidden.cuda()
    model = Net(lambda batch: (batch * 1).masked_fill(hidden, -torch.inf).log_softmax(-1))
    train(model, batches_with(1))


def weight_that_was_cast():
    model = Net()
    with torch.no_grad():
        model.project.weight[[3, 11, 20], 1] = torch.nan
    train(model.cuda().half(), batches_with(1).half())


def take_turns(period):
    """The second optimizer steps in every iteration, or in every few. The fifth has the fault."""
    maker, critic = nn.Linear(WIDTH, WIDTH).cuda(), nn.Linear(WIDTH, 1).cuda()
    first, second = (torch.optim.SGD(part.parameters(), lr=0) for part in (critic, maker))
    for iteration in range(1, 6):
        noise = torch.randn(BATCH, WIDTH).cuda()
        critic(maker(noise)).mean().backward()
        first.step()
        if (iteration - 1) % int(period) == 0:
            critic(maker(noise.log() if iteration == 5 else noise)).mean().backward()
            second.step()


def one_model_after_another():
    train(Net(), batches_with(1))
    train(Net(), batches_with(0))


def numbered_by_hand(*numbers):
    """The last step has the fault."""
    model = Net().cuda()
    for place, number in enumerate(numbers, 1):
        libguard.step(int(number) if number.isdigit() else number)
        train(model, batches_with(place < len(numbers))[-1:])


def arithmetic():
    """Prints the name of each step's case."""
    ones = torch.ones(4, device="cuda")
    zeros = ones * 0
    mask = ones.masked_fill(ones > 0, -torch.inf)  # mask
    labels = torch.full((1,), -100, device="cuda")
    cases = {
        "one_by_zero": lambda: ones / zeros,
        "reciprocal": lambda: 1 / zeros,
        "rsqrt": lambda: zeros.rsqrt(),
        "zero_by_zero": lambda: zeros / zeros,
        "by_python_zero": lambda: (ones * 3).sum() / 0,
        "halves_by_python_zero": lambda: ones.half().div_(0.0),
        "doubles_by_python_zero": lambda: ones.double() / -0.0,
        "strided_by_python_zero": lambda: ones[::2] / 0,
        "list_by_python_zero": lambda: torch._foreach_div([ones], 0)[0],
        "all_by_tiny_constant": lambda: ones * 1e30 / 1e-30,
        "tiny_divisor": lambda: (
            torch.cat([zeros, ones * 1e30]) / torch.full_like(ones.repeat(2), 1e-30)
        ),
        "tiny_constant": lambda: torch.cat([zeros, ones * 1e30]) / 1e-30,
        "by_empty_count": lambda: ones.sum() / (ones < 0).sum(),
        "zero_by_empty_count": lambda: zeros.sum() / (ones < 0).sum(),
        "times_nan": lambda: torch.cat([zeros, ones]) * torch.nan,
        "by_nan": lambda: ones / torch.nan,
        "log_of_zero": lambda: -zeros.log(),
        "log_of_negative": lambda: (-ones).log(),
        "root_of_negative": lambda: (-ones).sqrt(),
        "power_of_negative": lambda: (-ones) ** 0.3,
        "arc_cosine": lambda: (ones * 2).acos(),
        "zero_times_mask": lambda: zeros * mask,
        "zero_times_constant": lambda: zeros * torch.inf,
        "zero_times_overflow": lambda: zeros * (ones * 100).exp(),
        "mask_minus_mask": lambda: mask - mask,
        "cast_to_e4m3": lambda: (ones * 1e3).to(torch.float8_e4m3fn).float(),
        "cast_to_e5m2": lambda: (ones * 1e6).to(torch.float8_e5m2).float(),
        "mean_of_nothing": lambda: ones[:0].mean(),
        "mean_of_nothing_once_it_is_familiar": lambda: (
            sum(ones.clone().fill_(1).mean() for _ in range(40)) + ones[:0].mean()
        ),
        "loss_of_nothing": lambda: nn.functional.mse_loss(ones[:0], zeros[:0]),
        "no_labels": lambda: nn.functional.cross_entropy(ones[None], labels),
        "filled": lambda: torch.full_like(ones, torch.nan),
    }
    weight = nn.Parameter(torch.ones(1, device="cuda"))
    for name, case in cases.items():
        libguard.step()
        print(name)
        (case().sum() + weight).backward()


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]](*sys.argv[2:])
    torch.cuda.synchronize()
