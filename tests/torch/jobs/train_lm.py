"""Trains a two-layer language model on a fixed random batch. The last line is JSON."""

import argparse
import json
import time

import torch
from models import enlarge_activations, make_batch, make_model

LEARNING_RATE = 1e-3


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["llama", "mt5"], default="llama")
    parser.add_argument(
        "--dtype",
        choices=["float32", "float16", "bfloat16"],
        default="float32",
        help="float16 is mixed precision with loss scaling; bfloat16 holds the weights in it too",
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--dropout", type=float, default=0.0)
    parser.add_argument(
        "--overflow",
        action="store_true",
        help="an mT5 held in float16, whose activations outgrow it",
    )
    arguments = parser.parse_args()
    if arguments.overflow:
        arguments.model, arguments.dtype = "mt5", "float16"
    return arguments


def main():
    arguments = parse_arguments()
    torch.manual_seed(0)
    model = make_model(arguments.model, dropout=arguments.dropout)
    batch = make_batch(arguments.model, arguments.device)
    if arguments.overflow:
        enlarge_activations(model)

    # GradScaler needs float32 weights, and Adam's epsilon is zero in float16.
    is_mixed = arguments.dtype == "float16" and not arguments.overflow
    weight_type = torch.float32 if is_mixed else getattr(torch, arguments.dtype)
    model.to(weight_type).to(arguments.device).train()
    optimizer_type = torch.optim.SGD if weight_type == torch.float16 else torch.optim.AdamW
    optimizer = optimizer_type(model.parameters(), lr=LEARNING_RATE)
    scaler = torch.amp.GradScaler(arguments.device, enabled=is_mixed)

    losses = []
    seconds = []
    for step in range(arguments.steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast(arguments.device, torch.float16, enabled=is_mixed):
            loss = model(**batch).loss
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
        print(f"step {step}: loss {losses[-1]!r}", flush=True)
    print(json.dumps({"losses": losses, "seconds": seconds}))


if __name__ == "__main__":
    main()
