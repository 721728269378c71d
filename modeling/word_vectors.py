"""Word vectors from a GloVe or word2vec file, or from an encoder's embeddings."""

import gzip
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from .loading import quiet_loading
from .windows import encode
from .words import BLANK_WORD, TOKEN, fold

_FILE_SUFFIXES = (".txt", ".vec", ".bin", ".gz", ".zip")
# That of GloVe's numbers, and of the other inputs that stand beside them.
_SPREAD = 0.4


def load_vectors(source: str, words: Sequence[str], most_words: int, size: int) -> tuple[list[str], torch.Tensor]:
    """`words` followed by the source's own first words, `most_words` in all, and their vectors, at most `size` wide."""
    path = Path(source).expanduser()
    is_file = path.is_file() or (path.suffix in _FILE_SUFFIXES and not path.is_dir())
    words, vectors = _from_file(path, words, most_words) if is_file else _from_encoder(source, words, most_words)
    known = vectors.any(1)
    centred = vectors[known] - vectors[known].mean(0)
    if centred.shape[1] > size:  # The principal components.
        centred = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -size:]
    vectors = torch.randn(len(words), centred.shape[1])
    vectors[known] = torch.nn.functional.normalize(centred) * centred.shape[1] ** 0.5
    return words, _SPREAD * vectors


def _is_word(word: str) -> bool:
    return bool(TOKEN.fullmatch(word)) and not BLANK_WORD.fullmatch(word) and word != "xxxxx"


def _from_encoder(name: str, words: Sequence[str], most_words: int) -> tuple[list[str], torch.Tensor]:
    """A word's vector is the mean of its pieces' embeddings."""
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    with quiet_loading():
        table = (
            AutoModel.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
            .get_input_embeddings()
            .weight.detach()
        )
    own = (fold(text.strip()) for text in tokenizer.batch_decode([[token] for token in range(tokenizer.vocab_size)]))
    words = [*dict.fromkeys(chain(words, filter(_is_word, own)))][:most_words]
    encodings = encode(tokenizer, [f" {word}" for word in words])
    pieces = [[piece for piece in encoding.ids if piece != tokenizer.unk_token_id] for encoding in encodings]
    offsets = torch.tensor([0, *accumulate(map(len, pieces[:-1]))])
    flat = torch.tensor([*chain.from_iterable(pieces)], dtype=torch.long)
    return words, torch.nn.functional.embedding_bag(flat, table, offsets)


def _from_file(path: Path, words: Sequence[str], most_words: int) -> tuple[list[str], torch.Tensor]:
    """A word takes the vector of its first spelling in the file, which is its commonest."""
    if path.suffix == ".zip":
        raise ValueError(f"{path} is an archive. Unpack it, and name one file of vectors.")
    found: dict[str, np.ndarray | None] = dict.fromkeys(words)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        try:
            for spelling, numbers in (_binary_rows if ".bin" in path.suffixes else _text_rows)(file):
                word = fold(spelling.decode(errors="replace"))
                if found[word] is None if word in found else len(found) < most_words and _is_word(word):
                    found[word] = np.array(numbers, np.float32)
        except (ValueError, EOFError) as error:
            raise ValueError(f"{path} is not a GloVe or word2vec file: {error}") from error
    given = [vector for word in words if (vector := found[word]) is not None]
    if len(given) < 2:
        raise ValueError(f"{path} has no vectors for the words of the training data.")
    missing = np.zeros_like(given[0])
    vectors = torch.from_numpy(np.stack([missing if vector is None else vector for vector in found.values()]))
    if not vectors.isfinite().all():
        raise ValueError(f"{path} holds numbers that are not finite.")
    return list(found), vectors


def _text_rows(file: Any) -> Iterator[tuple[bytes, Any]]:
    width = 0
    for number, line in enumerate(file, 1):
        cells = line.removeprefix(b"\xef\xbb\xbf").split()
        if not cells or (not width and len(cells) == 2):  # word2vec opens with the table's shape.
            continue
        width = width or len(cells) - 1
        if not width or len(cells) < width:
            raise ValueError(f"line {number} should hold a word and {width or 'its'} numbers, divided by spaces")
        yield b" ".join(cells[:-width]), cells[-width:]


def _binary_rows(file: Any) -> Iterator[tuple[bytes, Any]]:
    count, width = map(int, file.readline(100).split())
    for _ in range(count):
        spelling = bytearray()
        while (byte := file.read(1)) not in (b" ", b""):
            spelling += byte
        yield bytes(spelling).strip(), np.frombuffer(file.read(4 * width), "<f4", width)
