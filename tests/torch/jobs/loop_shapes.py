"""Four steps of a small network, in loops of many shapes. The last line is JSON.

Usage: loop_shapes.py LOOP none|loss|weights
In the third step a NaN reaches the loss alone, or the weights alone. Nothing reads either.
"""

import json
import sys
import threading
import warnings

import torch
from torch._dynamo.utils import counters

WIDTH = 4
STEPS = 4
BAD_STEP = 3

loop, fault = sys.argv[1:]


class Root(torch.nn.Module):
    """Adds the root of a negative number past autograd, or one whose gradient is 0 / 0."""

    is_armed = False

    def forward(self, hidden):
        if self.is_armed and fault == "loss":
            return hidden + (hidden.detach() * 0 - 1).sqrt()
        return hidden + (hidden * 0 + (0 if self.is_armed and fault == "weights" else 1)).sqrt() * 0


class Towers(torch.nn.Module):
    """It has no forward."""

    def __init__(self):
        super().__init__()
        self.left = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), Root())
        self.right = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), Root())


class Descent(torch.optim.Optimizer):
    """Unlike PyTorch's own, it does not break Dynamo's graph."""

    def __init__(self, weights):
        super().__init__(weights, {})

    @torch.no_grad()
    def step(self):
        for weight in self.param_groups[0]["params"]:
            weight.sub_(weight.grad / 8)


def run_engine(root, gradient):
    torch.autograd.Variable._execution_engine.run_backward(
        tensors=(root,),
        grad_tensors=(gradient,),
        keep_graph=False,
        create_graph=False,
        inputs=(),
        allow_unreachable=True,
        accumulate_grad=True,
    )


def free(output):
    """The new element lands on a NaN."""
    torch.full((1,), torch.nan, device="cuda")
    output.data = torch.empty(1, device="cuda")


def backward(output):
    if loop in ("first-stage", "no-loss"):
        gradient = torch.ones_like(output)
        if loop == "first-stage":
            free(output)
        run_engine(output, gradient)
        return
    loss = output.sum()
    if loop == "last-stage":
        free(loss)
        loss = loss * 2
    if loop in ("engine", "last-stage"):
        run_engine(loss, torch.ones_like(loss))
    elif loop == "native":
        torch.ops.aten.backward([loss], None)
    else:
        loss.backward()


def make_step(weights):
    optimizer = Descent(weights) if loop == "compiled-whole" else torch.optim.AdamW(weights)
    if loop == "compiled-step":
        return torch.compile(optimizer.step, backend="aot_eager")

    def step():
        optimizer.step()

    return torch.compile(step, backend="aot_eager") if loop.startswith("compiled") else step


def train():
    torch.manual_seed(0)
    model = Towers().cuda()
    take_step = make_step(list(model.parameters()))
    batch = torch.ones(2, WIDTH, device="cuda")
    # A bad weight would show in the next loss.
    for step in range(1, (BAD_STEP if fault == "weights" else STEPS) + 1):
        model.right[1].is_armed = step == BAD_STEP
        model.zero_grad()
        backward(model.left(batch) + model.right(batch))
        take_step()
    torch.cuda.synchronize()


def where_the_engine_warns():
    leaf = torch.ones(1, device="cuda", requires_grad=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        (leaf * leaf).backward(create_graph=True)
    torch.cuda.synchronize()
    return [warning.filename for warning in caught]


result = {}
if loop == "no-companion":
    del sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook
if loop == "thread":
    worker = threading.Thread(target=train)
    worker.start()
    worker.join()
else:
    train()
if loop == "plain":
    result["warned"] = where_the_engine_warns()
print(json.dumps({**result, **counters["stats"], "breaks": sum(counters["graph_break"].values())}))
