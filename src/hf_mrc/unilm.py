"""Original UniLM weight files as a multi-task reader."""

import re
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from transformers import BertConfig, BertTokenizer

from .modeling.configuration_multitask import MultiTaskGenerativeQAConfig
from .modeling.modeling_multitask import ForMultiTaskGenerativeQA
from .modeling.processing_multitask import MultiTaskGenerativeQAProcessor

_HEAD_WIDTH = 64
_UNUSED = re.compile(r"cls\.predictions\.decoder|crit_mask_lm|bert\.pooler\.|cls\.seq_relationship\.|.*\.position_ids$")
_PREFIXES = {"bert.": "backbone.", "cls.predictions.transform.": "lm_transform.", "cls.predictions.": "lm_head."}


def convert_unilm(
    weights_file: str | Path,
    vocab_file: str | Path,
    output_dir: str | Path,
    num_attention_heads: int | None = None,
    **settings: Any,
) -> None:
    """Save a unilm1.2 or unilm2 `.bin` file and its vocabulary as a checkpoint to train from.

    Sizes come from the tensors. Only unilm2's show the number of attention heads; otherwise heads are 64 wide unless
    `num_attention_heads` says so. `settings` are those of `MultiTaskGenerativeQAConfig`.
    """
    if Path(output_dir, "config.json").exists():
        raise FileExistsError(f"{output_dir} already holds a checkpoint.")
    try:
        original = torch.load(weights_file, map_location="cpu", weights_only=True)
    except (EOFError, RuntimeError, UnpicklingError) as error:
        raise ValueError(f"{weights_file} is not a whole file of tensors alone.") from error
    weights = _renamed(original)
    words = Path(vocab_file).read_text(encoding="utf-8-sig").rstrip("\n").split("\n")
    is_cased = any(word != word.lower() for word in words if not word.startswith("["))
    tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(words)}, do_lower_case=not is_cased)
    try:
        encoder = _encoder_config(weights, num_attention_heads, tokenizer.pad_token_id)
    except KeyError as error:
        raise ValueError(f"{weights_file} is not a UniLM checkpoint: it has nothing for {error}.") from error
    if len(tokenizer) != encoder.vocab_size:
        raise ValueError(f"{vocab_file} has {len(tokenizer)} tokens, and {weights_file} has {encoder.vocab_size}.")
    config = MultiTaskGenerativeQAConfig(
        text_config=encoder,
        relative_position_buckets=len(weights.get("relative_bias.weight", ())),
        mask_token_id=tokenizer.mask_token_id,
        eos_token_id=tokenizer.sep_token_id,
        pad_token_id=tokenizer.pad_token_id,
        **settings,
    )
    model = ForMultiTaskGenerativeQA(config)
    missing, unexpected = model.load_state_dict(weights, strict=False)
    if wrong := [
        *unexpected,
        *(key for key in missing if not key.startswith(("span_head", "type_head", "lm_head.weight"))),
    ]:
        raise ValueError(f"{weights_file} does not have UniLM's weights: {wrong[0]} is missing or unknown.")
    model.save_pretrained(output_dir)
    MultiTaskGenerativeQAProcessor(tokenizer).save_pretrained(str(output_dir))


def _renamed(original: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    weights = {}
    for key, tensor in original.items():
        if _UNUSED.match(key):
            continue
        prefix = next((prefix for prefix in _PREFIXES if key.startswith(prefix)), "")
        key = _PREFIXES.get(prefix, "") + key.removeprefix(prefix)
        if key.endswith("rel_pos_bias.weight"):
            weights["relative_bias.weight"] = tensor.T
        elif key.endswith("qkv_linear.weight"):
            layer = key.removesuffix("qkv_linear.weight")
            for name, part in zip(("query", "key", "value"), tensor.chunk(3), strict=True):
                weights[f"{layer}{name}.weight"] = part
            weights[f"{layer}key.bias"] = tensor.new_zeros(len(tensor) // 3)
        elif key.endswith(("q_bias", "v_bias")):
            weights[key.replace("q_bias", "query.bias").replace("v_bias", "value.bias")] = tensor.flatten()
        else:
            weights[key] = tensor
    return weights


def _encoder_config(weights: dict[str, torch.Tensor], heads: int | None, pad_token_id: int) -> BertConfig:
    vocabulary, width = weights["backbone.embeddings.word_embeddings.weight"].shape
    if "relative_bias.weight" in weights:
        heads = weights["relative_bias.weight"].shape[1]
    return BertConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        num_attention_heads=heads or max(width // _HEAD_WIDTH, 1),
        num_hidden_layers=sum(key.endswith("intermediate.dense.weight") for key in weights),
        intermediate_size=len(weights["backbone.encoder.layer.0.intermediate.dense.weight"]),
        max_position_embeddings=len(weights["backbone.embeddings.position_embeddings.weight"]),
        type_vocab_size=len(weights["backbone.embeddings.token_type_embeddings.weight"]),
        pad_token_id=pad_token_id,
    )
