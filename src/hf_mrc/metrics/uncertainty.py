"""How far to trust a reader's scores, and a metric's value."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

_BINS = 10
_RESAMPLES = 2000


def calibration_error(confidences: Sequence[float], outcomes: Sequence[float]) -> float:
    """Expected calibration error over ten equal bins. Arguments and result lie in [0, 1]."""
    gaps, _ = np.histogram(confidences, np.arange(_BINS + 1) / _BINS, weights=np.subtract(confidences, outcomes))
    return float(np.abs(gaps).sum() / len(confidences))


def bootstrap_interval(values: Sequence[float], groups: Sequence[Hashable], seed: int = 0) -> tuple[float, float]:
    """The 95 % percentile interval of the mean. Whole groups are resampled, or single values if there is one group."""
    rows = np.column_stack([values, np.ones(len(values))])
    return statistic_interval(rows, groups, lambda totals: totals[0] / totals[1], seed)


def statistic_interval(
    rows: np.ndarray, groups: Sequence[Hashable], statistic: Callable[[np.ndarray], float], seed: int = 0
) -> tuple[float, float]:
    """The same for any statistic of the columns' totals, such as BLEU."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    labels = [numbers[group] for group in groups] if len(numbers) > 1 else range(len(rows))
    totals = np.column_stack([np.bincount(labels, weights=column) for column in rows.T])
    generator = np.random.default_rng(seed)
    counts = (
        np.bincount(generator.integers(len(totals), size=len(totals)), minlength=len(totals)) for _ in range(_RESAMPLES)
    )
    low, high = np.percentile([statistic(drawn @ totals) for drawn in counts], [2.5, 97.5])
    return float(low), float(high)
