"""The word tokenizer of the recurrent families, and what identifies a word that it does not know."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b

import regex
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from .examples import Example
from .text import UNSPACED

# An unknown word gets one of several vectors by its spelling, so that a model can tell two of them apart.
PADDING, BLANK, FIRST_SLOT, SLOTS = 0, 1, 2, 64
# A writer's shortlist is the ids from `END` on, since the commonest words of questions come first.
END = FIRST_SLOT + SLOTS
UNKNOWN, FIRST_WORD = END + 1, END + 2
_RESERVED = ["[PAD]", "[BLANK]", *(f"[UNK{slot}]" for slot in range(SLOTS)), "[END]", "[UNK]"]

BLANK_WORD = regex.compile(r"_{3,}|(?<![A-Za-z])XXXXX(?![A-Za-z])|@placeholder")
ENTITY_MARKER = regex.compile(r"@entity\d+")
_LETTER = rf"[[\p{{L}}\p{{N}}]&&[^{UNSPACED}]]"
_LETTERS = rf"{_LETTER}[{_LETTER}\p{{M}}]*"
# Chinese goes by character, unless spaces show its words. Both `tokenizers` and `regex` read this pattern.
_PATTERN = (
    r"_{3,}|@placeholder|@entity\d+|(?<!\S)\p{Han}{2,8}(?= )|(?<= )\p{Han}{2,8}(?!\S)|['’]s(?!\w)"
    rf"|{_LETTERS}(?:(?<=\d)[.,](?=\d){_LETTERS})*|[^\s\p{{Cc}}\p{{Cf}}]\p{{M}}*"
)
TOKEN = regex.compile(_PATTERN, regex.V1)

SPELLING, FOLDED, STEM, IS_CAPITALISED, HAS_DIGIT = range(5)
"""The columns of a word's traits. The first three are keys, equal where the words are equal in that way."""
_SUFFIX = regex.compile(r"(?<=\w{3})(?:ies|ied|ing|e[sd]?|[sy])$")
_STEM_LENGTH = 6


def fold(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower()


def key_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=7).digest())


@lru_cache(2**17)
def traits_of(word: str) -> tuple[int, ...]:
    folded = fold(word)
    stem = _SUFFIX.sub("", folded)[:_STEM_LENGTH] if folded.isalpha() else folded
    return key_of(word), key_of(folded), key_of(stem), word[:1].isupper(), any(map(str.isdigit, word))


def count_words(examples: Iterable[Example], min_passages: int) -> list[str]:
    """The words that come with at least `min_passages` passages: those of questions first, each kind by frequency.

    Names do not count as words of questions, or a writer would put its corpus's names into questions about other texts.
    """
    asked: Counter[str] = Counter()
    passages: Counter[str] = Counter()
    context, seen = None, set[str]()
    for example in examples:
        spelt = TOKEN.findall(example["question"])
        words = [*map(fold, spelt)]
        asked.update(word for place, word in enumerate(words) if not (place and spelt[place][0].isupper()))
        if example["context"] != context:
            context, seen = example["context"], set()
            words += TOKEN.findall(fold(context))
        passages.update(new := set(words) - seen)
        seen |= new
    kept = (word for word, count in passages.items() if count >= min_passages)
    words = [word for word in kept if word != "xxxxx" and not BLANK_WORD.fullmatch(word)]
    return sorted(words, key=lambda word: (-asked[word], -passages[word], word))


def word_tokenizer(words: Sequence[str]) -> PreTrainedTokenizerFast:
    vocabulary = {word: index for index, word in enumerate([*_RESERVED, *words])}
    backend = Tokenizer(models.WordLevel(vocabulary, unk_token=_RESERVED[UNKNOWN]))
    backend.normalizer = normalizers.Lowercase()  # Composing accents would lose their offsets.
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(_PATTERN), "removed", invert=True)
    specials = {"pad_token": _RESERVED[PADDING], "unk_token": _RESERVED[UNKNOWN], "eos_token": _RESERVED[END]}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **specials)
