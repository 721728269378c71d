"""Turns what a builder drafts into a checked example."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from .offsets import locate
from .repairs import Repairs

Example: TypeAlias = dict[str, Any]
Finder: TypeAlias = Callable[[str, str], int | None]

_MOVED = "answers moved to their nearest occurrence"
_ABSENT = "answers not in the context, kept without an offset"
_BLANK = "blank answers dropped"
_NO_OFFSET = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
_OFFSET = re.compile(r"[-+]?\d+(\.00?|(\.\d+)?e\+?\d\d?)?")  # not 1.000, which may be one or a thousand


def answer(text: Any, start: Any = None) -> dict[str, Any]:
    return {"text": text, "start": start}


def as_text(value: Any, what: str) -> str:
    """A cell as text, whichever type a parser or a spreadsheet gave it. A missing value is empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"the {what} should be text, not {value!r:.40}")
    if value is None or value != value:
        return ""
    return str(value).removesuffix(".0")  # pandas turns a column of whole numbers with gaps into floats


def check(example: Example, repairs: Repairs, find: Finder | None) -> None:
    """Makes every offset true, in place. `find` looks for the answers that came without one."""
    if repair := example.get("repair"):
        repairs.note(repair, example["id"])
    for field in ("context", "question"):
        if not isinstance(example[field], str):
            raise ValueError(f"the {field} should be text, not {example[field]!r:.40}")
    for field in ("answers", "plausible_answers"):
        if drafts := example.get(field):
            placed = (_place(draft, example, repairs, find) for draft in drafts)
            # Losing every answer must not read as "the text has no answer".
            example[field] = [found for found in placed if found] or None


def _place(draft: dict[str, Any], example: Example, repairs: Repairs, find: Finder | None) -> dict[str, Any] | None:
    written, given = as_text(draft["text"], "answer"), _as_offset(draft.get("start"))
    if not (text := written.strip()):
        repairs.note(_BLANK, example["id"])
        return None
    if given is not None:
        given += written.index(text)
        start = locate(text, example["context"], near=given)
    elif find:
        start = find(text, example["context"])
    else:
        return answer(text)
    if start is None:
        repairs.note(_ABSENT, example["id"])
    elif given not in (None, start):
        repairs.note(_MOVED, example["id"])
    return answer(text, start)


def _as_offset(value: Any) -> int | None:
    if type(value) is int or value is None:
        return value
    written = as_text(value, "answer's start").strip().lower()
    if written in _NO_OFFSET:
        return None
    if not _OFFSET.fullmatch(written):
        raise ValueError(f"the answer's start should be a whole number such as 1234, not {value!r:.40}")
    return round(float(written))
