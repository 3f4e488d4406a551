"""Jobs that meet a bad batch, and act on it. The last line is JSON. Only the last rank gets one.

Usage: acting.py FUNCTION ARGUMENT...
"""

import importlib
import json
import os
import sys
import threading
import time
from pathlib import Path

import strategies
import torch
from torch import nn

WIDTH = 4
ROWS = 2
PARTS = 3
STEPS = 5
BAD_STEPS = (2, 4)
SCALE_POWER = 4
OVERFLOWING_SCALE_POWER = 18
OVERFLOWING_DECAY = {"lr": 1e38, "betas": (0.0, 0.9), "weight_decay": 3.3}
WRITE_PAUSE_SECONDS = 0.3
IS_LAST_RANK = int(os.environ.get("RANK", "0")) == int(os.environ.get("WORLD_SIZE", "1")) - 1

# What each fault takes the root of, divides by, and takes the root of past autograd.
KNOBS = {"none": [1, 1, 1], "gradient": [0, 1, 1], "infinite": [1, 0, 1], "loss": [1, 1, -1]}


class Model(nn.Module):
    """A bad gradient is only that of the gain, and so lies in one rank's shard."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(WIDTH))
        self.body = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Dropout(dropout))

    def forward(self, rows, knobs):
        floor, divisor, square = knobs[0]
        self.hidden = self.body(rows.to(self.gain.dtype)) * square.sqrt().to(self.gain.dtype)
        penalty = (self.gain * floor).sqrt().mean()
        return {"loss": self.hidden.float().square().mean() + penalty + 1 / divisor}


def make_batch(fault="none", device="cuda"):
    knobs = torch.tensor([KNOBS[fault if IS_LAST_RANK else "none"]] * ROWS, dtype=torch.float32)
    return {"rows": torch.rand(ROWS, WIDTH).to(device), "knobs": knobs.to(device)}


def make_examples(fault):
    batches = [make_batch(fault if step in BAD_STEPS else "none", "cpu") for step in range(1, 4)]
    return [{name: batch[name][row] for name in batch} for batch in batches for row in range(ROWS)]


def numbers_of(weights):
    return [number for weight in weights for number in weight.flatten().tolist()]


def going_on(strategy, precision, optimizer, fault):
    """Drops each batch that is refused."""
    import libguard

    power = OVERFLOWING_SCALE_POWER if fault == "scale" else SCALE_POWER
    trainer = strategies.make_trainer(strategy, Model(), precision, optimizer, power)
    result = {"raised": {}, "applied": []}
    weights = numbers_of(trainer.weights())
    for step in range(1, STEPS + 1):
        is_bad = step in BAD_STEPS and fault in KNOBS
        loss = trainer.forward(make_batch(fault if is_bad else "none"))
        trainer.backward(loss)
        try:
            trainer.step()
        except libguard.Error as error:
            loss.item()
            harms = [finding["harm"] for finding in error.findings]
            result["raised"][step] = {"harms": harms, "is_recoverable": error.is_recoverable}
            if not strategy.startswith("zero"):
                trainer.optimizer.zero_grad()
        before, weights = weights, numbers_of(trainer.weights())
        result["applied"] += [step] * (weights != before)
    return {**result, "weights": weights, "findings": libguard.findings()}


def normalising():
    """A bad batch stays in the running statistics."""
    import libguard

    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.BatchNorm1d(WIDTH)).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    answers = []
    for _ in BAD_STEPS:
        optimizer.zero_grad()
        model(torch.full((ROWS, WIDTH), torch.nan).cuda()).sum().backward()
        try:
            optimizer.step()
        except libguard.Error as error:
            answers.append(error.is_recoverable)
    return answers


def compiled():
    model = Model().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    take_step = torch.compile(lambda: optimizer.step(), backend="eager")
    for fault in ("none", "none", "gradient"):
        optimizer.zero_grad()
        torch.compile(model, backend="eager")(**make_batch(fault))["loss"].backward()
        take_step()
        print("stepped")


def fit_with_trainer(model, fault, folder):
    import transformers

    class InOrder(transformers.Trainer):
        def _get_train_sampler(self, *_):
            return torch.utils.data.SequentialSampler(self.train_dataset)

    arguments = transformers.TrainingArguments(
        folder, per_device_train_batch_size=ROWS, num_train_epochs=1, save_steps=1, report_to=[]
    )
    InOrder(model, arguments, train_dataset=make_examples(fault)).train()


def fit_with_lightning(model, fault, folder):
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch, _):
            return self.model(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "checkpoint-{step}", every_n_train_steps=1, auto_insert_metric_name=False
    )
    trainer = lightning.Trainer(
        enable_progress_bar=False,
        accelerator="gpu",
        devices=1,
        max_epochs=1,
        logger=False,
        callbacks=[saver],
    )
    trainer.fit(Task(), torch.utils.data.DataLoader(make_examples(fault), batch_size=ROWS))


def fitting(framework, fault, folder):
    """It never imports libguard."""
    model = Model()
    try:
        globals()[f"fit_with_{framework}"](model, fault, folder)
    finally:
        print(json.dumps(numbers_of(model.parameters())))


def save_slowly(path):
    with open(path, "w") as file:
        print("first half", file=file, flush=True)
        time.sleep(WRITE_PAUSE_SECONDS)
        print("second half", file=file)


def save_with(writer, trainer, path):
    if writer == "deepspeed":
        trainer.engine.save_checkpoint(path, "last")
    elif writer == "distributed":
        checkpoint = importlib.import_module("torch.distributed.checkpoint")
        checkpoint.save(trainer.model.state_dict(), checkpoint_id=path)
    elif writer == "safetensors":
        importlib.import_module("safetensors.torch").save_file(trainer.model.state_dict(), path)
    elif writer == "thread":
        threading.Thread(target=save_slowly, args=[path]).start()
    else:
        torch.save(dict(trainer.model.named_parameters()), path)


def saving(writer, fault, path):
    """Overwrites one checkpoint after each step. The second step is the bad one."""
    strategy = {"deepspeed": "zero2", "distributed": "ddp"}.get(writer, "alone")
    trainer = strategies.make_trainer(strategy, Model(), "fp32", "foreach", 0)
    for step in range(1, STEPS + 1):
        trainer.backward(
            trainer.forward(make_batch(fault if step == 2 and fault in KNOBS else "none"))
        )
        if step == 2 and fault == "optimizer":
            trainer.optimizer.param_groups[0].update(OVERFLOWING_DECAY)
            trainer.model.gain.data.fill_(2)
        trainer.step()
        save_with(writer, trainer, path)
        print("saved", step, flush=True)


def error_between_files(folder):
    model = Model().cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(2):
        model(**make_batch())["loss"].backward()
        optimizer.step()
        torch.save(model.state_dict(), Path(folder, "model.pt"))
        model(**make_batch("loss"))
        model.hidden.cpu()
        torch.save(optimizer.state_dict(), Path(folder, "optimizer.pt"))
        print("saved", flush=True)


def averaging(setup):
    """Counts the waits in healthy steps that read the weights, as a moving average does."""
    trainer = strategies.make_trainer("alone", Model(), *setup.split(), SCALE_POWER)
    batch = make_batch()
    waits = []
    torch.cuda.Stream.synchronize = lambda stream: waits.append(stream.stream_id)
    torch.cuda.set_sync_debug_mode("error")
    for _ in range(STEPS):
        trainer.backward(trainer.forward(batch))
        trainer.scaler.step(trainer.optimizer)
        trainer.scaler.update()
        trainer.model.state_dict()
    return len(waits)


def accumulating(fault, bad_part, weights_path):
    """Returns what dropout made of the bad micro-batch, which is in the second step."""
    model = Model(dropout=0.5).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    faults = [fault if index == PARTS + int(bad_part) else "none" for index in range(2 * PARTS)]
    batches = [{**make_batch(each, "cpu"), "label": index} for index, each in enumerate(faults)]
    buffers = make_batch()
    for index, batch in enumerate(torch.utils.data.DataLoader(batches, batch_size=None)):
        model(**{name: buffers[name].copy_(batch[name]) for name in buffers})["loss"].backward()
        if faults[index] != "none":
            torch.save(model.state_dict(), weights_path)
            print(json.dumps(numbers_of([model.hidden])), flush=True)
            assert fault != "loss", "the job gives up by itself"
        if (index + 1) % PARTS == 0:
            optimizer.step()
            optimizer.zero_grad()


def replaying(path, weights_path):
    torch.manual_seed(1)
    model = Model(dropout=0.5).cuda()
    model.load_state_dict(torch.load(weights_path))
    # The manual's three lines.
    # fmt: off
    for call in torch.load(path, weights_only=False):
        torch.set_rng_state(call["cpu_rng"]); torch.cuda.set_rng_state(call["cuda_rng"])  # noqa: E702
        model(*call["args"], **call["kwargs"])["loss"].backward()
    # fmt: on
    return {"hidden": numbers_of([model.hidden]), "gain": numbers_of([model.gain.grad])}


def charting(folder):
    import libguard
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from torch.utils.tensorboard import SummaryWriter

    trainer = strategies.make_trainer("alone", Model(), "fp32", "foreach", 0)
    losses = []
    with SummaryWriter(folder) as writer:
        for step in range(1, STEPS + 1):
            loss = trainer.forward(make_batch("infinite" if step == STEPS else "none"))
            trainer.backward(loss)
            trainer.step()
            losses.append(loss.item())
            # fmt: off
            for name, value in libguard.metrics().items(): writer.add_scalar(name, value, step)  # noqa: E701
            # fmt: on
    events = EventAccumulator(folder).Reload()
    tags = events.Tags()["scalars"]
    return {"losses": losses, **{tag: [each.value for each in events.Scalars(tag)] for tag in tags}}


if __name__ == "__main__":
    torch.manual_seed(0)
    answer = globals()[sys.argv[1]](*sys.argv[2:])
    if answer is not None:
        print(json.dumps(answer))
