"""Each corpus's report, with the keys and the rounding of its official script."""

from collections.abc import Callable, Sequence
from typing import Any

from .generation import bleu, rouge_l
from .items import Item, Report, percent, source_field
from .matching import MARCO_NO_ANSWER, Match
from .ranking import rank_scores
from .tokens import cmrc_text, marco_text, narrativeqa_text

_COQA_IN_DOMAIN = {
    "mctest": "children_stories",
    "gutenberg": "literature",
    "race": "mid-high_school",
    "cnn": "news",
    "wikipedia": "wikipedia",
}
_COQA_OUT_OF_DOMAIN = {"reddit": "reddit", "science": "science"}
_QUAC_DEFINITION = (
    "Leave-one-out word F1 over every question. The leaderboard leaves out questions "
    "on which the references disagree, so its F1 is not comparable."
)


def overlap_fractions(items: Sequence[Item]) -> dict[str, list[float]]:
    return {"f1": [item.match.f1 for item in items], "exact_match": [item.match.exact_match for item in items]}


def _require_predictions(items: Sequence[Item]) -> None:
    if missing := [item for item in items if not item.prediction]:
        raise missing[0].error(f"no prediction ({len(missing)} missing in all); this metric needs every one")


def _by_answerability(items: Sequence[Item]) -> dict[str, float]:
    parts = {
        "": items,
        "HasAns_": [item for item in items if item.references],
        "NoAns_": [item for item in items if not item.references],
    }
    figures = {}
    for prefix, part in parts.items():
        if part:
            figures[f"{prefix}exact"] = 100 * sum(item.match.exact_match for item in part) / len(part)
            figures[f"{prefix}f1"] = 100 * sum(item.match.f1 for item in part) / len(part)
            figures[f"{prefix}total"] = len(part)
    return figures


def _best_thresholds(items: Sequence[Item]) -> dict[str, float]:
    """The best scores that abstaining above some no-answer probability would give."""
    if any(item.prediction.get("no_answer_probability") is None for item in items):
        return {}
    gains = []
    for item in sorted(items, key=lambda item: item.prediction["no_answer_probability"]):
        answer = item.answer or item.prediction.get("best_answer") or ""
        loss = -float(bool(answer))
        gain = item.metric.match(answer, item.references) if item.references else Match(loss, loss)
        gains.append((item.prediction["no_answer_probability"], gain))
    figures: dict[str, float] = {}
    for column, key in enumerate(["best_exact", "best_f1"]):
        best = total = float(sum(not item.references for item in items))
        threshold = 0.0
        for probability, gain in gains:
            total += gain[column]
            if total > best:
                best, threshold = total, probability
        figures |= {key: 100 * best / len(items), f"{key}_thresh": float(threshold)}
    return figures


def squad_report(items: Sequence[Item]) -> Report:
    if all(item.references for item in items):
        return Report(items, overlap_fractions(items), {})
    return Report(items, overlap_fractions(items), _by_answerability(items) | _best_thresholds(items))


def squad2_report(items: Sequence[Item]) -> Report:
    _require_predictions(items)
    return Report(items, overlap_fractions(items), _by_answerability(items) | _best_thresholds(items))


def _coqa_row(items: Sequence[Item]) -> dict[str, float]:
    return {
        "em": round(percent(item.match.exact_match for item in items), 1),
        "f1": round(percent(item.match.f1 for item in items), 1),
        "turns": len(items),
    }


def coqa_report(items: Sequence[Item]) -> Report:
    rows = {name: [source] for source, name in (_COQA_IN_DOMAIN | _COQA_OUT_OF_DOMAIN).items()}
    rows |= {"in_domain": list(_COQA_IN_DOMAIN), "out_domain": list(_COQA_OUT_OF_DOMAIN)}
    figures = {
        name: _coqa_row([item for item in items if source_field(item.example, "domain") in sources])
        for name, sources in rows.items()
    }
    return Report(items, overlap_fractions(items), figures | {"overall": _coqa_row(items)})


def quac_report(items: Sequence[Item]) -> Report:
    return Report(items, overlap_fractions(items), {"definition": _QUAC_DEFINITION})


def cloze_report(items: Sequence[Item]) -> Report:
    return Report(items, {"accuracy": [item.match.exact_match for item in items]}, {})


def _generation_report(items: Sequence[Item], tokenize: Callable[[str], str]) -> Report:
    candidates = [tokenize("" if item.answer == item.metric.no_answer else item.answer) for item in items]
    references = [[tokenize(text) for text in item.references or [""]] for item in items]
    fractions = {"rouge_l": list(map(rouge_l, candidates, references)), **overlap_fractions(items)}
    bleus = {f"bleu_{order}": 100 * value for order, value in enumerate(bleu(candidates, references), 1)}
    return Report(items, fractions, bleus)


def marco_report(items: Sequence[Item]) -> Report:
    answered = [item for item in items if item.references and MARCO_NO_ANSWER not in item.references]
    if not answered:
        raise ValueError("MS MARCO scores only queries that have an answer, and there are none")
    _require_predictions(answered)
    return _generation_report(answered, marco_text)


def narrativeqa_report(items: Sequence[Item]) -> Report:
    return _generation_report(items, narrativeqa_text)


def cmrc_report(items: Sequence[Item]) -> Report:
    by_character = _generation_report(items, lambda text: " ".join("".join(cmrc_text(text).split())))
    fractions = overlap_fractions(items) | {"rouge_l": by_character.fractions["rouge_l"]}
    f1, exact_match = percent(fractions["f1"]), percent(fractions["exact_match"])
    figures: dict[str, Any] = {
        "bleu_4": by_character.figures["bleu_4"],
        "AVERAGE": round((f1 + exact_match) / 2, 3),
        "F1": round(f1, 3),
        "EM": round(exact_match, 3),
        "TOTAL": len(items),
        "SKIP": sum(not item.prediction for item in items),
    }
    return Report(items, fractions, figures)


def ranking_report(items: Sequence[Item]) -> Report:
    _require_predictions(items)
    ranked, rows = [], []
    for item in items:
        relevant = [passage["relevant"] for passage in item.example.get("passages") or []]
        scores = item.prediction.get("passage_scores")
        if item.example.get("passages") is None or None in relevant:
            raise item.error("it has no passages with relevance labels, so it cannot be scored")
        if scores is None or len(scores) != len(relevant):
            raise item.error(f'its prediction needs "passage_scores", one for each of {len(relevant)} passages')
        if row := rank_scores(scores, relevant):
            ranked.append(item)
            rows.append(row)
    if not rows:
        raise ValueError("ranking scores only questions that have a relevant passage, and there are none")
    return Report(ranked, dict(zip(["map", "mrr", "p_at_1"], zip(*rows, strict=True), strict=True)), {})
