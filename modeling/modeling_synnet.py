"""SynNet (Golub, Huang, He and Deng 2017): a tagger that picks answers, and a generator that asks about each."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .beam_search import State
from .configuration_synnet import SynNetConfig
from .modeling_copying import CopyingWriter, Memory, target_words
from .modeling_words import WordEmbedding, WordModelOutput, Words, mean_over
from .processing_reader import IGNORED
from .recurrent import BidirectionalEncoder, attend

TAGS = ("start", "mid", "end", "none")


class SynNet(CopyingWriter):
    config_class = SynNetConfig

    def __init__(self, config: SynNetConfig) -> None:
        super().__init__(config)
        width, dense = 2 * config.hidden_size, config.tagger_dense_size
        self.words = WordEmbedding(config)
        self.tagger_encoder = BidirectionalEncoder(self.input_size, config.tagger_size)
        self.tagger = nn.Sequential(nn.Linear(2 * config.tagger_size, dense), nn.Tanh(), nn.Linear(dense, len(TAGS)))
        self.encoder = BidirectionalEncoder(self.input_size + 1, config.hidden_size)
        self.cell = nn.LSTMCell(config.embedding_size, width)
        self.reading_query, self.copying_query = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.combine = nn.Linear(2 * width, width, bias=False)
        self.listing = nn.Linear(width, self.shortlist)
        self.gate = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 2))
        self.post_init()

    def forward(
        self,
        input_ids: torch.Tensor,
        input_traits: torch.Tensor,
        answer_mask: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        label_traits: torch.Tensor | None = None,
        tag_labels: torch.Tensor | None = None,
    ) -> WordModelOutput:
        """Without labels, `logits` are those of each word's tag. Use `generate` to write.

        In training, a row has either an `answer_mask` and `labels`, or `tag_labels`.
        """
        source = Words(input_ids, input_traits)
        if answer_mask is None or labels is None or label_traits is None or tag_labels is None:
            return WordModelOutput(logits=self._tag(source))
        asks = answer_mask.bool().any(1)
        losses = dict.fromkeys(("tagging", "generation"), torch.zeros((), device=asks.device))
        if not asks.all():
            logits = self._tag(source.rows(~asks))
            losses["tagging"] = functional.cross_entropy(
                logits.mT, tag_labels[~asks, : logits.shape[1]], ignore_index=IGNORED
            )
        if asks.any():
            source, target = source.rows(asks), target_words(labels, label_traits).rows(asks)
            _, word_losses = self.teach(source, answer_mask[asks, : source.ids.shape[1]], target)
            losses["generation"] = mean_over(word_losses, target.mask)
        return WordModelOutput(**self.with_loss(losses))

    def _tag(self, source: Words) -> torch.Tensor:
        inputs = self.word_inputs(self.words, source, Words(source.ids[:, :1] * 0, source.traits[:, :1]))
        return self.tagger(self.dropout(self.tagger_encoder(inputs, source.mask))).float()

    def encode(self, source: Words, answer_mask: torch.Tensor, **inputs: Any) -> tuple[Memory, State]:
        words = self.word_inputs(self.words, source, source.only(answer_mask), answer_mask)
        states = self.dropout(self.encoder(words, source.mask))
        return {"states": states}, (torch.zeros_like(states[:, 0]),) * 2

    def embed_written(self, ids: torch.Tensor) -> torch.Tensor:
        return self.words(ids)

    def advance(self, word: torch.Tensor, previous: torch.Tensor, state: State, memory: Memory) -> tuple[State, State]:
        hidden, cell = self.cell(word, state)
        context = attend(self.reading_query(hidden)[:, None] @ memory["states"].mT, memory["mask"], memory["states"])
        output = self.combine(torch.cat([context[:, 0], hidden], -1)).tanh()
        return (output,), (output, cell)

    def emit(self, outputs: State, previous: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, torch.Tensor]:
        states = self.dropout(outputs[0])
        copied = self.copy_attention(self.copying_query(states) @ memory["states"].mT, states, previous, memory)
        lists, copies = self.gate(states).float().softmax(-1).chunk(2, -1)
        return lists * self.listing(states).float().softmax(-1), copies * copied
