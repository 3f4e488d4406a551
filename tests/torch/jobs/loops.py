"""Loops that meet a bad value in their own ways. None shows one to the host unless it has to."""

import contextlib
import time

import torch
from strategies import LARGEST_NORM

NEW_TOKENS = 3
DECODINGS = {
    "llama": {"do_sample": True, "top_k": 10, "top_p": 0.9},
    "gpt2": {"num_beams": 2},
    "mt5": {},
}


class Training:
    """Checks nothing, and logs each loss."""

    def __init__(self, trainer, arguments):
        self.trainer = trainer
        self.arguments = arguments
        self.losses = []
        self.taken = []
        self.phases = []
        self.has_met_bad_value = False

    @contextlib.contextmanager
    def phase(self, name):
        record = {"step": len(self.taken) + 1, "phase": name, "start": time.time_ns()}
        try:
            yield
        finally:
            self.phases.append({**record, "end": time.time_ns()})

    def step(self, batch):
        with self.phase("forward"):
            loss = self.trainer.forward(batch)
        with self.phase("backward"):
            self.trainer.backward(loss)
        with self.phase("optimizer"):
            is_taken = self.trainer.step()
        self.taken.append(is_taken)
        self.losses.append(loss.item())


class Skipping(Training):
    """Drops a batch without a word if its loss is bad, or its gradients and there is no scaler."""

    def give_up(self):
        self.trainer.optimizer.zero_grad()
        self.taken.append(False)

    def is_bad(self, number):
        is_bad = not number.isfinite()
        if is_bad:
            self.has_met_bad_value = True
            self.give_up()
        return is_bad

    def step(self, batch):
        trainer = self.trainer
        with self.phase("forward"):
            loss = trainer.forward(batch)
        if self.is_bad(loss):
            return
        with self.phase("backward"):
            trainer.backward(loss)
        if not trainer.scaler.is_enabled():
            norm = torch.nn.utils.clip_grad_norm_(trainer.model.parameters(), LARGEST_NORM)
            if self.is_bad(norm):
                return
        self.taken.append(trainer.step())


class Raising(Skipping):
    def give_up(self):
        raise FloatingPointError("the loss or the gradients are not finite")


class Evaluating(Training):
    """Takes one step, and then only adds up losses."""

    @torch.no_grad()
    def look_at(self, batch):
        with self.phase("evaluation"):
            loss = self.trainer.forward(batch)
        self.losses.append((loss / 2).item())

    def step(self, batch):
        if not any(self.taken):
            super().step(batch)
            return
        self.trainer.model.eval()
        self.look_at(batch)
        self.taken.append(True)


class Generating(Training):
    """Never trains. Only its tokens or classes reach the host, unless it is the witness."""

    def predict(self, batch):
        model = self.trainer.model.eval()
        if self.arguments.model not in DECODINGS:
            logits = model.head(model.features(batch["images"].to(model.head.weight.dtype)))
            return logits.argmax(-1), [logits]
        # Prompts are padded on the left.
        result = model.generate(
            batch["input_ids"].flip(-1)[:, : -2 * NEW_TOKENS],
            attention_mask=batch["attention_mask"].flip(-1)[:, : -2 * NEW_TOKENS],
            max_new_tokens=NEW_TOKENS,
            min_new_tokens=NEW_TOKENS,
            pad_token_id=0,
            decoder_start_token_id=0,
            use_cache=True,
            output_logits=True,
            return_dict_in_generate=True,
            **DECODINGS[self.arguments.model],
        )
        return result.sequences, result.logits

    @torch.no_grad()
    def step(self, batch):
        casts = torch.autocast("cuda", self.trainer.dtype, enabled=self.trainer.autocasts)
        with self.phase("generation"), casts:
            choices, all_logits = self.predict(batch)
        choices.tolist()
        if self.arguments.witness:
            # A logit of -inf only bans its token, as a mask does.
            self.has_met_bad_value |= not all(
                (logits.cpu() < torch.inf).all() for logits in all_logits
            )
        self.taken.append(True)


LOOPS = {
    "train": Training,
    "raise": Raising,
    "skip": Skipping,
    "evaluate": Evaluating,
    "generate": Generating,
}
