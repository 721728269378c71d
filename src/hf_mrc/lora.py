"""LoRA for any family: adapters on the body's linear layers, with the heads trained whole."""

from typing import Any

from torch import nn
from transformers import PreTrainedModel


def with_adapters(model: PreTrainedModel, rank: int, alpha: int | None = None) -> Any:
    try:
        from peft import LoraConfig, get_peft_model
    except ImportError as error:
        raise ImportError("LoRA needs peft: install hf_mrc with the extra `lora`.") from error
    body = set(model.base_model.modules())
    # The output embeddings are tied to the input ones, and merging a trained copy would part them.
    tied = model.get_output_embeddings()
    layers = [
        name for name, module in model.named_modules() if isinstance(module, nn.Linear) and module in body - {tied}
    ]
    heads = [
        name
        for name, child in model.named_children()
        if child not in body and child is not tied and [*child.parameters()]
    ]
    if not layers:
        raise ValueError(f"A {type(model).__name__} has no linear layers for LoRA to adapt.")
    return get_peft_model(
        model, LoraConfig(r=rank, lora_alpha=alpha or 2 * rank, target_modules=layers, modules_to_save=heads)
    )
