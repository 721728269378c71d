"""Choosing a number type that the hardware accelerates, and running a model in it."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import nn
from transformers import PreTrainedModel

PRECISIONS = ("auto", "float32", "bfloat16", "float16")
# Heads with so few outputs cost nothing in float32, and half precision would round scores coarsely.
_HEAD_OUTPUTS = 8


def accelerates_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def dtype_for(precision: str, device: torch.device) -> torch.dtype:
    if precision not in PRECISIONS:
        raise ValueError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
    if precision == "auto":
        return torch.bfloat16 if accelerates_bfloat16(device) else torch.float32
    return getattr(torch, precision)


class Runner:
    """Runs a model in a number type without altering it: under autocast, or faster, as a converted copy.

    A copy falls behind if the model changes, so only a model that the caller never held gets one by choice.
    """

    def __init__(self, model: PreTrainedModel, dtype: torch.dtype, is_private: bool) -> None:
        self.dtype, self.state = dtype, _state(model)
        can_autocast = model.dtype == torch.float32
        wants_copy = not can_autocast or (is_private and model.device.type == "cpu")
        self.copy = _inference_copy(model, dtype) if dtype != model.dtype and wants_copy else None

    def choose(self, model: PreTrainedModel) -> tuple[PreTrainedModel, Callable[[], AbstractContextManager]]:
        """What to run for `model` as it is now, and in what context."""
        if self.copy is not None and _state(model) != self.state:
            self.copy = None
        if self.copy is None and model.dtype == torch.float32 != self.dtype:
            return model, lambda: torch.autocast(model.device.type, self.dtype)
        return (model if self.copy is None else self.copy), nullcontext


def _state(model: PreTrainedModel) -> list[object]:
    """It changes when the model is trained, moved, or given other weights or an adapter."""
    return [
        model.training,
        *((weight.data_ptr(), weight._version, weight.grad is None) for weight in model.parameters()),
    ]


def _inference_copy(model: PreTrainedModel, dtype: torch.dtype) -> PreTrainedModel:
    exact = {id(weight) for head in _heads(model) for weight in head.parameters()}
    converted = {
        id(weight): nn.Parameter(weight.detach().to(torch.float32 if id(weight) in exact else dtype), False)
        for weight in model.parameters()
    }
    duplicate = copy.deepcopy(model, memo=converted)
    for head in _heads(duplicate):
        head.__class__ = _Float32Linear
    has_kernels = model.device.type == "cpu" and torch.backends.mkldnn.is_available()
    if has_kernels and dtype == torch.bfloat16 and accelerates_bfloat16(model.device):
        for module in duplicate.modules():
            if type(module) is nn.Linear:
                module.__class__ = _PackedLinear
    return duplicate


def _heads(model: PreTrainedModel) -> list[nn.Module]:
    return [child for child in model.children() if type(child) is nn.Linear and child.out_features <= _HEAD_OUTPUTS]


class _Float32Linear(nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input.float())


class _PackedLinear(nn.Linear):
    """Keeps its weight in the layout of the CPU's kernels, which `nn.Linear` rebuilds on every call."""

    packed: torch.Tensor | None = None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight, 1024)
        return torch.ops.mkldnn._linear_pointwise(input, self.packed, self.bias, "none", [], "")

    def __getstate__(self) -> dict:
        return {**super().__getstate__(), "packed": None}
