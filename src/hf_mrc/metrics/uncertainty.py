"""How far to trust a reader's scores, and a metric's value."""

from collections.abc import Hashable, Sequence

import numpy as np

_BINS = 10
# Resamples are drawn in blocks to bound the memory that a large corpus takes.
_BLOCKS, _RESAMPLES_PER_BLOCK = 40, 50


def calibration_error(confidences: Sequence[float], outcomes: Sequence[float]) -> float:
    """Expected calibration error over ten equal bins. Arguments and result lie in [0, 1]."""
    gaps, _ = np.histogram(confidences, np.arange(_BINS + 1) / _BINS, weights=np.subtract(confidences, outcomes))
    return float(np.abs(gaps).sum() / len(confidences))


def bootstrap_interval(values: Sequence[float], groups: Sequence[Hashable], seed: int = 0) -> tuple[float, float]:
    """The 95 % percentile interval of the mean. Whole groups are resampled, or single values if there is one group."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    labels = [numbers[group] for group in groups] if len(numbers) > 1 else range(len(values))
    totals, sizes = np.bincount(labels, weights=values), np.bincount(labels)
    generator = np.random.default_rng(seed)
    blocks = (generator.integers(len(sizes), size=(_RESAMPLES_PER_BLOCK, len(sizes))) for _ in range(_BLOCKS))
    means = [totals[drawn].sum(axis=1) / sizes[drawn].sum(axis=1) for drawn in blocks]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
