"""The cells of users' files, in the forms that people, spreadsheets and pandas write them."""

import ast
import re
from itertools import zip_longest
from typing import Any

from .examples import answer, as_text
from .json_records import DECODER

# A list or a dict that JSON or Python wrote into a cell, as opposed to an answer such as `[1]`.
_NESTED = re.compile(r"""\s*(\[\s*\]\s*$|\[[\s\[(]*["'{]|\{\s*["'])""")
_NUMPY_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s*dtype=[^)]*)?\)", re.DOTALL)
_NUMPY_GAP = re.compile(r"""(?<!\\)['"]\s+['"]""")
_MAX_NESTED_CHARACTERS = 100_000
_FLAGS = {**dict.fromkeys(("true", "yes", "y", "1"), True), **dict.fromkeys(("false", "no", "n", "0", ""), False)}


def read_answers(cell: Any, starts: Any, context: str) -> list[dict[str, Any]] | None:
    """A text, a list of texts, `{text, answer_start}`, or a list of those. None if the cell is empty."""
    value = cell if isinstance(cell, str) and cell.strip() in context else _nested(cell)
    if isinstance(value, dict):
        value, starts = value["text"], _start_in(value)
    if isinstance(starts, str) and starts.startswith("["):
        starts = re.findall(r"[^\s,\[\]]+", starts)
    starts = starts if isinstance(starts, list) else [starts]
    if not isinstance(value, list):
        return [answer(value, next(iter(starts), None))] if as_text(value, "answer").strip() else None
    return [
        answer(item["text"], _start_in(item)) if isinstance(item, dict) else answer(item, start)
        for item, start in zip_longest(value, starts[: len(value)])
    ]


def read_flag(cell: Any) -> bool:
    written = as_text(cell, "no-answer flag").strip().lower()
    if written not in _FLAGS:
        raise ValueError(f"the no-answer flag should be true or false, not {cell!r:.40}")
    return _FLAGS[written]


def read_options(cell: Any) -> list[str] | None:
    """A list, or texts divided by `|`."""
    value = _nested(cell)
    listed = value if isinstance(value, list) else as_text(value, "options").split("|")
    return [option for item in listed if (option := as_text(item, "option").strip())] or None


def read_history(cell: Any) -> list[list[str]] | None:
    """A list of `[question, answer]` pairs, or of `{question, answer}` objects."""
    value = _nested(cell)
    if value in (None, ""):
        return None
    turns = [[turn["question"], turn["answer"]] if isinstance(turn, dict) else turn for turn in value]
    if not all(isinstance(turn, list | tuple) and len(turn) == 2 for turn in turns):
        raise ValueError("the history should be a list of [question, answer] pairs")
    return [[as_text(part, "history") for part in turn] for turn in turns]


def _start_in(span: dict[str, Any]) -> Any:
    return span.get("answer_start", span.get("start"))


def _nested(cell: Any) -> Any:
    if not isinstance(cell, str) or not _NESTED.match(cell):
        return cell
    if len(cell) > _MAX_NESTED_CHARACTERS:
        raise ValueError(f"a list in a cell is longer than {_MAX_NESTED_CHARACTERS:,} characters")
    try:
        return DECODER.decode(cell)
    except (ValueError, RecursionError):
        pass
    # NumPy prints ['a' 'b'], which Python would read as the one text 'ab'.
    if not _NUMPY_GAP.search(cell):
        try:
            return ast.literal_eval(_NUMPY_ARRAY.sub(r"\1", cell).strip())
        except (ValueError, SyntaxError, RecursionError, MemoryError):
            pass
    raise ValueError(f"{cell!r:.40} opens like a list or an object, but is neither JSON nor Python")
