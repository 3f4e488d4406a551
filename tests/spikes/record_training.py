"""Trains a small transformer on the CPU, on Python's standard library, and records its statistics.

Usage: record_training.py FOLDER [RUN...]. Each run is written to FOLDER/RUN.json.xz. Now and then a
step is first tried with each fault. Those trials are recorded, and leave the weights alone.
"""

import json
import lzma
import math
import sys
import sysconfig
from pathlib import Path

import torch
from torch import nn
from training_runs import FAULTS, RUNS, STEPS

WIDTH = 32
HEADS = 2
BLOCKS = 2
CONTEXT = 32
BYTES = 256
TRIAL_PERIOD = 100
GROWTH_INTERVAL = 150
LARGEST_SCALE = 2.0**20
DIGITS = 3


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)])
        self.attention = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden):
        parts = self.attention(self.norms[0](hidden)).unflatten(-1, (3, HEADS, -1))
        heads = nn.functional.scaled_dot_product_attention(
            *parts.permute(2, 0, 3, 1, 4), is_causal=True
        )
        hidden = hidden + self.mix(heads.transpose(1, 2).flatten(2))
        return hidden + self.down(nn.functional.gelu(self.up(self.norms[1](hidden))))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(BYTES, WIDTH)
        self.positions = nn.Parameter(torch.zeros(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(BLOCKS)))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, BYTES)

    def forward(self, tokens):
        return self.head(self.norm(self.blocks(self.embedding(tokens) + self.positions)))


def rounded(number):
    return float(f"{float(number):.{DIGITS}g}")


class Trainer:
    def __init__(self, run):
        torch.manual_seed(run.seed)
        self.run = run
        self.model = Model()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), run.rate, fused=True)
        self.scale = 2.0**16
        self.peaks = {}
        self.factors = {}
        for name, module in self.model.named_modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                module.register_forward_hook(lambda *call, name=name: self.note(name, call[-1]))

    def note(self, name, output):
        if name in self.factors:
            output = output * self.factors[name]
        self.peaks[name] = rounded(output.detach().abs().max())
        return output

    def measure(self, batch):
        """The scaled loss, the scale, the gradient norm, and each module's abs max."""
        self.optimizer.zero_grad()
        logits = self.model(batch[:, :-1])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), self.run.clip, foreach=True)
        scaled = rounded(loss.detach()) * self.scale
        return [scaled, self.scale, rounded(norm), *self.peaks.values()]

    def try_fault(self, fault, batch):
        batch = batch.clone()
        noisy = math.ceil(fault.noisy_share * len(batch))
        batch[:noisy] = torch.randint(BYTES, batch[:noisy].shape)
        self.factors = {fault.module: fault.factor}
        row = self.measure(batch)
        self.factors = {}
        return row

    def train(self, step, batch):
        decay = (1 + math.cos(math.pi * step / STEPS)) / 2
        self.optimizer.param_groups[0]["lr"] = self.run.rate * min(step / self.run.warm_up, decay)
        row = self.measure(batch)
        self.optimizer.step()
        if step % GROWTH_INTERVAL == 0:
            self.scale *= 2 if self.scale < LARGEST_SCALE else 1 / 16
        return row


def batch_of(text, run, step):
    if run.is_shuffled:
        starts = torch.randint(len(text) - CONTEXT, (run.batch,))
    else:
        starts = (run.seed * STEPS + step) * run.batch * CONTEXT + CONTEXT * torch.arange(run.batch)
    return text[(starts[:, None] + torch.arange(CONTEXT + 1)) % len(text)].long()


def record(text, run):
    trainer = Trainer(run)
    steps, trials = [], []
    for step in range(1, STEPS + 1):
        batch = batch_of(text, run, step)
        if step % TRIAL_PERIOD == 0:
            trials += [
                [name, step, trainer.try_fault(each, batch)] for name, each in FAULTS.items()
            ]
        steps.append(trainer.train(step, batch))
    return {"modules": list(trainer.peaks), "steps": steps, "trials": trials}


def main():
    torch.set_num_threads(1)
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = torch.frombuffer(bytearray().join(map(Path.read_bytes, sources)), dtype=torch.uint8)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or RUNS:
        recorded = json.dumps(record(text, RUNS[name]), separators=(",", ":"))
        (folder / f"{name}.json.xz").write_bytes(lzma.compress(recorded.encode()))


main()
