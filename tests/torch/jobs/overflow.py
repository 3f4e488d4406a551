"""One forward pass in fp16 that overflows. The last line is JSON.

Usage: overflow.py MODEL cpu|cuda. MODEL is one of CHANGES, or the name of a pretrained T5.
On the CPU, transformers' DebugUnderflowOverflow watches the pass and prints what it finds.
"""

import json
import sys

import models
import torch
import transformers
from transformers.debug_utils import DebugUnderflowOverflow

CHANGES = {"mt5-projection": models.enlarge_projection, "mt5-product": models.enlarge_activations}
TEXT = "Hello"
TRANSLATION = "Hallo"


def prepare(name):
    if name in CHANGES:
        torch.manual_seed(0)
        model = models.make_model("mt5")
        CHANGES[name](model)
        return model, models.make_batch("mt5", "cpu")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batch = tokenizer(TEXT, text_target=TRANSLATION, return_tensors="pt")
    return transformers.T5ForConditionalGeneration.from_pretrained(name), batch


def main():
    name, device = sys.argv[1:]
    model, batch = prepare(name)
    # Unlike loading in fp16, half() leaves none of _keep_in_fp32_modules in fp32.
    model.half().to(device).eval()
    batch = {key: tensor.to(device) for key, tensor in batch.items()}
    with torch.no_grad():
        loss = model(**batch).loss.item()
        if device == "cpu":
            DebugUnderflowOverflow(model)
            try:
                model(**batch)
            except ValueError as stop:
                print(stop)
    print(json.dumps({"loss": loss}))


if __name__ == "__main__":
    main()
