"""Answer normalisation and word overlap, as SQuAD and CoQA define them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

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
