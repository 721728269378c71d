"""A file or a Dataset, as a stream of records."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice, tee
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import pyarrow.parquet as pq
from datasets import Dataset, IterableDataset

from .json_records import json_records
from .repairs import Repairs
from .text_records import MAX_LINE_CHARACTERS, block_records, table_records

Record: TypeAlias = dict[str, Any]
Origin: TypeAlias = Path | Dataset | IterableDataset

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ADVICE = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".zst", ".7z"), "unpack the archive first"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "save the sheet as CSV UTF-8"),
    **dict.fromkeys((".pkl", ".pickle", ".pt"), "pickles can run code, so save the data as JSON Lines or Parquet"),
}
LOOKAHEAD = 5000  # the first unanswerable question of SQuAD 2.0 comes after two thousand others


class DataError(ValueError):
    """Unreadable input. The message has the file, the record and the cause."""


class SplitError(DataError):
    """The source holds several splits, or not the one asked for."""


def wrong_split(name: object, asked: str | None, held: Iterable[str]) -> SplitError:
    problem = f"there is no {asked} split" if asked else "there are several splits"
    return SplitError(f"{name}: {problem}; choose among {', '.join(sorted(held))}")


class Source:
    def __init__(self, origin: Origin, columns: Mapping[str, str] | None = None) -> None:
        self.path = origin if isinstance(origin, Path) else None
        self.name = str(origin) if isinstance(origin, Path) else origin.info.dataset_name or "dataset"
        self.stem = Path(self.name).name.partition(".")[0]
        self.columns = columns or {}
        self.repairs = Repairs()
        self.memo: dict[str, Any] = {}  # what a builder works out once for the whole source
        self.furthest = ""  # the place of the last record read, look-ahead included
        self._records = self._read(origin)

    def __iter__(self) -> Iterator[tuple[str, Record]]:
        """Each record with its place, such as "line 7"."""
        return self._records

    @cached_property
    def first(self) -> Record:
        for record in self.look_ahead():
            return record
        raise DataError(f"{self.name}: there are no records")

    def has(self, *fields: str) -> bool:
        return all(field in self.first for field in fields)

    def look_ahead(self) -> Iterator[Record]:
        """The leading records, which are still there to be read afterwards."""
        self._records, ahead = tee(self._records)
        return (record for _, record in islice(ahead, LOOKAHEAD))

    def _read(self, origin: Origin) -> Iterator[tuple[str, Record]]:
        try:
            records = _file_records(origin, self.columns, self.repairs) if isinstance(origin, Path) else _rows(origin)
            for place, record in records:
                if not isinstance(record, dict):
                    raise ValueError(f"{place}: expected an object with named fields, found {record!r:.40}")
                self.furthest = place
                yield place, record
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 10]
            raise DataError(f"{self.name}: not UTF-8 text, near {near!r}; save it as UTF-8") from None
        except (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise DataError(f"{self.name}: {error}") from None


def as_origin(file: str | Origin) -> Origin:
    return Path(file) if isinstance(file, str) else file


def open_text(path: Path) -> TextIO:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig", newline="")


def uncompressed_name(path: Path) -> str:
    return path.stem if path.suffix.lower() in _OPENERS else path.name


def companion_of(path: Path) -> Path | None:
    """The file that completes `path`: NarrativeQA's summaries, or CMRC 2017's answers."""
    name = uncompressed_name(path)
    if "qaps" in name:
        name = name.replace("qaps", "summaries")
        places = [path.parent, path.parent / "third_party" / "wikipedia"]
    elif name.endswith(".doc_query"):
        name, places = name.removesuffix("doc_query") + "answer", [path.parent]
    else:
        return None
    candidates = (place / (name + suffix) for place in places for suffix in ("", *_OPENERS))
    return next(filter(Path.is_file, candidates), None)


def _file_records(path: Path, columns: Mapping[str, str], repairs: Repairs) -> Iterator[tuple[str, Any]]:
    suffix = Path(uncompressed_name(path)).suffix.lower()
    if suffix in _ADVICE:
        raise ValueError(f"{suffix} files are not read; {_ADVICE[suffix]}")
    if suffix == ".parquet":
        with pq.ParquetFile(path) as table:
            yield from _rows(row for batch in table.iter_batches(batch_size=256) for row in batch.to_pylist())
        return
    with open_text(path) as text:
        opening = text.read(4096).lstrip()
        text.seek(0)
        is_table = suffix in (".csv", ".tsv")
        if not opening:
            return
        if suffix == ".question":
            yield "record 1", {"parts": re.split(r"(?:\r?\n){2,}", text.read(MAX_LINE_CHARACTERS).strip())}
        elif suffix in (".json", ".jsonl") or (opening[0] in "[{" and not is_table):
            yield from json_records(text)
        elif opening.startswith("1 ") and not is_table:
            yield from block_records(text)
        else:
            yield from table_records(text, columns, repairs)


def _rows(rows: Any) -> Iterator[tuple[str, Record]]:
    if isinstance(rows, Dataset):
        rows = rows.with_format(None)
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))
