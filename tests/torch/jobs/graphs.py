"""CUDA graphs in PyTorch. Usage: graphs.py faulty|fixed [CASE...]

Each case returns numbers, which the last line of output holds as JSON.
"""

import json
import os
import sys
import threading

import models
import torch
from torch import distributed, nn

STEPS = 4
WIDTH = 8
BATCH = 4
BAD_STEP = 2
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def warm_up(work):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    torch.cuda.current_stream().wait_stream(side)


def capture(work, **options):
    warm_up(work)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        output = work()
    return graph, output


def new_batch():
    return torch.randn(BATCH, WIDTH).cuda()


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(0.1))
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, batch):
        return self.head(self.body(batch)).square().mean()


class Logarithm(nn.Module):
    def forward(self, batch):
        return batch.log()


def train(loss_of, parameters, *, set_to_none=True):
    optimizer = torch.optim.SGD(parameters, lr=0.1)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad(set_to_none=set_to_none)
        loss = loss_of()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def graph_forward_only(module, sample):
    """Only the output's values come out of a replay, and no way back to the weights."""
    static_input = sample.clone()
    graph, static_output = capture(lambda: module(static_input))

    def graphed(batch):
        static_input.copy_(batch)
        graph.replay()
        return static_output.detach()

    return graphed


def graph_both_passes(module, sample):
    return torch.cuda.make_graphed_callables(module, (sample.clone(),))


def train_with_graphed_body(network, graph_it, **options):
    body = graph_it(network.body, new_batch())
    return train(
        lambda: network.head(body(new_batch())).square().mean(), network.parameters(), **options
    )


def trained_once():
    network = Network().cuda()
    warm_up(lambda: network(new_batch()).backward())
    return network


@case
def forward_only(is_fixed):
    return train_with_graphed_body(
        trained_once(), graph_both_passes if is_fixed else graph_forward_only
    )


@case
def forward_only_with_kept_gradients(is_fixed):
    graph_it = graph_both_passes if is_fixed else graph_forward_only
    return train_with_graphed_body(trained_once(), graph_it, set_to_none=False)


class Decoder(nn.Module):
    """With a ready-made mask, the model does not wait for the GPU in order to look at it."""

    def __init__(self, model):
        super().__init__()
        self.model = model
        shape = (models.BATCH, 1, models.LENGTH, models.LENGTH)
        self.mask = torch.full(shape, -torch.inf).triu(1).cuda()

    def forward(self, tokens):
        return self.model(input_ids=tokens, attention_mask=self.mask).last_hidden_state


@case
def llama(is_fixed):
    model = models.make_model("llama").cuda()
    tokens = models.make_batch("llama", "cuda")["input_ids"]
    graph_it = graph_both_passes if is_fixed else graph_forward_only
    decoder = Decoder(model.model)
    graphed = graph_it(decoder, tokens)

    def loss_of():
        logits = model.lm_head(graphed(tokens))
        return nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())

    return train(loss_of, model.parameters())


@case
def rebound_input(is_fixed):
    static_input = new_batch()
    graph, output = capture(lambda: static_input * 2)
    sums = []
    for _ in range(STEPS):
        if is_fixed:
            static_input.copy_(new_batch())
        else:
            static_input = new_batch()  # frees the input
        graph.replay()
        sums.append(output.sum().item())
    return sums


@case
def input_made_during_another_capture(is_fixed):
    inputs = []

    def allocate():
        inputs.append(torch.empty(BATCH, WIDTH, device="cuda"))

    def work():
        thread = threading.Thread(target=allocate)
        thread.start()
        thread.join()
        return constant * 2

    constant = new_batch()
    capture(work, capture_error_mode="thread_local")
    inputs[-1].fill_(1)
    graph, _ = capture(lambda: inputs[-1] * 2)
    if not is_fixed:
        inputs.clear()  # frees the input
    graph.replay()


@case
def input_from_a_released_pool(is_fixed):
    batch = new_batch()
    first, output = capture(lambda: batch * 2)
    outputs = [output]
    second, _ = capture(lambda: outputs[0] + 1)
    first.replay()
    del first, output
    if not is_fixed:
        outputs.clear()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()  # frees the input
    second.replay()
    torch.cuda.synchronize()


@case
def scratch_from_the_graphs_pool(_):
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        scratch = [torch.empty(WIDTH, device="cuda")]
    graph, output = capture(lambda: scratch[0].fill_(1) * 2, pool=pool.id)
    scratch.clear()
    graph.replay()
    total = output.sum().item()
    del graph, output  # before their pool
    return total


@case
def input_filled_on_another_stream(is_fixed):
    static_input, batch = new_batch(), new_batch()
    graph, output = capture(lambda: static_input * 2)
    loader = torch.cuda.Stream()
    with torch.cuda.stream(loader):
        static_input.copy_(batch)  # fills the input
    if is_fixed:
        torch.cuda.current_stream().wait_stream(loader)
    graph.replay()  # races with the loader
    torch.cuda.synchronize()
    return output.sum().item()


@case
def output_read_on_another_stream(is_fixed):
    static_input = new_batch()
    graph, output = capture(lambda: static_input * 2)
    output.zero_()
    torch.cuda.synchronize()
    graph.replay()
    reader = torch.cuda.Stream()
    if is_fixed:
        reader.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(reader):
        return output.sum().item()


def capture_whole_step(loss_of, optimizer, **options):
    def step():
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return capture(step, **options)


