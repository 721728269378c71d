"""Parts of speech, named entities and lemmas, from spaCy."""

from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from .words import fold, key_of

PARTS_OF_SPEECH = "X ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB".split()  # noqa: SIM905
ENTITY_TYPES = [
    *("", "MISC", "CARDINAL", "DATE", "EVENT", "FAC", "GPE", "LANGUAGE", "LAW", "LOC", "MONEY", "NORP", "ORDINAL"),
    *("ORG", "PER", "PERCENT", "PERSON", "PRODUCT", "QUANTITY", "TIME", "WORK_OF_ART"),
]


class Annotation(NamedTuple):
    tags: np.ndarray
    """Each word's part of speech and entity type."""
    lemmas: np.ndarray
    entities: list[range]


@cache
def _pipeline(name: str) -> Any:
    try:
        return import_module("spacy").load(name, exclude=["parser"])
    except (ImportError, OSError) as error:
        raise ImportError(
            f"This model needs spaCy's {name}: install hf_mrc with the extra `spacy`, "
            f"then run `python -m spacy download {name}`."
        ) from error


@lru_cache(1024)  # A passage comes with each of its questions.
def annotate(name: str, words: tuple[str, ...]) -> Annotation:
    """What the spaCy pipeline `name` makes of our own words."""
    pipeline = _pipeline(name)
    parsed = pipeline(import_module("spacy.tokens").Doc(pipeline.vocab, words=list(words)))
    tags = [
        (
            PARTS_OF_SPEECH.index(word.pos_ if word.pos_ in PARTS_OF_SPEECH else "X"),
            ENTITY_TYPES.index(word.ent_type_ if word.ent_type_ in ENTITY_TYPES else "MISC"),
        )
        for word in parsed
    ]
    lemmas = np.array([key_of(fold(word.lemma_ or word.text)) for word in parsed], np.int64)
    return Annotation(
        np.array(tags, np.int8).reshape(-1, 2), lemmas, [range(each.start, each.end) for each in parsed.ents]
    )
