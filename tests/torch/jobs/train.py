"""One rank that trains a small model of odd sizes, and says how it went. The last line is JSON."""

import argparse
import json
import os

import loops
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
    parser.add_argument("--loop", choices=loops.LOOPS, default="train")
    parser.add_argument("--witness", action="store_true", help="read what is generated from")
    return parser.parse_args()


def train(arguments):
    torch.manual_seed(0)
    model = models.make_model(arguments.model, odd=True, dropout=DROPOUT).train()
    first_weights = [parameter.detach().clone() for parameter in model.parameters()]
    trainer = strategies.make_trainer(
        arguments.strategy, model, arguments.precision, arguments.optimizer, arguments.scale_power
    )
    torch.manual_seed(1 + int(os.environ.get("RANK", "0")))
    batch = models.make_batch(arguments.model, "cuda", odd=True)

    progress = loops.LOOPS[arguments.loop](trainer, arguments)
    count = sum if arguments.redo_skipped else len
    while count(progress.taken) < arguments.steps:
        progress.step(batch)
        if progress.taken.count(False) > MOST_SKIPPED_STEPS:
            break

    # Joined, because wrappers change the order of parameters.
    first, last = (
        torch.cat([weight.flatten() for weight in weights])
        for weights in (first_weights, trainer.weights())
    )
    result = {
        "losses": progress.losses,
        "taken": progress.taken,
        "phases": progress.phases,
        "has_met_bad_value": progress.has_met_bad_value,
        "weights_are_finite": bool(last.isfinite().all()),
        "weights_moved": not first.to(last.dtype).sort().values.equal(last.sort().values),
    }
    # Elsewhere the state has padding.
    if arguments.strategy == "alone":
        states = [part for state in trainer.optimizer.state.values() for part in state.values()]
        states += [buffer for buffer in model.buffers() if buffer.is_floating_point()]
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
