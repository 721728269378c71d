"""The multi-task reader's preprocessing and decoding."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from transformers import AutoTokenizer, DynamicCache, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import logging

from .examples import Example
from .generation import generate_texts, interpret
from .labels import (
    KINDS,
    NO_ANSWER_WORD,
    Span,
    best_f1_span,
    best_sentence,
    exact_span,
    is_unanswerable,
    kind_of,
    rationale_of,
    target_of,
)
from .processing_generative import GenerativeProcessor
from .processing_reader import IGNORED, Batch, Feature
from .processing_writer import Topic
from .readings import Candidate, WindowReading
from .spans import read_spans
from .windows import Document, Frame, Window, encode, holds, pad

logger = logging.get_logger(__name__)

_ANSWER_CUE_LENGTH = 24


@dataclass(eq=False, repr=False)
class MultiTaskGenerativeQAProcessor(GenerativeProcessor):
    max_seq_len: int = 470
    max_question_len: int = 60
    max_answer_len: int = 42
    decoding: Literal["guided", "generate"] = "guided"
    """`guided` lets the span and type heads answer where they can. `generate` is the paper's: the generator alone."""
    window: Literal["all", "overlap"] = "all"
    """`overlap` is the paper's: read only the window that shares most words with the question."""
    span_labels: Literal["evidence", "exact", "best_f1"] = "evidence"
    """`exact` and `best_f1` are the paper's. `evidence` is the best F1, and the rationale for yes and no."""

    padding_side: ClassVar[str] = "left"

    @classmethod
    def start(
        cls,
        model_class: Any,
        examples: Iterable[Example],
        model: str | None,
        lm_head_from: str | None = None,
        **settings: Any,
    ) -> tuple[Any, Self]:
        if not model:
            raise ValueError("Name the encoder to start from with the setting `model`.")
        return model_class.from_encoder(model, lm_head_from, **settings), cls(
            AutoTokenizer.from_pretrained(model, trust_remote_code=False)
        )

    @property
    def reserved_positions(self) -> int:
        return max(self.max_answer_len, self.max_written_len * (self.mode != "answer"))

    def windows(self, frame: Frame, document: Document, example: Example) -> list[Window]:
        windows = super().windows(frame, document, example)
        if self.window == "overlap" and len(windows) > 1:
            logger.warning_once('With window="overlap", one window of a long text is read. window="all" reads it all.')
            return [self.window_by_overlap(frame, document, example, self.max_seq_len - frame.length)]
        return windows

    def training_windows(
        self, example: Example, frame: Frame, document: Document
    ) -> tuple[Window | None, list[Window]]:
        if self.window == "overlap":
            return next(iter(self.windows(frame, document, example)), None), []
        return super().training_windows(example, frame, document)

    def answering_features(self, examples: Sequence[Example]) -> list[list[Feature]]:
        nothing, *targets = self._labels([NO_ANSWER_WORD, *self.target_texts(examples)], self.max_answer_len)
        none = {"labels": nothing, "type_labels": KINDS.index("none"), "start_positions": 0, "end_positions": 0}
        return self.window_features(
            examples,
            targets,
            lambda window, example, target: window.feature(labels=target, **self._head_labels(example, window)),
            lambda window: window.feature(**none),
        )

    def asking_features(self, topics: Sequence[Topic], questions: Sequence[str] | None = None) -> list[Feature]:
        # The answer stands where a question would. The separators around it in the passage tell the model to ask.
        answers = [{"question": topic.window.document.text[slice(*topic.span)]} for topic in topics]
        frames = self.configured(max_question_len=min(self.max_question_len, _ANSWER_CUE_LENGTH)).frames(answers)
        mark = [self.tokenizer.sep_token_id]
        features = [topic.marked(frame, mark) for topic, frame in zip(topics, frames, strict=True)]
        for feature, labels in zip(features, self._labels(questions or [], self.max_written_len), strict=False):
            feature.update(labels=labels, type_labels=IGNORED, start_positions=IGNORED, end_positions=IGNORED)
        return features

    def _labels(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        # The space gives the first word the pieces that it has inside a passage.
        encodings = encode(self.tokenizer, [f" {text}" for text in texts])
        return [[*each.ids[: limit - 1], self.tokenizer.sep_token_id] for each in encodings]

    def _head_labels(self, example: Example, window: Window) -> dict[str, int]:
        kind = kind_of(target_of(example))
        if kind == "none" and not is_unanswerable(example):
            kind = "generated"
        span = self._span_label(example, kind, window)
        tokens = window.document.tokens_of(*span) if span else None
        if tokens and holds(window.tokens, tokens):
            start, end = window.position(tokens[0]), window.position(tokens[-1])
        else:
            # A yes or no has evidence somewhere, so "no span" would be a wrong label.
            start = end = IGNORED if self.span_labels == "evidence" and kind in ("yes", "no") else 0
        return {"type_labels": KINDS.index(kind), "start_positions": start, "end_positions": end}

    def _span_label(self, example: Example, kind: str, window: Window) -> Span | None:
        if kind != "generated":
            return rationale_of(example) if self.span_labels == "evidence" and kind != "none" else None
        if self.span_labels == "best_f1":
            return best_f1_span(example["context"], target_of(example), window.characters)
        return exact_span(example, window.characters) if self.span_labels == "exact" else self.answer_span(example)

    def collate(self, features: Sequence[Feature]) -> Batch:
        batch = super().collate(features)
        padding = torch.tensor([batch["input_ids"].shape[1] - feature["length"] for feature in features])
        batch["passage_mask"] = torch.zeros_like(batch["attention_mask"])
        for row, skipped, feature in zip(batch["passage_mask"], padding, features, strict=True):
            row[skipped:][feature["passage"]] = 1
        if "labels" in batch:
            batch["pseudo_ids"] = pad([self._pseudo_ids(feature) for feature in features], self.tokenizer.pad_token_id)
            batch["type_labels"] = torch.tensor([feature["type_labels"] for feature in features])
            for name in ("start_positions", "end_positions"):
                positions = torch.tensor([feature[name] for feature in features])
                batch[name] = torch.where(positions == IGNORED, IGNORED, positions + padding)
        return batch

    def _pseudo_ids(self, feature: Feature) -> np.ndarray:
        """The mask token for 80 % of the answer's tokens, a random token for 10 %, and the token itself for 10 %."""
        labels, chance = feature["labels"], np.random.default_rng(feature.get("seed", 0))
        draws, noise = chance.random(len(labels)), chance.integers(self.tokenizer.vocab_size, size=len(labels))
        return np.select([draws < 0.8, draws < 0.9], [self.tokenizer.mask_token_id, noise], labels)

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        spans, types = (int((batch[name] != IGNORED).sum()) for name in ("start_positions", "type_labels"))
        return super().loss_counts(batch) | {"extraction": spans, "type": types}

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        inputs = self.inputs(model, map(Window.feature, windows))
        output = model(**inputs, cache=DynamicCache())
        spans = [self._spans(output, row, window) for row, window in enumerate(windows)]
        guided = self.decoding == "guided" and output.type_logits is not None
        types = output.type_logits.softmax(-1).tolist() if guided else [[0.0, 0.0, 0.0, 1.0]] * len(windows)
        drafts = [_Draft(*each, guided) for each in zip(windows, examples, spans, types, strict=True)]
        if rows := [row for row, draft in enumerate(drafts) if draft.needs_generator]:
            output.cache.batch_select_indices(torch.tensor(rows, device=model.device))
            sources: dict[str, Any] = {name: tensor[rows] for name, tensor in inputs.items()}
            answers = generate_texts(
                model, self.tokenizer, self.num_beams, **sources, cache=output.cache, max_new_tokens=self.max_answer_len
            )
            for row, beams in zip(rows, answers, strict=True):
                drafts[row].add_generated(beams, self.tokenizer)
        return [draft.reading() for draft in drafts]

    def _spans(self, output: Any, row: int, window: Window) -> WindowReading | None:
        if output.start_logits is None:
            return None
        starts, ends = (
            logits[row, -window.length :].cpu().numpy() for logits in (output.start_logits, output.end_logits)
        )
        return read_spans(window, starts, ends, 0, self.max_answer_len)


class _Draft:
    """One window's answers: what the heads give, and the share of probability that they leave to the generator."""

    def __init__(
        self, window: Window, example: Example, spans: WindowReading | None, types: list[float], guided: bool
    ) -> None:
        self.window, self.question, self.spans = window, example["question"], spans
        yes, no, self.no_answer, self.unclaimed = types
        self.candidates = []
        if guided:
            evidence = self._evidence("")
            self.candidates += [Candidate(yes, "yes", *evidence, "yes"), Candidate(no, "no", *evidence, "no")]
        if guided and spans:
            self.candidates += [
                span._replace(probability=self.unclaimed * span.probability) for span in spans.candidates
            ]
            self.unclaimed *= spans.no_answer

    @property
    def needs_generator(self) -> bool:
        return self.unclaimed > max((candidate.probability for candidate in self.candidates), default=0)

    def add_generated(self, beams: list[tuple[str, float]], tokenizer: PreTrainedTokenizerBase) -> None:
        for text, probability in beams:
            answer, kind, place = interpret(text, self.window, tokenizer, near=self._evidence(text)[0])
            if kind == "none":
                self.no_answer += self.unclaimed * probability
            else:
                self.candidates.append(
                    Candidate(self.unclaimed * probability, answer, *(place or self._evidence(text)), kind)
                )

    def reading(self) -> WindowReading:
        if not self.candidates:  # The generator gave no answer, and a caller may forbid abstaining.
            start, end = self._evidence("")
            self.candidates.append(Candidate(0.0, self.window.document.text[start:end], start, end, "span"))
        best = max(candidate.probability for candidate in self.candidates)
        return WindowReading(
            self.candidates, self.no_answer, self.spans.log_weight if self.spans else math.log(best + 1e-30)
        )

    def _evidence(self, answer: str) -> Span:
        if self.spans and self.spans.candidates:
            return self.spans.candidates[0].start, self.spans.candidates[0].end
        return best_sentence(self.window.document.text, f"{self.question} {answer}", self.window.characters)
