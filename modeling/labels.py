"""Where an answer lies in its text, and what kind of answer it is."""

from collections import Counter
from typing import Any

import regex

from .examples import Example
from .text import SENTENCE, WORD, normalized_words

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


def find_words(context: str, text: str, within: Span, match_case: bool = False) -> Span | None:
    """The first occurrence of `text` that cuts no word."""
    if not text:
        return None
    flags = 0 if match_case else regex.IGNORECASE
    for match in regex.finditer(regex.escape(text), context, flags, *within, overlapped=True):
        start, end = match.span()
        nearby = WORD.finditer(context, max(start - 2, 0), end + 2)
        if not any(word.start() < edge < word.end() for word in nearby for edge in (start, end)):
            return start, end
    return None


def best_f1_span(context: str, answer: str, within: Span) -> Span | None:
    """The first span with the highest F1 against `answer`, of those that start and end on one of its words."""
    reference = Counter(_plain_words(answer))
    size = reference.total()
    words = [(plain, match) for match in WORD.finditer(context, *within) for plain in normalized_words(match[0])]
    hits = [(index, plain, match) for index, (plain, match) in enumerate(words) if plain in reference]
    best, best_f1 = None, 0.0
    for rank, (first, _, opening) in enumerate(hits):
        unused, shared = dict(reference), 0
        for last, plain, closing in hits[rank : rank + 2 * size]:
            shared += unused[plain] > 0
            unused[plain] -= 1
            if (f1 := 2 * shared / (last - first + 1 + size)) > best_f1:
                best, best_f1 = (opening.start(), closing.end()), f1
    return best


def best_sentence(context: str, cue: str, within: Span) -> Span:
    """The first sentence that shares the most words with `cue`."""
    wanted = set(_plain_words(cue))
    sentences = SENTENCE.finditer(context, *within)
    best = max(sentences, key=lambda sentence: len(wanted.intersection(_plain_words(sentence[0]))), default=None)
    return best.span() if best else within


def sentences_of(example: Example) -> list[dict[str, Any]]:
    """The context's sentences as `passages`. One is relevant if an answer starts in it."""
    spans = (exact_span({**example, "answers": [answer]}) for answer in example.get("answers") or [])
    starts = [span[0] for span in spans if span]
    return [
        {"start": start, "end": end, "relevant": any(start <= place < end for place in starts)}
        for start, end in (sentence.span() for sentence in SENTENCE.finditer(example["context"]))
    ]


def _plain_words(text: str) -> list[str]:
    return [plain for word in WORD.findall(text) for plain in normalized_words(word)]
