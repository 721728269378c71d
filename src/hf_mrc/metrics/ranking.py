"""How well scores rank one question's candidates."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple


class RankScores(NamedTuple):
    average_precision: float
    reciprocal_rank: float
    precision_at_1: float


def rank_scores(scores: Sequence[float], relevant: Sequence[bool]) -> RankScores | None:
    """None when no candidate is relevant. Tied candidates keep their order."""
    ranking = sorted(zip(scores, relevant, strict=True), key=lambda candidate: -candidate[0])
    ranks = [rank for rank, (_, is_relevant) in enumerate(ranking, 1) if is_relevant]
    if not ranks:
        return None
    return RankScores(fmean(found / rank for found, rank in enumerate(ranks, 1)), 1 / ranks[0], float(ranks[0] == 1))
