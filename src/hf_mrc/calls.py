"""The forms in which a pipeline may be called, as examples."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, repeat
from typing import Any

from .modeling.examples import Example


def answering_examples(inputs: tuple[Any, ...], given: dict[str, Any]) -> Example | Iterable[Example]:
    return _examples(inputs, given, ("question", "context"), _question_fields)


def writing_examples(inputs: tuple[Any, ...], given: dict[str, Any]) -> Example | Iterable[Example]:
    texts = inputs[0] if len(inputs) == 1 else None
    if isinstance(texts, list | tuple) and all(isinstance(each, str) for each in texts):
        inputs, given = (), {"context": texts, **given}
    return _examples(inputs, given, ("context", "answer"), _text_fields)


def _examples(
    inputs: tuple[Any, ...],
    given: dict[str, Any],
    positions: tuple[str, str],
    from_fields: Callable[[Mapping[str, Any]], Example | list[Example]],
) -> Example | Iterable[Example]:
    """One example, a list of them, or a lazy iterable, from any form of call."""
    if len(inputs) == 1 and not given and not isinstance(inputs[0], str):
        (data,) = inputs
        if isinstance(data, Mapping):
            return from_fields(data)
        dicts = _dicts(data, positions)
        return list(dicts) if isinstance(data, list | tuple) else dicts
    if len(inputs) > 1 and all(isinstance(each, Mapping) for each in inputs):
        return list(inputs)
    positional = dict(zip(positions, inputs, strict=False))
    if len(inputs) > 2 or positional.keys() & given.keys():
        raise ValueError(f"Give {' and '.join(positions)} once each, or dicts that hold them.")
    return from_fields(positional | given)


def _text_fields(fields: Mapping[str, Any]) -> Example | list[Example]:
    if "context" not in fields:
        raise ValueError("Give a `context` to write questions about.")
    if not _is_many(fields["context"]):
        return fields
    contexts = list(fields["context"])
    answers = fields.get("answer", [None] * len(contexts))
    if not isinstance(answers, list | tuple) or len(answers) != len(contexts):
        raise ValueError(f"There are {len(contexts)} contexts, so `answer` must be a list of {len(contexts)}.")
    return [{"context": context, "answer": answer} for context, answer in zip(contexts, answers, strict=True)]


def _question_fields(fields: Mapping[str, Any]) -> Example | list[Example]:
    if "question" not in fields or not ("context" in fields or "passages" in fields):
        raise ValueError("Give a `question`, and a `context` or `passages` to answer it from.")
    if fields.get("passages") is not None:
        passages = fields["passages"]
        if isinstance(passages, str) or (fields.get("context") and any(isinstance(each, str) for each in passages)):
            raise ValueError("Give either `context`, as a string, or `passages`, as a list of strings.")
        fields = {"context": "", **fields, "passages": list(passages)}
    columns = {name: list(fields[name]) for name in ("question", "context") if _is_many(fields[name])}
    if not columns:
        return fields
    if len(counts := {len(column) for column in columns.values()}) > 1:
        raise ValueError(f"There are {len(columns['question'])} questions and {len(columns['context'])} contexts.")
    (count,) = counts
    # One history serves all the questions; a list of histories gives each its own.
    history = fields.get("history") or []
    if history and not any(isinstance(part, str) for part in chain.from_iterable(history)):
        if len(history) != count:
            raise ValueError(f"There are {count} questions and {len(history)} histories.")
        columns["history"] = history
    rows = zip(*(columns.get(name, repeat(value)) for name, value in fields.items()), strict=False)
    return [dict(zip(fields, row, strict=True)) for row in rows]


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _dicts(items: Iterable[Any], names: tuple[str, str]) -> Iterator[Example]:
    for index, item in enumerate(items):
        if not isinstance(item, Mapping):
            raise ValueError(f"Item {index} must be a dict with {' and '.join(names)}, not {type(item).__name__}.")
        yield item
