"""A corpus's examples, put as each of the tasks that a model can be scored on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from .modeling.examples import Example
from .modeling.labels import sentences_of
from .modeling.questions import asked_span
from .modeling.readings import Result

TASKS = ("answers", "sentences", "questions")


def examples_for(task: str, examples: Sequence[Example]) -> list[Example]:
    if task == "answers":
        return list(examples)
    if task == "sentences":
        return [_as_ranking(example) for example in examples]
    if askable := [example for example in examples if example.get("answers") and asked_span(example)]:
        return askable
    raise ValueError("Questions are scored on examples whose answer is in their text, with no history. There are none.")


def first_questions(written: Iterable[list[Result]]) -> list[str]:
    return [results[0]["question"] if results else "" for results in written]


def with_own_history(
    answer: Callable[[Iterable[Example]], Iterator[Result]], examples: Iterable[Example]
) -> Iterator[Result]:
    """The answers, in order, when each history holds the reader's own answers to the turns among `examples`."""
    turns = [(example, example.get("history") or []) for example in examples]
    said: dict[tuple[str, ...], str] = {}
    results: dict[int, Result] = {}

    def key(example: Example, earlier: list, question: str) -> tuple[str, ...]:
        return example["context"], *(asked for asked, _ in earlier), question

    def heard(example: Example, history: list) -> Example:
        own = [(q, said.get(key(example, history[:turn], q), a)) for turn, (q, a) in enumerate(history)]
        return {**example, "history": own}

    depths = sorted((len(history), row) for row, (_, history) in enumerate(turns))
    for _, level in groupby(depths, key=lambda pair: pair[0]):  # All dialogues advance together, to fill batches.
        rows = [row for _, row in level]
        for row, result in zip(rows, answer([heard(*turns[row]) for row in rows]), strict=True):
            results[row], said[key(*turns[row], turns[row][0]["question"])] = result, result["answer"]
    yield from (results[row] for row in range(len(turns)))


def _as_ranking(example: Example) -> Example:
    """Its own passages as the candidates, or else its sentences."""
    source = {**(example.get("source") or {}), "corpus": "marco-ranking"}
    return {**example, "passages": example.get("passages") or sentences_of(example), "source": source}
