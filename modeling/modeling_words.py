"""What the recurrent families' models share: word vectors, match features and the way weights start."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional
from transformers import initialization as init
from transformers.utils import ModelOutput

from .configuration_words import WordModelConfig
from .loading import WholeModel
from .recurrent import SequenceDropout
from .words import FIRST_WORD, FOLDED, IS_CAPITALISED, PADDING, STEM

BASIC_FEATURES, ALL_FEATURES = 4, 8
# A few flags stand beside hundreds of other inputs, and would be slow to be heard.
FEATURE_SCALE = 3.0


class Words(NamedTuple):
    """A batch of texts, padded on the right."""

    ids: torch.Tensor
    traits: torch.Tensor

    @property
    def mask(self) -> torch.Tensor:
        return self.ids != PADDING

    def rows(self, chosen: torch.Tensor) -> "Words":
        """Those rows, without the padding that they all have."""
        width = max(int(self.mask[chosen].sum(1).max()), 1)
        return Words(self.ids[chosen, :width], self.traits[chosen, :width])

    def only(self, mask: torch.Tensor) -> "Words":
        return Words(self.ids * mask, self.traits)


def same_words(text: Words, other: Words, trait: int) -> torch.Tensor:
    """[batch, words of `text`, words of `other`]"""
    equal = text.traits[:, :, None, trait] == other.traits[:, None, :, trait]
    return equal & text.mask[:, :, None] & other.mask[:, None]


def word_features(text: Words, other: Words) -> torch.Tensor:
    """Whether each word is in `other` as it is, lower-cased and by its stem, and its term frequency.

    Then the extra ones: whether it is part of a shared pair of words, 1 / its count, and its capital and digits.
    """
    matches = [same_words(text, other, trait) for trait in range(STEM + 1)]
    opens_pair = (matches[STEM][:, :-1, :-1] & matches[STEM][:, 1:, 1:]).any(2)
    keys = text.traits[..., FOLDED].contiguous()
    ordered = keys.sort().values
    counts = torch.searchsorted(ordered, keys, right=True) - torch.searchsorted(ordered, keys)
    columns = [
        *(match.any(2) for match in matches),
        counts / text.mask.sum(1, keepdim=True).clamp(min=1),
        functional.pad(opens_pair, (0, 1)) | functional.pad(opens_pair, (1, 0)),
        1 / counts,
        *text.traits[..., IS_CAPITALISED:].unbind(-1),
    ]
    return torch.stack([column.float() for column in columns], -1)


class WordEmbedding(nn.Module):
    """Vectors of which only the first are trained."""

    fixed: torch.Tensor

    def __init__(self, config: WordModelConfig) -> None:
        super().__init__()
        trained = config.vocab_size if config.trained_words is None else FIRST_WORD + config.trained_words
        self.trained = nn.Embedding(min(trained, config.vocab_size), config.embedding_size)
        self.register_buffer("fixed", torch.empty(max(config.vocab_size - trained, 0), config.embedding_size))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        count = self.trained.num_embeddings
        vectors = self.trained(ids.clamp(max=count - 1))
        if not len(self.fixed):
            return vectors
        fixed = functional.embedding((ids - count).clamp(min=0), self.fixed)
        return torch.where(ids[..., None] < count, vectors, fixed.to(vectors.dtype))


@dataclass
class WordModelOutput(ModelOutput):
    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    """What they score depends on the family."""
    losses: dict[str, torch.Tensor] | None = None
    """Each loss before its weight."""


class WordModel(WholeModel):
    accepts_loss_kwargs = False
    _supports_sdpa = True

    def __init__(self, config: WordModelConfig) -> None:
        super().__init__(config)
        self.dropout = SequenceDropout(config.dropout)
        self.input_size = config.embedding_size + ALL_FEATURES * config.extra_features

    def _init_weights(self, module: nn.Module) -> None:
        # The stock method leaves a GRU, a cell and a bare parameter as uninitialised memory.
        spread = self.config.initializer_range
        if isinstance(module, WordEmbedding):
            init.uniform_(module.fixed, -spread, spread)
        for name, weight in module.named_parameters(recurse=False):
            if name.startswith("bias"):
                init.zeros_(weight)
            elif name.startswith("weight_hh"):
                init.copy_(weight, nn.init.orthogonal_(torch.empty_like(weight, dtype=torch.float32)))
            elif isinstance(module, nn.Embedding) or weight.dim() == 1:
                init.uniform_(weight, -spread, spread)
            else:
                init.xavier_uniform_(weight)

    @torch.no_grad()
    def set_vectors(self, vectors: torch.Tensor) -> None:
        """Start every table of words from `vectors`, which has none for the reserved ids."""
        for table in self.modules():
            if isinstance(table, WordEmbedding):
                count = table.trained.num_embeddings - FIRST_WORD
                table.trained.weight[FIRST_WORD:], table.fixed[:] = vectors[:count], vectors[count:]

    def word_inputs(self, table: WordEmbedding, text: Words, other: Words, *flags: torch.Tensor) -> torch.Tensor:
        """Each word's vector, then its features against `other` if the config wants them, then `flags`."""
        vectors = self.dropout(table(text.ids))
        features = [word_features(text, other)] if self.config.extra_features else []
        features += [flag[..., None] for flag in flags]
        return torch.cat([vectors, *(FEATURE_SCALE * feature.to(vectors.dtype) for feature in features)], -1)

    def with_loss(self, losses: Mapping[str, torch.Tensor]) -> dict[str, Any]:
        """The `loss` and `losses` of an output."""
        weights = self.config.loss_weights
        total = sum(weights.get(name, 1.0) * loss for name, loss in losses.items())
        return {"loss": total, "losses": dict(losses)} if losses else {}


def mean_over(losses: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """A mean that is zero, not undefined, when nothing counts."""
    return torch.where(counted, losses, 0).sum() / counted.sum().clamp(min=1)
