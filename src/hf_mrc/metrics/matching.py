"""Exact match and F1 of one answer against its references. A question without references has no answer."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from statistics import fmean
from typing import NamedTuple

from hf_mrc.modeling.text import normalized_words, overlap_f1

from .tokens import cmrc_text, cmrc_tokens, custom_tokens, is_unspaced

COQA_NO_ANSWER = "unknown"
MARCO_NO_ANSWER = "No Answer Present."
QUAC_NO_ANSWER = "CANNOTANSWER"


class Match(NamedTuple):
    exact_match: float
    f1: float


def _compare(answer: str, references: Sequence[str], tokenize: Callable[[str], list[str]]) -> list[Match]:
    words = tokenize(answer)
    return [Match(float(words == other), overlap_f1(words, other)) for other in map(tokenize, references or [""])]


def _best(matches: Sequence[Match]) -> Match:
    return Match(*map(max, zip(*matches, strict=True)))


def _leave_one_out(matches: list[Match]) -> Match:
    """The mean over references of the best of the others, which is how a person's answer can be scored too."""
    if len(matches) == 1:
        return matches[0]
    others = [_best(matches[:left_out] + matches[left_out + 1 :]) for left_out in range(len(matches))]
    return Match(*map(fmean, zip(*others, strict=True)))


def squad_match(answer: str, references: Sequence[str]) -> Match:
    """SQuAD 1.1, where an answer without words has F1 0 even against a reference without words."""
    match = _best(_compare(answer, references, normalized_words))
    return match._replace(f1=0.0) if references and not normalized_words(answer) else match


def squad2_match(answer: str, references: Sequence[str]) -> Match:
    """SQuAD 2.0, which drops references without words."""
    return _best(_compare(answer, [text for text in references if normalized_words(text)], normalized_words))


def coqa_match(answer: str, references: Sequence[str]) -> Match:
    """CoQA, where no answer is spelled "unknown"."""
    return _leave_one_out(_compare(answer, references or [COQA_NO_ANSWER], normalized_words))


def quac_match(answer: str, references: Sequence[str]) -> Match:
    """Leave-one-out over the spans. A question has no answer when at least half of its references say so."""
    spans = [text for text in references if text != QUAC_NO_ANSWER]
    if 2 * len(spans) <= len(references):
        spans = [QUAC_NO_ANSWER]
    return _leave_one_out(_compare(answer, spans, normalized_words))


def marco_match(answer: str, references: Sequence[str]) -> Match:
    return squad2_match("" if answer == MARCO_NO_ANSWER else answer, references)


def cmrc_match(answer: str, references: Sequence[str]) -> Match:
    """CMRC 2018, whose F1 counts the longest common run of tokens."""
    if not references:
        return cloze_match(answer, references)
    text, tokens = cmrc_text(answer), cmrc_tokens(answer)
    matches = []
    for reference in references:
        other = cmrc_tokens(reference)
        shared = SequenceMatcher(a=tokens, b=other, autojunk=False).find_longest_match().size
        f1 = 2 * shared / (len(tokens) + len(other)) if shared else 0.0
        matches.append(Match(float(text == cmrc_text(reference)), f1))
    return _best(matches)


def cloze_match(answer: str, references: Sequence[str]) -> Match:
    """All or nothing, without normalising: "a" and "the" are rival options."""
    right = float(answer.strip() in [text.strip() for text in references or [""]])
    return Match(right, right)


def custom_match(answer: str, references: Sequence[str]) -> Match:
    """SQuAD's scores, by character where the answer or a reference is in Chinese or Japanese."""
    unspaced = any(map(is_unspaced, [answer, *references]))
    return _best(_compare(answer, references, lambda text: custom_tokens(text, unspaced=unspaced)))
