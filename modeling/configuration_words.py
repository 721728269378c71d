"""The settings that the recurrent families share."""

from typing import Any

from transformers import PreTrainedConfig

from .readings import save_settings
from .words import END, PADDING


class WordModelConfig(PreTrainedConfig):
    # A recipe gives limits for these, and a checkpoint that it continues keeps what came of them.
    settled_at_start = ("vocab_size", "embedding_size")

    vocab_size: int = 100_000
    """For a new model, the most ids that its tokenizer may have."""
    embedding_size: int = 300
    """For a new model, the width to which wider vectors are reduced."""
    trained_words: int | None = None
    """Only this many words, the commonest in questions, have their vectors trained. By default all do."""
    hidden_size: int = 128
    """Of each direction of an encoder."""
    dropout: float = 0.3
    extra_features: bool = False
    """Whether words come with hints that the paper lacks, such as matches. They make up for little training data."""
    initializer_range: float = 0.5
    """New word vectors are uniform within it."""
    pad_token_id: int = PADDING
    eos_token_id: int = END

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        save_settings(self)
        if min(self.embedding_size, self.hidden_size) < 1 or (self.trained_words or 0) < 0:
            raise ValueError("embedding_size and hidden_size must be at least 1, and trained_words at least 0.")

    @property
    def loss_weights(self) -> dict[str, float]:
        return {}


class WordWriterConfig(WordModelConfig):
    shortlist_size: int = 30_000
    """The commonest words of questions, which the decoder can write without copying."""
