"""What every family's processor shares: the way from examples to windows, batches and answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase, ProcessorMixin

from .examples import Example, check_answerable, groups_of, passages_of
from .readings import Calibration, Reading, Result, WindowReading, mix, results_of
from .windows import Document, Frame, Window, batches_by_length, cut, encode, encode_as_usual, pad, tokenize_documents

Feature = dict[str, Any]
Batch = dict[str, torch.Tensor]

DEFAULT_READER, DEFAULT_WRITER = "deepset/roberta-base-squad2", "google/flan-t5-base"
IGNORED = -100
_ACCELERATOR_BATCH_TOKENS = 16_384


@dataclass(eq=False, repr=False)
class ReaderProcessor(ProcessorMixin):
    """A family supplies `featurize`, `collate` and `loss_counts` for training, and `read_windows` for use."""

    tokenizer: PreTrainedTokenizerBase
    max_seq_len: int = 384
    """Tokens in a window, with the question and special tokens."""
    doc_stride: int | None = None
    """Tokens that neighbouring windows share: by default 128, or half of a smaller window."""
    max_question_len: int = 64
    """Tokens of the question and its history. The oldest are cut."""
    max_answer_len: int = 30
    history_turns: int = 2
    batch_size: int = 64
    """The most windows in one forward pass."""

    sample_question: ClassVar[str] = "Who repairs the nets?"
    """For the model card."""
    has_pointer: ClassVar[bool] = False
    """Whether its answers come from start and end logits alone. Its features then have a `Pointer`."""
    padding_side: ClassVar[str] = "right"
    # A CPU is fastest while a batch's activations fit its cache.
    cpu_batch_tokens: ClassVar[int] = 2048

    def __post_init__(self) -> None:
        ProcessorMixin.__init__(self, self.tokenizer)
        if not self.tokenizer.is_fast:
            raise ValueError("Answers need character offsets, which only a fast tokenizer gives.")
        # For a folder with no tokenizer files, transformers builds one that knows only its special tokens.
        if self.tokenizer.vocab_size <= len(self.tokenizer.all_special_ids) + 1:
            raise ValueError(f"{self.tokenizer.name_or_path} has no tokenizer files. Save them beside the model.")
        for field in fields(self):
            value, least = getattr(self, field.name), int(field.name not in ("doc_stride", "history_turns"))
            if field.type in (int, int | None) and value is not None and value < least:
                raise ValueError(f"{field.name} must be at least {least}, not {value}.")
            if get_origin(field.type) is Literal and value not in get_args(field.type):
                raise ValueError(f"{field.name} must be one of {', '.join(get_args(field.type))}, not {value!r}.")

    @classmethod
    def start(
        cls, model_class: Any, examples: Iterable[Example], model: str | None, **settings: Any
    ) -> tuple[Any, Self]:
        """A new model of this family and its processor, to train on `examples`. `model` is a stock checkpoint."""
        raise NotImplementedError

    @property
    def tasks(self) -> tuple[str, ...]:
        """What it is trained for and scored on: `answers`, `sentences` or `questions`."""
        return ("answers",)

    def require(self, task: str) -> None:
        if task == "questions" and task not in self.tasks:
            raise ValueError(f"This model does not write questions. A model such as {DEFAULT_WRITER} does.")
        if task != "questions" and self.tasks == ("questions",):
            raise ValueError(f"This model only writes questions. A reader such as {DEFAULT_READER} answers them.")

    def require_pointer(self, treated: str) -> None:
        if not self.has_pointer:
            raise ValueError(f"Only a span reader can be {treated}, such as {DEFAULT_READER} or a UNetForQA.")

    def check(self, example: Example, name: str) -> None:
        """Raise if this reader cannot take the example."""
        check_answerable(example, name)
        if example.get("options"):
            raise ValueError(f"{name} has options, and this reader cannot choose among options. An AoAReader can.")

    def featurize(self, examples: Sequence[Example]) -> list[list[Feature]]:
        """Each example's training windows; none for an example that this family cannot learn from."""
        raise NotImplementedError

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        """How many items each of the model's named losses averages over."""
        raise NotImplementedError

    def losses(self, output: Any, batch: Batch) -> dict[str, torch.Tensor]:
        """The model's named losses. A stock model has one, which is named here."""
        return output.get("losses") or dict.fromkeys(self.loss_counts(batch), output["loss"])

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        raise NotImplementedError

    def collate(self, features: Sequence[Feature]) -> Batch:
        """A batch for the model. The trainer adds each feature's `seed` for anything random."""
        rows = [feature["input_ids"] for feature in features]
        return {
            "input_ids": pad(rows, self.tokenizer.pad_token_id or 0, self.padding_side),
            "attention_mask": pad([torch.ones(len(row)) for row in rows], 0, self.padding_side),
        }

    def answer(
        self,
        model: PreTrainedModel,
        examples: Iterable[Example],
        top_k: int = 1,
        handle_impossible_answer: bool | None = None,
        **settings: Any,
    ) -> list[Any]:
        """For each example a result, or a list of `top_k` when that is above 1. `settings` override the saved ones."""
        return list(self.stream(model, examples, top_k, handle_impossible_answer, **settings))

    def stream(
        self,
        model: PreTrainedModel,
        examples: Iterable[Example],
        top_k: int = 1,
        handle_impossible_answer: bool | None = None,
        details: bool = False,
        **settings: Any,
    ) -> Iterator[Any]:
        """`answer`, lazily. `details` adds what the metrics use."""
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}.")
        calibration = Calibration.of(model.config)
        if handle_impossible_answer is not None:
            calibration = replace(calibration, abstains=handle_impossible_answer)
        for example, reading in self.configured(**settings).read(model, examples):
            results = results_of(example, reading, calibration, top_k, details)
            yield results if top_k > 1 else results[0]

    def write(self, model: PreTrainedModel, examples: Iterable[Example], **settings: Any) -> list[list[Result]]:
        """For each example, a question for each of its answers, which are proposed if it has none."""
        return list(self.stream_questions(model, examples, **settings))

    def stream_questions(
        self, model: PreTrainedModel, examples: Iterable[Example], **settings: Any
    ) -> Iterator[list[Result]]:
        """`write`, lazily."""
        self.require("questions")
        raise NotImplementedError

    def configured(self, **settings: Any) -> Self:
        known = [field.name for field in fields(self) if field.name != "tokenizer"]
        if unknown := settings.keys() - known:
            raise ValueError(f"This reader has no setting {', '.join(sorted(unknown))}. It has {', '.join(known)}.")
        return replace(self, **settings) if settings else self

    def fitted_to(self, model: PreTrainedModel) -> Self:
        """This processor, with windows no longer than the model has positions for."""
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or -1
        if positions < 0:
            return self
        embeddings = next((module for module in model.modules() if hasattr(module, "position_embeddings")), None)
        room = positions - first_position(embeddings) - self.reserved_positions
        return replace(self, max_seq_len=room) if room < self.max_seq_len else self

    @property
    def reserved_positions(self) -> int:
        return 0

    def read(self, model: PreTrainedModel, examples: Iterable[Example]) -> Iterator[tuple[Example, Reading]]:
        """Each example with the model's uncalibrated distribution over its answers."""
        processor = self.fitted_to(model)
        processor.require("answers")
        documents: dict[str, Document] = {}
        for group in groups_of(examples, self.check):
            texts = [text for example in group for text in passages_of(example)]
            documents = {text: documents[text] for text in texts if text in documents}
            documents |= tokenize_documents(self.tokenizer, (text for text in texts if text not in documents))
            yield from zip(group, processor._read_group(model, group, documents), strict=True)

    def _read_group(
        self, model: PreTrainedModel, examples: list[Example], documents: dict[str, Document]
    ) -> list[Reading]:
        nested = [
            [self.windows(frame, documents[text], example) for text in passages_of(example)]
            for example, frame in zip(examples, self.frames(examples), strict=True)
        ]
        flat = [
            (window, example)
            for example, passages in zip(examples, nested, strict=True)
            for passage in passages
            for window in passage
        ]
        lengths = [window.length for window, _ in flat]
        readings = iter(
            self.in_batches(model, flat, lengths, lambda batch: self.read_windows(model, *zip(*batch, strict=True)))
        )
        return [mix([[next(readings) for _ in passage] for passage in passages]) for passages in nested]

    def in_batches(
        self, model: PreTrainedModel, items: Sequence[Any], lengths: Sequence[int], run: Callable[[list], Sequence]
    ) -> list[Any]:
        """What `run` makes of each item, in order. It gets batches of similar length, with the model not training."""
        outputs: dict[int, Any] = {}
        max_tokens = self.cpu_batch_tokens if model.device.type == "cpu" else _ACCELERATOR_BATCH_TOKENS
        modes = [(module, module.training) for module in model.modules()]
        model.eval()
        try:
            with torch.no_grad():
                for batch in batches_by_length(lengths, self.batch_size, max_tokens):
                    outputs.update(zip(batch, run([items[index] for index in batch]), strict=True))
        finally:
            for module, training in modes:
                module.training = training
        return [outputs[index] for index in range(len(items))]

    def inputs(self, model: PreTrainedModel, features: Iterable[Feature]) -> Batch:
        return {name: tensor.to(model.device) for name, tensor in self.collate(list(features)).items()}

    @property
    def overlap(self) -> int:
        return min(128, self.max_seq_len // 2) if self.doc_stride is None else self.doc_stride

    def window_size(self, frame: Frame) -> int:
        return self.max_seq_len - frame.length

    def windows(self, frame: Frame, document: Document, example: Example) -> list[Window]:
        ranges = cut(len(document.ids), self.window_size(frame), self.overlap)
        windows = [Window(frame, document, tokens) for tokens in ranges]
        return [window for window in windows if window.characters[0] < window.characters[1]]

    def frames(self, examples: Sequence[Example]) -> list[Frame]:
        """Each example's question among the special tokens that the tokenizer puts around a pair."""
        probe = encode_as_usual(self.tokenizer, "a", "a")
        ids, owners = probe["input_ids"], probe.sequence_ids()
        first, second = ([index for index, owner in enumerate(owners) if owner == text] for text in (0, 1))
        opening, middle, closing = ids[: first[0]], ids[first[-1] + 1 : second[0]], ids[second[-1] + 1 :]
        questions = self.question_ids(examples, fixed_tokens=owners.count(None))
        if self.tokenizer.padding_side == "left":  # Such models, XLNet among them, learn with the passage first.
            return [Frame(opening, middle + question + closing) for question in questions]
        return [Frame(opening + question + middle, closing) for question in questions]

    def question_ids(self, examples: Sequence[Example], fixed_tokens: int) -> list[list[int]]:
        limit = self.question_limit(fixed_tokens)
        return [encoding.ids[-limit:] for encoding in encode(self.tokenizer, [*map(self.question_text, examples)])]

    def question_limit(self, fixed_tokens: int) -> int:
        # A question takes at most half of what the overlap leaves, so that windows always advance briskly.
        limit = min(self.max_question_len, (self.max_seq_len - fixed_tokens - self.overlap) // 2)
        if limit < 1:
            raise ValueError(
                f"max_seq_len={self.max_seq_len} and doc_stride={self.overlap} leave no room for a question. "
                "Raise max_seq_len or lower doc_stride."
            )
        return limit

    def question_text(self, example: Example) -> str:
        turns = "".join(f"Q: {question} A: {answer or 'unknown'} " for question, answer in self.history(example))
        return f"{turns}Q: {example['question'].strip()}" if turns else example["question"].strip()

    def history(self, example: Example) -> Sequence[Sequence[str]]:
        return (example.get("history") or [])[-self.history_turns :] if self.history_turns else []

    def framed_documents(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Frame, Document]]:
        documents = tokenize_documents(self.tokenizer, (example["context"] for example in examples))
        return zip(examples, self.frames(examples), (documents[each["context"]] for each in examples), strict=True)


def first_position(embeddings: torch.nn.Module | None) -> int:
    """RoBERTa and its kin count positions from after their padding index."""
    return 0 if (padding := getattr(embeddings, "padding_idx", None)) is None else padding + 1
