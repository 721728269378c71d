"""The MRQA 2019 collection: the makers' JSON Lines, and the Hub's one row per question."""

from collections.abc import Iterator
from typing import Any

from .builder import CorpusBuilder
from .examples import Example, answer
from .json_records import rows_of
from .source import Record, Source
from .squad import questions_of


class Mrqa(CorpusBuilder):
    corpus = "mrqa"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return set(source.first) == {"header"} or source.has("context_tokens") or source.has("detected_answers")

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        if "header" in record:
            source.memo["dataset"] = record["header"].get("dataset")
            return
        for context, question in questions_of(record):
            answers = [_first_span(found, context) for found in rows_of(question.get("detected_answers", []))]
            placed = {found["text"] for found in answers}
            answers += [answer(text) for text in question.get("answers", []) if text not in placed]
            yield {
                "id": question["qid"],
                "context": context,
                "question": question["question"],
                "answers": answers or None,
                "domain": record.get("subset", source.memo.get("dataset")),
            }


def _first_span(detected: Record, context: str) -> dict[str, Any]:
    spans, text = detected["char_spans"], detected["text"]
    start, last = (spans["start"][0], spans["end"][0]) if isinstance(spans, dict) else spans[0]
    written = context[start : last + 1]
    # The makers matched answers without regard to case.
    return answer(written if written.lower() == text.lower() else text, start)
