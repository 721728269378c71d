"""Unlabelled text, from plain files or from any corpus's passages."""

import re
import zlib
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from lzma import LZMAError
from pathlib import Path
from typing import Any, TypeAlias

from .corpora import CorpusSource, load_corpus
from .corpus_files import split_in
from .data_scripts.custom import TEXTS
from .data_scripts.source import open_text, uncompressed_name
from .modeling.examples import Example
from .modeling.proposals import stretches
from .modeling.words import BLANK_WORD
from .plain_text import read_bounded

Documents: TypeAlias = CorpusSource | Sequence[CorpusSource]

_PLAIN_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst")
# The cloze corpora are numbered lines in .txt files too.
_NUMBERED_CLOZE = re.compile(r"\s*1 .*?(?:\|\|\||XXXXX[^\n]*\t)", re.DOTALL)


def read_documents(
    sources: Documents, split: str | None = None, skipped: Path | None = None, **options: Any
) -> Iterator[str]:
    """Each distinct text once, with a cloze corpus's blanks refilled, and no file in `skipped`.

    The other arguments are `load_corpus`'s.
    """
    seen = set()
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        for text in _texts(source, split, skipped, options):
            if text.strip() and (digest := blake2b(text.encode()).digest()) not in seen:
                seen.add(digest)
                yield text


def split_document(text: str, characters: int) -> Iterator[str]:
    """Runs of whole sentences, each as long as fits in `characters`."""
    first = last = 0
    for start, end in stretches(text):
        if last and end - first > characters:
            yield text[first:last]
        if not last or end - first > characters:
            first = start
        last = end
    if last:
        yield text[first:last]


def _texts(source: Any, split: str | None, skipped: Path | None, options: dict[str, Any]) -> Iterator[str]:
    path = Path(source).expanduser() if isinstance(source, str | Path) else None
    found = _files(path) if path else []
    files = [file for file in found if not (skipped and file.resolve().is_relative_to(skipped.resolve()))]
    plain = [file for file in files if _suffix(file) in _PLAIN_SUFFIXES]
    data = [file for file in files if _suffix(file) not in _PLAIN_SUFFIXES]
    has_splits = path and any(split_in(file.relative_to(path).parts) for file in data)
    is_corpus = has_splits or options.get("corpus") or (not plain and files == found)
    if is_corpus or (plain and _NUMBERED_CLOZE.match(_read(plain[0])[:20_000])):
        options = options | {"corpus": options.get("corpus") or TEXTS}
        yield from map(_refilled, load_corpus(source, split, streaming=True, **options))
    else:
        yield from map(_read, plain)
        yield from (text for file in data for text in _texts(file, split, None, options))


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(each for each in path.rglob("*") if _is_document(each, path))


def _suffix(path: Path) -> str:
    return Path(uncompressed_name(path)).suffix.lower()


def _is_document(path: Path, folder: Path) -> bool:
    """Whether a file in a folder is text or data, and not hidden."""
    is_hidden = any(part.startswith((".", "~")) for part in path.relative_to(folder).parts)
    known = (*_PLAIN_SUFFIXES[1:], ".json", ".jsonl", ".csv", ".tsv", ".parquet", ".arrow")
    return path.is_file() and not is_hidden and _suffix(path) in known


def _read(path: Path) -> str:
    try:
        with open_text(path) as file:
            return read_bounded(file, path).replace("\r\n", "\n").replace("\r", "\n")
    except (EOFError, LZMAError, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def _refilled(example: Example) -> str:
    context, question = example["context"], example["question"]
    if not example["answers"] or not BLANK_WORD.search(question):
        return context
    # The blank is in the passage too, or else its sentence comes after the passage.
    text = context if BLANK_WORD.search(context) else f"{context} {question}"
    return BLANK_WORD.sub(lambda _: example["answers"][0]["text"], text)
