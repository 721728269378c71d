"""Who attends to whom when an encoder runs as a pseudo-masked prefix language model (UniLMv2, Bao et al. 2020)."""

import math

import torch

PADDING, SOURCE, TARGET, PSEUDO = range(4)


def visibility(roles: torch.Tensor, positions: torch.Tensor, queries: slice) -> torch.Tensor:
    """[batch, query, key]: all see the source and themselves, and the answer's tokens see the targets before them."""
    key_roles, query_roles = roles[:, None, :], roles[:, queries, None]
    earlier_target = (key_roles == TARGET) & (positions[:, None, :] < positions[:, queries, None])
    columns = torch.arange(roles.shape[1], device=roles.device)
    return (key_roles == SOURCE) | (earlier_target & (query_roles >= TARGET)) | (columns[queries, None] == columns)


def relative_buckets(distance: torch.Tensor, buckets: int, max_distance: int) -> torch.Tensor:
    """Half of the buckets for each direction: one for each short distance, then ever wider ones."""
    half, exact, length = buckets // 2, buckets // 4, distance.abs()
    scale = torch.log(length.clamp(min=exact) / exact) / math.log(max_distance / exact)
    wide = (exact + (scale * (half - exact)).long()).clamp(max=half - 1)
    return half * (distance > 0) + torch.where(length < exact, length, wide)


def smoothed_loss(logits: torch.Tensor, labels: torch.Tensor, smoothing: float, pad_token_id: int) -> torch.Tensor:
    """Each row's KL divergence from a target that spreads `smoothing` over all tokens but the label and padding."""
    log_probabilities = logits.float().log_softmax(-1)
    gold = log_probabilities.gather(1, labels[:, None])[:, 0]
    if not smoothing:
        return -gold
    share = smoothing / (logits.shape[1] - 2)
    others = log_probabilities.sum(1) - gold - log_probabilities[:, pad_token_id]
    entropy = -(1 - smoothing) * math.log(1 - smoothing) - smoothing * math.log(share)
    return -(1 - smoothing) * gold - share * others - entropy
