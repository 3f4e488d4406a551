"""Ways to train a model: alone, or under DDP, FSDP or ZeRO. All clip gradients and use AdamW."""

import os

import torch
import torch.distributed as dist
from models import BATCH
from torch.distributed import fsdp
from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
OPTIMIZERS = {"foreach": {"foreach": True}, "fused": {"fused": True}, "loop": {"foreach": False}}
LEARNING_RATE = 1e-3
LARGEST_NORM = 1.0
# The scale soon grows again, so steps are skipped now and then as in a long run.
GROWTH_INTERVAL = 2
# Several buckets, or several FSDP units, in each model.
BUCKETS = 4
BYTES_PER_MIB = 2**20


def count_elements(model):
    return sum(parameter.numel() for parameter in model.parameters())


def make_optimizer(model, kind):
    return torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, **OPTIMIZERS[kind])


class Alone:
    """In fp16 the weights are fp32, under autocast. In bf16 they are bf16 too."""

    scaler_type = torch.amp.GradScaler

    def __init__(self, model, precision, optimizer, scale_power):
        self.dtype = DTYPES[precision]
        self.autocasts = precision != "fp32"
        self.model = self.wrap(model)
        self.optimizer = make_optimizer(self.model, optimizer)
        self.scaler = self.scaler_type(
            init_scale=2.0**scale_power,
            growth_interval=GROWTH_INTERVAL,
            enabled=precision == "fp16",
        )

    def wrap(self, model):
        if self.dtype == torch.bfloat16:
            self.autocasts = False
            model.bfloat16()
        return model.cuda()

    def forward(self, batch):
        with torch.autocast("cuda", self.dtype, enabled=self.autocasts):
            return self.model(**batch)["loss"]

    def backward(self, loss):
        self.scaler.scale(loss).backward()

    def clip(self):
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), LARGEST_NORM)

    def step(self):
        """Whether the step was taken."""
        scale = self.scaler.get_scale()
        self.scaler.unscale_(self.optimizer)
        self.clip()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return self.scaler.get_scale() >= scale

    def weights(self):
        """Without any padding."""
        return [parameter.detach().cpu() for parameter in self.model.parameters()]


class Replicated(Alone):
    """The weights are fp32, under autocast."""

    def wrap(self, model):
        dist.init_process_group("nccl")
        size = count_elements(model) * torch.float32.itemsize / BYTES_PER_MIB
        return torch.nn.parallel.DistributedDataParallel(model.cuda(), bucket_cap_mb=size / BUCKETS)


class FullySharded(Alone):
    """The shards are fp32, and are gathered and reduced in the precision."""

    scaler_type = ShardedGradScaler

    def wrap(self, model):
        dist.init_process_group("nccl")
        self.autocasts = False
        # Tied weights have to stay in one unit, which here is the outermost.
        blocks = {
            module
            for module in model.modules()
            if type(module).__name__.endswith(("Block", "DecoderLayer", "Conv2d"))
        }
        return fsdp.FullyShardedDataParallel(
            model.cuda(),
            auto_wrap_policy=fsdp.wrap.CustomPolicy(blocks.__contains__),
            mixed_precision=fsdp.MixedPrecision(self.dtype)
            if self.dtype != torch.float32
            else None,
        )

    def clip(self):
        self.model.clip_grad_norm_(LARGEST_NORM)

    def weights(self):
        with self.model.summon_full_params(self.model, writeback=False):
            return super().weights()


class Zero:
    def __init__(self, stage, model, precision, optimizer, scale_power):
        import deepspeed

        deepspeed.init_distributed("nccl")
        self.gathered = deepspeed.zero.GatheredParameters
        config = {
            "train_micro_batch_size_per_gpu": BATCH,
            "bf16": {"enabled": precision == "bf16"},
            "fp16": {
                "enabled": precision == "fp16",
                "initial_scale_power": scale_power,
                "loss_scale_window": GROWTH_INTERVAL,
                "hysteresis": 1,
            },
            "gradient_clipping": LARGEST_NORM,
            "zero_optimization": {
                "stage": stage,
                "overlap_comm": True,
                "reduce_bucket_size": count_elements(model) // BUCKETS,
                "stage3_prefetch_bucket_size": count_elements(model) // BUCKETS,
                "stage3_param_persistence_threshold": 0,
            },
        }
        # DeepSpeed leaves buffers as they are, and batch norm needs them in its weights' type.
        model.to(DTYPES[precision])
        self.engine, *_ = deepspeed.initialize(
            model=model, optimizer=make_optimizer(model, optimizer), config=config
        )

    def forward(self, batch):
        return self.engine(**batch)["loss"]

    def backward(self, loss):
        self.engine.backward(loss)

    def step(self):
        skipped = self.engine.skipped_steps
        self.engine.step()
        return self.engine.skipped_steps == skipped

    def weights(self):
        parameters = list(self.engine.parameters())
        with self.gathered(parameters):
            return [parameter.detach().cpu() for parameter in parameters]


def make_trainer(strategy, *arguments):
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
    if strategy.startswith("zero"):
        return Zero(int(strategy.removeprefix("zero")), *arguments)
    return {"alone": Alone, "ddp": Replicated, "fsdp": FullySharded}[strategy](*arguments)
