"""QuAC: dialogues in SQuAD's layout."""

from collections.abc import Iterator

from .builder import CorpusBuilder
from .examples import Example
from .source import Record, Source
from .squad import questions_of, spans_of

_NO_ANSWER = "CANNOTANSWER"


class Quac(CorpusBuilder):
    corpus = "quac"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return source.has("paragraphs") and any("orig_answer" in turn for _, turn in questions_of(source.first))

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        for dialogue in record["paragraphs"]:
            history: list[list[str]] = []
            for context, turn in questions_of(dialogue):
                reply = turn["orig_answer"]["text"]
                references = spans_of(turn["answers"]) or []
                spans = [span for span in references if span["text"] != _NO_ANSWER]
                spans.sort(key=lambda span: span["text"] != reply)
                yield {
                    "id": turn["id"],
                    "context": context,
                    "question": turn["question"],
                    # The official rule: there is an answer only if most annotators found one.
                    "answers": spans if 2 * len(spans) > len(references) else [],
                    "history": history,
                }
                history = [*history, [turn["question"], "unknown" if reply == _NO_ANSWER else reply]]
