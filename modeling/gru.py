"""Several GRUs stepped together, with the gradient written out.

PyTorch has no fused GRU for a CPU, where a narrow one spends its time on dispatching some seventy small operations for
each word. This takes a dozen, for both directions at once.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional


def run_grus(layers: Sequence[nn.Module], inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    """The states that each one-layer `nn.GRU` gives for its input [steps, rows, features]."""
    weights, recurrent, biases, recurrent_biases = zip(*(layer.parameters() for layer in layers), strict=True)
    gates = torch.stack([*map(functional.linear, inputs, weights, biases)], 1)
    states = _Recurrence.apply(gates.float(), torch.stack(recurrent).float(), torch.stack(recurrent_biases).float())
    return states.to(gates.dtype).unbind(1)


class _Recurrence(torch.autograd.Function):
    """Tensors are [steps, layers, rows, features]. The gates are reset, update and new, in that order."""

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        size, transposed, bias = weight.shape[-1], weight.mT.contiguous(), bias[:, None]
        recurrent = torch.empty_like(inputs)
        switches, news = (part.clone(memory_format=torch.contiguous_format) for part in inputs.split(2 * size, -1))
        states = inputs.new_zeros(len(inputs) + 1, *news.shape[1:])
        steps = recurrent, *recurrent.split(2 * size, -1), switches, *switches.chunk(2, -1), news, states, states[1:]
        for gates, for_switch, for_new, switch, reset, update, new, before, after in zip(*steps, strict=False):
            torch.baddbmm(bias, before, transposed, out=gates)
            switch.add_(for_switch).sigmoid_()
            torch.lerp(new.addcmul_(reset, for_new).tanh_(), before, update, out=after)
        ctx.save_for_backward(weight, recurrent[..., 2 * size :], switches, news, states[:-1])
        return states[1:]

    @staticmethod
    @torch.autograd.function.once_differentiable
    @torch.autocast("cpu", enabled=False)
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, ...]:
        weight, for_news, switches, news, befores = ctx.saved_tensors
        resets, updates = switches.chunk(2, -1)
        # How a state changes with each gate's recurrent part, which is known for all steps at once.
        by_new = (1 - updates) * (1 - news.square())
        by_gate = [by_new * for_news * resets * (1 - resets), (befores - news) * updates * (1 - updates)]
        gates = torch.stack([*by_gate, by_new * resets], -2)
        totals = gradient.clone(memory_format=torch.contiguous_format)
        earlier = [torch.zeros_like(totals[0]), *totals[:-1]]
        steps = zip(gates, gates.flatten(-2), totals, totals[..., None, :], updates, earlier, strict=True)
        for gate, flat, total, spread, update, before in reversed([*steps]):
            gate.mul_(spread)
            before.addcmul_(total, update).baddbmm_(flat, weight)
        gates = gates.flatten(-2)
        for_weight, for_bias = torch.einsum("slrg,slrh->lgh", gates, befores), gates.sum((0, 2))
        gates[..., switches.shape[-1] :] = by_new * totals
        return gates, for_weight, for_bias
