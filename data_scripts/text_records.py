"""Line-based files: delimited tables, and the numbered blocks of cloze corpora."""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import TextIO

from .columns import match_columns, plain_name
from .repairs import Repairs

MAX_LINE_CHARACTERS = 20_000_000
_LINES_SEARCHED_FOR_HEADER = 20


def table_records(text: TextIO, columns: Mapping[str, str], repairs: Repairs) -> Iterator[tuple[str, dict[str, str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))  # the default is less than a long article
    lines = _lines(text)
    top = list(islice(lines, _LINES_SEARCHED_FOR_HEADER))
    skipped, delimiter = _find_header(top, columns)
    # A blank after the delimiter belongs to the cell, unless the header is typed that way too.
    padded = f"{delimiter} " in top[skipped]
    line, names = skipped + 1, list[str]()

    def closing_quote() -> Iterator[str]:
        # Samples of NewsQA's table are cut by line, so they end inside a story. Elsewhere the quote may be a stray.
        if skipped + rows.line_num >= line and "answer_char_ranges" in names:
            repairs.note("the file is cut short, and its last story is read as far as it goes", f"line {line}")
            yield '"'

    all_lines = chain(top[skipped:], lines, closing_quote())
    rows = csv.reader(all_lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    try:
        header = next(rows)
        names = [plain_name(cell) for cell in header]
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise csv.Error(f"two columns are named {repeated[0]!r}")
        width = len(names)
        line = skipped + rows.line_num + 1
        for row in rows:
            if any(cell.strip() for cell in row[width:]):
                raise csv.Error(f"{len(row)} cells under {width} column names; quote cells that hold {delimiter!r}")
            if row != header and any(cell.strip() for cell in row):
                cells = zip(names, chain(row, [""] * width), strict=False)
                yield f"line {line}", {name: cell for name, cell in cells if name}
            line = skipped + rows.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {_explained(str(error))}") from None


def _explained(csv_error: str) -> str:
    if csv_error == "unexpected end of data":
        return "a quoted cell is never closed; a quote is astray, or the file is cut short"
    if "expected after" in csv_error:
        return 'text follows a closing quote; enclose the whole cell in " and double every " inside it'
    return csv_error


def _find_header(lines: list[str], columns: Mapping[str, str]) -> tuple[int, str]:
    """The first line, and its delimiter, that names the most fields."""

    def merit(candidate: tuple[int, str]) -> tuple[int, int]:
        index, delimiter = candidate
        cells = [cell for cell in lines[index][:10_000].split(delimiter) if cell.strip('" \r\n')]
        return len(match_columns(cells, columns)), min(len(cells), 2)

    return max(((index, delimiter) for index in range(len(lines)) for delimiter in ",\t;|"), key=merit)


def block_records(text: TextIO) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Runs of lines that are numbered from 1."""
    first, block = 0, list[str]()
    for number, line in enumerate(_lines(text), 1):
        if block and line.startswith("1 "):
            yield f"block at line {first}", {"lines": block}
            block = []
        if line.strip():
            first = first if block else number
            block.append(line.rstrip())
    if block:
        yield f"block at line {first}", {"lines": block}


def _lines(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise ValueError(f"line {number}: longer than {MAX_LINE_CHARACTERS:,} characters")
        yield line
