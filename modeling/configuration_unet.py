"""The configuration of U-Net."""

from typing import Any, Literal

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .configuration_words import WordModelConfig


class UNetConfig(WordModelConfig):
    """The paper's sizes. The switches and a weight of zero give its ablations."""

    model_type = "unet-qa"
    sub_configs_defaults = {"frozen_config": SubConfigSpec(config_class=AutoConfig, model_type="bert", optional=True)}

    frozen_config: dict | PreTrainedConfig | None = None
    embedding_size: int = 100
    trained_words: int | None = 1000
    hidden_size: int = 125
    has_tags: bool = False
    """Whether words come with parts of speech and entity types. A new model has them if it has a `spacy_model`."""
    universal_node: bool = True
    shared_node: bool = True
    """Whether the node is also part of the question in the attention between question and passage."""
    joint_encoding: bool = True
    """Whether each LSTM reads question, node and passage as one sequence."""
    level_attention: Literal["cross", "self"] = "cross"
    plausible_pointer: bool = True
    answer_weight: float = 1.0
    no_answer_weight: float = 1.0
    verifier_weight: float = 1.0

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if not self.answer_weight and not self.verifier_weight:
            raise ValueError(
                "With answer_weight and verifier_weight both zero, U-Net would learn nothing to answer with."
            )

    @property
    def loss_weights(self) -> dict[str, float]:
        return {"answer": self.answer_weight, "no_answer": self.no_answer_weight, "verifier": self.verifier_weight}
