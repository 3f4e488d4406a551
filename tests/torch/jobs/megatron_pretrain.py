"""Megatron-LM's own training loop on a tiny GPT. Usage: megatron_pretrain.py FOLDER STEPS

It goes on from the checkpoint in the folder, if there is one. One token of iteration 3 is bad.
"""

import sys

import torch
from megatron.core.datasets import utils as dataset_utils
from megatron.core.enums import ModelType
from megatron.training import get_train_state, pretrain
from megatron.training.argument_utils import pretrain_cfg_container_from_args
from megatron.training.arguments import parse_and_validate_args
from megatron.training.global_vars import set_run_config

BATCH, LENGTH, VOCABULARY = 3, 4, 32
BAD_ITERATION, SAMPLE, TOKEN = 3, 1, 2

folder, steps = sys.argv[1:]
sys.argv[1:] = f"""
    --num-layers 1 --hidden-size 16 --num-attention-heads 2 --seq-length {LENGTH}
    --max-position-embeddings {LENGTH} --micro-batch-size {BATCH} --global-batch-size {BATCH}
    --train-iters {steps} --lr 1e-3 --lr-decay-iters 10 --override-opt_param-scheduler
    --tokenizer-type NullTokenizer --vocab-size {VOCABULARY} --transformer-impl local
    --no-persist-layer-norm --no-masked-softmax-fusion --no-gradient-accumulation-fusion
    --no-bias-gelu-fusion --no-bias-dropout-fusion --no-rope-fusion --disable-gloo-process-groups
    --hidden-dropout 0 --attention-dropout 0 --no-check-for-nan-in-loss-and-grad
    --eval-iters 0 --eval-interval 100 --log-interval 1 --save-interval 100
    --save {folder} --load {folder} --ckpt-format torch --no-save-optim --no-load-optim
""".split()


def spoil(_, inputs, hidden):
    signs = torch.ones(LENGTH, BATCH, 1)
    signs[TOKEN, SAMPLE] = -1 if get_train_state().iteration + 1 == BAD_ITERATION else 1
    return (hidden.abs() * signs.cuda()).sqrt()


def mean_loss(losses):
    loss = losses.float().mean()
    return loss, {"loss": loss.detach().clone()[None]}


def forward_step(_, model):
    embedding = next(each for name, each in model.named_modules() if name.endswith(".embedding"))
    tokens = torch.randint(VOCABULARY, (BATCH, LENGTH + 1)).cuda()
    positions = torch.arange(LENGTH, device="cuda").expand(BATCH, -1)
    hidden = torch.ones(1, 1, LENGTH, LENGTH, dtype=torch.bool, device="cuda").triu(1)
    with embedding.register_forward_hook(spoil):
        return model(tokens[:, :-1], positions, hidden, labels=tokens[:, 1:]), mean_loss


# No data set is read, and the wheel has no Makefile for its helpers.
dataset_utils.compile_helpers = lambda: None
config = pretrain_cfg_container_from_args(parse_and_validate_args())
set_run_config(config)
pretrain(
    config, None, ModelType.encoder_or_decoder, forward_step, next_train_iterator=lambda *_: None
)
