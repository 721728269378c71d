"""Examples as they come from users: checked, and taken a group at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

Example = Mapping[str, Any]

MAX_CHARACTERS = 50_000_000
# Examples are read in groups: large enough to sort into even batches, small enough to bound memory.
_GROUP_EXAMPLES, _GROUP_CHARACTERS = 128, 1_000_000


def passages_of(example: Example) -> list[str]:
    """`passages` holds texts, or places in `context`. Without it, `context` is the one passage."""
    if not example.get("passages"):
        return [example["context"]]
    return [
        example["context"][each["start"] : each["end"]] if isinstance(each, dict) else each
        for each in example["passages"]
    ]


def groups_of(examples: Iterable[Example], check: Callable[[Example, str], None]) -> Iterator[list[Example]]:
    """`check` gets each example with its name, and raises if it is unfit."""
    group: list[Example] = []
    characters = 0
    for index, example in enumerate(examples):
        name = f"Item {example.get('id', index)}"
        check(example, name)
        length = len(example.get("question") or "") + sum(map(len, passages_of(example)))
        if length > MAX_CHARACTERS:
            raise ValueError(f"{name} has {length:,} characters, and the limit is {MAX_CHARACTERS:,}.")
        characters += length
        group.append(example)
        if len(group) == _GROUP_EXAMPLES or characters >= _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group


def check_answerable(example: Example, name: str) -> None:
    question = example.get("question")
    if not isinstance(question, str) or not question.strip():
        raise ValueError(f"{name} needs a question, as a string that is not empty.")
    texts = passages_of(example) if example.get("passages") or "context" in example else [None]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{name} needs a context or passages, as strings.")
    turns = example.get("history") or []
    if not all(isinstance(turn, list | tuple) and len(turn) == 2 and isinstance(turn[1], str) for turn in turns):
        raise ValueError(f"{name} needs its history as a list of (question, answer) pairs of strings.")
