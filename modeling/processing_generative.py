"""What the processors of generating readers share: which windows teach what, and answers as tokens."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from transformers import PreTrainedModel

from .examples import Example
from .generation import generate_texts
from .labels import (
    NO_ANSWER_WORD,
    Span,
    best_f1_span,
    exact_span,
    find_words,
    is_unanswerable,
    kind_of,
    rationale_of,
    target_of,
)
from .processing_reader import IGNORED, Batch, Feature
from .processing_writer import Beams, WriterProcessor
from .windows import Document, Frame, Window, cut, encode, pad

_SEARCH_STEP = 128


@dataclass(eq=False, repr=False)
class GenerativeProcessor(WriterProcessor):
    training_seq_len: int | None = None
    """A shorter window to train on where the evidence's place is known. It saves time on a CPU."""
    negative_windows: float = 0.25
    """The chance that a window far from the evidence is trained on too, as having no answer."""

    def window_features(
        self,
        examples: Sequence[Example],
        targets: Sequence[Any],
        answering: Callable[[Window, Example, Any], Feature],
        silent: Callable[[Window], Feature],
    ) -> list[list[Feature]]:
        """For each example, what `answering` makes of the window with its target, and `silent` of those without."""
        features = []
        for (example, frame, document), target in zip(self.framed_documents(examples), targets, strict=True):
            positive, negatives = self.training_windows(example, frame, document)
            features.append(([answering(positive, example, target)] if positive else []) + [*map(silent, negatives)])
        return features

    def training_windows(
        self, example: Example, frame: Frame, document: Document
    ) -> tuple[Window | None, list[Window]]:
        """The window that should give the example's answer, and some that should give none."""
        length, size = len(document.ids), self.max_seq_len - frame.length
        if not length:
            return None, []
        if length <= size and not self.training_seq_len:
            return Window(frame, document, range(length)), []
        is_placed = rationale_of(example) or is_unanswerable(example) or example["answers"][0].get("start") is not None
        short = size
        if self.training_seq_len and is_placed:
            short = min(size, max(self.training_seq_len - frame.length, size // 8, 1))
        places = [place for place in (rationale_of(example), self.answer_span(example)) if place]
        evidence = document.tokens_of(min(places)[0], max(end for _, end in places)) if places else range(0)
        if len(evidence) > short:
            evidence = document.tokens_of(*places[-1])[:size]
        if not evidence:
            return self.window_by_overlap(frame, document, example, short), []
        # The evidence falls anywhere in its window, or the model would learn to look in the middle.
        chance, width = (
            random.Random(example["question"] + example["context"][:200]),
            min(max(short, len(evidence)), length),
        )
        start = chance.randint(max(0, evidence.stop - width), min(evidence.start, length - width))
        negatives = [
            window
            for window in (Window(frame, document, tokens) for tokens in cut(length, short, 0))
            if (window.tokens.stop <= evidence.start or evidence.stop <= window.tokens.start)
            and chance.random() < self.negative_windows
            and not find_words(document.text, target_of(example).rstrip("."), window.characters)
        ]
        return Window(frame, document, range(start, start + width)), negatives

    def answer_span(self, example: Example) -> Span | None:
        """Where the answer's words are: exactly, or as nearly as F1 can tell, within the rationale if possible."""
        answer, context = target_of(example), example["context"]
        if is_unanswerable(example) or kind_of(answer) in ("yes", "no"):
            return None
        exact, rationale = exact_span(example), rationale_of(example)
        if exact and (not rationale or (exact[0] < rationale[1] and rationale[0] < exact[1])):
            return exact
        # With a rationale, words far from it are likelier a coincidence than the answer, unless they are all of it.
        return best_f1_span(context, answer, rationale or (0, len(context))) or exact

    def window_by_overlap(self, frame: Frame, document: Document, example: Example, size: int) -> Window:
        """The first window with the most tokens of the previous answer and the question. It never sees the answer."""
        previous = [answer for _, answer in (example.get("history") or [])[-1:]]
        cue = encode(self.tokenizer, [" " + " ".join([*previous, example["question"]])])[0].ids
        words = [token for token in cue if any(char.isalnum() for char in self.tokenizer.decode([token]))]
        hits = np.append(0, np.isin(document.ids, words).cumsum())
        size = min(size, len(document.ids))
        starts = np.append(np.arange(0, len(document.ids) - size, min(_SEARCH_STEP, size)), len(document.ids) - size)
        start = int(starts[(hits[starts + size] - hits[starts]).argmax()])
        return Window(frame, document, range(start, start + size))

    def generate_questions(self, model: PreTrainedModel, features: Sequence[Feature]) -> list[Beams]:
        inputs: dict[str, Any] = {**self.inputs(model, features), "max_new_tokens": self.max_written_len}
        return generate_texts(model, self.tokenizer, self.num_beams, per_token=True, **inputs)

    def target_texts(self, examples: Sequence[Example]) -> list[str]:
        return [target_of(example).strip() or NO_ANSWER_WORD for example in examples]

    def collate(self, features: Sequence[Feature]) -> Batch:
        batch = super().collate(features)
        if "labels" in features[0]:
            batch["labels"] = pad([feature["labels"] for feature in features], IGNORED)
        return batch

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        return {"generation": int((batch["labels"] != IGNORED).sum())}
