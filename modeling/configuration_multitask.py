"""The configuration of the multi-task generative reader."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .readings import save_settings

# Others either reject a mask per query or ignore the cache, which would give wrong answers with no error.
SUPPORTED_ENCODERS = ("bert", "camembert", "electra", "roberta", "xlm-roberta")


class MultiTaskGenerativeQAConfig(PreTrainedConfig):
    """A stock encoder's configuration, with the heads' loss weights. A weight of zero leaves that head out."""

    model_type = "multitask-generative-qa"
    sub_configs_defaults = {"text_config": SubConfigSpec(config_class=AutoConfig, model_type="bert")}

    text_config: dict | PreTrainedConfig | None = None
    extraction_weight: float = 0.245
    type_weight: float = 1.0
    label_smoothing: float = 0.1
    question_segment: int = 0
    passage_segment: int = 0
    target_segment: int = 1
    relative_position_buckets: int = 0
    """Above zero, attention has the relative position bias of unilm2."""
    max_relative_position: int = 128
    mask_token_id: int = 103
    eos_token_id: int = 102
    pad_token_id: int = 0
    tie_word_embeddings: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        save_settings(self)
        encoder: Any = self.text_config
        if encoder.model_type not in SUPPORTED_ENCODERS or getattr(encoder, "is_decoder", False):
            raise ValueError(
                f"A {encoder.model_type} model cannot be the multi-task reader's encoder, which must take a prefix "
                f"mask and a cache. Use an encoder of type {', '.join(SUPPORTED_ENCODERS)}."
            )

    @property
    def loss_weights(self) -> dict[str, float]:
        return {"generation": 1.0, "extraction": self.extraction_weight, "type": self.type_weight}
