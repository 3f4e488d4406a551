"""The training runs that the check for spikes is measured on, and the faults planted in them."""

import math
from typing import NamedTuple

STEPS = 2000


class Run(NamedTuple):
    seed: int
    rate: float
    batch: int
    warm_up: int = 100
    clip: float = 1.0
    is_shuffled: bool = True


class Fault(NamedTuple):
    module: str | None = None  # whose output is multiplied by the factor
    factor: float = 1
    noisy_share: float = 0  # of the samples, which become random bytes


# The check's constants were chosen with these.
TUNING = {
    "tune-plain": Run(1, 3e-3, 8),
    "tune-single": Run(2, 1e-3, 1, warm_up=1),
    "tune-hot": Run(3, 3e-2, 4, warm_up=400, clip=math.inf),
    "tune-in-order": Run(4, 3e-3, 4, is_shuffled=False),
}
HELD_OUT = {
    "plain": Run(11, 2e-3, 16, warm_up=200),
    "slow": Run(12, 3e-4, 6, warm_up=1000),
    "pairs": Run(13, 5e-3, 2, warm_up=1, clip=math.inf),
    "hot": Run(14, 5e-2, 12, warm_up=50),
    "in-order": Run(15, 1e-2, 8, is_shuffled=False),
    "single-in-order": Run(16, 2e-3, 1, is_shuffled=False),
}
RUNS = TUNING | HELD_OUT

FAULTS = {
    "logits x 10": Fault("head", 10),
    "logits x 100": Fault("head", 100),
    "attention x 30": Fault("blocks.0.attention", 30),
    "feed-forward x 100": Fault("blocks.1.up", 100),
    "random batch": Fault(noisy_share=1),
}
