"""An optimizer around the fused Adam kernel of a DeepSpeed release, as footprints.mk built it."""

import os
from pathlib import Path

import torch

# Far below DeepSpeed's 65,536, so that small tensors span chunks and a step spans launches.
CHUNK_SIZE = 64


class FusedAdam(torch.optim.Optimizer):
    def __init__(self, weights, release):
        super().__init__(weights, {})
        torch.ops.load_library(Path(os.environ["ADAM_LIBRARIES"]) / f"adam-{release}.so")
        self.kernel = getattr(torch.ops, "deepspeed_" + release.replace(".", "_")).adam
        self.weights = self.param_groups[0]["params"]
        self.moments = [[torch.zeros_like(weight) for weight in self.weights] for _ in range(2)]
        self.flag = torch.zeros(1, dtype=torch.int32, device="cuda")

    @torch.no_grad()
    def step(self):
        gradients = [weight.grad for weight in self.weights]
        self.kernel(CHUNK_SIZE, self.flag, gradients, self.weights, *self.moments)
