"""The Children's Book Test: the makers' numbered blocks, and the Hub copy."""

from collections.abc import Iterator

from .cloze import ClozeBuilder, cloze_draft
from .examples import Example
from .source import Record, Source


class Cbt(ClozeBuilder):
    corpus = "cbt"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        is_block = source.has("lines") and "\t" in source.first["lines"][-1]
        return is_block or source.has("sentences", "question", "answer", "options")

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        if "lines" in record:
            *sentences, last = (line.partition(" ")[2] for line in record["lines"])
            if last.count("\t") < 2:
                raise ValueError("the last line should hold the query, the answer and the options, divided by tabs")
            query, word, *_, listed = last.split("\t")
            options = listed.split("|")
        else:
            sentences, query, word, options = (record[key] for key in ("sentences", "question", "answer", "options"))
        yield {**cloze_draft(sentences, query, word), "options": [option for option in options if option]}
