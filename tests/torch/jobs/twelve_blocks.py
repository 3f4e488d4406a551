"""One rank of a transformer of twelve blocks, trained for four steps. The last line is JSON."""

import argparse
import contextlib
import json
import math
import os

import loops
import models
import strategies
import torch
import torch.distributed as dist
from block_types import BlockTypes
from module_times import ModuleTimes

BLOCKS = 12
STEPS = 4
DROPOUT = 0.1


class TinySizes:
    vocabulary = 101
    width = 12
    hidden = 19
    layers = BLOCKS


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["llama", "gpt2"])
    parser.add_argument("precision", choices=["fp32", "bf16"])
    parser.add_argument("strategy", choices=["alone", "ddp", "fsdp"])
    parser.add_argument("--checkpoint", action="store_true")
    parser.add_argument("--no-clip", action="store_true")
    parser.add_argument("--blocks", action="store_true", help="list blocks of memory, and modules")
    return parser.parse_args()


def train(arguments):
    torch.manual_seed(0)
    make_model = {"llama": models.make_llama, "gpt2": models.make_gpt2}[arguments.model]
    model = make_model(TinySizes, DROPOUT, "eager").train()
    if arguments.checkpoint:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    times = ModuleTimes(model) if arguments.blocks else None
    trainer = strategies.make_trainer(arguments.strategy, model, arguments.precision, "foreach", 0)
    if arguments.no_clip:
        trainer.clip = lambda: None
    torch.manual_seed(1 + int(os.environ.get("RANK", "0")))
    batch = models.make_batch(arguments.model, "cuda", odd=True)

    progress = loops.Training(trainer, arguments)
    if times is not None:
        backward = trainer.backward
        trainer.backward = lambda loss: (times.follow(loss), backward(loss))
    for _ in range(STEPS):
        progress.step(batch)
    # The next loss shows spoilt weights. The rest of its step would only take time.
    if dist.is_initialized() or math.isfinite(progress.losses[-1]):
        loss = trainer.forward(batch)
        torch.autograd.grad(2 * loss, loss)
        progress.losses.append(loss.item())
    return {
        "losses": progress.losses,
        "phases": progress.phases,
        "modules": times and times.changes,
    }


def main():
    arguments = parse_arguments()
    if os.environ.get("RANK", "0") != "0":
        arguments.blocks = False
        for variable in ("SIM_PLANT", "SIM_TOUCH_LOG"):
            os.environ.pop(variable, None)
    with BlockTypes() if arguments.blocks else contextlib.nullcontext() as types:
        result = train(arguments)
    result["blocks"] = types and types.blocks()
    if dist.is_initialized():
        dist.destroy_process_group()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
