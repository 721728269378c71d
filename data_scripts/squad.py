"""SQuAD 1.1 and 2.0: the makers' nested JSON, and the Hub's one row per question."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from .builder import CorpusBuilder
from .examples import Example, answer
from .json_records import rows_of
from .source import LOOKAHEAD, Record, Source

_UNSCORED = "unanswerable questions, which need corpus squad2 to be scored"


class Squad(CorpusBuilder):
    corpus = "squad"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        is_hub_row = source.has("id", "title", "context", "question") and isinstance(source.first.get("answers"), dict)
        return is_hub_row or source.has("paragraphs") or source.has("context", "qas")

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        for context, question in questions_of(record):
            answers = spans_of(question.get("answers"))
            if "is_impossible" in question:
                answers = [] if question["is_impossible"] else answers or None
            yield {
                "id": question.get("id"),
                "context": context,
                "question": question["question"],
                "answers": answers,
                "plausible_answers": spans_of(question.get("plausible_answers")),
                "repair": _UNSCORED if answers == [] and cls.corpus != "squad2" else None,
            }


class Squad2(Squad):
    corpus = "squad2"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        questions = (question for record in source.look_ahead() for _, question in questions_of(record))
        return super().recognises(source) and any(
            "is_impossible" in question or spans_of(question.get("answers")) == []
            for question in islice(questions, LOOKAHEAD)
        )


def questions_of(record: Record) -> Iterator[tuple[str, Record]]:
    """The questions of an article, a paragraph or a row, each with its context."""
    for paragraph in record.get("paragraphs", [record]):
        for question in paragraph["qas"] if "paragraphs" in record else paragraph.get("qas", [paragraph]):
            yield paragraph["context"], question


def spans_of(answers: Any) -> list[dict[str, Any]] | None:
    return None if answers is None else [answer(span["text"], span.get("answer_start")) for span in rows_of(answers)]
