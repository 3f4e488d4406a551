"""One rank that trains a small model of odd sizes, and says how it went. The last line is JSON."""

import argparse
import contextlib
import json
import os
import time

import models
import strategies
import torch
import torch.distributed as dist
from block_types import BlockTypes

DROPOUT = 0.1
MOST_SKIPPED_STEPS = 12


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=models.NAMES)
    parser.add_argument("precision", choices=strategies.DTYPES)
    parser.add_argument("strategy", choices=["alone", "ddp", "fsdp", "zero1", "zero2", "zero3"])
    parser.add_argument("--optimizer", choices=strategies.OPTIMIZERS, default="foreach")
    parser.add_argument("--scale-power", type=int, default=10, help="of the first loss scale")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--redo-skipped", action="store_true", help="count only steps taken")
    parser.add_argument("--blocks", action="store_true", help="list the allocator's blocks")
    return parser.parse_args()


class Progress:
    def __init__(self):
        self.losses = []
        self.taken = []
        self.phases = []

    @contextlib.contextmanager
    def phase(self, name):
        start = time.time_ns()
        yield
        step = len(self.taken) + 1
        self.phases.append({"step": step, "phase": name, "start": start, "end": time.time_ns()})

    def step(self, trainer, batch):
        with self.phase("forward"):
            loss = trainer.forward(batch)
        with self.phase("backward"):
            trainer.backward(loss)
        with self.phase("optimizer"):
            is_taken = trainer.step()
        self.taken.append(is_taken)
        self.losses.append(loss.item())


def train(arguments):
    torch.manual_seed(0)
    model = models.make_model(arguments.model, odd=True, dropout=DROPOUT).train()
    first_weights = [parameter.detach().clone() for parameter in model.parameters()]
    trainer = strategies.make_trainer(
        arguments.strategy, model, arguments.precision, arguments.optimizer, arguments.scale_power
    )
    torch.manual_seed(1 + int(os.environ.get("RANK", "0")))
    batch = models.make_batch(arguments.model, "cuda", odd=True)

    progress = Progress()
    count = sum if arguments.redo_skipped else len
    while count(progress.taken) < arguments.steps:
        progress.step(trainer, batch)
        if progress.taken.count(False) > MOST_SKIPPED_STEPS:
            break

    # Joined, because wrappers change the order of parameters.
    first, last = (
        torch.cat([weight.flatten() for weight in weights])
        for weights in (first_weights, trainer.weights())
    )
    result = {
        **vars(progress),
        "weights_are_finite": bool(last.isfinite().all()),
        "weights_moved": not first.to(last.dtype).sort().values.equal(last.sort().values),
    }
    # Elsewhere the state has padding.
    if arguments.strategy == "alone":
        states = [part for state in trainer.optimizer.state.values() for part in state.values()]
        result["state_is_finite"] = all(part.cpu().isfinite().all() for part in states)
    return result


def main():
    arguments = parse_arguments()
    if arguments.blocks:
        with BlockTypes() as types:
            result = train(arguments)
        result["blocks"] = types.blocks()
    else:
        result = train(arguments)
    if dist.is_initialized():
        dist.destroy_process_group()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
