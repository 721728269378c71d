"""Where an answer lies in its context."""

import re
import unicodedata
from collections.abc import Iterator

# Scripts in which a word may touch its neighbour: Thai, Lao, Tibetan, Myanmar, Khmer, Japanese, Chinese and Korean.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]")
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")


def locate(text: str, context: str, near: int | None = None) -> int | None:
    """`near` if `text` is there, else the closest place where it stands as whole words, else None."""
    if near is not None and near >= 0 and context.startswith(text, near):
        return near
    places = _occurrences(text, context)
    return next(places, None) if near is None else min(places, key=lambda start: abs(start - near), default=None)


def trim(context: str, start: int, end: int) -> tuple[int, int]:
    """The span without the blanks at either end."""
    text = context[start:end]
    start += len(text) - len(text.lstrip())
    return start, start + len(text.strip())


def _occurrences(text: str, context: str) -> Iterator[int]:
    start = context.find(text)
    while start >= 0:
        if not _splits_word(context, start) and not _splits_word(context, start + len(text)):
            yield start
        start = context.find(text, start + 1)


def _splits_word(context: str, position: int) -> bool:
    if not 0 < position < len(context):
        return False
    return all(map(_is_spaced_letter, context[position - 1 : position + 1])) or bool(
        _INSIDE_NUMBER.match(context, position)
    )


def _is_spaced_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" and not _UNSPACED.match(character)
