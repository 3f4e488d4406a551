"""Trains a tiny GPT with Megatron Core's schedule, DDP and optimizer, on two ranks.

Usage: megatron_gpt.py tensor|pipeline bf16|fp16 none|forward|backward [check|lasting]
The fault strikes in rank 1's last layer. With "check", Megatron looks for NaN in the gradients and
raises. A "lasting" fault strikes in every step from then on.
The last line is JSON: for each step, whether the optimizer took it.
"""

import json
import os
import sys

import torch
import torch.distributed as dist
from megatron.core import parallel_state
from megatron.core.distributed import (
    DistributedDataParallel,
    DistributedDataParallelConfig,
    finalize_model_grads,
)
from megatron.core.models.gpt.gpt_layer_specs import get_gpt_layer_local_spec
from megatron.core.models.gpt.gpt_model import GPTModel
from megatron.core.optimizer import OptimizerConfig, get_megatron_optimizer
from megatron.core.pipeline_parallel.schedules import get_forward_backward_func
from megatron.core.tensor_parallel.random import model_parallel_cuda_manual_seed
from megatron.core.transformer.module import Float16Module
from megatron.core.transformer.transformer_config import TransformerConfig

RANKS = 2
WIDTH = 16
VOCABULARY = 32
LENGTH = 4
MICROBATCHES = 2
STEPS = 4 if "lasting" in sys.argv else 3
BAD_RANK = 1
BAD_STEP = 2
# The first step overflows, and the scaler's one cut is deep enough.
FIRST_LOSS_SCALE = 2.0**24
BACKOFF = 2.0**-16

split, precision, fault = sys.argv[1:4]
rank = int(os.environ["RANK"])
dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}[precision]
formats = {"bf16": precision == "bf16", "fp16": precision == "fp16", "params_dtype": dtype}


class Saboteur(torch.nn.Module):
    """Adds zero, or the root of a negative number, or a root whose gradient is 0 / 0."""

    is_armed = False

    def forward(self, hidden):
        floor = {"forward": -1.0, "backward": 0.0}.get(fault, 1.0) if self.is_armed else 1.0
        return hidden + (hidden * 0 + floor).sqrt() * 0


def build_model(config, saboteur):
    model = GPTModel(
        config,
        get_gpt_layer_local_spec(),
        VOCABULARY,
        LENGTH,
        pre_process=parallel_state.is_pipeline_first_stage(),
        post_process=parallel_state.is_pipeline_last_stage(),
    ).cuda()
    layer = model.decoder.layers[-1]
    layer.pre_mlp_layernorm = torch.nn.Sequential(layer.pre_mlp_layernorm, saboteur)
    buckets = DistributedDataParallelConfig(
        grad_reduce_in_fp32=precision == "bf16", check_for_nan_in_grad="check" in sys.argv
    )
    return DistributedDataParallel(config, buckets, Float16Module(config, model))


def mean_loss(losses):
    loss = losses.float().mean()
    return loss, {"loss": loss.detach().clone()}


def forward_step(batches, model):
    tokens = next(batches).cuda()
    positions = torch.arange(LENGTH, device="cuda")[None]
    hidden = torch.ones(1, 1, LENGTH, LENGTH, dtype=torch.bool, device="cuda").triu(1)
    return model(tokens[:, :-1], positions, hidden, labels=tokens[:, 1:]), mean_loss


def train():
    sizes = {f"{split}_model_parallel_size": RANKS}
    parallel_state.initialize_model_parallel(**sizes, create_gloo_process_groups=False)
    torch.manual_seed(0)
    model_parallel_cuda_manual_seed(0)
    config = TransformerConfig(
        num_layers=RANKS,
        hidden_size=WIDTH,
        num_attention_heads=RANKS,
        pipeline_dtype=dtype,
        deallocate_pipeline_outputs=True,  # as Megatron-LM always has it
        **sizes,
        **formats,
    )
    saboteur = Saboteur()
    model = build_model(config, saboteur)
    settings = OptimizerConfig(
        lr=1e-3, initial_loss_scale=FIRST_LOSS_SCALE, hysteresis=1, **formats
    )
    optimizer = get_megatron_optimizer(settings, [model], use_gloo_process_groups=False)
    if precision == "fp16":
        for part in optimizer.chained_optimizers:
            part.grad_scaler.backoff_factor.fill_(BACKOFF)
    config.grad_scale_func = optimizer.scale_loss
    config.finalize_model_grads_func = finalize_model_grads
    batches = iter(torch.randint(VOCABULARY, (STEPS * MICROBATCHES, 1, LENGTH + 1)))
    for step in range(1, STEPS + 1):
        saboteur.is_armed = rank == BAD_RANK and (
            step == BAD_STEP or (step > BAD_STEP and "lasting" in sys.argv)
        )
        model.zero_grad_buffer()
        optimizer.zero_grad()
        get_forward_backward_func()(
            forward_step_func=forward_step,
            data_iterator=batches,
            model=[model],
            num_microbatches=MICROBATCHES,
            seq_length=LENGTH,
            micro_batch_size=1,
            forward_only=False,
        )
        yield optimizer.step()[0]


torch.cuda.set_device(rank)
dist.init_process_group("nccl")
taken = list(train())
torch.cuda.synchronize()
dist.destroy_process_group()
print(json.dumps(taken))
