"""The configuration of the dual model: a sentence ranker and a question generator."""

from typing import Literal

from .configuration_words import WordWriterConfig


class DualQAQGConfig(WordWriterConfig):
    """`hidden_size` is the generator's. Duality weights of zero give the paper's basic models."""

    model_type = "dual-qa-qg"

    vocab_size: int = 60_000
    hidden_size: int = 256
    dropout: float = 0.0
    ranker_size: int = 100
    """Of each direction of the ranker's GRUs."""
    cooccurrence_size: int = 10
    """Of the vector for the number of shared words. Zero leaves that feature out."""
    bounded_scores: bool = True
    """Whether a tanh bounds the ranker's outputs."""
    ranking_loss: Literal["binary", "softmax"] = "binary"
    """`binary` judges each sentence alone, and `softmax` sets the right one against the negatives."""
    attention_memory: bool = True
    trained_copying: bool = False
    """Whether the generator learns when and what to copy. Otherwise it copies only in place of an unknown word."""
    ranker_duality_weight: float = 1e-3
    generator_duality_weight: float = 1e-3
    question_bigrams: int = 1
    answer_bigrams: int = 1
    """The sizes of the two language models, which are counted from the training data."""

    @property
    def loss_weights(self) -> dict[str, float]:
        return {"ranker_duality": self.ranker_duality_weight, "generator_duality": self.generator_duality_weight}
