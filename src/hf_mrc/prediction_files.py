"""Read and write predictions, as JSON Lines or in the layouts that the official scripts take."""

import json
import math
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from lzma import LZMAError
from pathlib import Path
from typing import Any, TextIO

from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem

from .metrics.items import Example, Prediction, corpus_of
from .metrics.matching import MARCO_NO_ANSWER
from .metrics.scoring import item_scores, metric_of
from .outputs import replacing

_RECORD_KEYS = {"id", "query_id", "answer"}
_MOST_CHARACTERS = 500_000_000
_VISIBLE = re.compile(r"\S")


def read_predictions(path: str | Path, examples: Iterable[Example]) -> list[dict[str, Any] | None]:
    """The file's predictions in the order of `examples`, with None where it has none. Other ids are passed over."""
    ids = [str(example["id"]) for example in examples]
    try:
        if (repeated := _first_repeated(ids)) is not None:
            raise ValueError(f"predictions cannot be matched, as several examples have the id {repeated!r}")
        with _open(Path(path), "rt", "utf-8-sig") as file:
            if len(text := file.read(_MOST_CHARACTERS + 1)) > _MOST_CHARACTERS:
                raise ValueError(f"it has more than {_MOST_CHARACTERS:,} characters, which is the limit")
        predictions = _parse(text)
        if not predictions:
            raise ValueError("it holds no predictions")
        if ids and predictions.keys().isdisjoint(ids):
            raise ValueError(f"no id matches: its first is {next(iter(predictions))!r}, the data's is {ids[0]!r}")
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, OSError, EOFError, LZMAError, zlib.error) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    return [predictions.get(example_id) for example_id in ids]


def write_predictions(path: str | Path, pairs: Iterable[tuple[Example, Prediction]], layout: str = "jsonl") -> None:
    """Stream (example, prediction) pairs to `path`, which changes only once all are written. "-" is standard output."""
    writers = {"jsonl": _json_lines, "official": _official_layout}
    if layout not in writers:
        raise ValueError(f"unknown layout {layout!r}; choose from {', '.join(writers)}")
    with _replacing(Path(path)) as file:
        file.writelines(writers[layout](iter(pairs)))


def write_errors(
    path: str | Path, examples: Sequence[Example], predictions: Sequence[Prediction | None], most: int
) -> None:
    """The worst answers as JSON Lines: the lowest F1 first, and among equals the surest."""
    f1s = item_scores(examples, predictions)["f1"]
    errors: list[dict[str, Any]] = [
        {"id": example["id"], "f1": 100 * f1, "question": example["question"], **(prediction or {"answer": None})}
        | {"references": [answer["text"] for answer in example["answers"]]}
        | {name: example[name] for name in ("history", "context") if example.get(name)}
        for example, prediction, f1 in zip(examples, predictions, f1s, strict=True)
        if f1 < 1
    ]
    errors.sort(key=lambda error: (error["f1"], -(error.get("score") or 0)))
    with _replacing(Path(path)) as file:
        file.writelines(_json(error) + "\n" for error in errors[:most])


def _open(path: Path, mode: str, encoding: str) -> OpenFile:
    return OpenFile(LocalFileSystem(), str(path), mode, compression="infer", encoding=encoding)


def _first_repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _parse(text: str) -> dict[str, dict[str, Any]]:
    predictions = {}
    for number, record in enumerate(_records(text), 1):
        try:
            example_id, prediction = _identify(record)
            if example_id in predictions:
                raise ValueError(f"the id {example_id!r} appears twice")
            predictions[example_id] = _checked(prediction)
        except ValueError as error:
            raise ValueError(f"record {number}: {error}") from None
    return predictions


