"""Question-answer pairs about passages: written by one model, and checked by another."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from .metrics import custom_match
from .modeling.examples import Example
from .modeling.labels import find_words
from .modeling.proposals import stretches
from .modeling.questions import is_sound
from .modeling.readings import Result
from .modeling.text import WORD
from .pipelines import QuestionAnsweringPipeline, QuestionGenerationPipeline

# A question is about the sentence of its answer, and a writer's time goes with the text that it reads.
_ASKING_TOKENS = 96


class Passage(NamedTuple):
    id: str
    text: str
    questions: int | None
    """The most to write; with None, one for each proposed answer."""


class PairMaker(NamedTuple):
    writer: QuestionGenerationPipeline
    reader: QuestionAnsweringPipeline | None
    min_f1: float
    unanswerable: float

    def make(self, passages: Sequence[Passage], chance: random.Random) -> tuple[list[Example], Counter[str]]:
        """The pairs that pass, and how many were dropped for each reason."""
        dropped: Counter[str] = Counter()
        pairs = list(chain.from_iterable(_sound(*each, dropped) for each in self._written(passages, chance)))
        if self.reader is None:
            return pairs, dropped
        answers = self.reader(pairs, handle_impossible_answer=False)
        kept = [pair for pair, answer in zip(pairs, answers, strict=True) if _f1(answer, pair) >= self.min_f1]
        dropped["not answered back"] += len(pairs) - len(kept)
        # Picked so that they would be the asked share of all pairs.
        chosen = [pair for pair in kept if chance.random() < self.unanswerable / (1 - self.unanswerable)]
        voids = [void for pair in chosen if (void := _without_its_answer(pair))]
        answers = self.reader(voids, handle_impossible_answer=True)
        voids = [void for void, answer in zip(voids, answers, strict=True) if answer["kind"] == "none"]
        dropped["answerable without its sentence"] += len(chosen) - len(voids)
        return kept + voids, dropped

    def _written(self, passages: Sequence[Passage], chance: random.Random) -> Iterator[tuple[Passage, list[Result]]]:
        processor: Any = self.writer.processor
        proposed = processor.proposals(self.writer.model, [passage.text for passage in passages])
        asked = []
        for passage, spans in zip(passages, proposed, strict=True):
            if passage.questions is not None and passage.questions < len(spans):
                spans = sorted(chance.sample(spans, passage.questions))
            answers = [{"text": passage.text[start:end], "start": start} for start, end in spans]
            asked.append({"context": passage.text, "answer": answers})
        written = self.writer(asked, asking_seq_len=min(processor.asking_seq_len, _ASKING_TOKENS))
        return zip(passages, written, strict=True)


def wording(text: str) -> str:
    """What two texts share if they differ only in case, spacing and punctuation."""
    return " ".join(word for word in WORD.findall(text.casefold()) if word[0].isalnum())


def _sound(passage: Passage, results: list[Result], dropped: Counter[str]) -> list[Example]:
    kept: dict[str, Result] = {}
    for result in sorted(results, key=lambda result: -result["score"]):
        if not is_sound(result):
            dropped["gives its answer away" if result["question"] else "empty"] += 1
        elif kept.setdefault(wording(result["question"]), result) is not result:
            dropped["duplicate"] += 1
    return [
        {
            "id": f"{passage.id}-{result['start']}",
            "context": passage.text,
            "question": result["question"],
            "answers": [{"text": result["answer"], "start": result["start"]}],
            "source": {"corpus": "custom"},
        }
        for result in sorted(kept.values(), key=lambda result: result["start"])
    ]


def _f1(answer: Result, pair: Example) -> float:
    return custom_match(answer["answer"], [pair["answers"][0]["text"]]).f1


def _without_its_answer(pair: Example) -> Example | None:
    """The same question, about the passage without the answer's sentence. None if the answer is elsewhere too."""
    context, (answer,) = pair["context"], pair["answers"]
    first, last = answer["start"], answer["start"] + len(answer["text"])
    held = [(start, end) for start, end in stretches(context) if start < last and first < end]
    rest = (context[: held[0][0]] + context[held[-1][1] :].lstrip()).strip()
    if not rest or find_words(rest, answer["text"], (0, len(rest))):
        return None
    return {**pair, "id": f"{pair['id']}-unanswerable", "context": rest, "answers": []}
