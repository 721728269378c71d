"""U-Net (Sun, Li, Qiu and Liu 2018): a span reader that knows when its passage has no answer."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers.utils import ModelOutput

from .configuration_unet import UNetConfig
from .frozen_encoder import FrozenEncoder
from .linguistics import ENTITY_TYPES, PARTS_OF_SPEECH
from .modeling_words import (
    ALL_FEATURES,
    BASIC_FEATURES,
    FEATURE_SCALE,
    WordEmbedding,
    WordModel,
    Words,
    mean_over,
    word_features,
)
from .recurrent import BidirectionalEncoder, attend, masked, take

_PART_OF_SPEECH_SIZE, _ENTITY_SIZE = 12, 8
_FROZEN_SCALE = 0.5


@dataclass
class UNetOutput(ModelOutput):
    loss: torch.Tensor | None = None
    start_logits: torch.Tensor | None = None
    """[batch, 1 + passage words]. The first is the universal node's, and stands for no answer."""
    end_logits: torch.Tensor | None = None
    answerable_logits: torch.Tensor | None = None
    losses: dict[str, torch.Tensor] | None = None
    """Each loss before its weight."""


class _Layout:
    """Each row as its question and then its passage, with no padding between. The passage opens with any node."""

    def __init__(self, question_mask: torch.Tensor, passage_mask: torch.Tensor) -> None:
        self.question_mask, self.passage_mask = question_mask, passage_mask
        self.starts = question_mask.sum(1, keepdim=True)
        lengths = self.starts + passage_mask.sum(1, keepdim=True)
        self.columns = torch.arange(int(lengths.max()), device=lengths.device)
        self.mask, self.in_question = self.columns < lengths, self.columns < self.starts

    def join(self, question: torch.Tensor, passage: torch.Tensor) -> torch.Tensor:
        columns = torch.where(self.in_question, self.columns, self.columns - self.starts + question.shape[1])
        return take(torch.cat([question, passage], 1), columns)

    def split(self, joined: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        passage = take(joined, self.starts + self.columns[: self.passage_mask.shape[1]])
        return joined[:, : self.question_mask.shape[1]], passage


class _Pointer(nn.Linear):
    def __init__(self, width: int) -> None:
        super().__init__(width, 2 * width, bias=False)

    def logits(self, question: torch.Tensor, passage: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """[batch, start and end, words]"""
        return masked((self(question).unflatten(1, (2, -1)) @ passage.mT).float(), mask[:, None])


class UNetForQA(WordModel):
    config_class = UNetConfig

    def __init__(self, config: UNetConfig) -> None:
        super().__init__(config)
        hidden, width = config.hidden_size, 2 * config.hidden_size
        frozen: Any = config.frozen_config
        self.words = WordEmbedding(config)
        self.frozen = FrozenEncoder(frozen) if frozen else None
        size = config.embedding_size + (frozen.hidden_size if frozen else 0)
        size += ALL_FEATURES + 1 + bool(frozen) if config.extra_features else BASIC_FEATURES
        if config.has_tags:
            self.parts_of_speech = nn.Embedding(len(PARTS_OF_SPEECH), _PART_OF_SPEECH_SIZE)
            self.entity_types = nn.Embedding(len(ENTITY_TYPES), _ENTITY_SIZE)
            size += _PART_OF_SPEECH_SIZE + _ENTITY_SIZE
        self.node = nn.Parameter(torch.empty(size)) if config.universal_node else None
        self.levels = nn.ModuleList(BidirectionalEncoder(each, hidden) for each in (size, width, 2 * width))
        self.level_keys = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in self.levels)
        self.fusion = BidirectionalEncoder(6 * width, hidden)
        self.self_keys = nn.Linear(size + width, width, bias=False)
        self.self_diagonal = nn.Parameter(torch.empty(width))
        self.top = BidirectionalEncoder(2 * width, hidden)
        self.question_weights = nn.Parameter(torch.empty(width))
        self.pointer = _Pointer(width)
        self.plausible_pointer = _Pointer(width) if config.plausible_pointer and config.no_answer_weight else None
        self.verifier = nn.Linear((3 + config.universal_node) * width, 1) if config.verifier_weight else None
        self.post_init()

    def forward(
        self,
        input_ids: torch.Tensor,
        input_traits: torch.Tensor,
        question_ids: torch.Tensor,
        question_traits: torch.Tensor,
        input_tags: torch.Tensor | None = None,
        question_tags: torch.Tensor | None = None,
        input_pieces: torch.Tensor | None = None,
        question_pieces: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        plausible_labels: torch.Tensor | None = None,
        verified: torch.Tensor | None = None,
    ) -> UNetOutput:
        """
        Args:
            labels: [batch, 2]: the answer's first and last word, counted from 1. Both are 0 for no answer.
            plausible_labels: The same for the plausible answer of an unanswerable question.
            verified: The rows that teach whether there is an answer; by default all.
        """
        question, passage = Words(question_ids, question_traits), Words(input_ids, input_traits)
        asked, read = self._inputs((question, question_tags, question_pieces), (passage, input_tags, input_pieces))
        mask = passage.mask
        if self.node is not None:
            read = torch.cat([self.node.to(read.dtype).expand(len(read), 1, -1), read], 1)
            mask = functional.pad(mask, (1, 0), value=True)
        layout = _Layout(question.mask, mask)
        asked, read = layout.split(self.dropout(self._encode(layout.join(asked, read), layout)))

        summary = attend((asked @ self.question_weights)[:, None], question.mask, asked)[:, 0]
        logits, answerable = self.pointer.logits(summary, read, mask), None
        if self.verifier is not None:
            pointed = (logits.softmax(-1).to(read.dtype) @ read).unbind(1)
            node = [] if self.node is None else [read[:, 0]]
            answerable = self.verifier(torch.cat([summary, *node, *pointed], -1))[:, 0].float()
        logits, losses = self._from_node(logits), {}
        if labels is not None:
            has_answer = labels[:, 0] > 0
            verified = torch.ones_like(has_answer) if verified is None else verified
            choices = functional.pad(verified[:, None, None], (0, logits.shape[-1] - 1), value=True)
            pointing = _pointer_loss(masked(logits, choices), labels)
            unanswered = pointing if self.node is not None else torch.zeros_like(pointing)
            if self.plausible_pointer is not None and plausible_labels is not None:
                plausible = self._from_node(self.plausible_pointer.logits(summary, read, mask))
                unanswered = unanswered + torch.where(
                    plausible_labels[:, 0] > 0, _pointer_loss(plausible, plausible_labels), 0
                )
            losses["answer"] = torch.where(has_answer, pointing, 0).mean()
            losses["no_answer"] = torch.where(has_answer, 0, unanswered).mean()
            if answerable is not None:
                errors = functional.binary_cross_entropy_with_logits(answerable, has_answer.float(), reduction="none")
                losses["verifier"] = mean_over(errors, verified)
        return UNetOutput(
            start_logits=logits[:, 0], end_logits=logits[:, 1], answerable_logits=answerable, **self.with_loss(losses)
        )

    def _from_node(self, logits: torch.Tensor) -> torch.Tensor:
        return logits if self.node is not None else functional.pad(logits, (1, 0), value=-1e30)

    def _inputs(self, *sides: tuple[Words, Any, Any]) -> list[torch.Tensor]:
        """The inputs of the question and of the passage, each of which comes with its tags and pieces."""
        vectors = [[self.words(words.ids)] for words, _, _ in sides]
        for own, (words, _, pieces) in zip(vectors, sides, strict=True):
            if self.frozen is not None:
                own.append(_FROZEN_SCALE * self.frozen(pieces, words.ids.shape[1]))
        inputs = []
        for side, (words, tags, _) in enumerate(sides):
            other, dtype = sides[1 - side][0], vectors[side][-1].dtype
            features = word_features(words, other)
            if self.config.extra_features:
                likeness = [_likeness(*pair, other.mask) for pair in zip(vectors[side], vectors[1 - side], strict=True)]
                features = torch.cat([features, *likeness], -1)
            else:
                features = features[..., :BASIC_FEATURES]
            parts = [*map(self.dropout, vectors[side]), FEATURE_SCALE * features]
            if self.config.has_tags:
                parts += [self.parts_of_speech(tags[..., 0]), self.entity_types(tags[..., 1])]
            inputs.append(torch.cat([part.to(dtype) for part in parts], -1))
        return inputs

    def _encode(self, inputs: torch.Tensor, layout: _Layout) -> torch.Tensor:
        def recur(encoder: nn.Module, states: torch.Tensor) -> torch.Tensor:
            if self.config.joint_encoding:
                return encoder(states, layout.mask)
            question, passage = layout.split(states)
            return layout.join(encoder(question, layout.question_mask), encoder(passage, layout.passage_mask))

        low = self.dropout(recur(self.levels[0], inputs))
        high = self.dropout(recur(self.levels[1], low))
        levels = [low, high, self.dropout(recur(self.levels[2], torch.cat([low, high], -1)))]
        attended = [self._attend(keys, level, layout) for keys, level in zip(self.level_keys, levels, strict=True)]
        fused = self.dropout(recur(self.fusion, torch.cat(levels + attended, -1)))
        keys = self.self_keys(torch.cat([inputs, fused], -1)).relu()
        queries, mask = keys * self.self_diagonal.to(keys.dtype), layout.mask[:, None, None]
        gathered = functional.scaled_dot_product_attention(queries[:, None], keys[:, None], fused[:, None], mask)
        return recur(self.top, torch.cat([fused, gathered[:, 0]], -1))

    def _attend(self, projection: nn.Module, states: torch.Tensor, layout: _Layout) -> torch.Tensor:
        """For each word of the question what it sees in the passage, and the reverse. The node gets both."""
        keys = projection(states).relu() * states.shape[-1] ** -0.125
        if self.config.level_attention == "self":
            return attend(keys @ keys.mT, layout.mask, states)
        width = layout.question_mask.shape[1] + 1
        in_question = (layout.columns < layout.starts + (self.node is not None and self.config.shared_node))[:, :width]
        in_passage = layout.mask & ~layout.in_question
        scores = keys[:, :width] @ keys.mT
        asked = attend(scores, in_passage, states) * in_question[..., None]
        read = attend(scores.mT, in_question, states[:, :width]) * in_passage[..., None]
        return read + functional.pad(asked, (0, 0, 0, read.shape[1] - asked.shape[1]))


@torch.no_grad()
def _likeness(vectors: torch.Tensor, others: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Each word's cosine with the likest of the other text's."""
    cosines = functional.normalize(vectors, dim=-1) @ functional.normalize(others, dim=-1).mT
    return cosines.masked_fill(~mask[:, None], -1).amax(-1, keepdim=True).float()


def _pointer_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(logits.mT, labels, reduction="none").sum(1)
