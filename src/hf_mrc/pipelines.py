"""`pipeline("question-answering")` for every family."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import torch
from transformers import Pipeline, PreTrainedModel, pipelines

from .families import DEFAULT_READER, family_of, family_of_model, load_config, load_model, processor_for, saved_form
from .modeling.examples import Example
from .modeling.processing_reader import ReaderProcessor
from .precision import Runner, dtype_for

TASK = "question-answering"
_INPUTS = ("question", "context", "passages", "history", "options")
_CALL_OPTIONS = ("top_k", "handle_impossible_answer", "details")
# They steered the loading and padding of the transformers 4 pipeline, and change no result.
_IGNORED_OPTIONS = ("framework", "padding", "num_workers", "local_files_only", "torch_dtype")


class QuestionAnsweringPipeline(Pipeline):
    """Answers questions about texts of any length, with a span reader, a generative reader or a prompt."""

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
        self.processor.configured(**{name: value for name, value in self._options.items() if name not in _CALL_OPTIONS})

        is_ours = vars(model).pop("_loaded_for_pipeline", False)
        is_chosen = dtype != "auto" or (not is_ours and model.dtype != torch.float32)
        keeps_type = (precision == "auto" and is_chosen) or getattr(model, "is_quantized", False)
        wanted = dtype_for(precision, self.device)
        self._runner = Runner(model, model.dtype if keeps_type else wanted, is_private=is_ours)

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        """One question gives a result, a list gives a list, and a dataset or generator gives an iterator.

        A result has `answer`, `score`, `start`, `end` and `kind`; with `top_k` above 1 it is a list of those.
        Give `question=` with `context=` or `passages=`, and `history=` for a conversation, or dicts with those keys.
        """
        given = {name: value for name in _INPUTS if (value := kwargs.pop(name, None)) is not None}
        inputs += tuple(kwargs.pop(name) for name in ("X", "data") if name in kwargs)
        examples = _examples(inputs, given)
        options = self._options | self._sanitize_parameters(**kwargs)[1]
        if isinstance(examples, Mapping):
            return next(self._stream([examples], options))
        results = self._stream(examples, options)
        return list(results) if isinstance(examples, list) else results

    def _stream(self, examples: Iterable[Example], options: dict[str, Any]) -> Iterator[Any]:
        model, in_precision = self._runner.choose(self.model)
        results = self.processor.stream(model, examples, **options)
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


def _examples(inputs: tuple[Any, ...], given: dict[str, Any]) -> Example | Iterable[Example]:
    """One example, a list of them, or a lazy iterable, from any form of call."""
    if len(inputs) == 1 and not given and not isinstance(inputs[0], str):
        (data,) = inputs
        if isinstance(data, Mapping):
            return _from_fields(data)
        return list(_dicts(data)) if isinstance(data, list | tuple) else _dicts(data)
    if len(inputs) > 1 and all(isinstance(each, Mapping) for each in inputs):
        return list(inputs)
    positional = dict(zip(("question", "context"), inputs, strict=False))
    if len(inputs) > 2 or positional.keys() & given.keys():
        raise ValueError("Give a question and a context once each, or dicts that hold them.")
    return _from_fields(positional | given)


def _from_fields(fields: Mapping[str, Any]) -> Example | list[Example]:
    if "question" not in fields or not ("context" in fields or "passages" in fields):
        raise ValueError("Give a `question`, and a `context` or `passages` to answer it from.")
    if fields.get("passages") is not None:
        passages = fields["passages"]
        if isinstance(passages, str) or (fields.get("context") and any(isinstance(each, str) for each in passages)):
            raise ValueError("Give either `context`, as a string, or `passages`, as a list of strings.")
        fields = {"context": "", **fields, "passages": list(passages)}
    columns = {name: list(fields[name]) for name in ("question", "context") if _is_many(fields[name])}
    if not columns:
        return fields
    if len(counts := {len(column) for column in columns.values()}) > 1:
        raise ValueError(f"There are {len(columns['question'])} questions and {len(columns['context'])} contexts.")
    (count,) = counts
    # One history serves all the questions; a list of histories gives each its own.
    history = fields.get("history") or []
    if history and not any(isinstance(part, str) for part in chain.from_iterable(history)):
        if len(history) != count:
            raise ValueError(f"There are {count} questions and {len(history)} histories.")
        columns["history"] = history
    rows = zip(*(columns.get(name, repeat(value)) for name, value in fields.items()), strict=False)
    return [dict(zip(fields, row, strict=True)) for row in rows]


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _dicts(items: Iterable[Any]) -> Iterator[Example]:
    for index, item in enumerate(items):
        if not isinstance(item, Mapping):
            raise ValueError(f"Item {index} must be a dict with a question and a context, not {type(item).__name__}.")
        yield item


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
    pipelines.REMOVED_TASKS.pop(TASK, None)
    pipelines.PIPELINE_REGISTRY.register_pipeline(
        TASK, QuestionAnsweringPipeline, pt_model=_AnyReader, default={"model": (DEFAULT_READER, "main")}, type="text"
    )
