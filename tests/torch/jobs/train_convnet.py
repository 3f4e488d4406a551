"""Trains the small convolutional net in each of some forms, and prints the losses as JSON."""

import argparse
import json

import models
import torch

STEPS = 3
LEARNING_RATE = 0.05
# Finite in fp16, though a sum of products with it is not.
HUGE_WEIGHT = 30000


def train(form, device, overflows):
    """A form is a type, perhaps followed by "+channels_last". The last loss is an evaluation's."""
    dtype, _, layout = form.partition("+")
    torch.manual_seed(0)
    model = models.make_model("convnet")
    batch = models.make_batch("convnet", device)
    if overflows:
        torch.nn.init.constant_(model.features[4].weight, HUGE_WEIGHT)
    model.to(device, memory_format=getattr(torch, layout or "contiguous_format"))
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE)
    losses = []
    for step in range(STEPS + 1):
        model.train(step < STEPS)
        with torch.autocast(device, getattr(torch, dtype), enabled=dtype != "float32"):
            loss = model(**batch)["loss"]
        if model.training:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        losses.append(loss.item())
    return losses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="+")
    parser.add_argument("--overflow", action="store_true")
    arguments = parser.parse_args()
    losses = {form: train(form, "cuda", arguments.overflow) for form in arguments.forms}
    print(json.dumps({"cpu": train("float32", "cpu", arguments.overflow), **losses}))


if __name__ == "__main__":
    main()
