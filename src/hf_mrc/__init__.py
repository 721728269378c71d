"""Reading comprehension for transformers. Importing it registers its models and the question-answering pipeline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .families import register_families
from .modeling.configuration_multitask import MultiTaskGenerativeQAConfig
from .modeling.modeling_multitask import ForMultiTaskGenerativeQA
from .modeling.processing_multitask import MultiTaskGenerativeQAProcessor
from .pipelines import QuestionAnsweringPipeline, register_pipelines

if TYPE_CHECKING:
    from .corpora import load_corpus
    from .trainer import MultiTaskTrainer
    from .unilm import convert_unilm

__all__ = [
    "ForMultiTaskGenerativeQA",
    "MultiTaskGenerativeQAConfig",
    "MultiTaskGenerativeQAProcessor",
    "MultiTaskTrainer",
    "QuestionAnsweringPipeline",
    "convert_unilm",
    "load_corpus",
]

# Loaded on first use, so that answering a question does not wait for the training libraries.
_LAZY = {"load_corpus": ".corpora", "MultiTaskTrainer": ".trainer", "convert_unilm": ".unilm"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


register_families()
register_pipelines()
