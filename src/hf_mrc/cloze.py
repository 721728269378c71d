"""Cloze examples from any text: a noun or a name is blanked where the sentences around it have it too."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import regex

from .modeling.examples import Example
from .modeling.proposals import FUNCTION_WORDS, stretches
from .modeling.words import BLANK_WORD, TOKEN, fold

_BLANK = "XXXXX"
_SHORTEST_QUERY, _FEWEST_OPTIONS = 5, 4

# With no tagger, a word counts as a noun if it ever stands where only nouns do.
_BEFORE_A_NOUN = frozenset("the a an his her its their my your our".split())  # noqa: SIM905
_BEFORE_A_CHINESE_NOUN = regex.compile("[一这那]?[只个位条头匹棵块朵座群些]|[的小老把被和跟对给向从叫]")
_AFTER_A_CHINESE_NOUN = regex.compile("[们里上的和]|[说问]道?|[听看]见?|回答|告诉|妈妈")
_CHINESE_FUNCTION = regex.compile(
    "[的了着是不也都就还又很在有我你他她它们这那哪么怎啊吧呢吗呀一]|自己|大家|可以|时候|起来|因为|所以|如果|已经|非常|知道"
)
_NEVER_A_NOUN_ALONE = frozenset(
    "小大老长红绿白黑胖好真最多两个只种上下里中边前后地得和对用给把被从到来去走跑跳飞爬说问叫看听想吃做要能会谁您"
)
_HAN = regex.compile(r"\p{Han}+")
_UNSEGMENTED = regex.compile(r"\p{Han}{9,}|\p{Han}\p{P}\p{Han}")
_LONGEST_CHINESE_WORD = 4


class _Word(NamedTuple):
    key: str
    start: int
    end: int


def make_cloze(
    documents: Iterable[str],
    layout: Literal["mix", "after", "inside"] = "mix",
    options: int = 10,
    per_sentence: int = 4,
    context_sentences: int = 20,
    seed: int = 0,
) -> Iterator[Example]:
    """
    Args:
        layout: Whether the query comes after its passage, as in CBT, or is one of its sentences, as in CMRC 2017.
        options: The most options of an example, or 0 for none.
        per_sentence: The most examples from one sentence.
    """
    if min(per_sentence, context_sentences) < 1 or options < 0 or options == 1:
        raise ValueError("per_sentence and context_sentences must be at least 1, and options 0 or at least 2.")
    chance, count = random.Random(seed), 0
    for text in documents:
        sentences = [" ".join(text[start:end].split()) for start, end in stretches(text)]
        sentences = [sentence for sentence in sentences if not BLANK_WORD.search(sentence)]
        nouns, joint = _nouns(sentences), "" if _UNSEGMENTED.search(text) else " "
        for index, sentence in enumerate(sentences):
            is_inside = layout == "inside" or (layout == "mix" and chance.random() < 0.5)
            first = max(index - (chance.randint(0, context_sentences) if is_inside else context_sentences), 0)
            rows = range(first, min(first + context_sentences + 1, len(sentences)) if is_inside else index)
            around = {
                noun.key: sentences[row][noun.start : noun.end] for row in rows if row != index for noun in nouns[row]
            }
            blanks = [noun for noun in nouns[index] if noun.key in around]
            if (
                len(around) < min(_FEWEST_OPTIONS, options or _FEWEST_OPTIONS)
                or len(TOKEN.findall(sentence)) < _SHORTEST_QUERY
            ):
                continue
            for noun in chance.sample(blanks, min(per_sentence, len(blanks))):
                query, answer = sentence[: noun.start] + _BLANK + sentence[noun.end :], around[noun.key]
                rivals = [word for key, word in around.items() if key != noun.key]
                chosen = [answer, *chance.sample(rivals, min(options - 1, len(rivals)))] if options else []
                count += 1
                yield {
                    "id": f"cloze-{count}",
                    "context": joint.join(query if row == index else sentences[row] for row in rows),
                    "question": query,
                    "answers": [{"text": answer, "start": None}],
                    "options": sorted(chosen) or None,
                    "source": {"corpus": "cloze"},
                }
    if not count:
        raise ValueError("The text gives no cloze example: no noun or name comes twice in a passage that has several.")


def _nouns(sentences: list[str]) -> list[list[_Word]]:
    repeated = _repeated_runs(sentences)
    words = [[*_words(sentence, repeated)] for sentence in sentences]
    nouns = set(repeated)
    for sentence, row in zip(sentences, words, strict=True):
        for before, word, after in zip([None, *row], row, [*row[1:], None], strict=False):
            previous, following = (each.key if each else "" for each in (before, after))
            if _HAN.fullmatch(word.key):
                is_framed = _BEFORE_A_CHINESE_NOUN.fullmatch(previous) or _AFTER_A_CHINESE_NOUN.fullmatch(following)
                is_barred = word.key in _NEVER_A_NOUN_ALONE or _CHINESE_FUNCTION.search(word.key)
                is_noun = bool(is_framed) and not is_barred
            else:
                ends_phrase = following in FUNCTION_WORDS or not following.isalpha() or following.endswith("ed")
                is_name = previous.isalpha() and sentence[word.start].isupper()
                is_noun = len(word.key) > 1 and (is_name or (previous in _BEFORE_A_NOUN and ends_phrase))
            if is_noun and word.key.isalpha() and word.key not in FUNCTION_WORDS:
                nouns.add(word.key)
    return [[word for word in row if word.key in nouns] for row in words]


def _repeated_runs(sentences: list[str]) -> set[str]:
    """What serves as the nouns of Chinese with no spaces: the longest runs of characters that come again."""
    runs = [
        part
        for each in sentences
        if " " not in each
        for run in _HAN.findall(each)
        for part in _CHINESE_FUNCTION.split(run)
    ]
    sizes = range(2, _LONGEST_CHINESE_WORD + 1)
    counts = Counter(
        run[start : start + size] for run in runs for size in sizes for start in range(len(run) - size + 1)
    )
    inner = {part for run, count in counts.items() for part in (run[1:], run[:-1]) if counts[part] == count}
    return {run for run, count in counts.items() if count > 1 and run not in inner}


def _words(sentence: str, repeated: set[str]) -> Iterator[_Word]:
    end = 0
    for token in TOKEN.finditer(sentence):
        if (start := token.start()) >= end:
            sizes = (size for size in range(_LONGEST_CHINESE_WORD, 1, -1) if sentence[start : start + size] in repeated)
            end = min(start + next(sizes, len(token[0])), len(sentence))
            yield _Word(fold(sentence[start:end]), start, end)
