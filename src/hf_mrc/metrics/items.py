"""An example paired with its prediction, and what a corpus's metric makes of a list of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from hf_mrc.modeling.text import normalized_words

from .matching import Match

Example = Mapping[str, Any]
Prediction = Mapping[str, Any]


def source_field(example: Example, name: str) -> str | None:
    return (example.get("source") or {}).get(name)


def corpus_of(example: Example) -> str:
    return source_field(example, "corpus") or "custom"


def percent(values: Iterable[float]) -> float:
    """The mean of fractions on a 0-100 scale, and 0 for none."""
    return 100 * fmean(list(values) or [0])


class Report(NamedTuple):
    """The `items` that count, their fractions to average by key, and the figures that are not such averages."""

    items: Sequence["Item"]
    fractions: Mapping[str, Sequence[float]]
    figures: Mapping[str, Any]


class Metric(NamedTuple):
    headline: str
    match: Callable[[str, Sequence[str]], Match]
    report: Callable[[Sequence["Item"]], Report]
    # How the corpus's own files spell "no answer".
    no_answer: str = ""


@dataclass
class Item:
    metric: Metric
    number: int
    example: Example
    # Empty where the prediction is missing.
    prediction: Prediction

    def error(self, cause: str) -> ValueError:
        return ValueError(f"example {self.example.get('id') or self.number}: {cause}")

    @property
    def answer(self) -> str:
        """No answer is spelled as the corpus spells it, unless the prediction comes from an official file."""
        return self.prediction.get("answer") or ("" if self.prediction.get("verbatim") else self.metric.no_answer)

    @cached_property
    def references(self) -> list[str]:
        if self.example.get("answers") is None:
            raise self.error("it has no reference answers, so it cannot be scored")
        return [answer["text"] for answer in self.example["answers"]]

    @cached_property
    def match(self) -> Match:
        match = self.metric.match(self.answer, self.references)
        return match if self.prediction else Match(0.0, 0.0)

    @property
    def answerable(self) -> bool:
        return bool(self.references) and not self._spells_no_answer(self.references[0])

    @property
    def abstained(self) -> bool:
        return not self.answer.strip() or self._spells_no_answer(self.answer)

    def _spells_no_answer(self, text: str) -> bool:
        return bool(self.metric.no_answer) and normalized_words(text) == normalized_words(self.metric.no_answer)
