"""BLEU and ROUGE-L as the image-caption scripts define them, on texts whose tokens are joined by spaces."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from rapidfuzz.distance import LCSseq

from .tokens import library

_RECALL_WEIGHT = 1.2**2


def _smoothed_ratio(numerator: int, denominator: int) -> float:
    return (numerator + 1e-15) / (denominator + 1e-9)


def bleu(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Corpus-level BLEU-1 to BLEU-4 in [0, 1]. Each candidate has a list of references."""
    counter = library("sacrebleu").BLEU(tokenize="none", force=True)
    statistics = counter.corpus_score(candidates, list(zip_longest(*references)))
    # sacreBLEU's counts are the scripts' own, but its smoothing is not.
    precisions = list(map(_smoothed_ratio, statistics.counts, statistics.totals))
    brevity_penalty = math.exp(min(0, 1 - 1 / _smoothed_ratio(statistics.sys_len, statistics.ref_len)))
    return [brevity_penalty * math.prod(precisions[:order]) ** (1 / order) for order in range(1, 5)]


def rouge_l(candidate: str, references: Sequence[str]) -> float:
    """ROUGE-L of one candidate in [0, 1]. Precision and recall each take their own best reference."""
    tokens = candidate.split(" ")
    precision = recall = 0.0
    for reference in references:
        other = reference.split(" ")
        shared = LCSseq.similarity(tokens, other)
        precision, recall = max(precision, shared / len(tokens)), max(recall, shared / len(other))
    return (1 + _RECALL_WEIGHT) * precision * recall / (recall + _RECALL_WEIGHT * precision) if precision else 0.0
