"""The configuration of the joint model for answering and asking."""

from .configuration_words import WordWriterConfig


class JointQAQGConfig(WordWriterConfig):
    model_type = "joint-qa-qg"

    trained_words: int | None = 100
    hidden_size: int = 192
    shortlist_size: int = 100
    character_size: int = 32
    """Of a character's vector, and of each direction of the LSTM that reads them."""
    encoder_layers: int = 1
