"""`pipeline("question-answering")` and `pipeline("question-generation")` for every family."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

import torch
from transformers import Pipeline, PreTrainedModel, pipelines

from .averaging import AveragedReader
from .calls import answering_examples, writing_examples
from .families import family_of, family_of_model, load_config, load_model, processor_for, saved_form
from .modeling.examples import Example
from .modeling.processing_reader import DEFAULT_READER, DEFAULT_WRITER, ReaderProcessor
from .precision import Int8Runner, Runner, dtype_for

ANSWERING, WRITING = "question-answering", "question-generation"
# Characters. Autocast converts the weights for each call, which so little text does not repay.
_FEWEST_TO_AUTOCAST = 500
# They steered the loading and padding of the transformers 4 pipeline, and change no result.
_IGNORED_OPTIONS = ("framework", "padding", "num_workers", "local_files_only", "torch_dtype")


class _ProcessorPipeline(Pipeline):
    """Runs a model in the chosen precision, through its processor."""

    _gives: ClassVar[str]
    _call_options: ClassVar[tuple[str, ...]] = ()
    _load_processor = _load_tokenizer = None
    _load_image_processor = _load_video_processor = _load_feature_extractor = False
    _pipeline_calls_generate = False
    processor: ReaderProcessor
    tokenizer: Any

    def __init__(
        self,
        model: PreTrainedModel,
        precision: str = "auto",
        dtype: Any = None,
        batch_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._options = {} if batch_size is None else {"batch_size": batch_size}
        super().__init__(model, **kwargs)
        self._options |= self._forward_params
        # By name, so that a checkpoint's own copy of the class counts too.
        if family_of_model(model).processor_class.__name__ not in [
            each.__name__ for each in type(self.processor).__mro__
        ]:
            self.processor = processor_for(model, self.tokenizer)
        self.tokenizer = self.processor.tokenizer
        settings = {name: value for name, value in self._options.items() if name not in self._call_options}
        self.processor.configured(**settings).require(self._gives)

        is_ours = vars(model).pop("_loaded_for_pipeline", False)
        is_chosen = dtype != "auto" or (not is_ours and model.dtype != torch.float32)
        keeps_type = (precision == "auto" and is_chosen) or getattr(model, "is_quantized", False)
        self._may_skip_autocast = precision == "auto" and self.device.type == "cpu"
        wanted = dtype_for(precision, self.device)
        self._runner = (
            Int8Runner(model, wanted, self.processor)
            if precision == "int8" and not keeps_type
            else Runner(model, model.dtype if keeps_type else wanted, is_private=is_ours)
        )

    def _results(self, model: PreTrainedModel, examples: Iterable[Example], **options: Any) -> Iterator[Any]:
        raise NotImplementedError

    def _run(self, examples: Example | Iterable[Example], call_options: dict[str, Any]) -> Any:
        options = self._options | self._sanitize_parameters(**call_options)[1]
        if isinstance(examples, Mapping):
            return next(self._stream([examples], options))
        results = self._stream(examples, options)
        return list(results) if isinstance(examples, list) else results

    def _choose(self) -> tuple[Any, Callable[[], AbstractContextManager]]:
        return self._runner.choose(self.model)

    def _stream(self, examples: Iterable[Example], options: dict[str, Any]) -> Iterator[Any]:
        model, in_precision = self._choose()
        if self._may_skip_autocast and isinstance(examples, list) and len(str(examples[:20])) < _FEWEST_TO_AUTOCAST:
            in_precision = nullcontext
        results = self._results(model, examples, **options)
        while True:
            # Entered for each result, so that the caller's own code between results runs outside it.
            with in_precision():
                result = next(results, None)
            if result is None:
                return
            yield result

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        if "topk" in options:
            options["top_k"] = options.pop("topk")
        return (
            {},
            {name: value for name, value in options.items() if value is not None and name not in _IGNORED_OPTIONS},
            {},
        )

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> None:
        beside_model = saved_form(self.model, self.processor)
        self.model.save_pretrained(save_directory, **kwargs)
        beside_model.save_pretrained(str(save_directory))

    def preprocess(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            "This pipeline batches windows across questions, so it has no separate steps. Call it."
        )

    _forward = postprocess = preprocess


class QuestionAnsweringPipeline(_ProcessorPipeline):
    """Answers questions about texts of any length, with a span reader, a generative reader or a prompt."""

    _gives = "answers"
    _call_options = ("top_k", "handle_impossible_answer", "details")

    def __init__(self, model: PreTrainedModel, average_with: Sequence[str | Path] = (), **kwargs: Any) -> None:
        """`average_with` names other checkpoints of this span reader, whose probabilities are averaged with its own."""
        super().__init__(model, **kwargs)
        options = {"precision": kwargs.get("precision", "auto"), "device": self.device}
        self._others = [load_pipeline(ANSWERING, name, **options) for name in average_with]
        for other in self._others:
            self.processor.require_pointer("averaged")
            is_alike = other.model.config.model_type == model.config.model_type
            if not is_alike or other.tokenizer.get_vocab() != self.tokenizer.get_vocab():
                raise ValueError(f"{other.model.name_or_path} differs in kind or vocabulary, so it cannot be averaged.")

    def _choose(self) -> tuple[Any, Callable[[], AbstractContextManager]]:
        model, in_precision = super()._choose()
        others = [other._choose()[0] for other in self._others]
        return (AveragedReader([model, *others]) if others else model), in_precision

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        """One question gives a result, a list gives a list, and a dataset or generator gives an iterator.

        A result has `answer`, `score`, `start`, `end` and `kind`; with `top_k` above 1 it is a list of those.
        Give `question=` with `context=` or `passages=`, and `history=` for a conversation, or dicts with those keys.
        """
        given = _taken(kwargs, "question", "context", "passages", "history", "options")
        return self._run(answering_examples((*inputs, *_taken(kwargs, "X", "data").values()), given), kwargs)

    def _results(self, model: PreTrainedModel, examples: Iterable[Example], **options: Any) -> Iterator[Any]:
        return self.processor.stream(model, examples, **options)


class QuestionGenerationPipeline(_ProcessorPipeline):
    """Writes questions about texts of any length, for given answers or for ones that it proposes."""

    _gives = "questions"

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        """One text gives a list of results, a list gives a list of those, and a dataset or generator an iterator.

        A result has `question`, `answer`, `start`, `end` and `score`. Give `context=`, and optionally `answer=`: a
        text, `{"text": ..., "start": ...}`, or a list of those.
        """
        return self._run(writing_examples(inputs, _taken(kwargs, "context", "answer")), kwargs)

    def _results(self, model: PreTrainedModel, examples: Iterable[Example], **options: Any) -> Iterator[Any]:
        return self.processor.stream_questions(model, examples, **options)


def _taken(kwargs: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := kwargs.pop(name, None)) is not None}


def load_pipeline(task: str, name: str | Path, **options: Any) -> Any:
    """`pipeline`, which never runs a checkpoint's own code, and fails at once with no network."""
    load_config(str(name))
    return pipelines.pipeline(task, str(name), trust_remote_code=False, **options)


class _AnyReader:
    """Loads the class that fits a checkpoint. Given several classes, `pipeline` takes the first that loads at all."""

    @classmethod
    def from_pretrained(cls, name: str, **options: Any) -> PreTrainedModel:
        options.pop("_from_pipeline", None)
        try:
            model = load_model(name, family_of(load_config(name, **options)), **options)
        except (OSError, ValueError) as error:
            # `pipeline` swallows those two, and goes on to load the checkpoint with a random head.
            raise LookupError(str(error)) from error
        model._loaded_for_pipeline = True
        return model


def register_pipelines() -> None:
    pipelines.REMOVED_TASKS.pop(ANSWERING, None)
    for task, pipeline_class, model in (
        (ANSWERING, QuestionAnsweringPipeline, DEFAULT_READER),
        (WRITING, QuestionGenerationPipeline, DEFAULT_WRITER),
    ):
        pipelines.PIPELINE_REGISTRY.register_pipeline(
            task, pipeline_class, pt_model=_AnyReader, default={"model": (model, "main")}, type="text"
        )
