"""What the recurrent families' processors share: a vocabulary from the training data, and batches of words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from .examples import Example
from .processing_reader import Batch, Feature, ReaderProcessor
from .windows import Frame, Window, pad, tokenize_documents
from .word_vectors import load_vectors
from .words import (
    BLANK,
    BLANK_WORD,
    FIRST_SLOT,
    FIRST_WORD,
    FOLDED,
    HAS_DIGIT,
    PADDING,
    SLOTS,
    UNKNOWN,
    count_words,
    traits_of,
    word_tokenizer,
)


@dataclass(eq=False, repr=False)
class WordProcessor(ReaderProcessor):
    """A feature holds its `window`, whose frame holds the question. Lengths count words."""

    cpu_batch_tokens = 8192

    @classmethod
    def start(
        cls,
        model_class: Any,
        examples: Iterable[Example],
        model: str | None,
        vectors: str | None = None,
        min_word_passages: int = 2,
        **settings: Any,
    ) -> tuple[Any, Self]:
        """`vectors` is a GloVe or word2vec file, or an encoder. Rarer words than `min_word_passages` stay unknown."""
        if model:
            raise ValueError(
                f"{model} is not a checkpoint of this family. To take word vectors from it, use `vectors`."
            )
        config = model_class.config_class(**settings)
        if (room := config.vocab_size - FIRST_WORD) < 2:
            raise ValueError(f"vocab_size must be at least {FIRST_WORD + 2}, not {config.vocab_size}.")
        words, table = count_words(examples, min_word_passages)[:room], None
        if vectors:
            # A word that training never meets is better unknown than stale beside the trained ones.
            most_words = len(words) if config.trained_words is None else room
            words, table = load_vectors(vectors, words, most_words, config.embedding_size)
            config.embedding_size = table.shape[1]
        config.vocab_size = FIRST_WORD + len(words)
        network = model_class(config)
        if table is not None:
            network.set_vectors(table)
        return network.eval(), cls(word_tokenizer(words))

    def whole(self, texts: Sequence[str]) -> list[Window]:
        documents = tokenize_documents(self.tokenizer, texts)
        return [Window(Frame([], []), documents[text], range(len(documents[text].ids))) for text in texts]

    def frames(self, examples: Sequence[Example]) -> list[Frame]:
        limit = self.question_limit(0)
        questions = self.whole([*map(self.question_text, examples)])
        return [Frame.of(each._replace(tokens=self.question_tokens(each, limit))) for each in questions]

    def question_tokens(self, question: Window, limit: int) -> range:
        return question.tokens[-limit:]

    def feature(self, window: Window, **labels: Any) -> Feature:
        return {"window": window, "length": window.length, **labels}

    def collate(self, features: Sequence[Feature]) -> Batch:
        windows = [feature["window"] for feature in features]
        return word_batch("input", windows) | word_batch("question", [each.frame.question for each in windows])


def word_batch(name: str, windows: Sequence[Window | None]) -> Batch:
    """`NAME_ids` [rows, words] and `NAME_traits` [rows, words, traits]. No window is a row of padding."""
    width = max([1, *(len(window.tokens) for window in windows if window)])
    ids = np.full((len(windows), width), PADDING)
    traits = np.zeros((len(windows), width, HAS_DIGIT + 1), np.int64)
    for row, window in enumerate(windows):
        if window and (words := window.words):
            ids[row, : len(words)], traits[row, : len(words)] = window.ids, [*map(traits_of, words)]
            for column in np.flatnonzero(window.ids == UNKNOWN):
                slot = FIRST_SLOT + traits[row, column, FOLDED] % SLOTS
                ids[row, column] = BLANK if BLANK_WORD.fullmatch(words[column]) else slot
    return {f"{name}_ids": torch.from_numpy(ids), f"{name}_traits": torch.from_numpy(traits)}


def pad_like(rows: Sequence[Any], ids: torch.Tensor, value: int = 0) -> torch.Tensor:
    """Something about each word, padded as `ids` is."""
    padded = pad(rows, value)
    missing = padded.new_full((len(ids), ids.shape[1] - padded.shape[1], *padded.shape[2:]), value)
    return torch.cat([padded, missing], 1)
