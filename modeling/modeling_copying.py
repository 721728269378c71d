"""What the recurrent writers share: a decoder that chooses among a shortlist and its source's words."""

import math
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .beam_search import STOP, Hypotheses, State, beam_search
from .configuration_words import WordWriterConfig
from .modeling_words import WordModel, Words, same_words
from .processing_reader import IGNORED
from .recurrent import masked
from .words import END, FIRST_WORD, FOLDED, UNKNOWN

Memory = dict[str, torch.Tensor]

UNKNOWN_TOKEN = UNKNOWN - END
_LEAST_PROBABILITY = 1e-20


class CopyingWriter(WordModel):
    """A family supplies `encode`, `embed_written`, `advance` and `emit`.

    A decoder's token is a place in the shortlist, or else `shortlist` plus the word's first place in the source.
    """

    def __init__(self, config: WordWriterConfig) -> None:
        super().__init__(config)
        self.shortlist = min(FIRST_WORD + config.shortlist_size, config.vocab_size) - END
        self.following = nn.Linear(2 * config.hidden_size, 1) if config.extra_features else None

    def encode(self, source: Words, answer_mask: torch.Tensor, **inputs: Any) -> tuple[Memory, State]:
        """What the decoder reads at every step, and its first state."""
        raise NotImplementedError

    def advance(self, word: torch.Tensor, previous: torch.Tensor, state: State, memory: Memory) -> tuple[State, State]:
        """From the `previous` token and its vector, what `emit` needs and the next state."""
        raise NotImplementedError

    def emit(self, outputs: State, previous: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, torch.Tensor]:
        """For all steps at once, the probabilities of the shortlist and of the source's places. Together they are 1."""
        raise NotImplementedError

    def embed_written(self, ids: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def copy_attention(
        self, scores: torch.Tensor, states: torch.Tensor, previous: torch.Tensor, memory: Memory
    ) -> torch.Tensor:
        """A softmax over the source, [batch, steps, words]. The extra feature favours going on from a copied word."""
        if self.following is not None:
            follows = functional.pad(memory["tokens"][:, None, :-1] == previous[..., None], (1, 0))
            scores = scores + follows * (1 + self.following(states))
        return masked(scores.float(), memory["mask"][:, None]).softmax(-1)

    def _remember(self, source: Words, answer_mask: torch.Tensor, **inputs: Any) -> tuple[Memory, State]:
        memory, state = self.encode(source, answer_mask.bool(), **inputs)
        listed = torch.arange(END, END + self.shortlist, device=source.ids.device).expand(len(source.ids), -1)
        own = {"mask": source.mask, "tokens": self._tokens(source, source), "ids": torch.cat([listed, source.ids], 1)}
        return memory | own, state

    def _tokens(self, text: Words, source: Words) -> torch.Tensor:
        is_there, first = same_words(text, source, FOLDED).max(2)
        is_listed = (text.ids >= END) & (text.ids < END + self.shortlist)
        return torch.where(is_listed, text.ids - END, torch.where(is_there, self.shortlist + first, UNKNOWN_TOKEN))

    def _distribution(self, listed: torch.Tensor, copied: torch.Tensor, memory: Memory) -> torch.Tensor:
        tokens = memory["tokens"][:, None].expand_as(copied)
        return functional.pad(listed, (0, copied.shape[-1])).scatter_add(2, tokens, copied)

    def teach(
        self, source: Words, answer_mask: torch.Tensor, target: Words, copies: bool = True, **inputs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The distribution before each word of `target` [batch, steps, tokens], and each word's loss."""
        memory, state = self._remember(source, answer_mask, **inputs)
        tokens = self._tokens(target, source if copies else source.only(torch.zeros_like(source.mask)))
        previous = functional.pad(tokens[:, :-1], (1, 0), value=STOP)
        words, steps = self.dropout(self.embed_written(memory["ids"].gather(1, previous))), []
        for word, token in zip(words.unbind(1), previous.unbind(1), strict=True):
            outputs, state = self.advance(word, token, state, memory)
            steps.append(outputs)
        outputs = tuple(torch.stack(parts, 1) for parts in zip(*steps, strict=True))
        distribution = self._distribution(*self.emit(outputs, previous, memory), memory)
        probabilities = distribution.gather(2, tokens[..., None])[..., 0]
        return distribution, -(probabilities + _LEAST_PROBABILITY).log() * target.mask

    def choices(self, outputs: State, previous: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, torch.Tensor]:
        """`emit`, when writing."""
        return self.emit(outputs, previous, memory)

    @torch.no_grad()
    def generate(
        self,
        input_ids: torch.Tensor,
        input_traits: torch.Tensor,
        answer_mask: torch.Tensor,
        num_beams: int = 1,
        max_new_tokens: int = 32,
        per_token: bool = False,
        repeatable_ids: torch.Tensor | None = None,
        **inputs: Any,
    ) -> Hypotheses:
        """Greedy or beam search, which never writes the unknown word. `beam_search` explains the settings."""
        memory, state = self._remember(Words(input_ids, input_traits), answer_mask, **inputs)
        memory = {name: tensor.repeat_interleave(num_beams, 0) for name, tensor in memory.items()}

        def step(previous: torch.Tensor, state: State) -> tuple[torch.Tensor, State]:
            word = self.embed_written(memory["ids"].gather(1, previous[:, None]))[:, 0]
            outputs, state = self.advance(word, previous, state, memory)
            parts = self.choices(tuple(output[:, None] for output in outputs), previous[:, None], memory)
            choices = self._distribution(*parts, memory)[:, 0].log()
            choices[:, UNKNOWN_TOKEN] = -math.inf
            return choices, state

        state = tuple(part.repeat_interleave(num_beams, 0) for part in state)
        repeatable = None if repeatable_ids is None else repeatable_ids[repeatable_ids < END + self.shortlist] - END
        return beam_search(step, state, num_beams, max_new_tokens, per_token, repeatable)

    @classmethod
    def can_generate(cls) -> bool:
        """It has its own `generate`, and no use for the library's settings."""
        return False


def target_words(labels: torch.Tensor, label_traits: torch.Tensor) -> Words:
    return Words(labels * (labels != IGNORED), label_traits)
