"""Reading comprehension for transformers. Importing it registers its models and its two pipelines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .families import register_families
from .modeling.configuration_multitask import MultiTaskGenerativeQAConfig
from .modeling.modeling_aoa import AoAReader
from .modeling.modeling_dual import DualQAQG
from .modeling.modeling_joint import JointQAQG
from .modeling.modeling_multitask import ForMultiTaskGenerativeQA
from .modeling.modeling_synnet import SynNet
from .modeling.modeling_unet import UNetForQA
from .modeling.processing_multitask import MultiTaskGenerativeQAProcessor
from .pipelines import QuestionAnsweringPipeline, QuestionGenerationPipeline, register_pipelines

if TYPE_CHECKING:
    from .adaptation import adapt
    from .corpora import load_corpus
    from .starts import new_model
    from .synthesis import synthesize
    from .trainer import MultiTaskTrainer
    from .unilm import convert_unilm

__all__ = [
    "AoAReader",
    "DualQAQG",
    "ForMultiTaskGenerativeQA",
    "JointQAQG",
    "MultiTaskGenerativeQAConfig",
    "MultiTaskGenerativeQAProcessor",
    "MultiTaskTrainer",
    "QuestionAnsweringPipeline",
    "QuestionGenerationPipeline",
    "SynNet",
    "UNetForQA",
    "adapt",
    "convert_unilm",
    "load_corpus",
    "new_model",
    "synthesize",
]

# Loaded on first use, so that answering a question does not wait for the training libraries.
_LAZY = {
    "adapt": ".adaptation",
    "synthesize": ".synthesis",
    "load_corpus": ".corpora",
    "new_model": ".starts",
    "MultiTaskTrainer": ".trainer",
    "convert_unilm": ".unilm",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


register_families()
register_pipelines()
