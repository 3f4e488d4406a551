"""Usage: tuning.py lora|lightning|generate VARIANT. Only the variants that say so have a fault."""

import sys
import tempfile

import models
import torch
import transformers
from torch import nn

WIDTH = 8
SAMPLES = 8
GAIN = 1500
BAD_TOKEN, BAD_POSITION = 31, 2
RESUMING = ("save", "resume")


def hot_llama(is_hot):
    model = models.make_model("llama")
    with torch.no_grad():
        for weight in model.model.layers[-1].mlp.parameters():
            weight.mul_(GAIN if is_hot else 1)
    return model


def rows(has_labels=True):
    batch = models.make_batch("llama", "cpu")
    if not has_labels:
        batch["labels"].fill_(models.IGNORED_LABEL)
    return [
        {key: value[row % models.BATCH] for key, value in batch.items()} for row in range(SAMPLES)
    ]


class InOrder(transformers.Trainer):
    def _get_train_sampler(self, *_):
        return torch.utils.data.SequentialSampler(self.train_dataset)


def lora(variant):
    """The variants "save" and "resume" share the folder that the next argument names."""
    import peft

    model = hot_llama(variant == "overflow")
    data = rows()
    if variant in ("bad-token", "resume"):
        # Only one row of the second step's last micro-batch has that token.
        for row in data:
            row["input_ids"] = row["input_ids"].clamp(max=BAD_TOKEN - 1)
        data[4 * models.BATCH - 1]["input_ids"][BAD_POSITION] = BAD_TOKEN
        model.model.embed_tokens.weight.data[BAD_TOKEN] = torch.nan

    adapters = peft.LoraConfig(r=2, target_modules=["q_proj", "down_proj"], task_type="CAUSAL_LM")
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            sys.argv[3] if variant in RESUMING else folder,
            per_device_train_batch_size=models.BATCH,
            gradient_accumulation_steps=2,
            gradient_checkpointing=True,
            gradient_checkpointing_kwargs={"use_reentrant": False},
            max_steps=2,
            logging_steps=1,
            eval_strategy="steps",
            fp16=True,
            save_strategy="steps" if variant == "save" else "no",
            save_steps=1,
            report_to=[],
            disable_tqdm=True,
        )
        InOrder(
            peft.get_peft_model(model, adapters),
            arguments,
            train_dataset=data,
            eval_dataset=rows(has_labels=variant != "unlabelled")[: models.BATCH],
        ).train(f"{sys.argv[3]}/checkpoint-1" if variant == "resume" else None)


def lightning(variant):
    import lightning

    class Regression(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh())

        def training_step(self, batch, _):
            if variant == "resume":
                print(self.global_step)
                batch = batch.log()
            return nn.functional.mse_loss(self.body(batch), batch)

        def validation_step(self, batch, _):
            guess = self.body(batch)
            if variant == "logarithm" and not self.trainer.sanity_checking:
                guess = guess.log()
            self.log("val_loss", nn.functional.mse_loss(guess, batch))

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    data = torch.utils.data.DataLoader(torch.randn(SAMPLES, WIDTH), batch_size=models.BATCH)
    trainer = lightning.Trainer(
        accelerator="gpu",
        devices=1,
        precision="16-mixed",
        max_epochs=2 if variant == "resume" else 1,
        gradient_clip_val=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    checkpoint = f"{sys.argv[3]}/last.ckpt" if variant in RESUMING else None
    trainer.fit(Regression(), data, data, ckpt_path=checkpoint if variant == "resume" else None)
    if variant == "save":
        trainer.save_checkpoint(checkpoint)
    print(trainer.callback_metrics["val_loss"].item())


def generate(variant):
    decoding, _, fault = variant.partition("-")
    options = {
        "sampling": {"do_sample": True, "top_k": 10, "top_p": 0.9},
        "beams": {"num_beams": 3, "no_repeat_ngram_size": 2},
    }
    batch = models.make_batch("llama", "cuda")
    model = hot_llama(fault == "overflow").cuda().half().eval()
    prompt, mask = (
        batch[key].flip(-1)[:, : models.LENGTH // 2] for key in ("input_ids", "attention_mask")
    )
    tokens = model.generate(
        prompt,
        attention_mask=mask,
        min_new_tokens=3,
        max_new_tokens=3,
        pad_token_id=0,
        **options[decoding],
    )
    print(tokens.tolist())


torch.manual_seed(0)
globals()[sys.argv[1]](sys.argv[2])
