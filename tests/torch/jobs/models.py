"""Small models with random weights, each with a fixed batch. Calling one gives its loss."""

import torch
import transformers
from torch import nn

NAMES = ["mt5", "llama", "gpt2", "convnet"]
LAYERS = 2
HEADS = 2
BATCH = 2
LENGTH = 12
PADDING = 3
IGNORED_LABEL = -100
IMAGE_CHANNELS = 3
IMAGE_SIDE = 10
CLASSES = 7
# Large enough that the product of the two gated branches passes 65,504.
OVERFLOW_GAIN = 400
# Large enough for one branch to pass it alone, while its weights stay finite.
PROJECTION_GAIN = 30000


class Sizes:
    """Odd sizes leave padding in the shards of FSDP and ZeRO."""

    def __init__(self, odd):
        self.vocabulary = 101 if odd else 128
        self.width = 36 if odd else 32
        self.hidden = 67 if odd else 64
        self.channels = 5 if odd else 8
        self.layers = LAYERS


class ConvNet(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(IMAGE_CHANNELS, channels, 3, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(channels, channels, 3, bias=False),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
        )
        self.head = nn.Linear(4 * channels, CLASSES)

    def forward(self, images, labels):
        logits = self.head(self.features(images.to(self.head.weight.dtype)))
        return {"loss": nn.functional.cross_entropy(logits.float(), labels)}


def make_llama(sizes, dropout, attention):
    config = transformers.LlamaConfig(
        vocab_size=sizes.vocabulary,
        hidden_size=sizes.width,
        intermediate_size=sizes.hidden,
        num_hidden_layers=sizes.layers,
        num_attention_heads=HEADS,
        max_position_embeddings=LENGTH,
        attention_dropout=dropout,
        use_cache=False,
        attn_implementation=attention,
    )
    return transformers.LlamaForCausalLM(config)


def make_mt5(sizes, dropout, attention):
    config = transformers.MT5Config(
        vocab_size=sizes.vocabulary,
        d_model=sizes.width,
        d_kv=sizes.width // HEADS,
        d_ff=sizes.hidden,
        num_layers=sizes.layers,
        num_heads=HEADS,
        dropout_rate=dropout,
        use_cache=False,
        attn_implementation=attention,
    )
    return transformers.MT5ForConditionalGeneration(config)


def make_gpt2(sizes, dropout, attention):
    config = transformers.GPT2Config(
        vocab_size=sizes.vocabulary,
        n_embd=sizes.width,
        n_inner=sizes.hidden,
        n_layer=sizes.layers,
        n_head=HEADS,
        n_positions=LENGTH,
        resid_pdrop=dropout,
        embd_pdrop=dropout,
        attn_pdrop=dropout,
        use_cache=False,
        attn_implementation=attention,
    )
    return transformers.GPT2LMHeadModel(config)


def make_model(name, *, odd=False, dropout=0.0, attention="eager"):
    """On the CPU, in fp32. An attention of None is the model's default."""
    sizes = Sizes(odd)
    if name == "convnet":
        return ConvNet(sizes.channels)
    makers = {"llama": make_llama, "mt5": make_mt5, "gpt2": make_gpt2}
    return makers[name](sizes, dropout, attention)


def make_batch(name, device, *, odd=False):
    if name == "convnet":
        batch = {
            "images": torch.randn(BATCH, IMAGE_CHANNELS, IMAGE_SIDE, IMAGE_SIDE),
            "labels": torch.randint(CLASSES, (BATCH,)),
        }
    else:
        tokens = torch.randint(1, Sizes(odd).vocabulary, (BATCH, LENGTH))
        mask = torch.ones_like(tokens)
        mask[-1, -PADDING:] = 0
        labels = tokens.masked_fill(mask == 0, IGNORED_LABEL)
        batch = {"input_ids": tokens, "attention_mask": mask, "labels": labels}
    return {key: tensor.to(device) for key, tensor in batch.items()}


def enlarge_activations(mt5):
    """Gives the last encoder layer the large weights that pretraining in bf16 can leave.

    The model clamps infinities after each block. These arise inside one, where the next
    projection adds infinities of both signs, and the clamp lets the NaN through.
    """
    feed_forward = mt5.encoder.block[-1].layer[-1].DenseReluDense
    with torch.no_grad():
        feed_forward.wi_0.weight.mul_(OVERFLOW_GAIN)
        feed_forward.wi_1.weight.mul_(OVERFLOW_GAIN)


def enlarge_projection(mt5):
    """As above, but the first infinities come out of a module and not from between two."""
    with torch.no_grad():
        mt5.encoder.block[-1].layer[-1].DenseReluDense.wi_1.weight.mul_(PROJECTION_GAIN)
