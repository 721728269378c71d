"""Score predictions by their corpus's own metric."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import matching, reports
from .items import Example, Item, Metric, Prediction, corpus_of, percent, source_field
from .uncertainty import bootstrap_interval, calibration_error

_SQUAD = Metric("f1", matching.squad_match, reports.squad_report)
_CLOZE = Metric("accuracy", matching.cloze_match, reports.cloze_report)
_RANKING = Metric("map", matching.marco_match, reports.ranking_report, matching.MARCO_NO_ANSWER)

METRICS = {
    "squad": _SQUAD,
    "newsqa": _SQUAD,
    "mrqa": _SQUAD,
    "squad2": Metric("f1", matching.squad2_match, reports.squad2_report),
    "coqa": Metric("f1", matching.coqa_match, reports.coqa_report, matching.COQA_NO_ANSWER),
    "quac": Metric("f1", matching.quac_match, reports.quac_report, matching.QUAC_NO_ANSWER),
    "cmrc2018": Metric("f1", matching.cmrc_match, reports.cmrc_report),
    "marco": Metric("rouge_l", matching.marco_match, reports.marco_report, matching.MARCO_NO_ANSWER),
    "marco-ranking": _RANKING,
    "narrativeqa": Metric("rouge_l", matching.squad2_match, reports.narrativeqa_report),
    "cbt": _CLOZE,
    "cnn": _CLOZE,
    "cmrc2017": _CLOZE,
    "cft": _CLOZE,
    "cloze": _CLOZE,
    "custom": Metric("f1", matching.custom_match, reports.squad_report),
}


def score(
    examples: Iterable[Example],
    predictions: Sequence[Prediction | None],
    *,
    corpus: str | None = None,
    interval: bool = False,
) -> dict[str, Any]:
    """The corpus's official figures on a 0-100 scale, headline first.

    `predictions` are in the order of `examples`, with None for a missing one. `corpus` overrides the examples' own.
    `interval` adds the headline's 95 % bootstrap interval over passages, under a key such as `f1_interval`.
    """
    items = _items(examples, predictions, corpus)
    metric = items[0].metric
    report = metric.report(items)
    result: dict[str, Any] = {key: percent(fractions) for key, fractions in report.fractions.items()}
    result |= report.figures
    result["examples"] = len(items)
    if len(report.items) < len(items):
        result["scored_examples"] = len(report.items)
    if missing := sum(not item.prediction for item in items):
        result["missing_predictions"] = missing
    if metric is not _RANKING:
        result |= _reliability(items)
    if interval:
        passages = [item.example.get("context") for item in report.items]
        bounds = bootstrap_interval(report.fractions[metric.headline], passages)
        result[f"{metric.headline}_interval"] = [100 * bound for bound in bounds]
    if losses := sorted({loss for item in items if (loss := source_field(item.example, "lossy"))}):
        result["note"] = f"Not comparable with published scores, as this copy is lossy: {'; '.join(losses)}"
    return result


def item_scores(
    examples: Iterable[Example], predictions: Sequence[Prediction | None], *, corpus: str | None = None
) -> dict[str, list[float]]:
    """Each example's "f1" and "exact_match" in [0, 1], as its corpus defines them."""
    return reports.overlap_fractions(_items(examples, predictions, corpus, may_mix=True))


def compare_answers(
    examples: Sequence[Example], before: Sequence[Prediction], after: Sequence[Prediction]
) -> dict[str, Any]:
    """Both scores, and the mean gain in F1 with its 95 % interval over passages."""
    old, new = (item_scores(examples, predictions)["f1"] for predictions in (before, after))
    gains = [later - earlier for earlier, later in zip(old, new, strict=True)]
    bounds = bootstrap_interval(gains, [example["context"] for example in examples])
    return {
        "before": score(examples, before, interval=True),
        "after": score(examples, after, interval=True),
        "f1_gain": percent(gains),
        "f1_gain_interval": [100 * bound for bound in bounds],
    }


def headline(examples: Iterable[Example], *, corpus: str | None = None) -> str:
    """The key of the main figure in `score`'s result. Higher is better."""
    return metric_of(examples, corpus).headline


def check_scorable(examples: Sequence[Example]) -> None:
    """Raise now, before any long work, what `score` would raise after it."""
    metric_of(examples)
    some = [*examples[:100], *(example for example in examples if example.get("answers") is None)]
    score(some, [{"answer": "", "passage_scores": [0.0] * len(example.get("passages") or [])} for example in some])


def metric_of(examples: Iterable[Example], corpus: str | None = None) -> Metric:
    names = sorted({corpus or corpus_of(example) for example in examples})
    if not names:
        raise ValueError("there are no examples to score")
    if unknown := [name for name in names if name not in METRICS]:
        raise ValueError(f"no metric for the corpus {unknown[0]!r}; choose from {', '.join(METRICS)}")
    if len({METRICS[name] for name in names}) > 1:
        raise ValueError(f"{' and '.join(names)} have different metrics; score them apart, or name one corpus for all")
    return METRICS[names[0]]


def _items(
    examples: Iterable[Example], predictions: Sequence[Prediction | None], corpus: str | None, may_mix: bool = False
) -> list[Item]:
    examples = list(examples)
    shared = None if may_mix and examples else metric_of(examples, corpus)
    if len(predictions) != len(examples):
        raise ValueError(f"{len(predictions)} predictions for {len(examples)} examples; give None for a missing one")
    pairs = zip(examples, predictions, strict=True)
    return [
        Item(shared or metric_of([example], corpus), number, example, prediction or {})
        for number, (example, prediction) in enumerate(pairs, 1)
    ]


def _reliability(items: Sequence[Item]) -> dict[str, float]:
    """Whether the reader knows when to abstain, and how sure to be."""
    figures = {}
    if not all(item.answerable for item in items):
        right = (bool(item.prediction) and item.abstained != item.answerable for item in items)
        figures["answerability_accuracy"] = percent(right)
    if rated := [item for item in items if item.prediction.get("score") is not None]:
        confidences = [item.prediction["score"] for item in rated]
        # Other tools' files may hold logits, for which calibration means nothing.
        if all(0 <= confidence <= 1 for confidence in confidences):
            outcomes = [item.match.exact_match for item in rated]
            figures["calibration_error"] = 100 * calibration_error(confidences, outcomes)
    return figures
