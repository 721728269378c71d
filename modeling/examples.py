"""Examples as they come from users: checked, and taken a group at a time."""

from collections.abc import Iterable, Iterator, Mapping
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


def groups_of(examples: Iterable[Example]) -> Iterator[list[Example]]:
    group: list[Example] = []
    characters = 0
    for index, example in enumerate(examples):
        characters += checked_length(example, index)
        group.append(example)
        if len(group) == _GROUP_EXAMPLES or characters >= _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group


def checked_length(example: Example, index: int = 0) -> int:
    """The characters in an example that can be read. Any other example is an error."""
    name, question = example.get("id", index), example.get("question")
    if not isinstance(question, str) or not question.strip():
        raise ValueError(f"Item {name} needs a question, as a string that is not empty.")
    if example.get("options"):
        raise ValueError(f"Item {name} has options, and this reader cannot choose among options. Leave them out.")
    texts = passages_of(example) if example.get("passages") or "context" in example else [None]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"Item {name} needs a context or passages, as strings.")
    turns = example.get("history") or []
    if not all(isinstance(turn, list | tuple) and len(turn) == 2 and isinstance(turn[1], str) for turn in turns):
        raise ValueError(f"The history of item {name} must be a list of (question, answer) pairs of strings.")
    length = len(question) + sum(len(text or "") for text in texts)
    if length > MAX_CHARACTERS:
        raise ValueError(f"Item {name} has {length:,} characters, and the limit is {MAX_CHARACTERS:,}.")
    return length
