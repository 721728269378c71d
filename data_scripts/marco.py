"""MS MARCO 1.1 and 2.1, in the makers' layouts and the Hub's."""

from collections.abc import Iterator
from typing import Any

from .builder import CorpusBuilder
from .examples import Example, answer
from .json_records import rows_of
from .source import Record, Source

_NO_ANSWER = "No Answer Present."
_BETWEEN_PASSAGES = "\n\n"


class Marco(CorpusBuilder):
    """The NLG subset: queries with a well-formed answer, read from their selected passages."""

    corpus = "marco"
    find = None

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if not source.has("query", "query_id", "passages"):
            return False
        source.memo["nlg"] = any(map(_well_formed, source.look_ahead()))
        return True

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        passages = rows_of(record["passages"])
        example = _draft(record, [passage for passage in passages if passage.get("is_selected") == 1] or passages)
        if well_formed := _well_formed(record):
            example["answers"] = [answer(text) for text in well_formed]
        elif source.memo["nlg"]:
            source.repairs.note("queries without a well-formed answer left out", example["id"])
            return
        else:
            example["lossy"] = "short answers instead of well-formed ones"
        yield example


class MarcoRanking(Marco):
    """Every query, with all its candidate passages."""

    corpus = "marco-ranking"

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        passages, spans, start = rows_of(record["passages"]), [], 0
        for passage in passages:
            end = start + len(passage["passage_text"])
            spans.append(
                {"start": start, "end": end, "relevant": {0: False, 1: True}.get(passage.get("is_selected", -1))}
            )
            start = end + len(_BETWEEN_PASSAGES)
        yield {**_draft(record, passages), "passages": spans}


def _draft(record: Record, passages: list[Record]) -> Example:
    texts = record.get("answers") or []
    return {
        "id": record["query_id"],
        "context": _BETWEEN_PASSAGES.join(passage["passage_text"] for passage in passages),
        "question": record["query"],
        "answers": [] if _NO_ANSWER in texts else [answer(text) for text in texts] or None,
        "domain": record.get("query_type"),
    }


def _well_formed(record: Record) -> list[Any]:
    texts = record.get("wellFormedAnswers")
    return texts if isinstance(texts, list) else []  # the makers write the string "[]" for none
