"""The layers that the recurrent families share."""

from typing import Any

import torch
from torch import nn

from .gru import run_grus


class BidirectionalEncoder(nn.Module):
    """A bidirectional LSTM or GRU that is exact on rows padded on the right.

    The backward direction reads each row reversed within its own length. Packing the rows would give the same states,
    but takes a CPU several times as long.
    """

    def __init__(self, input_size: int, hidden_size: int, kind: Any = nn.LSTM) -> None:
        super().__init__()
        self.forwards, self.backwards = kind(input_size, hidden_size), kind(input_size, hidden_size)

    def forward(self, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """[rows, words, both directions]. The states at padding mean nothing."""
        rows, width = mask.shape
        columns = torch.arange(width, device=mask.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - columns, columns)
        order = (mirrored.T * rows + torch.arange(rows, device=mask.device)).flatten()

        def mirror(steps: torch.Tensor) -> torch.Tensor:
            return steps.flatten(0, 1).index_select(0, order).view(width, rows, -1)

        steps = inputs.transpose(0, 1).contiguous()
        if isinstance(self.forwards, nn.GRU) and steps.is_cpu:
            forwards, backwards = run_grus((self.forwards, self.backwards), (steps, mirror(steps)))
        else:
            forwards, backwards = self.forwards(steps)[0], self.backwards(mirror(steps))[0]
        return torch.cat([forwards.transpose(0, 1), mirror(backwards).transpose(0, 1)], -1)

    def summary(self, inputs: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return final_states(self(inputs, mask), mask)


def final_states(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Each direction's state after it has read the whole row."""
    forwards, backwards = states.chunk(2, -1)
    last = (mask.sum(1) - 1).clamp(min=0)
    return torch.cat([forwards[torch.arange(len(last), device=last.device), last], backwards[:, 0]], -1)


class SequenceDropout(nn.Dropout):
    """Drops the same features at every word of a row, which also spares most of the random draws."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not self.training or not self.p:
            return input
        return input * super().forward(input.new_ones(len(input), 1, input.shape[-1]))


def masked(scores: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Scores to which a softmax gives nothing outside `mask`. They stay finite, so an empty row is no NaN."""
    return scores.masked_fill(~mask, -1e4 if scores.dtype == torch.float16 else -1e30)


def attend(scores: torch.Tensor, mask: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """For each row of `scores` [batch, queries, keys], the mean of `values` under its softmax."""
    return masked(scores, mask[:, None]).softmax(-1).to(values.dtype) @ values


def take(states: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """Each row's states at its own `columns`. One past the end gives the last."""
    rows, width = states.shape[:2]
    places = columns.clamp(0, width - 1) + width * torch.arange(rows, device=columns.device)[:, None]
    return states.flatten(0, 1).index_select(0, places.flatten()).view(rows, columns.shape[1], -1)
