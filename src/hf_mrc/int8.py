"""Linear layers in 8 bits, with outlying channels moved into the weights (SmoothQuant, Xiao et al. 2023)."""

from collections.abc import Callable

import torch
from torch import nn
from transformers import PreTrainedModel

from .modeling.examples import Example
from .unpadded import ENCODERS

_SMOOTHING = 0.7
_ZERO = 128
# The ranges come from a fixed text, so that an answer does not depend on what was asked before it.
_TEXTS = (
    "The Marren Canal (opened 12 May 1874) runs 63.5 km from Port Avel to the salt works at Dunmoor. Its chief "
    'engineer, Dr. Odile K. Varga, called it "a ditch with ambitions"; it cost £410,000, or 38% more than planned.\n\n'
    "Traffic peaked in 1911–12, when 9,000 barges carried coal, timber and grain. After the railway arrived, the "
    "company failed, and the locks were left to rot. Volunteers have since restored eleven of them, although the "
    "tunnel remains closed because rare bats roost there. Why bother? Because, says the council, tourists spend "
    "$2.3 million a year in the valley. Critics disagree: they'd rather see the money go to schools and hospitals.",
    "I bought this kettle last week and honestly it's GREAT!! boils in 2 min, no odd smell... the lid sticks tho :( "
    "See https://example.org/faq?id=7 or set `timeout=30`. Serum IL-6 rose (p < 0.01; n = 48) in infected mice.",
    "这座灯塔建于1903年，位于青岛港的东侧。Der Leuchtturm wurde zweimal erneuert. Маяк виден за двадцать миль.",
)
SAMPLE: list[Example] = [
    {"question": question, "context": text}
    for question, text in zip(
        (
            "How much did the canal cost?",
            "what is wrong with it",
            "灯塔位于哪里？",
            "Who built the lighthouse, and why?",
        ),
        (*_TEXTS, " ".join(_TEXTS)),
        strict=True,
    )
]


def check_int8(model: PreTrainedModel) -> None:
    if model.device.type != "cpu" or not torch.cpu.get_capabilities().get("avx2"):
        raise ValueError('precision="int8" needs an x86 CPU with AVX2. Use precision="auto".')
    if (kind := model.config.get_text_config().model_type) not in ENCODERS:
        raise ValueError(f'precision="int8" is for encoders of type {", ".join(ENCODERS)}, not {kind}.')


@torch.no_grad()
def quantize(model: PreTrainedModel, run_sample: Callable[[PreTrainedModel], object]) -> None:
    """Replace the linear layers of the model's body. `run_sample` passes `SAMPLE` through the model."""
    inputs: dict[nn.Module, list[torch.Tensor]] = {}
    layers = {name: layer for name, layer in model.base_model.named_modules() if isinstance(layer, nn.Linear)}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, given: inputs.setdefault(layer, []).append(given[0]))
        for layer in layers.values()
    ]
    run_sample(model)
    for hook in hooks:
        hook.remove()
    for name, layer in layers.items():
        if layer in inputs:
            seen = torch.cat([each.flatten(0, -2) for each in inputs.pop(layer)])
            model.base_model.set_submodule(name, _Int8Linear(layer, seen))


class _Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, seen: torch.Tensor) -> None:
        super().__init__()
        weight, mean = layer.weight.float(), seen.float().mean(0)
        reach = (seen - mean).abs().amax(0)
        reach = reach.clamp(min=max(float(reach.median()), 1e-6))
        step = reach**_SMOOTHING / weight.abs().amax(0).clamp(min=1e-6) ** (1 - _SMOOTHING)
        self.scale = (127 / (reach / step).max() / step).to(seen.dtype)
        # Only the feed-forward layer's wide activations have no bound, so only they get a scale for each token.
        self.is_per_token = layer.in_features > layer.out_features
        self.shift = (_ZERO - mean * self.scale).to(seen.dtype)
        # Without VNNI, the kernels add two products in 16 bits, which full weights would overflow.
        capabilities = torch.cpu.get_capabilities()
        limit = 127 if capabilities.get("avx512_vnni") or capabilities.get("avx_vnni") else 63
        scaled = weight / self.scale
        self.weight_steps = scaled.abs().amax(1).clamp(min=1e-12) / limit
        rounded = (scaled / self.weight_steps[:, None]).round_()
        self.packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), [1024, layer.in_features])
        self.weight_zeros = torch.zeros(layer.out_features, dtype=torch.long)
        # The bias takes up the shift, and the mean of every rounding error.
        levels, steps = self._levels(seen)
        mean_level = ((levels.float() - _ZERO) * (1 if steps is None else steps)).mean(0)
        self.bias = layer.bias + weight @ mean - self.weight_steps * (rounded @ mean_level)

    def _levels(self, input: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The input as bytes, and each token's step if it has its own."""
        if self.is_per_token:
            scaled = input * self.scale
            steps = scaled.amax(-1, keepdim=True).maximum(-scaled.amin(-1, keepdim=True)).clamp_(min=1e-6) / 127
            levels = scaled.div_(steps).add_(_ZERO)
        else:
            levels, steps = torch.addcmul(self.shift, input, self.scale), None
        return levels.short().clamp_(0, 255).byte(), steps  # Three times as fast as going straight to bytes.

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        levels, steps = self._levels(input)
        weights, bias = (self.packed, self.weight_steps, self.weight_zeros), self.bias if steps is None else None
        output = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, *weights, bias, 1.0, 0, input.dtype, "none", [], ""
        )
        return output if steps is None else output.mul_(steps).add_(self.bias.to(output.dtype))
