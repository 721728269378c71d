"""From what a model makes of each window to ranked, calibrated answers."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from transformers import PreTrainedConfig

from .examples import Example

Result = dict[str, Any]

CONFIG_KEY = "hf_mrc"
FORMAT_VERSION = 1


class Candidate(NamedTuple):
    probability: float
    answer: str
    start: int
    end: int
    kind: str
    passage: int | None = None


class WindowReading(NamedTuple):
    """One window's distribution over answers, and the log of its claim to be the window that holds the answer."""

    candidates: list[Candidate]
    no_answer: float
    log_weight: float


class Reading(NamedTuple):
    """One question's distribution over answers, likeliest first, and each passage's share of it."""

    candidates: list[Candidate]
    no_answer: float
    passage_weights: list[float]


def mix(passages: Sequence[Sequence[WindowReading]]) -> Reading:
    """The weighted mean of the windows' distributions. An answer given twice counts once, at its likeliest place."""
    windows = [(index, window) for index, passage in enumerate(passages) for window in passage if window.candidates]
    passage_weights = [0.0] * len(passages)
    if not windows:
        return Reading([], 1.0, passage_weights)
    log_weights = np.array([window.log_weight for _, window in windows])
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights)).tolist()
    totals: dict[str, float] = {}
    places: dict[str, tuple[float, Candidate, int]] = {}
    no_answer = 0.0
    for weight, (index, window) in zip(weights, windows, strict=True):
        passage_weights[index] += weight
        no_answer += weight * window.no_answer
        for candidate in window.candidates:
            key, probability = candidate.answer.casefold(), weight * candidate.probability
            totals[key] = totals.get(key, 0.0) + probability
            if key not in places or probability > places[key][0]:
                places[key] = probability, candidate, index
    merged = [Candidate(totals[key], *candidate[1:5], index) for key, (_, candidate, index) in places.items()]
    return Reading(sorted(merged, key=lambda candidate: -candidate.probability), no_answer, passage_weights)


def no_answer_probability(reading: Reading) -> float:
    """The chance of no answer, set against the best answer alone."""
    best = reading.candidates[0].probability if reading.candidates else 0.0
    return reading.no_answer / (reading.no_answer + best) if reading.no_answer else 0.0


def logit(probability: float) -> float:
    probability = min(max(probability, 1e-30), 1 - 1e-9)
    return math.log(probability / (1 - probability))


def saved_settings(config: PreTrainedConfig) -> dict[str, Any]:
    """What hf_mrc keeps under its key of `config.json`."""
    settings = getattr(config, CONFIG_KEY, None) or {}
    if settings.get("format", 1) > FORMAT_VERSION:
        raise ValueError(
            f"This checkpoint has hf_mrc format {settings['format']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade hf_mrc."
        )
    return settings


def save_settings(config: PreTrainedConfig, **settings: Any) -> None:
    setattr(config, CONFIG_KEY, {**saved_settings(config), **settings, "format": FORMAT_VERSION})


@dataclass(frozen=True)
class Calibration:
    """When a reader abstains, and how its probabilities become scores."""

    abstains: bool = False
    abstention_threshold: float = 0.5
    temperature: float = 1.0
    bias: float = 0.0

    @classmethod
    def of(cls, config: PreTrainedConfig) -> "Calibration":
        saved = saved_settings(config)
        return cls(**{field.name: saved[field.name] for field in fields(cls) if field.name in saved})

    def save_to(self, config: PreTrainedConfig) -> None:
        save_settings(config, **asdict(self))

    def rank(self, reading: Reading, top_k: int = 1) -> list[Candidate]:
        """The best answers, with scores in place of probabilities. No answer is one of them if the reader abstains."""
        # Reweighted so, no answer leads exactly when `no_answer_probability` passes the threshold.
        no_answer = reading.no_answer * (1 - self.abstention_threshold) / self.abstention_threshold
        total = 1 - reading.no_answer + no_answer
        candidates = reading.candidates[:top_k]
        if self.abstains or not candidates:
            candidates = [*candidates, Candidate(no_answer, "", 0, 0, "none")]
            candidates.sort(key=lambda candidate: -candidate.probability)
        return [each._replace(probability=self._score(each.probability / total)) for each in candidates[:top_k]]

    def _score(self, probability: float) -> float:
        return math.exp(-np.logaddexp(0, -logit(probability) / self.temperature - self.bias))


def results_of(
    example: Example, reading: Reading, calibration: Calibration, top_k: int = 1, details: bool = False
) -> list[Result]:
    results = []
    for score, answer, start, end, kind, passage in calibration.rank(reading, top_k):
        result: Result = {"answer": answer, "score": score, "start": start, "end": end, "kind": kind}
        if passages := example.get("passages"):
            result["passage"] = passage
            if passage is not None and not isinstance(passages[passage], str):
                result.update(start=start + passages[passage]["start"], end=end + passages[passage]["start"])
        results.append(result)
    if details and calibration.abstains:
        results[0]["no_answer_probability"] = no_answer_probability(reading)
        if results[0]["kind"] == "none" and reading.candidates:
            results[0]["best_answer"] = reading.candidates[0].answer
    if details and example.get("passages"):
        results[0]["passage_scores"] = reading.passage_weights
    return results
