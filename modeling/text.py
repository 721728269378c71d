"""What counts as a word: for scoring, as SQuAD and CoQA define it, and for the edges of an answer."""

import re
import string
from collections import Counter
from collections.abc import Sequence

import regex

_DELETE_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def normalized_words(text: str) -> list[str]:
    """The lower-cased words of `text`, without ASCII punctuation and articles."""
    return _ARTICLE.sub(" ", text.lower().translate(_DELETE_PUNCTUATION)).split()


def overlap_f1(predicted: Sequence[str], reference: Sequence[str]) -> float:
    """F1 of two bags of words. Two empty bags agree."""
    if not predicted or not reference:
        return float(not predicted and not reference)
    shared = sum((Counter(predicted) & Counter(reference)).values())
    return 2 * shared / (len(predicted) + len(reference))


# Scripts whose words no space divides. Hangul joins them because Korean attaches particles to its words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
_VISIBLE = r"(?![\s\p{Cc}\p{Cf}])\X"
_LETTERS = rf"{_LETTER}[{_LETTER}\p{{M}}\u00ad\u200c\u200d]*"

CHARACTER = regex.compile(_VISIBLE)
"""One visible character as a reader sees it, with its combining marks or joined emoji."""
PIECE = regex.compile(rf"{_LETTERS}|{_VISIBLE}", regex.V1)
"""A run of letters and digits, or any other visible character."""
WORD = regex.compile(rf"{_LETTERS}(?:(?<=\d)[.,](?=\d){_LETTERS})*|{_VISIBLE}", regex.V1)
"""The smallest text that an answer may be: a piece, or a number such as 1,000.5."""
_ABBREVIATION = r"\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Gen|Rev|No|vs?|ca?|e\.g|i\.e|al|approx)"
_FULL_STOP = rf"(?:(?<!{_ABBREVIATION})\.|[!?])(?:[\"'”’)]+(?! \p{{Ll}}))?(?:\[\w+\])*(?=\s|$)"
_LINE_END = r"(?<!\s)(?=[^\S\n]*+(?:$|\n(?![ \t]*\p{Ll})))"
SENTENCE = regex.compile(rf"\S.*?(?:{_FULL_STOP}|[。！？]+[”」]*|{_LINE_END})", regex.DOTALL)
"""It goes on past an abbreviation, and past a quotation or a line break that a lower-case word follows."""
