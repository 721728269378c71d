"""The configuration of SynNet."""

from .configuration_words import WordWriterConfig


class SynNetConfig(WordWriterConfig):
    model_type = "synnet"

    hidden_size: int = 50
    dropout: float = 0.0
    tagger_size: int = 150
    """Of each direction of the tagger's LSTM."""
    tagger_dense_size: int = 100
