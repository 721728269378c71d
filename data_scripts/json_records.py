"""JSON and JSON Lines, read one record at a time so that memory does not grow with the file."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

MAX_RECORD_CHARACTERS = 600_000_000  # MS MARCO's dev file is one object
_CHUNK = 1 << 20
_BLANKS = re.compile(r"\s*")
# A bare list, or the `data` list with which the makers' files open.
_LIST_OPENING = re.compile(r'\s*(\{\s*(?:"version"\s*:[^,]*,\s*)?"data"\s*:\s*)?\[')
# Numbers keep their spelling, since 1.50 may be an answer. NaN is how pandas writes a missing value.
DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)


def json_records(text: TextIO) -> Iterator[tuple[str, Any]]:
    number = 0
    for line, value in _Scanner(text).values():
        for record in _unpack(value):
            number += 1
            yield f"record {number} (line {line})", record


def rows_of(columns: Any) -> list[dict[str, Any]]:
    """A list of dicts, from that or from the dict of parallel lists that Hub copies hold."""
    if isinstance(columns, list):
        return columns
    if len({len(column) for column in columns.values()}) > 1:
        raise ValueError(f"the lists {', '.join(columns)} differ in length")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _unpack(value: Any) -> list[Any]:
    """The records in a value: itself, the list that it wraps, or the rows of a table stored by column."""
    if not isinstance(value, dict) or not value:
        return [value]
    fields = list(value.values())
    if all(isinstance(field, dict) and next(iter(field), "").isdigit() for field in fields):
        return [{name: column.get(row) for name, column in value.items()} for row in fields[0]]
    if len(fields) > 1 and all(isinstance(field, list) and len(field) == len(fields[0]) for field in fields):
        return rows_of(value)
    wrapped: Any = fields[0] if len(fields) == 1 else value.get("data")
    holds_records = isinstance(wrapped, list) and wrapped and isinstance(wrapped[0], dict)
    return wrapped if holds_records and "question" not in value else [value]


class _Scanner:
    """Decodes values from a window that slides over the text."""

    def __init__(self, text: TextIO) -> None:
        self.text, self.window, self.position, self.line = text, text.read(_CHUNK), 0, 1

    def values(self) -> Iterator[tuple[int, Any]]:
        while self._next_character():
            if opening := _LIST_OPENING.match(self.window, self.position):
                self._advance(opening.end())
                yield from self._items()
                if opening[1]:
                    self._skip_remaining_fields()
            else:
                yield self.line, self._decode()

    def _items(self) -> Iterator[tuple[int, Any]]:
        while self._next_character() != "]":
            yield self.line, self._decode()
            if self._next_character() != "]":
                self._expect(",")
        self._expect("]")

    def _skip_remaining_fields(self) -> None:
        while self._next_character() == ",":
            for separator in ",:":
                self._expect(separator)
                self._decode()
        self._expect("}")

    def _decode(self) -> Any:
        self._next_character()
        while True:
            try:
                value, end = DECODER.raw_decode(self.window, self.position)
            except RecursionError:
                raise ValueError(f"line {self.line}: the JSON is nested too deeply") from None
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self.window) - 16
                if not (cut_short and self._read_more()):
                    self._advance(error.pos)
                    raise ValueError(f"line {self.line}: invalid JSON ({error.msg.removesuffix(' at')})") from None
            else:
                # A number near the edge of the window may go on beyond it.
                if end < len(self.window) - 2 or not self._read_more():
                    self._advance(end)
                    return value

    def _expect(self, character: str) -> None:
        if (found := self._next_character()) != character:
            raise ValueError(f"line {self.line}: invalid JSON (expected {character!r}, found {found or 'the end'})")
        self.position += 1

    def _next_character(self) -> str:
        while True:
            if blanks := _BLANKS.match(self.window, self.position):
                self._advance(blanks.end())
            if self.position < len(self.window) or not self._read_more():
                return self.window[self.position : self.position + 1]

    def _advance(self, position: int) -> None:
        self.line += self.window.count("\n", self.position, position)
        self.position = position

    def _read_more(self) -> bool:
        """Doubles the unread part of the window, so that retrying a long value takes linear time."""
        unread = len(self.window) - self.position
        if unread >= MAX_RECORD_CHARACTERS:
            raise ValueError(f"line {self.line}: a record is longer than {MAX_RECORD_CHARACTERS:,} characters")
        if more := self.text.read(min(max(unread, _CHUNK), MAX_RECORD_CHARACTERS - unread)):
            self.window, self.position = self.window[self.position :] + more, 0
        return bool(more)
