"""Several checkpoints of one reader as one: by their weights, or by their start and end probabilities."""

import math
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from .families import family_of_model, load_model


@torch.no_grad()
def average_weights(model: PreTrainedModel, checkpoints: Sequence[Path]) -> None:
    """Give the model's trained parameters their mean over the checkpoints."""
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    for count, folder in enumerate(checkpoints, 1):
        other = load_model(str(folder), family_of_model(model)).state_dict()
        for name, weight in trained.items():
            weight.lerp_(other[name].to(weight), 1 / count)


class AveragedReader(nn.Module):
    """Span readers with one tokenizer, run as a model whose probabilities are the mean of theirs."""

    def __init__(self, readers: Sequence[PreTrainedModel]) -> None:
        super().__init__()
        self.readers, self.config, self.device = nn.ModuleList(readers), readers[0].config, readers[0].device

    def forward(self, **inputs: Any) -> SimpleNamespace:
        outputs = [reader(**inputs) for reader in self.readers]
        mean: dict[str, torch.Tensor | None] = {"answerable_logits": None}
        for name in ("start_logits", "end_logits"):
            logits = torch.stack([output[name].float() for output in outputs])
            if "attention_mask" in inputs:
                logits = logits.masked_fill(inputs["attention_mask"] == 0, -1e30)
            # Windows compete by their raw logits, so the readers' mean level is put back.
            levels = logits.logsumexp(-1, keepdim=True)
            mean[name] = (logits - levels).logsumexp(0) - math.log(len(outputs)) + levels.mean(0)
        if verdicts := [output["answerable_logits"] for output in outputs if "answerable_logits" in output]:
            mean["answerable_logits"] = torch.stack(verdicts).sigmoid().mean(0).logit(1e-7)
        return SimpleNamespace(**mean)