def _records(text: str) -> Iterator[Any]:
    """The records of JSON Lines, a JSON list, or a JSON object from id to answer."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    position = 0
    while start := _VISIBLE.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}, column {error.colno}: not JSON ({error.msg})") from None
        if isinstance(value, dict) and _RECORD_KEYS.isdisjoint(value):
            yield from ({"id": example_id, "answer": answer} for example_id, answer in value.items())
        else:
            yield from value if isinstance(value, list) else [value]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {_first_repeated(key for key, _ in pairs)!r} appears twice")
    return value


def _identify(record: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(record, dict) or record.keys().isdisjoint({"id", "query_id"}):
        raise ValueError('expected an object with "id" and "answer"')
    if "id" not in record:
        answers = record.get("answers")
        if not isinstance(answers, list) or len(answers) > 1:
            raise ValueError('"answers" must be a list of at most one answer')
        return _pop_id(record, "query_id"), {"answer": "" if answers in ([], [MARCO_NO_ANSWER]) else answers[0]}
    if "turn_id" in record:
        # CoQA's script takes "" as it stands, not as "unknown".
        return f"{_pop_id(record, 'id')}_{_pop_id(record, 'turn_id')}", record | {"verbatim": True}
    if "prediction_text" in record:
        record["answer"] = record.pop("prediction_text")
    return _pop_id(record, "id"), record


def _pop_id(record: dict[str, Any], key: str) -> str:
    if type(value := record.pop(key)) not in (str, int):
        raise ValueError(f'"{key}" must be a string or an integer, not {value!r}')
    return str(value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and not math.isnan(value)


def _checked(prediction: dict[str, Any]) -> dict[str, Any]:
    if (scores := prediction.get("passage_scores")) is not None:
        if not isinstance(scores, list) or not all(map(_is_number, scores)):
            raise ValueError('"passage_scores" must be a list of numbers')
        prediction.setdefault("answer", "")
    if type(prediction.get("answer")) is int:
        prediction["answer"] = str(prediction["answer"])
    if not isinstance(prediction.get("answer"), str) or not isinstance(prediction.get("best_answer") or "", str):
        raise ValueError('the answer must be a string under "answer", with "" for no answer')
    for key in ("score", "no_answer_probability"):
        if prediction.get(key) is not None and not _is_number(prediction[key]):
            raise ValueError(f'"{key}" must be a number, not {prediction[key]!r}')
    return prediction


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    if str(path) == "-":
        yield sys.stdout
    elif path.exists() and not path.is_file():
        # A pipe or a device is written to, never replaced.
        with path.open("w", encoding="utf-8") as file:
            yield file
    else:
        with replacing(path) as draft, _open(draft, "wt", "utf-8") as file:
            yield file


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _json_lines(pairs: Iterator[tuple[Example, Prediction]]) -> Iterator[str]:
    return (_json({"id": example["id"], **prediction}) + "\n" for example, prediction in pairs)


def _official_layout(pairs: Iterator[tuple[Example, Prediction]]) -> Iterator[str]:
    if (first := next(pairs, None)) is None:
        raise ValueError("there are no predictions to write")
    corpus = corpus_of(first[0])
    entries = (_official_entry(corpus, *pair) for pair in chain([first], pairs))
    if corpus == "marco":
        yield from (f"{entry}\n" for entry in entries)
        return
    opening, closing = "[]" if corpus == "coqa" else "{}"
    yield f"{opening}\n{next(entries)}"
    yield from (f",\n{entry}" for entry in entries)
    yield f"\n{closing}\n"


def _official_entry(corpus: str, example: Example, prediction: Prediction) -> str:
    example_id, answer = str(example["id"]), prediction["answer"] or metric_of([example]).no_answer
    if corpus_of(example) != corpus:
        raise ValueError(f"example {example_id}: an official file holds one corpus, and it began with {corpus}")
    if corpus == "marco-ranking":
        raise ValueError("no official layout keeps passage scores; write JSON Lines")
    if corpus == "coqa":
        story, _, turn = example_id.rpartition("_")
        if not turn.isdecimal():
            raise ValueError(f"example {example_id}: CoQA's layout needs ids of the form <story id>_<turn number>")
        return _json({"id": story, "turn_id": int(turn), "answer": answer})
    if corpus == "marco":
        return _json({"query_id": int(example_id) if example_id.isdecimal() else example_id, "answers": [answer]})
    return f"{_json(example_id)}: {_json(answer)}"
