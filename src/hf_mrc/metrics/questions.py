"""Written questions against the ones that people asked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .generation import rouge_l
from .items import Example, percent
from .tokens import is_unspaced, library
from .uncertainty import statistic_interval


def score_questions(examples: Sequence[Example], questions: Sequence[str], *, interval: bool = False) -> dict[str, Any]:
    """sacreBLEU's lower-cased BLEU-4 and ROUGE-L on its tokens, 0-100, against each example's own question."""
    references = [example["question"] for example in examples]
    is_chinese = 2 * sum(map(is_unspaced, references)) > len(references)
    # `effective_order` only silences a warning about single sentences, whose counts it leaves alone.
    bleu = library("sacrebleu").BLEU(lowercase=True, tokenize="zh" if is_chinese else "13a", effective_order=True)
    pairs = list(zip(questions, references, strict=True))
    sentences = [bleu.sentence_score(question, [reference]) for question, reference in pairs]
    rows = np.array([[*each.counts, *each.totals, each.sys_len, each.ref_len] for each in sentences])

    def bleu_4(totals: np.ndarray) -> float:
        counts = totals.astype(int).tolist()
        return bleu.compute_bleu(counts[:4], counts[4:8], *counts[8:], smooth_method="exp").score

    tokenized = ([bleu.tokenizer(text.lower()) for text in pair] for pair in pairs)
    report: dict[str, Any] = {
        "bleu_4": bleu_4(rows.sum(0)),
        "rouge_l": percent(rouge_l(question, [reference]) for question, reference in tokenized),
        "examples": len(examples),
    }
    if interval:
        report["bleu_4_interval"] = list(statistic_interval(rows, [each["context"] for each in examples], bleu_4))
    return report