@case
def nan_in_a_whole_step(is_fixed):
    network = Network().cuda()
    network.body.insert(0, Logarithm())
    static_input = new_batch().abs()
    optimizer = torch.optim.Adam(network.parameters(), capturable=True)
    graph, loss = capture_whole_step(lambda: network(static_input), optimizer)
    losses = []
    for step in range(STEPS):
        batch = new_batch()
        static_input.copy_(batch if step == BAD_STEP and not is_fixed else batch.abs())
        graph.replay()
        losses.append(loss.clone())
    return [str(loss.item()) for loss in losses]


@case
def whole_step_with_cudnn(_):
    network = models.make_model("convnet").cuda()
    batch = models.make_batch("convnet", "cuda")
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
    graph, loss = capture_whole_step(
        lambda: network(**batch)["loss"], optimizer, capture_error_mode="thread_local"
    )
    losses = []
    for _ in range(STEPS):
        graph.replay()
        losses.append(loss.item())
    return losses


@case
def both_passes_with_an_eager_optimizer(_):
    network = Network().cuda()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    constant_input = new_batch()

    def both_passes():
        optimizer.zero_grad()
        network(constant_input).backward()

    graph, _ = capture(both_passes, capture_error_mode="relaxed")
    for _ in range(STEPS):
        graph.replay()
        optimizer.step()
    return network.head.weight.sum().item()


def accumulate(network, add_batch, batches=2, **options):
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for _ in range(STEPS):
        if options:
            optimizer.zero_grad(**options)
        for _ in range(batches):
            add_batch()
        optimizer.step()
    return network.body[0].weight.sum().item()


def accumulate_through_graphed_body(is_fixed, **options):
    network = Network().cuda()
    body = graph_both_passes(network.body, new_batch())
    for weight in body.parameters() if is_fixed else ():
        weight.register_hook(torch.clone)
    return accumulate(network, lambda: network.head(body(new_batch())).sum().backward(), **options)


@case
def accumulated_batches(is_fixed):
    return accumulate_through_graphed_body(is_fixed, set_to_none=True)


@case
def gradients_zeroed_in_place(is_fixed):
    return accumulate_through_graphed_body(is_fixed, batches=1, set_to_none=False)


def capture_both_passes(network, batch, *, overwrites):
    def both_passes():
        if overwrites:
            network.zero_grad()
        network(batch).backward()

    return capture(both_passes)[0]


@case
def accumulated_replays(is_fixed):
    network, batch = Network().cuda(), new_batch()
    graph = capture_both_passes(network, batch, overwrites=not is_fixed)
    return accumulate(network, graph.replay, **({"set_to_none": False} if is_fixed else {}))


@case
def replays_that_are_summed_by_hand(_):
    network, batch = Network().cuda(), new_batch()
    graph = capture_both_passes(network, batch, overwrites=True)
    sums = [torch.zeros_like(weight) for weight in network.parameters()]
    for _ in range(STEPS):
        graph.replay()  # only to warm up

    def add_batch():
        graph.replay()
        torch._foreach_add_(sums, [weight.grad for weight in network.parameters()])

    return accumulate(network, add_batch)


@case
def frozen_body(_):
    network = Network().cuda()
    network.body.requires_grad_(False)
    return train_with_graphed_body(network, graph_forward_only)


@case
def inference_beside_training(_):
    student, teacher = Network().cuda(), Network().cuda()
    batch = new_batch()
    with torch.no_grad():
        teach, target = capture(lambda: teacher(batch))
        evaluate, _ = capture(lambda: student(batch), pool=teach.pool())

    def loss_of():
        teach.replay()
        evaluate.replay()
        return (student(batch) - target).square()

    return train(loss_of, student.parameters())


@case
def branches(_):
    batch, side = new_batch(), torch.cuda.Stream()

    def work():
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            left = batch.exp().sum()
        right = (batch @ batch.T).sum()
        torch.cuda.current_stream().wait_stream(side)
        return left + right

    graph, output = capture(work)
    for _ in range(STEPS):
        graph.replay()
    return output.item()


@case
def compiled(_):
    network = torch.compile(Network().cuda().eval(), backend="cudagraphs")
    with torch.no_grad():
        return [network(new_batch()).item() for _ in range(STEPS)]


@case
def compiled_with_a_new_branch(_):
    """Recording a branch puts the pool back as it was, which allocates its blocks anew."""

    def forked(batch, takes_sine):
        hidden = batch * 2 + 1
        torch._dynamo.graph_break()
        return hidden.sin() + 1 if takes_sine else hidden.cos() * 3

    function, batch = torch.compile(forked, backend="cudagraphs"), new_batch()
    sums = []
    for takes_sine in [True] * STEPS + [False, False, False, True] * 2:
        torch.compiler.cudagraph_mark_step_begin()
        sums.append(function(batch, takes_sine).sum().item())
    return sums


@case
def all_reduce(_):
    if "RANK" not in os.environ:
        return None
    distributed.init_process_group("nccl")
    batch = new_batch()

    def work():
        doubled = batch * 2
        distributed.all_reduce(doubled)
        return doubled.sum()

    graph, output = capture(work)
    for _ in range(STEPS):
        graph.replay()
    ratio = (output / batch.sum()).item()
    graph.reset()
    distributed.destroy_process_group()
    return round(ratio)


def main():
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    results = {}
    for name in sys.argv[2:] or CASES:
        torch.manual_seed(0)
        results[name] = CASES[name](sys.argv[1] == "fixed")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
