"""Several checkpoints of one reader as one: by their weights, or by their start and end probabilities."""

import math
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from accelerate.utils import is_peft_model
from torch import nn
from transformers import PreTrainedModel

from .families import family_of_model, load_model


class Averaging:
    """A run's final weights: the mean of its checkpoints if asked, and then a share of those that it started with."""

    def __init__(self, of_checkpoints: bool, start_share: float) -> None:
        self.of_checkpoints, self.start_share = of_checkpoints, start_share

    def begin(self, model: PreTrainedModel, is_sharded: bool, strays: Sequence[Path]) -> None:
        if self.of_checkpoints and strays:
            raise FileExistsError(f"{strays[0]} is an earlier run's, and would be averaged in. Use another output_dir.")
        if (self.of_checkpoints and is_peft_model(model)) or (is_sharded and (self.of_checkpoints or self.start_share)):
            raise ValueError("Averaging needs whole weights. Set average_checkpoints to false and start_share to 0.")
        self.start = {name: each.detach().cpu().clone() for name, each in _trained(model) if self.start_share}

    def finish(self, model: PreTrainedModel, checkpoints: Sequence[Path]) -> None:
        for count, folder in enumerate(checkpoints if self.of_checkpoints else (), 1):
            _move_towards(model, load_model(str(folder), family_of_model(model)).state_dict(), 1 / count)
        if self.start_share:
            _move_towards(model, self.start, self.start_share)


def _trained(model: PreTrainedModel) -> list[tuple[str, torch.Tensor]]:
    return [(name, weight) for name, weight in model.named_parameters() if weight.requires_grad]


@torch.no_grad()
def _move_towards(model: PreTrainedModel, weights: dict[str, torch.Tensor], share: float) -> None:
    for name, weight in _trained(model):
        weight.lerp_(weights[name].to(weight), share)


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
