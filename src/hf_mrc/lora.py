"""LoRA for any family: adapters on the body's linear layers, with the heads trained whole."""

from typing import Any

from torch import nn
from transformers import PreTrainedModel

from .families import is_head


def with_adapters(model: PreTrainedModel, rank: int, alpha: int | None = None) -> Any:
    try:
        from peft import LoraConfig, get_peft_model
    except ImportError as error:
        raise ImportError("LoRA needs peft: install hf_mrc with the extra `lora`.") from error
    if any(isinstance(module, nn.RNNBase) for module in model.modules()):
        raise ValueError(f"LoRA cannot adapt the recurrent layers of a {type(model).__name__}. Train it whole.")
    # The output embeddings are tied to the input ones, and merging a trained copy would part them.
    tied = model.get_output_embeddings()
    modules = {name: module for name, module in model.named_modules() if module is not tied}
    layers = [name for name, module in modules.items() if isinstance(module, nn.Linear) and not is_head(model, name)]
    heads = [
        name
        for name, module in modules.items()
        if name.isidentifier() and is_head(model, name) and [*module.parameters()]
    ]
    if not layers:
        raise ValueError(f"A {type(model).__name__} has no linear layers for LoRA to adapt.")
    return get_peft_model(
        model, LoraConfig(r=rank, lora_alpha=alpha or 2 * rank, target_modules=layers, modules_to_save=heads)
    )
