"""The joint model (Wang, Yuan and Trischler 2017): one encoder-decoder that answers questions and asks them."""

from typing import Any

import torch
from torch import nn

from .beam_search import State
from .configuration_joint import JointQAQGConfig
from .modeling_copying import CopyingWriter, Memory, target_words
from .modeling_words import WordEmbedding, WordModelOutput, Words, mean_over
from .recurrent import BidirectionalEncoder, final_states, take
from .words import SPELLING


class JointQAQG(CopyingWriter):
    config_class = JointQAQGConfig

    def __init__(self, config: JointQAQGConfig) -> None:
        super().__init__(config)
        hidden, width, letters = config.hidden_size, 2 * config.hidden_size, config.character_size
        self.words = WordEmbedding(config)
        self.characters = nn.Embedding(256, letters)
        self.character_encoder = BidirectionalEncoder(letters, letters)
        sizes = [self.input_size + config.extra_features + 2 * letters] + [width] * (config.encoder_layers - 1)
        self.encoders = nn.ModuleList(BidirectionalEncoder(size, hidden) for size in sizes)
        self.extractive_encoder = BidirectionalEncoder(width, hidden)
        condition = width + 1
        self.first_state = nn.Linear(condition, 2 * width)
        self.first_cell, self.second_cell = nn.LSTMCell(config.embedding_size, width), nn.LSTMCell(width, width)
        self.attention = nn.ModuleDict(
            {
                "document": nn.Linear(width, hidden, bias=False),
                "condition": nn.Linear(condition, hidden),
                "state": nn.Linear(width, hidden, bias=False),
                "score": nn.Linear(hidden, 1, bias=False),
            }
        )
        self.listing = nn.Sequential(
            nn.Linear(config.embedding_size + 2 * width + condition, width), nn.Tanh(), nn.Linear(width, self.shortlist)
        )
        self.switch = nn.ModuleDict(
            {
                "first": nn.Linear(2 * width, width),
                "highway": nn.Linear(width, 2 * width),
                "gate": nn.Linear(width + 2, 1),
            }
        )
        self.post_init()

    def forward(
        self,
        input_ids: torch.Tensor,
        input_traits: torch.Tensor,
        input_characters: torch.Tensor,
        question_ids: torch.Tensor,
        question_traits: torch.Tensor,
        question_characters: torch.Tensor,
        answer_mask: torch.Tensor,
        labels: torch.Tensor,
        label_traits: torch.Tensor,
    ) -> WordModelOutput:
        """`logits` are the log-probabilities before each label. Use `generate` to write.

        Args:
            question_ids: The condition: the question to answer, or the answer to ask about.
            answer_mask: That answer's place. A row that has one asks, and a row that has none answers.
        """
        target = target_words(labels, label_traits)
        distribution, losses = self.teach(
            Words(input_ids, input_traits),
            answer_mask,
            target,
            input_characters=input_characters,
            question_ids=question_ids,
            question_traits=question_traits,
            question_characters=question_characters,
        )
        asks = answer_mask.bool().any(1, keepdim=True)
        named = {"answering": mean_over(losses, target.mask & ~asks), "asking": mean_over(losses, target.mask & asks)}
        return WordModelOutput(logits=distribution.detach().log(), **self.with_loss(named))

    def encode(self, source: Words, answer_mask: torch.Tensor, **inputs: Any) -> tuple[Memory, State]:
        question, asks = Words(inputs["question_ids"], inputs["question_traits"]), answer_mask.any(1, keepdim=True)
        document = self._read(source, question, inputs["input_characters"], answer_mask)
        asked = self._read(question, source, inputs["question_characters"], torch.zeros_like(question.mask))
        lengths = answer_mask.sum(1, keepdim=True)
        columns = torch.arange(max(int(lengths.max()), 1), device=lengths.device)
        answer = take(document, answer_mask.long().argmax(1, keepdim=True) + columns)
        extracted = self.extractive_encoder.summary(answer, columns < lengths)
        condition = torch.where(asks, extracted, final_states(asked, question.mask))
        condition = torch.cat([condition, asks.to(condition.dtype)], -1)
        keys = self.attention["document"](document) + self.attention["condition"](condition)[:, None]
        memory = {"document": document, "keys": keys, "condition": condition}
        return memory, self.first_state(condition).tanh().chunk(2, -1)

    def _read(self, text: Words, other: Words, characters: torch.Tensor, answer_mask: torch.Tensor) -> torch.Tensor:
        # Each distinct word is spelt out once.
        keys, kinds = text.traits[..., SPELLING].unique(return_inverse=True)
        distinct = characters.new_zeros(len(keys), characters.shape[-1]).index_put_((kinds,), characters).long()
        spelt = nn.functional.embedding(kinds, self.character_encoder.summary(self.characters(distinct), distinct > 0))
        words = self.word_inputs(self.words, text, other, *[answer_mask] * self.config.extra_features)
        states = torch.cat([words, spelt.to(words.dtype)], -1)
        for encoder in self.encoders:
            states = self.dropout(encoder(states, text.mask))
        return states

    def embed_written(self, ids: torch.Tensor) -> torch.Tensor:
        return self.words(ids)

    def advance(self, word: torch.Tensor, previous: torch.Tensor, state: State, memory: Memory) -> tuple[State, State]:
        state = self.first_cell(word, state)
        query = state[0][:, None]
        scores = self.attention["score"]((memory["keys"] + self.attention["state"](query)).tanh()).mT
        attention = self.copy_attention(scores, query, previous[:, None], memory)
        context = (attention.to(memory["document"].dtype) @ memory["document"])[:, 0]
        state = self.second_cell(context, state)
        return (word, state[0], context, attention[:, 0]), state

    def emit(self, outputs: State, previous: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, torch.Tensor]:
        words, states, contexts, attention = outputs
        condition = memory["condition"][:, None].expand(-1, words.shape[1], -1)
        listed = self.listing(torch.cat([words, states, contexts, condition], -1)).float().softmax(-1)
        first = self.switch["first"](torch.cat([states, contexts], -1)).tanh()
        changed, carry = self.switch["highway"](first).chunk(2, -1)
        second = torch.lerp(first, changed.tanh(), carry.sigmoid())
        entropies = torch.stack([_entropy(attention), _entropy(listed)], -1).to(second.dtype)
        copies = self.switch["gate"](torch.cat([second, entropies], -1)).float()
        return (-copies).sigmoid() * listed, copies.sigmoid() * attention


def _entropy(probabilities: torch.Tensor) -> torch.Tensor:
    return -(probabilities * probabilities.clamp(min=1e-20).log()).sum(-1)
