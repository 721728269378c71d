"""Where an answer lies in its text, and what kind of answer it is."""

from collections.abc import Mapping
from typing import Any

import regex

from .text import SENTENCE, WORD, normalized_words, overlap_f1

Example = Mapping[str, Any]
Span = tuple[int, int]

# In the order of the type head's outputs. The last is any answer in words.
KINDS = ("yes", "no", "none", "generated")
NO_ANSWER_WORD = "unknown"
_KIND_OF_WORD = {"yes": "yes", "no": "no", NO_ANSWER_WORD: "none", "unanswerable": "none", "": "none"}


def kind_of(answer: str) -> str:
    return _KIND_OF_WORD.get(answer.strip().rstrip(".!").lower(), "generated")


def target_of(example: Example) -> str:
    """The answer to learn; empty where the text has none."""
    if example.get("answers") is None:
        raise ValueError(f"Example {example.get('id')!r} has no answers to train on.")
    return example["answers"][0]["text"] if example["answers"] else ""


def is_unanswerable(example: Example) -> bool:
    # A word such as "unknown" that has a place in the text is a real answer.
    return kind_of(target_of(example)) == "none" and all(each.get("start") is None for each in example["answers"][:1])


def rationale_of(example: Example) -> Span | None:
    rationale = example.get("rationale")
    return (rationale["start"], rationale["end"]) if rationale else None


def exact_span(example: Example, within: Span | None = None) -> Span | None:
    """The first answer's own place if that is right, or with none given its occurrence, the rationale's first."""
    context, answer = example["context"], example["answers"][0]
    text, start = answer["text"], answer.get("start")
    if start is not None:
        if start < 0 or not context.startswith(text, start):
            return None
        return start + len(text) - len(text.lstrip()), start + len(text.rstrip())
    text, rationale = text.strip().rstrip("."), rationale_of(example)
    return (rationale and find_words(context, text, rationale)) or find_words(
        context, text, within or (0, len(context))
    )


def find_words(context: str, text: str, within: Span) -> Span | None:
    """The first occurrence of `text`, in any case, that cuts no word."""
    if not text:
        return None
    for match in regex.finditer(regex.escape(text), context, regex.IGNORECASE, *within, overlapped=True):
        start, end = match.span()
        nearby = WORD.finditer(context, max(start - 2, 0), end + 2)
        if not any(word.start() < edge < word.end() for word in nearby for edge in (start, end)):
            return start, end
    return None


def best_f1_span(context: str, answer: str, within: Span) -> Span | None:
    """The first span with the highest F1 against `answer`, of those that start and end on one of its words."""
    reference = _plain_words(answer)
    wanted = set(reference)
    words = [(plain, match) for match in WORD.finditer(context, *within) for plain in normalized_words(match[0])]
    plain_words = [plain for plain, _ in words]
    hits = [index for index, plain in enumerate(plain_words) if plain in wanted]
    best, best_f1 = None, 0.0
    for rank, first in enumerate(hits):
        for last in hits[rank : rank + 2 * len(reference)]:
            length = last - first + 1
            if 2 * len(reference) <= best_f1 * (length + len(reference)):
                break  # Even with every word of the answer, a span this long cannot win.
            if (f1 := overlap_f1(plain_words[first : last + 1], reference)) > best_f1:
                best, best_f1 = (words[first][1].start(), words[last][1].end()), f1
    return best


def best_sentence(context: str, cue: str, within: Span) -> Span:
    """The first sentence that shares the most words with `cue`."""
    wanted = set(_plain_words(cue))
    sentences = SENTENCE.finditer(context, *within)
    best = max(sentences, key=lambda sentence: len(wanted.intersection(_plain_words(sentence[0]))), default=None)
    return best.span() if best else within


def _plain_words(text: str) -> list[str]:
    return [plain for word in WORD.findall(text) for plain in normalized_words(word)]
