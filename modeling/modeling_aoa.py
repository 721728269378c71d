"""The Attention-over-Attention reader (Cui, Chen, Wei, Wang, Liu and Hu 2017), which fills a blank from a document."""

import math
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from .configuration_aoa import AoAConfig
from .modeling_words import WordEmbedding, WordModel, WordModelOutput, Words, same_words
from .recurrent import BidirectionalEncoder, masked
from .words import BLANK, FOLDED

_NEIGHBOURS = (-2, -1, 1, 2)


@dataclass
class AoAOutput(WordModelOutput):
    """`logits` is the log of the attended attention, [batch, document words]."""

    log_weights: torch.Tensor | None = None
    """How well each document matches its query, for setting the windows of a long one against each other."""


class AoAReader(WordModel):
    config_class = AoAConfig

    def __init__(self, config: AoAConfig) -> None:
        super().__init__(config)
        size = self.input_size + len(_NEIGHBOURS) * config.extra_features
        self.words = WordEmbedding(config)
        self.document_encoder = BidirectionalEncoder(size, config.hidden_size, nn.GRU)
        self.query_encoder = None if config.shared_encoder else BidirectionalEncoder(size, config.hidden_size, nn.GRU)
        self.post_init()

    def forward(
        self,
        input_ids: torch.Tensor,
        input_traits: torch.Tensor,
        question_ids: torch.Tensor,
        question_traits: torch.Tensor,
        labels: torch.Tensor | None = None,
    ) -> AoAOutput:
        """`labels` has, for each word of the document, the length of the answer if it is part of one, or else 0."""
        document, query = Words(input_ids, input_traits), Words(question_ids, question_traits)
        read = self.document_encoder(self._inputs(document, query), document.mask)
        asked = (self.query_encoder or self.document_encoder)(self._inputs(query, document), query.mask)
        matches = (read @ asked.mT).float()
        by_column, by_row = masked(matches, document.mask[..., None]), masked(matches, query.mask[:, None])
        normalisers = by_column.logsumexp(1, keepdim=True)
        if self.config.attended_attention:
            rows = masked(by_row.log_softmax(2), document.mask[..., None])
            attention = rows.logsumexp(1, keepdim=True).log_softmax(2)
        else:
            attention = masked(torch.zeros_like(normalisers), query.mask[:, None]).log_softmax(2)
        logits, losses = (by_column - normalisers + attention).logsumexp(2), {}
        if labels is not None:
            shares = logits - labels.clamp(min=1).log()
            losses["cloze"] = -shares.masked_fill(labels == 0, -math.inf).logsumexp(1).mean()
        log_weights = (attention.exp() * normalisers).sum((1, 2))
        return AoAOutput(logits=logits, log_weights=log_weights, **self.with_loss(losses))

    def _inputs(self, text: Words, other: Words) -> torch.Tensor:
        """The extra features say whether each of a word's neighbours is that of the other text's blank."""
        flags = []
        if self.config.extra_features:
            reach = max(_NEIGHBOURS)
            same = functional.pad(same_words(text, other, FOLDED), (reach,) * 4)
            for step in _NEIGHBOURS:
                shifted = same[:, reach + step :, reach + step :][:, : text.ids.shape[1], : other.ids.shape[1]]
                flags.append((shifted & (other.ids == BLANK)[:, None]).any(2))
        return self.word_inputs(self.words, text, other, *flags)
