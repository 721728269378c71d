"""A multi-task reader from stock checkpoints, with every pretrained head that they have."""

from typing import Any

import torch
from torch import nn
from transformers import AutoConfig, AutoModelForMaskedLM, AutoModelForQuestionAnswering, AutoTokenizer, PreTrainedModel

from .loading import quiet_loading, refuse_missing


def warm_start(reader_class: Any, encoder: str, lm_head_from: str | None, settings: dict[str, Any]) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(encoder, trust_remote_code=False)
    config = reader_class.config_class(
        text_config=AutoConfig.from_pretrained(encoder, trust_remote_code=False),
        mask_token_id=tokenizer.mask_token_id,
        eos_token_id=tokenizer.sep_token_id,
        pad_token_id=tokenizer.pad_token_id,
        **settings,
    )
    config.text_config.dtype = torch.float32
    span_reader, has_span_head = _load(AutoModelForQuestionAnswering, encoder)
    if has_span_head and "passage_segment" not in settings:
        config.passage_segment = 1  # The span head learnt with the passage as the second segment.
    reader = reader_class(config)
    reader.backbone.load_state_dict(span_reader.base_model.state_dict())
    if has_span_head and reader.span_head is not None:
        reader.span_head.load_state_dict(span_reader.qa_outputs.state_dict())

    language_model, has_lm_head = _load(AutoModelForMaskedLM, lm_head_from or encoder)
    if lm_head_from:
        if not has_lm_head:
            raise ValueError(f"{lm_head_from} has no LM head to take.")
        same_shape = language_model.get_input_embeddings().weight.shape == reader.lm_head.weight.shape
        if (
            not same_shape
            or AutoTokenizer.from_pretrained(lm_head_from, trust_remote_code=False).get_vocab() != tokenizer.get_vocab()
        ):
            raise ValueError(
                f"The LM head of {lm_head_from} does not fit {encoder}: their vocabularies or widths differ."
            )
    if has_lm_head:
        _copy_lm_head(language_model, reader)
    return reader.eval()


def _load(auto_class: Any, name: str) -> tuple[PreTrainedModel, bool]:
    """The model, and whether the checkpoint really holds its head."""
    with quiet_loading():
        model, report = auto_class.from_pretrained(name, output_loading_info=True, trust_remote_code=False)
    refuse_missing(name, sorted(key for key in report["missing_keys"] if key.startswith(f"{model.base_model_prefix}.")))
    return model, not report["missing_keys"]


def _copy_lm_head(language_model: PreTrainedModel, reader: Any) -> None:
    # Each architecture names them differently, but all have a dense layer, a norm and then the tied decoder.
    decoder = language_model.get_output_embeddings()
    others = set(language_model.modules()) - set(language_model.base_model.modules()) - {decoder}
    for kind, layer in ((nn.Linear, reader.lm_transform.dense), (nn.LayerNorm, reader.lm_transform.LayerNorm)):
        (pretrained,) = (module for module in others if isinstance(module, kind))
        layer.load_state_dict(pretrained.state_dict())
    with torch.no_grad():
        reader.lm_head.bias.copy_(decoder.bias)
