"""CoQA: the makers' JSON, and the Hub copies stanfordnlp/coqa and EleutherAI/coqa."""

import hashlib
from collections.abc import Iterator

from .builder import CorpusBuilder
from .examples import Example, answer
from .json_records import rows_of
from .offsets import trim
from .source import Record, Source


class Coqa(CorpusBuilder):
    corpus = "coqa"
    find = None

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return source.has("story") and isinstance(source.first.get("questions"), list | dict)

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        story, questions = record["story"], rows_of(record["questions"])
        story_id = record.get("id") or hashlib.sha256(story.encode()).hexdigest()[:16]
        replies = rows_of(record.get("answers") or [])
        if replies and len(replies) != len(questions):
            raise ValueError(f"{len(questions)} questions have {len(replies)} answers")
        others = [
            {reply["turn_id"]: reply["input_text"] for reply in rows_of(annotator)}
            for annotator in (record.get("additional_answers") or {}).values()
        ]
        history: list[list[str]] = []
        for index, question in enumerate(questions):
            turn = {"input_text": question} if isinstance(question, str) else question
            turn_id = turn.get("turn_id", index + 1)
            example = {
                "id": f"{story_id}_{turn_id}",
                "context": story,
                "question": turn["input_text"],
                "history": history,
                "domain": record.get("source"),
                "lossy": None if "id" in record else "one reference per turn instead of four",
            }
            reply = ""
            if replies:
                reply = replies[index]["input_text"]
                example["answers"] = [answer(reply), *(answer(other[turn_id]) for other in others if turn_id in other)]
                example["rationale"] = _rationale(replies[index], story)
            yield example
            history = [*history, [turn["input_text"], reply]]


def _rationale(reply: Record, story: str) -> dict[str, int] | None:
    start = reply.get("span_start", reply.get("answer_start"))
    if start is None or start < 0:
        return None
    start, end = trim(story, start, reply["span_end" if "span_start" in reply else "answer_end"])
    return {"start": start, "end": end} if start < end else None
