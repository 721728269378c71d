"""Choosing a number type that the hardware accelerates, and running a model in it."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import nn
from transformers import PreTrainedModel

from .cpu_kernels import PackedLinear, keep_freed_memory, use_row_attention
from .int8 import SAMPLE, check_int8, quantize
from .modeling.processing_reader import ReaderProcessor
from .unpadded import unpad

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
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
    if precision in ("auto", "int8"):  # What lies between 8-bit layers runs in this type.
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


class Int8Runner:
    """Runs a copy of a model whose encoder is in 8 bits. The copy is made anew when the model changes."""

    def __init__(self, model: PreTrainedModel, dtype: torch.dtype, processor: ReaderProcessor) -> None:
        self.dtype, self.processor, self.state = dtype, processor, list[object]()
        self.choose(model)

    def choose(self, model: PreTrainedModel) -> tuple[PreTrainedModel, Callable[[], AbstractContextManager]]:
        if (state := _state(model)) != self.state:
            check_int8(model)
            run = self.processor.write if self.processor.tasks == ("questions",) else self.processor.answer
            self.copy, self.state = _inference_copy(model, self.dtype), state
            quantize(self.copy, lambda duplicate: run(duplicate, SAMPLE))
        return self.copy, nullcontext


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
        keep_freed_memory()
        unpad(duplicate)
        for module in duplicate.modules():
            if type(module) is nn.Linear:
                module.__class__ = PackedLinear
        use_row_attention(duplicate)
    return duplicate


def _heads(model: PreTrainedModel) -> list[nn.Module]:
    return [child for child in model.children() if type(child) is nn.Linear and child.out_features <= _HEAD_OUTPUTS]


class _Float32Linear(nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input.float())
