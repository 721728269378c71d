"""Several GRUs stepped together, with the gradient written out.

PyTorch has no fused GRU for a CPU, where a narrow one spends its time on dispatching small operations for each word.
This takes far fewer, for both directions at once.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn


def run_grus(layers: Sequence[nn.Module], inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    """The states that each one-layer `nn.GRU` gives for its input [steps, rows, features]."""
    weight, recurrent, bias, recurrent_bias = map(
        torch.stack, zip(*(each.parameters() for each in layers), strict=True)
    )
    gates = torch.baddbmm(bias[:, None], torch.stack([*inputs]).flatten(1, 2), weight.mT)
    states = _Recurrence.apply(
        gates.float().unflatten(1, inputs[0].shape[:2]), recurrent.float(), recurrent_bias.float()
    )
    return states.to(gates.dtype).unbind()


class _Recurrence(torch.autograd.Function):
    """Tensors are [layers, steps, rows, features]. The gates are reset, update and new, in that order."""

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        layers, steps, rows, _ = inputs.shape
        size, transposed, bias = weight.shape[-1], weight.mT.contiguous(), bias[:, None]
        # One step's values lie together in memory.
        recurrent, switches, news = (inputs.new_empty(steps, layers, rows, count * size) for count in (3, 2, 1))
        states = inputs.new_zeros(steps + 1, layers, rows, size)
        given, remembered = inputs.transpose(0, 1).split(2 * size, -1), recurrent.split(2 * size, -1)
        before = states[0]
        for step in zip(
            recurrent, *given, *remembered, switches, *switches.chunk(2, -1), news, states[1:], strict=True
        ):
            gates, given_switch, given_new, remembered_switch, remembered_new, switch, reset, update, new, after = step
            torch.baddbmm(bias, before, transposed, out=gates)
            torch.add(given_switch, remembered_switch, out=switch).sigmoid_()
            torch.addcmul(given_new, reset, remembered_new, out=new).tanh_()
            before = torch.lerp(new, before, update, out=after)
        ctx.save_for_backward(weight, remembered[1], switches, news, states[:-1])
        return states[1:].transpose(0, 1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    @torch.autocast("cpu", enabled=False)
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, ...]:  # type: ignore[override]
        weight, remembered, switches, news, befores = ctx.saved_tensors
        resets, updates = switches.chunk(2, -1)
        # How a state changes with each gate's recurrent part, which is known for all steps at once.
        gates = gradient.new_empty(*gradient.shape[:3], 3, gradient.shape[3])
        by_reset, by_update, by_remembered = gates.transpose(0, 1).unbind(-2)
        renewed = 1 - updates
        by_new = news.square().neg_().add_(1).mul_(renewed)
        torch.mul(by_new, resets, out=by_remembered)
        torch.mul((1 - resets).mul_(remembered), by_remembered, out=by_reset)
        torch.mul((befores - news).mul_(updates), renewed, out=by_update)
        totals, flat = gradient.transpose(0, 1).clone(memory_format=torch.contiguous_format), gates.flatten(-2)
        earlier = [torch.zeros_like(totals[0]), *totals[:-1]]
        steps = zip(gates.unbind(1), flat.unbind(1), totals, totals[..., None, :], updates, earlier, strict=True)
        for gate, flat_gate, total, spread, update, before in reversed([*steps]):
            gate.mul_(spread)
            before.addcmul_(total, update).baddbmm_(flat_gate, weight)
        for_weight, for_bias = flat.flatten(1, 2).mT @ befores.transpose(0, 1).flatten(1, 2), flat.sum((1, 2))
        torch.mul(by_new, totals, out=by_remembered)  # An input's part of the new gate is not reset.
        return flat, for_weight, for_bias
