"""Answering and asking as dual tasks (Tang, Duan, Qin, Yan and Zhou 2017): each model regularises the other."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .beam_search import State
from .bigrams import BigramModel
from .configuration_dual import DualQAQGConfig
from .modeling_copying import UNKNOWN_TOKEN, CopyingWriter, Memory, target_words
from .modeling_words import WordEmbedding, WordModelOutput, Words, same_words, word_features
from .recurrent import BidirectionalEncoder, final_states
from .words import END, FOLDED, UNKNOWN

_MOST_SHARED = 15
_OVERLAPS = 16


class DualQAQG(CopyingWriter):
    config_class = DualQAQGConfig

    def __init__(self, config: DualQAQGConfig) -> None:
        super().__init__(config)
        size, hidden, width = config.embedding_size, config.hidden_size, 2 * config.hidden_size
        self.ranker_question_words, self.ranker_answer_words = WordEmbedding(config), WordEmbedding(config)
        self.ranker_question = BidirectionalEncoder(size, config.ranker_size, nn.GRU)
        self.ranker_answer = BidirectionalEncoder(self.input_size, config.ranker_size, nn.GRU)
        shared = config.cooccurrence_size
        self.cooccurrence = nn.Embedding(_MOST_SHARED + 1, shared) if shared else None
        self.ranker = nn.Linear(6 * config.ranker_size + shared + _OVERLAPS * config.extra_features, 2)

        self.question_words, self.answer_words = WordEmbedding(config), WordEmbedding(config)
        self.encoder = BidirectionalEncoder(self.input_size + config.extra_features, hidden, nn.GRU)
        self.cell = nn.GRUCell(size, width)
        self.attention = nn.ModuleDict(
            {
                "sentence": nn.Linear(width, hidden, bias=False),
                "state": nn.Linear(width * (1 + config.attention_memory), hidden, bias=False),
                "score": nn.Linear(hidden, 1, bias=False),
            }
        )
        self.listing = nn.Linear(2 * width, self.shortlist + config.trained_copying)

        self.question_model = BigramModel(config.vocab_size, config.question_bigrams)
        self.answer_model = BigramModel(config.vocab_size, config.answer_bigrams)
        self.post_init()

    def forward(
        self,
        input_ids: torch.Tensor,
        input_traits: torch.Tensor,
        question_ids: torch.Tensor,
        question_traits: torch.Tensor,
        question_counts: torch.Tensor,
        answer_mask: torch.Tensor,
        negative_ids: torch.Tensor | None = None,
        negative_traits: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        label_traits: torch.Tensor | None = None,
    ) -> WordModelOutput:
        """`logits` score each sentence as its question's answer: [batch, 1 + negatives]. Use `generate` to write.

        Args:
            question_counts: For each word of the question, how many sentences of the whole text have it.
            negative_ids: [batch, negatives, words]: sentences that do not answer the question.
        """
        sentence, question = Words(input_ids, input_traits), Words(question_ids, question_traits)
        asked = self.ranker_question.summary(self.dropout(self.ranker_question_words(question.ids)), question.mask)
        scores = self._score(sentence, question, asked, question_counts)[:, None]
        if negative_ids is None or negative_traits is None or labels is None or label_traits is None:
            return WordModelOutput(logits=scores)
        owners = torch.arange(len(asked), device=asked.device).repeat_interleave(negative_ids.shape[1])
        negatives = Words(negative_ids.flatten(0, 1), negative_traits.flatten(0, 1))
        others = self._score(negatives, question.rows(owners), asked[owners], question_counts[owners])
        scores = torch.cat([scores, others.view(len(scores), -1)], 1)

        target = target_words(labels, label_traits)
        question_given_answer = -self.teach(sentence, answer_mask, target, self.config.trained_copying)[1].sum(1)
        answer_given_question = scores.log_softmax(1)[:, 0]
        if self.config.ranking_loss == "binary":
            ranking = functional.softplus(-scores[:, 0]) + functional.softplus(scores[:, 1:]).mean(1)
        else:
            ranking = -answer_given_question
        priors = self.answer_model(sentence.ids) - self.question_model(target.only(target.ids != END).ids)
        losses = {
            "ranking": ranking,
            "generation": -question_given_answer,
            # One term, seen from each side, so that each model has its own weight for it.
            "ranker_duality": (priors + question_given_answer.detach() - answer_given_question).square(),
            "generator_duality": (priors + question_given_answer - answer_given_question.detach()).square(),
        }
        return WordModelOutput(logits=scores, **self.with_loss({name: loss.mean() for name, loss in losses.items()}))

    def _score(self, sentence: Words, question: Words, asked: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
        read = self.ranker_answer.summary(self.word_inputs(self.ranker_answer_words, sentence, question), sentence.mask)
        features = [self.dropout(torch.cat([asked, read, asked * read], -1)[:, None])[:, 0]]
        if self.cooccurrence is not None:
            is_first = ~same_words(question, question, FOLDED).tril(-1).any(2)
            shared = (same_words(question, sentence, FOLDED).any(2) & is_first).sum(1)
            features.append(self.cooccurrence(shared.clamp(max=_MOST_SHARED)))
        if self.config.extra_features:
            features.append(self._overlaps(sentence, question, counts[:, : question.ids.shape[1]]))
        outputs = self.ranker(torch.cat([feature.to(read.dtype) for feature in features], -1)).float()
        outputs = outputs.tanh() if self.config.bounded_scores else outputs
        return outputs[:, 1] - outputs[:, 0]

    @torch.no_grad()
    def _overlaps(self, sentence: Words, question: Words, counts: torch.Tensor) -> torch.Tensor:
        """How much of the question is in the sentence, by several kinds of match and of rarity.

        A text's topic is rare in the language, but in so many of its sentences that it tells little.
        """
        known = torch.where(question.ids < END, UNKNOWN, question.ids)
        rarity = -self.answer_model.unigram(known).log() * question.mask
        vectors = [functional.normalize(self.ranker_answer_words(each.ids), dim=-1) for each in (question, sentence)]
        likeness = (vectors[0] @ vectors[1].mT).masked_fill(~sentence.mask[:, None], 0).amax(2).float()
        exact, folded, stem, _, pair, *_ = word_features(question, sentence).unbind(-1)
        matches = torch.stack([exact, folded, stem, pair, torch.maximum(likeness, stem)], -1)
        in_language, in_text = (rarity / 10).square() * 3, question.mask / counts.clamp(min=1)
        weights = torch.stack([in_language, in_text, in_language * in_text], 1)
        return torch.cat([(weights @ matches).flatten(1), sentence.mask.sum(1, keepdim=True).log1p()], -1)

    def encode(self, source: Words, answer_mask: torch.Tensor, **inputs: Any) -> tuple[Memory, State]:
        flags = [answer_mask] * self.config.extra_features
        words = self.word_inputs(self.answer_words, source, source.only(answer_mask), *flags)
        states = self.dropout(self.encoder(words, source.mask))
        first = final_states(states, source.mask)
        return {"states": states, "keys": self.attention["sentence"](states)}, (first, torch.zeros_like(first))

    def embed_written(self, ids: torch.Tensor) -> torch.Tensor:
        is_known = self.config.trained_copying | ((ids >= END) & (ids < END + self.shortlist))
        return self.question_words(torch.where(is_known, ids, UNKNOWN))

    def advance(self, word: torch.Tensor, previous: torch.Tensor, state: State, memory: Memory) -> tuple[State, State]:
        hidden = self.cell(word, state[0])
        query = self.attention["state"](torch.cat([hidden, state[1]], -1) if self.config.attention_memory else hidden)
        scores = self.attention["score"]((memory["keys"] + query[:, None]).tanh()).mT
        attention = self.copy_attention(scores, hidden[:, None], previous[:, None], memory)
        context = (attention.to(memory["states"].dtype) @ memory["states"])[:, 0]
        return (hidden, context, attention[:, 0]), (hidden, context)

    def emit(self, outputs: State, previous: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, torch.Tensor]:
        states, contexts, attention = outputs
        listed = self.listing(self.dropout(torch.cat([states, contexts], -1))).float().softmax(-1)
        if self.config.trained_copying:
            return listed[..., :-1], listed[..., -1:] * attention
        return listed, torch.zeros_like(attention)

    def choices(self, outputs: State, previous: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, torch.Tensor]:
        listed, copied = self.emit(outputs, previous, memory)
        if not self.config.trained_copying:  # The most attended word takes the place of the unknown one.
            copied = copied.scatter(2, outputs[-1].argmax(2, keepdim=True), listed[..., UNKNOWN_TOKEN, None])
        return listed, copied
