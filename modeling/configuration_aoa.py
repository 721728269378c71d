"""The configuration of the Attention-over-Attention reader."""

from .configuration_words import WordModelConfig


class AoAConfig(WordModelConfig):
    model_type = "aoa-reader"

    embedding_size: int = 384
    hidden_size: int = 256
    dropout: float = 0.1
    initializer_range: float = 0.05
    shared_encoder: bool = False
    """Whether one GRU reads both the document and the query."""
    attended_attention: bool = True
    """Without it, every word of the query counts the same."""
