"""Rows that are already in the example schema, as `convert` writes them."""

from collections.abc import Iterator

from .builder import CorpusBuilder
from .examples import Example
from .schema import FEATURES
from .source import Record, Source


class Converted(CorpusBuilder):
    corpus = "custom"
    find = None  # whoever wrote the rows has looked for the offsets already

    @classmethod
    def recognises(cls, source: Source) -> bool:
        origin = source.first.get("source")
        names_corpus = isinstance(origin, dict) and "corpus" in origin
        return source.has(*FEATURES) or (names_corpus and source.has("context", "question"))

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        yield {**record, **(record.get("source") or {})}
