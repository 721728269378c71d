"""A BERT-like span reader's layers, run on the real tokens of a batch alone, with fewer passes over them."""

from operator import attrgetter
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.activations import ACT2FN
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from .cpu_kernels import attend

_BERT = attrgetter(
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT = attrgetter(
    *("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    *("attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
)
ENCODERS = dict.fromkeys(("bert", "camembert", "electra", "roberta", "xlm-roberta"), ("encoder", _BERT)) | {
    "distilbert": ("transformer", _DISTILBERT)
}


def unpad(model: PreTrainedModel) -> None:
    """Replace the model's stack of layers, if it is of a known kind. The result is for inference alone."""
    config = model.config
    is_plain = config._attn_implementation == "sdpa" and not getattr(config, "is_decoder", False)
    if config.model_type in ENCODERS and is_plain:
        name, parts_of = ENCODERS[config.model_type]
        activation = ACT2FN[getattr(config, "hidden_act", None) or config.activation]
        stack = getattr(model.base_model, name).layer
        layers = (_Layer(config.num_attention_heads, activation, *parts_of(layer)) for layer in stack)
        setattr(model.base_model, name, _Stack(layers))


class _Stack(nn.ModuleList):
    def forward(self, hidden_states: torch.Tensor, attention_mask: torch.Tensor | None = None, **_: Any) -> Any:
        real = (
            torch.ones(hidden_states.shape[:2], dtype=torch.bool) if attention_mask is None else attention_mask[:, 0, 0]
        )
        tokens, lengths = hidden_states[real], real.sum(1).tolist()
        for layer in self:
            tokens = layer(tokens, lengths)
        return BaseModelOutputWithPastAndCrossAttentions(hidden_states.index_put((real,), tokens))


class _Layer(nn.Module):
    def __init__(
        self, heads: int, activation: Any, query: nn.Linear, key: nn.Linear, value: nn.Linear, *rest: nn.Module
    ) -> None:
        super().__init__()
        self.heads, self.activation = heads, activation
        self.merge, self.attention_norm, self.widen, self.narrow, self.norm = rest
        self.project = nn.Linear(query.in_features, 3 * query.out_features, device="meta")
        scale = (query.out_features // heads) ** -0.5
        for name in ("weight", "bias"):
            parts = [getattr(query, name) * scale, getattr(key, name), getattr(value, name)]
            setattr(self.project, name, nn.Parameter(torch.cat(parts), requires_grad=False))

    def forward(self, tokens: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        rows = self.project(tokens).unflatten(1, (3, self.heads, -1)).permute(1, 2, 0, 3).split(lengths, 2)
        attended = torch.cat([attend(*row) for row in rows]).flatten(1)
        tokens = self.attention_norm(self.merge(attended).add_(tokens))
        return self.norm(self.narrow(self.activation(self.widen(tokens))).add_(tokens))
