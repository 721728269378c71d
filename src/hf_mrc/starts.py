"""A model and its processor to train: from a checkpoint, or new."""

from inspect import get_annotations
from itertools import chain
from typing import Any

import torch
from datasets import Dataset
from transformers import PreTrainedConfig, PreTrainedModel

from .families import FAMILIES, Family, family_of, load_config, load_model, processor_for
from .features import as_corpus, chunks_of, labelled
from .modeling.processing_reader import ReaderProcessor
from .recipes import divide, setting_types


def new_model(
    family: str, train_dataset: Any, model: str | None = None, **settings: Any
) -> tuple[PreTrainedModel, ReaderProcessor]:
    """A model and its processor for `MultiTaskTrainer`, as a recipe with these settings would start them.

    Args:
        train_dataset: Anything that `load_corpus` reads. The recurrent families take their vocabulary from it.
        model: The checkpoint to start from, for the families that need one.
    """
    chosen = family_named(family, model)
    own, processors = divide(settings, *family_settings(chosen))
    network, processor = start(chosen, model, own, labelled(as_corpus(train_dataset)))
    return network, processor.configured(**processors)


def family_named(name: str | None, model: str | None) -> Family:
    """With no name, the family that the checkpoint `model` is of."""
    if name and name not in FAMILIES:
        raise ValueError(f"family must be one of {', '.join(FAMILIES)}, not {name!r}.")
    if not model and (not name or FAMILIES[name].is_stock):
        raise ValueError("Name the checkpoint to start from with the setting `model`.")
    return FAMILIES[name] if name else family_of(load_config(str(model)))


def family_settings(family: Family) -> tuple[dict[str, Any], dict[str, Any]]:
    """The types of the settings of a family's model and of its processor."""
    model: dict[str, Any] = {}
    if not family.is_stock:
        config = family.model_class.config_class
        for parent in config.__mro__[: config.__mro__.index(PreTrainedConfig)]:
            model |= {name: kind for name, kind in get_annotations(parent).items() if name not in config.sub_configs}
        for parent in family.processor_class.__mro__:
            if "start" in vars(parent):
                model |= setting_types(parent.start)  # type: ignore[attr-defined]
    return model, setting_types(family.processor_class)


def start(
    family: Family, name: str | None, settings: dict[str, Any], train_data: Dataset | None
) -> tuple[PreTrainedModel, ReaderProcessor]:
    if name and (family.owns(config := load_config(name)) or family.is_stock):
        settled = getattr(config, "settled_at_start", ())
        config.update({key: value for key, value in settings.items() if hasattr(config, key) and key not in settled})
        model = load_model(name, family, new_heads=True, config=config, dtype=torch.float32)
        return model, processor_for(model)
    if train_data is None:
        raise ValueError("A new model of this family needs training data. Give it with --train_file.")
    examples = chain.from_iterable(chunks_of(train_data))
    return family.processor_class.start(family.model_class, examples, name, **settings)
