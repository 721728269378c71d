"""Attention, dropout and linear layers that are faster on a CPU than the stock ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_ATTENTION = "hf_mrc_cpu"
# With fewer queries, as in decoding, a loop over the rows costs more than it saves.
_FEWEST_QUERIES = 48
_DRAWS = 2**16


class PackedLinear(nn.Linear):
    """Keeps its bfloat16 weight in the layout of the CPU's kernels, which `nn.Linear` rebuilds on every call."""

    packed: torch.Tensor | None = None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight, 1024)
        return torch.ops.mkldnn._linear_pointwise(input, self.packed, self.bias, "none", [], "")

    def __getstate__(self) -> dict:
        return {**super().__getstate__(), "packed": None}


def keep_freed_memory() -> None:
    """glibc returns freed memory to the system, so that each reuse faults, until it has freed a block this large."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


def use_row_attention(model: PreTrainedModel) -> list[Any]:
    """Replace the model's stock attention, and return the configs that changed."""
    configs = [
        module.config
        for module in model.modules()
        if isinstance(module, PreTrainedModel) and module._can_set_attn_implementation()
    ]
    changed = [config for config in configs if config._attn_implementation == "sdpa"]
    for config in changed:
        config._attn_implementation_internal = _ATTENTION
    return changed


@contextmanager
def training_kernels(model: PreTrainedModel) -> Iterator[None]:
    """On a CPU, the model has the fast attention and dropout for a while."""
    keep_freed_memory()
    is_on_cpu = model.device.type == "cpu"
    configs = use_row_attention(model) if is_on_cpu else []
    dropouts = [module for module in model.modules() if is_on_cpu and type(module) is nn.Dropout]
    for module in dropouts:
        module.__class__ = _Dropout
    try:
        yield
    finally:
        for module in dropouts:
            module.__class__ = nn.Dropout
        for config in configs:
            config._attn_implementation_internal = "sdpa"


def _row_attention(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """One row at a time, so that its scores stay in the cache, and in bfloat16, which the stock kernel leaves."""
    is_plain = options.get("position_bias") is None and not getattr(module, "is_causal", True)
    is_faster = value.dtype == torch.bfloat16 and query.shape[2] >= _FEWEST_QUERIES
    if not (is_plain and is_faster and scaling and query.shape[1] == key.shape[1]):
        return sdpa_attention_forward(module, query, key, value, attention_mask, dropout, scaling, **options)
    if attention_mask is not None and attention_mask.dtype == torch.bool:
        attention_mask = torch.where(attention_mask, 0, torch.finfo(value.dtype).min)
    masks = (
        [None] * len(query) if attention_mask is None else attention_mask.to(value.dtype).expand(len(query), -1, -1, -1)
    )
    rows = zip(query * scaling, key, value, masks, strict=True)
    return torch.stack([attend(*row, dropout) for row in rows]), None


def attend(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor | None = None,
    dropout: float = 0.0,
) -> torch.Tensor:
    """From one row's [heads, tokens, width], with the queries scaled, to [tokens, heads, width]."""
    scores = queries @ keys.mT if mask is None else (queries @ keys.mT).add_(mask)
    return (_dropped(scores.softmax(-1), dropout) @ values).transpose(0, 1)


class _Dropout(nn.Dropout):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _dropped(input, self.p * self.training)


def _dropped(values: torch.Tensor, share: float) -> torch.Tensor:
    """Dropout from 16 random bits for each value. Drawing the numbers is most of the stock one's time."""
    if not 0 < share < 1 or not values.numel():
        return nn.functional.dropout(values, share)
    bits = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    kept = bits[: values.numel()].view(values.shape) >= int((share - 0.5) * _DRAWS)
    return (values * kept.view(torch.uint8).to(values.dtype)).mul_(1 / (1 - share))


AttentionInterface.register(_ATTENTION, _row_attention)
AttentionMaskInterface.register(_ATTENTION, sdpa_mask)
