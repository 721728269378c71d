"""NarrativeQA, read from the summaries: the makers' two tables, and the Hub copy."""

from collections.abc import Iterator

from .builder import CorpusBuilder
from .examples import Example, answer
from .source import Record, Source, companion_of


class NarrativeQa(CorpusBuilder):
    corpus = "narrativeqa"
    find = None

    @classmethod
    def recognises(cls, source: Source) -> bool:
        is_hub_row = isinstance(source.first.get("document"), dict) and "summary" in source.first["document"]
        is_qaps = source.has("document_id", "set", "question", "answer1", "answer2") and not source.has("context")
        return is_hub_row or is_qaps

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        if "document" in record:
            summary, question = record["document"]["summary"]["text"], record["question"]["text"]
            references = [reference["text"] for reference in record["answers"]]
        else:
            summary = _summary(record["document_id"], source)
            question, references = record["question"], [record["answer1"], record["answer2"]]
        yield {"context": summary, "question": question, "answers": [answer(text) for text in references]}


def _summary(document_id: str, source: Source) -> str:
    if "summaries" not in source.memo:
        if not (companion := source.path and companion_of(source.path)):
            raise ValueError("NarrativeQA's qaps.csv needs summaries.csv beside it")
        source.memo["summaries"] = {row["document_id"]: row["summary"] for _, row in Source(companion)}
    if document_id not in source.memo["summaries"]:
        raise ValueError(f"document {document_id} has no summary")
    return source.memo["summaries"][document_id]
