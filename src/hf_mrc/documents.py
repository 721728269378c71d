"""Unlabelled text, from plain files or from any corpus's passages."""

import re
import zlib
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from lzma import LZMAError
from pathlib import Path
from typing import Any

from .corpora import load_corpus
from .data_scripts.source import open_text, uncompressed_name
from .modeling.examples import MAX_CHARACTERS, Example
from .modeling.words import BLANK_WORD

_PLAIN_SUFFIXES = ("", ".txt", ".text", ".md", ".rst")
# The cloze corpora are numbered lines in .txt files too.
_NUMBERED_CLOZE = re.compile(r"\s*1 .*?(?:\|\|\||XXXXX[^\n]*\t)", re.DOTALL)


def read_documents(sources: Sequence[str], split: str | None = None, **options: Any) -> Iterator[str]:
    """Each distinct text once, with a cloze corpus's blanks refilled. The other arguments are `load_corpus`'s."""
    seen = set()
    for source in sources:
        for text in _texts(source, split, options):
            if text.strip() and (digest := blake2b(text.encode()).digest()) not in seen:
                seen.add(digest)
                yield text


def _texts(source: str, split: str | None, options: dict[str, Any]) -> Iterator[str]:
    path = Path(source).expanduser()
    files = [path] if path.is_file() else sorted(each for each in path.rglob("*") if _is_document(each, path))
    is_plain = files and not options.get("corpus") and all(_suffix(file) in _PLAIN_SUFFIXES for file in files)
    if is_plain and not any(_NUMBERED_CLOZE.match(_read(file, 20_000)) for file in files):
        for file in files:
            if len(text := _read(file, MAX_CHARACTERS + 1)) > MAX_CHARACTERS:
                raise ValueError(f"{file} has more than {MAX_CHARACTERS:,} characters, which is the limit.")
            yield text
    else:
        yield from map(_refilled, load_corpus(source, split, streaming=True, **options))


def _suffix(path: Path) -> str:
    return Path(uncompressed_name(path)).suffix.lower()


def _is_document(path: Path, folder: Path) -> bool:
    """Whether a file in a folder is text or data, and not hidden."""
    is_hidden = any(part.startswith((".", "~")) for part in path.relative_to(folder).parts)
    known = (*_PLAIN_SUFFIXES[1:], ".json", ".jsonl", ".csv", ".tsv", ".parquet", ".arrow")
    return path.is_file() and not is_hidden and _suffix(path) in known


def _read(path: Path, most: int) -> str:
    try:
        with open_text(path) as file:
            return file.read(most)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (EOFError, LZMAError, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def _refilled(example: Example) -> str:
    context, question = example["context"], example["question"]
    if not example["answers"] or not BLANK_WORD.search(question):
        return context
    # The blank is in the passage too, or else its sentence comes after the passage.
    text = context if BLANK_WORD.search(context) else f"{context} {question}"
    return BLANK_WORD.sub(lambda _: example["answers"][0]["text"], text)
