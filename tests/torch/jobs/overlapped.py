"""One rank of training that overlaps communication with computation. The last line is JSON.

Every batch differs, by rank too, so that a stale buffer shows in the losses or the weights.
"""

import argparse
import contextlib
import hashlib
import json
import os

import torch
import torch.distributed as dist
from torch.distributed import fsdp
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.nn import LayerNorm, Linear, Sequential, Tanh
from torch.nn.functional import mse_loss
from zero_hpz import import_deepspeed

BATCH, WIDTH, BLOCKS = 3, 17, 6
LEARNING_RATE = 0.01
MAX_NORM = 1.0
# A block has 340 elements, so a backward pass fills several buckets.
BUCKET_ELEMENTS = 700
MEBIBYTE = 2**20


class Block(Sequential):
    def __init__(self):
        super().__init__(Linear(WIDTH, WIDTH), LayerNorm(WIDTH), Tanh())


class SideBlock(Block):
    """Runs on another stream, with all the waits that this needs. So does its backward pass."""

    def __init__(self, stream):
        super().__init__()
        self.stream = stream

    def forward(self, hidden):
        outer = torch.cuda.current_stream()
        self.stream.wait_stream(outer)
        hidden.record_stream(self.stream)
        with torch.cuda.stream(self.stream):
            hidden = super().forward(hidden)
        outer.wait_stream(self.stream)
        hidden.record_stream(outer)
        return hidden


def make_model(two_streams=False):
    side = torch.cuda.Stream() if two_streams else None
    return Sequential(*(SideBlock(side) if side and n % 2 else Block() for n in range(BLOCKS)))


class DeepSpeed:
    """The other options go into zero_optimization."""

    dtype = torch.bfloat16

    def __init__(
        self, accumulated, timed=False, two_streams=False, awaits_reduction=False, **options
    ):
        deepspeed = import_deepspeed()
        deepspeed.init_distributed("nccl")
        config = {
            "train_micro_batch_size_per_gpu": BATCH,
            "gradient_accumulation_steps": accumulated,
            "gradient_clipping": MAX_NORM,
            "bf16": {"enabled": True},
            "zero_force_ds_cpu_optimizer": False,
            # From the third step on, this timer waits for the device and so hides races.
            "timers": {"throughput": {"enabled": timed}},
            "zero_optimization": {
                "overlap_comm": True,
                "contiguous_gradients": True,
                "reduce_bucket_size": BUCKET_ELEMENTS,
                "stage3_prefetch_bucket_size": BUCKET_ELEMENTS,
                "stage3_max_reuse_distance": 0,
                "stage3_param_persistence_threshold": 0,
                **options,
            },
        }
        with deepspeed.zero.Init(config_dict_or_path=config, enabled=options["stage"] == 3):
            model = make_model(two_streams)
        optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
        self.model, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)
        if awaits_reduction:
            reducer = self.model.optimizer.reduction_stream
            for weight in model.parameters():
                weight.register_hook(lambda _: torch.cuda.current_stream().wait_stream(reducer))

    def micro_step(self, compute_loss, _is_last):
        loss = compute_loss()
        self.model.backward(loss)
        self.model.step()
        return loss

    def shards(self):
        return [getattr(weight, "ds_tensor", weight) for weight in self.model.parameters()]


class PyTorch:
    dtype = torch.float32

    def __init__(self, _accumulated, **options):
        dist.init_process_group("nccl")
        self.model = self.wrap(make_model(), **options)
        self.optimizer = torch.optim.Adam(self.model.parameters(), LEARNING_RATE)

    def without_reduction(self):
        return self.model.no_sync()

    def clip(self):
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_NORM)

    def micro_step(self, compute_loss, is_last):
        with contextlib.nullcontext() if is_last else self.without_reduction():
            loss = compute_loss()
            loss.backward()
        if is_last:
            self.clip()
            self.optimizer.step()
            self.optimizer.zero_grad()
        return loss

    def shards(self):
        return list(self.model.parameters())


class Ddp(PyTorch):
    def wrap(self, model, **options):
        megabytes = BUCKET_ELEMENTS * self.dtype.itemsize / MEBIBYTE
        return torch.nn.parallel.DistributedDataParallel(
            model.cuda(), bucket_cap_mb=megabytes, **options
        )


class Fsdp(PyTorch):
    def wrap(self, model, *, mixed=False, offload=False, **options):
        return fsdp.FullyShardedDataParallel(
            model,
            auto_wrap_policy=ModuleWrapPolicy({Block}),
            device_id=torch.cuda.current_device(),
            mixed_precision=fsdp.MixedPrecision(torch.bfloat16) if mixed else None,
            cpu_offload=fsdp.CPUOffload(offload),
            **options,
        )

    def clip(self):
        self.model.clip_grad_norm_(MAX_NORM)


class FullyShard(PyTorch):
    def wrap(self, model, *, mixed=False, offload=False, **options):
        self.is_offloaded = offload
        if mixed:
            options["mp_policy"] = fsdp.MixedPrecisionPolicy(torch.bfloat16, torch.float32)
        if offload:
            options["offload_policy"] = fsdp.CPUOffloadPolicy()
        for module in [*model, model]:
            fsdp.fully_shard(module, **options)
        return model

    @contextlib.contextmanager
    def without_reduction(self):
        self.model.set_requires_gradient_sync(False)
        yield
        self.model.set_requires_gradient_sync(True)

    def clip(self):
        # NCCL cannot sum the norms of gradients that lie on the host.
        if not self.is_offloaded:
            super().clip()

    def shards(self):
        return [weight.to_local() for weight in self.model.parameters()]


FRAMEWORKS = {"deepspeed": DeepSpeed, "ddp": Ddp, "fsdp": Fsdp, "fully_shard": FullyShard}


def checksum(tensors):
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()


def train(trainer, steps, accumulated, synchronizes):
    """The losses are read at the end, since reading one would make the host wait."""
    torch.manual_seed(1 + dist.get_rank())
    batches = torch.randn(steps * accumulated, 2, BATCH, WIDTH).to("cuda", trainer.dtype)
    losses = []
    for number, (inputs, targets) in enumerate(batches, start=1):

        def compute_loss(inputs=inputs, targets=targets):
            return mse_loss(trainer.model(inputs).float(), targets.float())

        is_last = number % accumulated == 0
        losses.append(trainer.micro_step(compute_loss, is_last).detach())
        if is_last and synchronizes:
            torch.cuda.current_stream().synchronize()
    return torch.stack(losses).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=FRAMEWORKS)
    parser.add_argument("--options", type=json.loads, default={}, help="the framework's, as JSON")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--accumulate", type=int, default=1, help="batches to a step")
    parser.add_argument("--synchronize", action="store_true", help="after each step")
    parser.add_argument("--site", help="the folder of a DeepSpeed release")
    arguments = parser.parse_args()
    if arguments.framework == "deepspeed":
        import_deepspeed(arguments.site)
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.manual_seed(0)
    trainer = FRAMEWORKS[arguments.framework](arguments.accumulate, **arguments.options)
    losses = train(trainer, arguments.steps, arguments.accumulate, arguments.synchronize)
    torch.cuda.synchronize()
    result = {"losses": losses, "checksum": checksum(trainer.shards())}
    dist.destroy_process_group()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
