"""A bigram language model with Witten-Bell smoothing, held in buffers so that it is saved with its model."""

from collections.abc import Iterable

import torch
from torch import nn
from torch.nn import functional

from .words import END, PADDING


def bigram_keys(ids: torch.Tensor, vocab_size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each pair of neighbours in rows padded on the right, with `END` before and after a row, and which are real."""
    real = functional.pad(ids != PADDING, (1, 0), value=True)
    words = functional.pad(ids, (1, 1))
    words = words.masked_fill(words == PADDING, END)
    return words[:, :-1] * vocab_size + words[:, 1:], real


class BigramModel(nn.Module):
    keys: torch.Tensor
    counts: torch.Tensor
    word_counts: torch.Tensor
    followers: torch.Tensor

    def __init__(self, vocab_size: int, bigrams: int) -> None:
        super().__init__()
        self.vocab_size = vocab_size
        for name, size in {
            "keys": bigrams,
            "counts": bigrams,
            "word_counts": vocab_size,
            "followers": vocab_size,
        }.items():
            self.register_buffer(name, torch.zeros(size, dtype=torch.long))

    def fit(self, batches: Iterable[torch.Tensor]) -> int:
        """Count the bigrams in batches of ids, and return the number of distinct ones."""
        found = [keys[real] for keys, real in (bigram_keys(ids, self.vocab_size) for ids in batches)]
        if not found:
            raise ValueError("No example is left to train on.")
        keys = torch.cat(found)
        self.keys, self.counts = keys.unique(return_counts=True)
        self.word_counts = (keys % self.vocab_size).bincount(minlength=self.vocab_size)
        self.followers = (self.keys // self.vocab_size).bincount(minlength=self.vocab_size)
        return len(self.keys)

    def unigram(self, ids: torch.Tensor) -> torch.Tensor:
        return (self.word_counts[ids] + 1) / (self.word_counts.sum() + self.vocab_size)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """Each row's log-probability, its end included."""
        keys, real = bigram_keys(ids, self.vocab_size)
        places = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        seen, previous = self.counts[places] * (self.keys[places] == keys), keys // self.vocab_size
        novelty = self.followers[previous].clamp(min=1)
        probabilities = (seen + novelty * self.unigram(keys % self.vocab_size)) / (self.word_counts[previous] + novelty)
        return (probabilities.log() * real).sum(1)
