"""Trains a Llama with gradient accumulation and checkpointing, and spoils one of its steps.

Usage: trainers.py loop|trainer|zero2|zero3 forward|backward|stuck
"""

import os
import sys
import tempfile

import models
import torch
from zero_hpz import import_deepspeed

STEPS, PARTS, BAD_STEP = 3, 2, 2
STUCK_STEPS = 12
FIRST_SCALE_POWER = 4
LEARNING_RATE = 1e-3


class Saboteur(torch.nn.Module):
    """Takes the place of an activation. It is finite until the bad step begins."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        self.is_armed = False

    def forward(self, hidden):
        if not self.is_armed:
            return hidden.tanh()
        if self.fault == "forward":
            return (-1 - hidden.abs()).log()  # forward
        return (hidden * 0).sqrt()  # backward


def make_model(fault):
    model = models.make_model("llama").train()
    model.gradient_checkpointing_enable({"use_reentrant": False})
    saboteur = model.model.layers[1].mlp.act_fn = Saboteur(fault)
    return model, saboteur


def train_in_a_loop(model, saboteur):
    optimizer = torch.optim.AdamW(model.cuda().parameters(), lr=LEARNING_RATE)
    for step in range(1, STEPS + 1):
        saboteur.is_armed = step >= BAD_STEP
        for _ in range(PARTS):
            model(**models.make_batch("llama", "cuda")).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def train_with_trainer(model, saboteur):
    import transformers

    class Arm(transformers.TrainerCallback):
        def on_step_begin(self, arguments, state, control, **_):
            saboteur.is_armed = state.global_step + 1 >= BAD_STEP

    batch = models.make_batch("llama", "cpu")
    example = {name: rows[0] for name, rows in batch.items()}
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=STEPS,
            per_device_train_batch_size=models.BATCH,
            gradient_accumulation_steps=PARTS,
            learning_rate=LEARNING_RATE,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        examples = [example] * (STEPS * PARTS * models.BATCH)
        transformers.Trainer(model, arguments, train_dataset=examples, callbacks=[Arm]).train()


def train_with_deepspeed(model, saboteur, stage):
    deepspeed = import_deepspeed()
    deepspeed.init_distributed("nccl")
    is_scaled = saboteur.fault == "stuck"
    config = {
        "train_micro_batch_size_per_gpu": models.BATCH,
        "gradient_accumulation_steps": PARTS,
        "fp16": {"enabled": is_scaled, "initial_scale_power": FIRST_SCALE_POWER, "hysteresis": 1},
        "zero_optimization": {"stage": stage, "reduce_bucket_size": 10_000},
    }
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE)
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)

    def take_step():
        for _ in range(PARTS):
            engine.backward(engine(**models.make_batch("llama", "cuda")).loss)
            engine.step()

    # It goes back to a checkpoint, so its own count of steps is not the guard's.
    if folder := os.environ.get("CHECKPOINTS"):
        engine.save_checkpoint(folder)
        take_step()
        engine.load_checkpoint(folder, load_optimizer_states=False)
    for step in range(1, (STUCK_STEPS if is_scaled else STEPS) + 1):
        saboteur.is_armed = step >= BAD_STEP
        take_step()


def main():
    driver, fault = sys.argv[1:]
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    torch.manual_seed(0)
    model, saboteur = make_model(fault)
    if driver == "loop":
        train_in_a_loop(model, saboteur)
    elif driver == "trainer":
        train_with_trainer(model, saboteur)
    else:
        train_with_deepspeed(model, saboteur, int(driver[-1]))
    torch.cuda.synchronize()


if __name__ == "__main__":
    main()
