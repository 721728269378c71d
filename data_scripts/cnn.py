"""CNN and Daily Mail cloze: one `.question` file per example."""

import re
from collections.abc import Iterator

from .cloze import ClozeBuilder, cloze_draft
from .examples import Example
from .source import Record, Source


class Cnn(ClozeBuilder):
    corpus = "cnn"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return set(source.first) == {"parts"}

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        if len(record["parts"]) < 4:
            raise ValueError("expected a URL, a context, a query and an answer, divided by blank lines")
        _, context, query, marker, *_ = record["parts"]
        options = list(dict.fromkeys(re.findall(r"@entity\d+", context)))
        yield {**cloze_draft([context], query, marker), "id": source.stem, "options": options}
