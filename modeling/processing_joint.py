"""The joint model's features for both directions, and its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from transformers import PreTrainedModel

from .examples import Example
from .generation import generated_reading
from .labels import is_unanswerable, target_of
from .processing_copying import CopyingProcessor
from .processing_generative import GenerativeProcessor
from .processing_reader import IGNORED, Batch, Feature
from .processing_words import word_batch
from .readings import WindowReading
from .windows import Window

_WORD_BYTES = 12


@dataclass(eq=False, repr=False)
class JointQAQGProcessor(CopyingProcessor, GenerativeProcessor):
    mode: Literal["answer", "ask", "both"] = "both"

    def answering_features(self, examples: Sequence[Example]) -> list[list[Feature]]:
        # No answer is the empty text.
        texts = ["" if is_unanswerable(example) else target_of(example) for example in examples]
        nothing, *targets = self.targets(["", *texts], self.max_answer_len)
        return self.window_features(
            examples,
            targets,
            lambda window, _, target: self.feature(window, target=target),
            lambda window: self.feature(window, target=nothing),
        )

    def collate(self, features: Sequence[Feature]) -> Batch:
        windows = [feature["window"] for feature in features]
        conditions = [
            window._replace(tokens=feature["answer"]) if "answer" in feature else window.frame.question
            for window, feature in zip(windows, features, strict=True)
        ]
        batch = super().collate(features) | word_batch("question", conditions)
        for name, texts in (("input", windows), ("question", conditions)):
            batch[f"{name}_characters"] = _characters(texts, batch[f"{name}_ids"].shape[1])
        return batch

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        words, asks = (batch["labels"] != IGNORED).sum(1), batch["answer_mask"].bool().any(1)
        return {"answering": int(words[~asks].sum()), "asking": int(words[asks].sum())}

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        answers, empty = self.generate(model, [*map(self.feature, windows)], asks=False)
        return [
            generated_reading(window, example["question"], [*beams, ("", no_answer)], self.tokenizer)
            for window, example, beams, no_answer in zip(windows, examples, answers, empty, strict=True)
        ]


def _characters(windows: Sequence[Window], width: int) -> torch.Tensor:
    """The first bytes of each word, which serve for any script."""
    spellings = np.zeros((len(windows), width), f"S{_WORD_BYTES}")
    for row, window in zip(spellings, windows, strict=True):
        row[: len(window.tokens)] = [word.encode() for word in window.words]
    return torch.from_numpy(spellings.view(np.uint8).reshape(len(windows), width, _WORD_BYTES))
