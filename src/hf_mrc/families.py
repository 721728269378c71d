"""The model families, and loading a checkpoint as the one it belongs to."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from huggingface_hub import file_exists, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoProcessor,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import find_adapter_config_file

from .modeling.loading import quiet_loading, refuse_missing
from .modeling.modeling_aoa import AoAReader
from .modeling.modeling_dual import DualQAQG
from .modeling.modeling_joint import JointQAQG
from .modeling.modeling_multitask import ForMultiTaskGenerativeQA
from .modeling.modeling_synnet import SynNet
from .modeling.modeling_unet import UNetForQA
from .modeling.processing_aoa import AoAProcessor
from .modeling.processing_dual import DualQAQGProcessor
from .modeling.processing_joint import JointQAQGProcessor
from .modeling.processing_multitask import MultiTaskGenerativeQAProcessor
from .modeling.processing_reader import DEFAULT_READER, ReaderProcessor
from .modeling.processing_seq2seq import Seq2SeqProcessor
from .modeling.processing_span import SpanProcessor
from .modeling.processing_synnet import SynNetProcessor
from .modeling.processing_unet import UNetProcessor
from .modeling.readings import save_settings, saved_settings


@dataclass(frozen=True)
class Family:
    model_class: Any
    processor_class: type[ReaderProcessor]

    @property
    def is_stock(self) -> bool:
        """Whether its checkpoints are plain transformers ones, which hold no code and no processor."""
        return not issubclass(self.model_class, PreTrainedModel)

    def owns(self, config: PreTrainedConfig) -> bool:
        # By type name, so that a checkpoint's own copy of the class counts too.
        return not self.is_stock and config.model_type == self.model_class.config_class.model_type


FAMILIES = {
    "multitask": Family(ForMultiTaskGenerativeQA, MultiTaskGenerativeQAProcessor),
    "unet": Family(UNetForQA, UNetProcessor),
    "aoa": Family(AoAReader, AoAProcessor),
    "joint": Family(JointQAQG, JointQAQGProcessor),
    "dual": Family(DualQAQG, DualQAQGProcessor),
    "synnet": Family(SynNet, SynNetProcessor),
    "span": Family(AutoModelForQuestionAnswering, SpanProcessor),
    "seq2seq": Family(AutoModelForSeq2SeqLM, Seq2SeqProcessor),
}


def register_families() -> None:
    for family in FAMILIES.values():
        if not family.is_stock:
            config_class = family.model_class.config_class
            AutoConfig.register(config_class.model_type, config_class, exist_ok=True)
            AutoModel.register(config_class, family.model_class, exist_ok=True)
            AutoProcessor.register(config_class, family.processor_class, exist_ok=True)
            config_class.register_for_auto_class()
            family.model_class.register_for_auto_class("AutoModel")
            family.processor_class.register_for_auto_class("AutoProcessor")


def family_of(config: PreTrainedConfig, architectures: list[str] | None = None) -> Family:
    if own := [family for family in FAMILIES.values() if family.owns(config)]:
        return own[0]
    has_span_head = any("ForQuestionAnswering" in name for name in architectures or config.architectures or [])
    return FAMILIES["seq2seq" if config.is_encoder_decoder and not has_span_head else "span"]


def family_of_model(model: PreTrainedModel) -> Family:
    model = model.get_base_model() if hasattr(model, "get_base_model") else model
    family = family_of(model.config, [parent.__name__ for parent in type(model).__mro__])
    if family.is_stock and not (
        hasattr(model, "qa_outputs")
        or "ForQuestionAnswering" in type(model).__name__
        or model.config.is_encoder_decoder
    ):
        raise ValueError(f"A {type(model).__name__} cannot answer questions. A reader such as {DEFAULT_READER} can.")
    return family


def load_config(name: str, **options: Any) -> PreTrainedConfig:
    """The checkpoint's config, or for an adapter that of its base."""
    location = {
        key: options[key]
        for key in options.keys() & {"cache_dir", "local_files_only", "revision", "subfolder", "token"}
    }
    if not location.get("local_files_only"):
        _check_connection(name, location.get("cache_dir"))
    if adapter := find_adapter_config_file(name, **location):
        name = json.loads(Path(adapter).read_bytes())["base_model_name_or_path"]
        location.pop("revision", None)
    return AutoConfig.from_pretrained(name, **location, trust_remote_code=options.get("trust_remote_code", False))


