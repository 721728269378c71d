"""Fitting a reader's abstention threshold and score temperature to held-out examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from .metrics import item_scores
from .modeling.examples import Example
from .modeling.labels import is_unanswerable
from .modeling.readings import Calibration, Reading, logit, no_answer_probability, results_of

# Nearest to the model's own threshold first, so that a tie keeps that.
_THRESHOLDS = sorted(np.linspace(0.05, 0.95, 19).round(2).tolist(), key=lambda threshold: abs(threshold - 0.5))


def fit_calibration(
    examples: Sequence[Example], readings: Sequence[Reading], abstains: bool, unanswerable_share: float | None = None
) -> Calibration:
    """The threshold with the best F1, then the scores that best predict an exact match.

    With `unanswerable_share`, the examples are weighted as if that share of them had no answer.
    """
    weights, is_void = np.ones(len(examples)), np.array([*map(is_unanswerable, examples)])
    if unanswerable_share and 0 < is_void.mean() < 1:
        weights = np.where(
            is_void, unanswerable_share / is_void.mean(), (1 - unanswerable_share) / (1 - is_void.mean())
        )

    def outcomes(calibration: Calibration) -> tuple[list[dict], dict[str, list[float]]]:
        results = [results_of(*pair, calibration)[0] for pair in zip(examples, readings, strict=True)]
        return results, item_scores(examples, results)

    calibration = Calibration(abstains)
    if abstains:
        answered, silent = (
            outcomes(Calibration())[1]["f1"],
            item_scores(examples, [{"answer": ""}] * len(examples))["f1"],
        )
        chances = np.array([no_answer_probability(reading) for reading in readings])
        best = max(_THRESHOLDS, key=lambda threshold: np.where(chances > threshold, silent, answered) @ weights)
        calibration = replace(calibration, abstention_threshold=best)
    results, scores = outcomes(calibration)
    temperature, bias = _fit_logistic([logit(result["score"]) for result in results], scores["exact_match"], weights)
    return replace(calibration, temperature=temperature, bias=bias)


def _fit_logistic(logits: list[float], correct: list[float], weights: np.ndarray) -> tuple[float, float]:
    inputs, targets = torch.tensor(logits, dtype=torch.float64), torch.tensor(correct, dtype=torch.float64)
    parameters = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([parameters], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        fitted = inputs / parameters[0].exp() + parameters[1]
        misfit = torch.nn.functional.binary_cross_entropy_with_logits(
            fitted, targets, torch.tensor(weights), reduction="sum"
        )
        # The prior keeps a fit to a few examples near the model's own probabilities.
        total = misfit + parameters.square().sum() / 2
        total.backward()
        return total

    optimizer.step(loss)
    log_temperature, bias = parameters.tolist()
    return round(float(np.exp(log_temperature)), 4), round(bias, 4)
