"""A corpus's examples, put as each of the tasks that a model can be scored on."""

from collections.abc import Iterable, Sequence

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


def _as_ranking(example: Example) -> Example:
    """Its own passages as the candidates, or else its sentences."""
    source = {**(example.get("source") or {}), "corpus": "marco-ranking"}
    return {**example, "passages": example.get("passages") or sentences_of(example), "source": source}
