"""Batched beam search for decoders whose vocabulary includes each source's own words."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch

State = tuple[torch.Tensor, ...]

STOP = 0
"""The token that ends a text. It is also the one before the first."""


class Hypotheses(NamedTuple):
    tokens: torch.Tensor
    """[rows, beams, steps], best first, filled with `STOP`."""
    scores: torch.Tensor
    """Their log-probabilities, or the mean over their tokens. Minus infinity where a row has too few texts."""
    empty: torch.Tensor
    """Each row's probability of the empty text, which is never among them."""


def beam_search(
    step: Callable[[torch.Tensor, State], tuple[torch.Tensor, State]],
    state: State,
    beams: int,
    max_length: int,
    per_token: bool = False,
    repeatable: torch.Tensor | None = None,
) -> Hypotheses:
    """One beam is greedy search.

    Args:
        step: From the previous tokens and the state, the next tokens' log-probabilities and the next state.
        state: Tensors that have each row `beams` times.
        per_token: Whether to rank by the mean over tokens, which does not favour short texts.
        repeatable: If given, no other token may come twice in a text, and no pair of tokens.
    """
    device, rows = state[0].device, len(state[0]) // beams
    first_beams = beams * torch.arange(rows, device=device)[:, None]
    tokens = torch.full((rows * beams, 1), STOP, device=device)
    totals = torch.tensor([0.0] + [-math.inf] * (beams - 1), device=device).repeat(rows)
    lengths, ended = torch.zeros_like(totals), torch.zeros_like(totals, dtype=torch.bool)
    for position in range(max_length):
        choices, state = step(tokens[:, -1], state)
        if not position:
            empty = choices[::beams, STOP].exp()
            choices[:, STOP] = -math.inf
        elif repeatable is not None:
            choices = _without_repeats(choices, tokens[:, 1:], repeatable)
        choices[ended] = -math.inf
        choices[ended, STOP] = 0
        lengths = lengths + ~ended
        extended = totals[:, None] + choices
        scores, best = (extended / lengths[:, None] ** per_token).view(rows, -1).topk(beams)
        origins, chosen = (first_beams + best // choices.shape[1]).flatten(), (best % choices.shape[1]).flatten()
        totals, lengths = extended[origins, chosen], lengths[origins]
        tokens, state = torch.cat([tokens[origins], chosen[:, None]], 1), tuple(part[origins] for part in state)
        if (ended := (chosen == STOP) | totals.isinf()).all():
            break
    return Hypotheses(tokens[:, 1:].unflatten(0, (rows, beams)), scores, empty)


def _without_repeats(choices: torch.Tensor, written: torch.Tensor, repeatable: torch.Tensor) -> torch.Tensor:
    banned = ~torch.isin(written, repeatable)
    banned[:, 1:] |= written[:, :-1] == written[:, -1:]
    banned[:, -1] = True
    return choices.scatter_add(1, written, torch.where(banned, -math.inf, 0.0))
