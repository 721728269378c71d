"""Texts tokenised once, cut into windows and padded into batches."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from .text import CHARACTER, SENTENCE, WORD

# A tokenizer needs far more memory than its input, so long texts go through in parts that begin at a lone space.
_PART_LENGTH = 20_000
_PARTS_AT_ONCE = 256
_LONE_SPACE = re.compile(r"(?<=\w) (?=\w)")
# A tokenizer keeps each call's options as its state, and a server's threads share it.
_TOKENIZER_LOCK = threading.Lock()


@dataclass(eq=False)
class Document:
    """A text with its token ids and each token's character offsets."""

    text: str
    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    _edges: dict[bool, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def tokens_of(self, start: int, end: int) -> range:
        """The tokens that hold the characters from `start` to `end`."""
        return range(self.ends.searchsorted(start, "right"), self.starts.searchsorted(end))

    @cached_property
    def sentences(self) -> list[range]:
        """Each sentence's tokens. Every token is in exactly one."""
        starts = self.ends.searchsorted([sentence.start() for sentence in SENTENCE.finditer(self.text)], "right")
        return [range(*pair) for pair in pairwise(sorted({0, *starts.tolist(), len(self.ids)}))]

    def edges(self, whole_words: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """For each token, the character at which an answer that starts there starts, and one that ends there ends.

        Both skip blanks and take in the rest of a word, or of a character that the tokenizer split.
        """
        if whole_words not in self._edges:
            matches = (WORD if whole_words else CHARACTER).finditer(self.text)
            spans = np.fromiter(chain.from_iterable(match.span() for match in matches), np.int32)
            starts, ends = spans[::2], spans[1::2]
            self._edges[whole_words] = (
                np.append(starts, len(self.text))[ends.searchsorted(self.starts, "right")],
                np.append(0, ends)[starts.searchsorted(self.ends)],
            )
        return self._edges[whole_words]


def encode(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]) -> list[Any]:
    """Encodings without special tokens. A `[SEP]` in a user's text stays text."""
    backend = tokenizer.backend_tokenizer
    with _TOKENIZER_LOCK:
        # transformers sets these three anew on each of its own calls.
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        try:
            return backend.encode_batch(texts, add_special_tokens=False)
        finally:
            backend.encode_special_tokens = tokenizer.split_special_tokens


def encode_as_usual(tokenizer: PreTrainedTokenizerBase, *texts: Any, **options: Any) -> Any:
    """The tokenizer's own call, for texts in which special tokens are meant."""
    with _TOKENIZER_LOCK:
        return tokenizer(*texts, **options)


def tokenize_documents(tokenizer: PreTrainedTokenizerBase, texts: Iterable[str]) -> dict[str, Document]:
    parts = [(text, start, end) for text in dict.fromkeys(texts) for start, end in _parts(text)]
    columns: dict[str, list[np.ndarray]] = {}
    for first in range(0, len(parts), _PARTS_AT_ONCE):
        some = parts[first : first + _PARTS_AT_ONCE]
        encodings = encode(tokenizer, [text[start:end] for text, start, end in some])
        for (text, start, _), encoding in zip(some, encodings, strict=True):
            offsets = np.fromiter(chain.from_iterable(encoding.offsets), np.int32) + start
            columns.setdefault(text, []).append(np.array([encoding.ids, offsets[::2], offsets[1::2]], np.int32))
    return {text: Document(text, *np.concatenate(arrays, axis=1)) for text, arrays in columns.items()}


def _parts(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while space := _LONE_SPACE.search(text, start + _PART_LENGTH):
        yield start, space.start()
        start = space.start()
    yield start, len(text)


def cut(length: int, size: int, overlap: int) -> list[range]:
    """Ranges of at most `size` that cover `length` tokens, each sharing exactly `overlap` with the next."""
    starts = range(0, max(length - overlap, min(length, 1)), size - overlap)
    return [range(start, min(start + size, length)) for start in starts]


def centred(target: range, length: int, size: int) -> range:
    """The range of `size` tokens, within `length`, that has `target` nearest its middle."""
    start = max(0, min((target.start + target.stop - size) // 2, length - size))
    return range(start, min(start + size, length))


def holds(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


class Frame(NamedTuple):
    """The token ids around a passage: the question or prompt, and special tokens."""

    before: list[int]
    after: list[int]
    question: "Window | None" = None
    """For models that read the question's own words, beside their ids."""

    @classmethod
    def of(cls, question: "Window") -> "Frame":
        return cls(question.ids.tolist(), [], question)

    @property
    def length(self) -> int:
        return len(self.before) + len(self.after)


class Window(NamedTuple):
    """One input to a model: some tokens of a document in a frame."""

    frame: Frame
    document: Document
    tokens: range

    @property
    def length(self) -> int:
        return self.frame.length + len(self.tokens)

    @property
    def ids(self) -> np.ndarray:
        return self.document.ids[self.tokens.start : self.tokens.stop]

    @property
    def words(self) -> list[str]:
        """Each token as the text spells it."""
        document, tokens = self.document, slice(self.tokens.start, self.tokens.stop)
        places = zip(document.starts[tokens].tolist(), document.ends[tokens].tolist(), strict=True)
        return [document.text[start:end] for start, end in places]

    @property
    def passage(self) -> slice:
        """Where the document's tokens lie among the input ids."""
        return slice(len(self.frame.before), len(self.frame.before) + len(self.tokens))

    @property
    def characters(self) -> tuple[int, int]:
        starts, ends = self.document.edges()
        return int(starts[self.tokens[0]]), int(ends[self.tokens[-1]])

    def position(self, token: int) -> int:
        """Where a token of the document lies among the input ids."""
        return len(self.frame.before) + token - self.tokens.start

    def feature(self, **labels: Any) -> dict[str, Any]:
        ids = np.concatenate([self.frame.before, self.ids, self.frame.after], dtype=np.int32, casting="unsafe")
        return {"input_ids": ids, "length": len(ids), "passage": self.passage, **labels}


def pad(rows: Sequence[Any], value: int, side: str = "right") -> torch.Tensor:
    tensors = [torch.as_tensor(row, dtype=torch.long) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value, padding_side=side)


def batches_by_length(lengths: Sequence[int], max_rows: int, max_tokens: int) -> Iterator[list[int]]:
    """Indices in batches of similar length, so that little padding is computed."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    first = 0
    while first < len(order):
        rows = max(1, min(max_rows, max_tokens // lengths[order[first]]))
        yield order[first : first + rows]
        first += rows
