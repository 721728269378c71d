"""A name for cached rows that changes with the data, the options and the code that reads them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from .source import Origin, companion_of


def cache_key(origins: Sequence[Origin], options: object) -> str:
    parts = [options, *map(_content, sorted(Path(__file__).parent.glob("*.py")))]
    for origin in origins:
        if isinstance(origin, Path):
            companion = companion_of(origin)
            parts += [origin, _content(origin), companion and _content(companion)]
        else:
            parts.append(origin._fingerprint)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