def _check_connection(name: str, cache_dir: str | None) -> None:
    """Fail now if a download is needed and cannot work. The library would retry each file for half a minute."""
    if not Path(name).exists():
        try:
            if not try_to_load_from_cache(name, "config.json", cache_dir):
                file_exists(name, "config.json")
        except (HfHubHTTPError, OfflineModeIsEnabled):
            pass  # The library names these causes well.
        except HFValidationError:
            raise FileNotFoundError(f"{name} is neither a folder nor a Hub id.") from None
        except Exception as error:  # Each HTTP client has its own.
            raise ConnectionError(
                f"{name} is not in the cache, and there is no connection to the Hub: {error}"
            ) from error


def load_model(name: str, family: Family, new_heads: bool = False, **options: Any) -> PreTrainedModel:
    """The checkpoint's model. Weights that it lacks are an error, except a head that is about to be trained."""
    try:
        with quiet_loading():
            model, report = family.model_class.from_pretrained(name, output_loading_info=True, **options)
    except UnpicklingError as error:
        raise ValueError(f"The weights of {name} are a pickle of more than tensors, which could run code.") from error
    except (EOFError, SafetensorError, RuntimeError) as error:
        raise ValueError(f"The weights of {name} are damaged or do not fit its config: {error}") from error
    saved_settings(model.config)
    missing = sorted(report["missing_keys"])
    refuse_missing(name, [key for key in missing if not is_head(model, key)])
    if missing and not new_heads:
        raise ValueError(
            f"{name} has no trained head for answering (it lacks {missing[0]}). "
            f"Train it with `hf-mrc train`, or use a reader such as {DEFAULT_READER}."
        )
    return model


def is_head(model: PreTrainedModel, name: str) -> bool:
    """Whether a module or parameter lies outside the model's pretrained body."""
    if model.base_model is model:  # T5 keeps its encoder and decoder beside its head.
        return name.startswith("qa_outputs")
    return name.split(".")[0] != model.base_model_prefix


def processor_for(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase | None = None) -> ReaderProcessor:
    """The processor saved with the model, or for a stock model one built from its tokenizer and config."""
    family, name = family_of_model(model), model.name_or_path
    if not name and tokenizer is None:
        raise ValueError("This model was not loaded from a checkpoint, so pass its processor or tokenizer with it.")
    return _processor(family, model.config, name, tokenizer)


def _processor(
    family: Family, config: PreTrainedConfig, name: str, tokenizer: PreTrainedTokenizerBase | None
) -> ReaderProcessor:
    if not family.is_stock and name:
        return family.processor_class.from_pretrained(name, trust_remote_code=False)
    saved = saved_settings(config).get("processor", {})
    settings = {field.name: saved[field.name] for field in fields(family.processor_class) if field.name in saved}
    if tokenizer is None:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    return family.processor_class(tokenizer, **settings)


def trained_tasks(name: str) -> tuple[str, ...]:
    """What a checkpoint was trained for, without loading its weights."""
    config = load_config(name)
    return _processor(family_of(config), config, name, None).tasks


def saved_form(model: PreTrainedModel, processor: ReaderProcessor) -> Any:
    """What to save beside the model. A stock model keeps only a tokenizer, and the settings go into its config."""
    if not family_of_model(model).is_stock:
        return processor
    kept = (field.name for field in fields(processor) if field.name not in ("tokenizer", "batch_size"))
    save_settings(model.config, processor={name: getattr(processor, name) for name in kept})
    return processor.tokenizer
