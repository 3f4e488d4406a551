"""The steps that timed_step.py times. Weights and data are random, so nothing is fetched."""

import functools

import torch
from torch import nn

LEARNING_RATE = 1e-5
FIRST_WITH_BF16 = (8, 0)
FEED_FORWARD_FACTOR = 4
CAPTURE_WARM_UP_STEPS = 3
TINY_BATCH = (1, 4)
# Llama 3.2's smallest shape: 1.24 billion weights.
LLAMA_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
TINY_LLAMA = {
    "vocab_size": 16,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}
TINY_GPT2 = {"vocab_size": 16, "n_positions": 4, "n_embd": 8, "n_layer": 1, "n_head": 1}
TINY_RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
# On the simulator, timing each candidate kernel a hundred times would take minutes.
NO_TIMING = {"deterministic": True, "triton.autotune_pointwise": False, "shape_padding": False}


class Training:
    """Mixed precision with fused AdamW. The model's output has the loss."""

    def __init__(self, model, batch, *, capturable=False):
        self.model = model.train()
        self.forward = model
        self.batch = batch
        self.optimizer = torch.optim.AdamW(
            model.parameters(), LEARNING_RATE, fused=True, capturable=capturable
        )
        self.has_bf16 = torch.cuda.get_device_capability() >= FIRST_WITH_BF16

    def step(self):
        self.optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=self.has_bf16):
            loss = self.forward(**self.batch)["loss"]
        loss.backward()
        self.optimizer.step()
        return loss.detach()


class Compiled(Training):
    """As mode="reduce-overhead" has it: Inductor's kernels, replayed from graphs."""

    def __init__(self, model, batch, is_tiny):
        super().__init__(model, batch)
        options = {"triton.cudagraphs": True, **(NO_TIMING if is_tiny else {})}
        self.forward = torch.compile(model, options=options)

    def step(self):
        torch.compiler.cudagraph_mark_step_begin()
        return super().step()


class Replayed(Training):
    """The whole step is one graph."""

    def __init__(self, model, batch):
        super().__init__(model, batch, capturable=True)
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(CAPTURE_WARM_UP_STEPS):
                super().step()
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.loss = super().step()

    def step(self):
        self.graph.replay()
        return self.loss


class Encoder(nn.Module):
    def __init__(self, layers, width, heads):
        super().__init__()
        make_layer = functools.partial(
            nn.TransformerEncoderLayer, dropout=0.0, activation="gelu", batch_first=True
        )
        sizes = (width, heads, FEED_FORWARD_FACTOR * width)
        self.layers = nn.Sequential(*(make_layer(*sizes, norm_first=True) for _ in range(layers)))

    def forward(self, inputs, targets):
        return {"loss": nn.functional.mse_loss(self.layers(inputs), targets)}


def encoder(layers, width, heads, batch):
    inputs, targets = torch.randn(2, *batch, width)
    return Encoder(layers, width, heads), {"inputs": inputs, "targets": targets}


def language_model(kind, batch, **sizes):
    from transformers import AutoConfig, AutoModelForCausalLM

    config = AutoConfig.for_model(kind, use_cache=False, tie_word_embeddings=True, **sizes)
    tokens = torch.randint(config.vocab_size, batch)
    return AutoModelForCausalLM.from_config(config), {"input_ids": tokens, "labels": tokens}


def gpt2(is_tiny):
    """The configuration's defaults are GPT-2's: 124 million weights."""
    if is_tiny:
        return language_model("gpt2", TINY_BATCH, **TINY_GPT2)
    return language_model("gpt2", (8, 1024))


def llama(is_tiny):
    if is_tiny:
        return language_model("llama", TINY_BATCH, **TINY_LLAMA)
    return language_model("llama", (2, 2048), **LLAMA_1B)


def resnet(is_tiny):
    """The configuration's defaults are ResNet-50's."""
    from transformers import ResNetConfig, ResNetForImageClassification

    count, side, classes = (2, 16, 4) if is_tiny else (128, 224, 1000)
    config = ResNetConfig(num_labels=classes, **(TINY_RESNET if is_tiny else {}))
    images = torch.randn(count, config.num_channels, side, side)
    batch = {"pixel_values": images, "labels": torch.randint(classes, (count,))}
    return ResNetForImageClassification(config), batch


def wide_layers(is_tiny):
    """Nearly all of its time is in GEMMs."""
    return encoder(1, 16, 1, TINY_BATCH) if is_tiny else encoder(2, 4096, 32, (4, 2048))


def narrow_layers(is_tiny):
    """Many ops, each with little to do."""
    return encoder(1, 16, 1, TINY_BATCH) if is_tiny else encoder(12, 256, 4, (4, 128))


WORKLOADS = {
    "llama-1b": llama,
    "gpt2": gpt2,
    "resnet-50": resnet,
    "gemms": wide_layers,
    "replayed": narrow_layers,
    "compiled-gpt2": gpt2,
}


def make_training(name, is_tiny):
    torch.manual_seed(0)
    with torch.device("cuda"):
        model, batch = WORKLOADS[name](is_tiny)
    if name == "compiled-gpt2":
        return Compiled(model, batch, is_tiny)
    return Replayed(model, batch) if name == "replayed" else Training(model, batch)
