"""The answers that a caller wants questions about, and generated questions as people write them."""

from collections.abc import Mapping
from typing import Any

import regex
from transformers import PreTrainedTokenizerBase

from .examples import Example
from .generation import respell
from .labels import Span, exact_span, find_words, is_unanswerable, kind_of
from .proposals import FUNCTION_WORDS
from .text import WORD

_STUTTER = regex.compile(r"(?<!\S)(\S+(?: \S+){0,5}?)(?: \1(?![\w'’-]))+", regex.IGNORECASE)
_LOOSE_JOINT = regex.compile(r"(?<=\w) ?([-/]) (?!and |or |to )(?=\w)|(?<=\p{Han}) (?=\p{Han})")
_LOOSE_QUOTES = regex.compile(r'" *([^"]*?) *"')
_LABEL = regex.compile(r"^(?:q|question) ?: *", regex.IGNORECASE)
_CHINESE_OR_JAPANESE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_ENDING = regex.compile(r"(?<![\s.,;:!?？。，-])[\s.,;:!?？。，-]*$")
_CAPITALISED = regex.compile(r"\b(?:\p{Lu}\p{Ll}+|(?<!\S \p{Lu}\w* )A(?= ))\b")
_CLOSING = {"(": ")", "[": "]", "“": "”", "《": "》"}


def check_askable(example: Example, name: str) -> None:
    if not isinstance(example.get("context"), str):
        raise ValueError(f"{name} needs a context, as a string.")


def asked_span(example: Example) -> Span | None:
    """The place of the answer that the example's own question asks about, if that question stands alone."""
    if example.get("history") or is_unanswerable(example):
        return None
    first = example["answers"][0]
    return None if first.get("start") is None and kind_of(first["text"]) != "generated" else exact_span(example)


def given_spans(example: Example) -> list[Span] | None:
    """The places of the caller's `answer`, or of a corpus example's first. None leaves the choice to the writer."""
    given = example.get("answer")
    if given is not None:
        return [
            _place(answer, example["context"]) for answer in (given if isinstance(given, list | tuple) else [given])
        ]
    if example.get("answers") is None:
        return None
    return [span] if example["answers"] and (span := exact_span(example)) else []


def _place(answer: Any, context: str) -> Span:
    text, start = (answer.get("text"), answer.get("start")) if isinstance(answer, Mapping) else (answer, None)
    if not isinstance(text, str) or not text.strip() or not isinstance(start, int | None):
        raise ValueError(f'An answer is a text, or {{"text": ..., "start": ...}}, not {answer!r}.')
    span = find_words(context, text.strip(), (0, len(context)), match_case=True) if start is None else None
    span = span or exact_span({"context": context, "answers": [{"text": text, "start": start}]})
    if not span:
        raise ValueError(f"The answer {text!r} is not {'in' if start is None else f'at {start} of'} its context.")
    return span


def is_sound(result: Mapping[str, Any]) -> bool:
    """Whether there is a question, and it does not give its answer away."""
    question = result["question"]
    return bool(question) and not find_words(question, result["answer"], (0, len(question)))


def as_written(generated: str, context: str, within: Span, tokenizer: PreTrainedTokenizerBase) -> str:
    """A generated question, spelt as its passage is, with a capital and a question mark. Empty if it has no words."""
    generated = _STUTTER.sub(r"\1", _LABEL.sub("", " ".join(generated.split())))
    question = " ".join(respell(generated, context, within, tokenizer)[0].split())
    # A function word has its capital in the passage only because it opens a sentence there.
    common = FUNCTION_WORDS.intersection(WORD.findall(generated))
    question = _CAPITALISED.sub(lambda word: word[0].lower() if word[0].lower() in common else word[0], question)
    for opening, closing in _CLOSING.items():
        if question.count(opening) != question.count(closing):
            bracket = f"[{regex.escape(opening + closing)}]"
            question = regex.sub(bracket, "", regex.sub(rf"(?<=\w){bracket}(?=\w)", " ", question))
    question = _LOOSE_QUOTES.sub(r'"\1"', _LOOSE_JOINT.sub(lambda joint: joint[1] or "", question))
    if question.count('"') % 2:
        question = question.replace('"', "")
    question = _ENDING.sub("", " ".join(question.split())).lstrip(".,;:!? ")
    if not any(map(str.isalnum, question)):
        return ""
    return question[0].upper() + question[1:] + ("？" if _CHINESE_OR_JAPANESE.search(question[-3:]) else "?")
