"""CMRC 2018: its own layout, and Chinese text in either of SQuAD's."""

import re
from collections.abc import Iterator

from .examples import Example, answer
from .source import Record, Source
from .squad import Squad, questions_of

_HAN = re.compile("[\u4e00-\u9fa5]")
_QUERY_ID = re.compile(r"[A-Z]+_\d+_QUERY_\d+")


class Cmrc2018(Squad):
    corpus = "cmrc2018"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        is_hub_row = source.has("context", "question") and _QUERY_ID.fullmatch(str(source.first.get("id")))
        if source.has("context_text", "qas") or (is_hub_row and isinstance(source.first.get("answers"), dict)):
            return True
        return super().recognises(source) and any(
            _is_chinese(str(context)) for context, _ in questions_of(source.first)
        )

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        if "context_text" not in record:
            yield from super().drafts(record, source)
            return
        for query in record["qas"]:
            yield {
                "id": query["query_id"],
                "context": record["context_text"],
                "question": query["query_text"],
                "answers": [answer(text) for text in query.get("answers", [])] or None,
            }


def _is_chinese(text: str) -> bool:
    return 2 * len(_HAN.findall(text)) > len(text)
