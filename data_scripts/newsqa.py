"""NewsQA: the combined JSON, the combined CSV and the tokenised split files."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .builder import CorpusBuilder
from .examples import Example, answer
from .source import Record, Source

_BAD_QUESTION = "questions that the annotators rejected left out"


class NewsQa(CorpusBuilder):
    corpus = "newsqa"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        is_table = source.has("answer_char_ranges") or source.has("answer_token_ranges")
        return source.has("storyId", "questions") or (is_table and source.has("story_text"))

    @classmethod
    def split_of(cls, record: Record, source: Source) -> Any:
        return record.get("type")

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        if "storyId" not in record:
            yield from _table_drafts(record, source)
            return
        story = record["text"]
        for number, question in enumerate(record["questions"]):
            name, agreed = f"{record['storyId']}#{number}", question["consensus"]
            if agreed.get("badQuestion"):
                source.repairs.note(_BAD_QUESTION, name)
                continue
            answers = [] if agreed.get("noAnswer") else [_span(story, agreed["s"], agreed["e"])]
            yield {"id": name, "context": story, "question": question["q"], "answers": answers}


def _table_drafts(record: Record, source: Source) -> Iterator[Example]:
    story = record["story_text"]
    if "answer_token_ranges" in record:
        words = [word.span() for word in re.finditer("[^ ]+", story)]
        spans = [(words[first][0], words[end - 1][1]) for first, end in _ranges(record["answer_token_ranges"])]
    else:
        votes = Counter(json.loads(record.get("validated_answers") or "{}") or record["answer_char_ranges"].split("|"))
        agreed = votes.most_common(1)[0][0]
        if agreed == "bad_question":
            source.repairs.note(_BAD_QUESTION, record["story_id"])
            return
        spans = _ranges(agreed)
    yield {"context": story, "question": record["question"], "answers": [_span(story, *span) for span in spans]}


def _ranges(written: str) -> list[tuple[int, int]]:
    """`3:5,8:9` is two ranges. `None` and `-1:-1` are none."""
    return [(int(start), int(end)) for start, end in re.findall(r"(\d+):(\d+)", written)]


def _span(story: str, start: int, end: int) -> dict[str, Any]:
    return answer(story[start:end], start)
