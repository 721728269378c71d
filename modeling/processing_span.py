"""The processor for any stock `AutoModelForQuestionAnswering`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from transformers import PreTrainedModel

from .examples import Example
from .processing_reader import Batch, Feature, ReaderProcessor
from .readings import WindowReading
from .spans import Pointer, labelled_ranges, read_spans
from .windows import Document, Frame, Window, encode_as_usual


@dataclass(eq=False, repr=False)
class SpanProcessor(ReaderProcessor):
    align_to_words: bool = True
    """Whether an answer takes in the rest of a word that the model's span cuts."""

    cpu_batch_tokens = 1024
    has_pointer = True

    def featurize(self, examples: Sequence[Example]) -> list[list[Feature]]:
        return [self._features(*each) for each in self.framed_documents(examples)]

    def _features(self, example: Example, frame: Frame, document: Document) -> list[Feature]:
        features = []
        for tokens, answer in labelled_ranges(example, document, self.window_size(frame), self.overlap):
            window = Window(frame, document, tokens)
            pointer = Pointer(tokens, window.passage.start, self._null_position(window))
            start, end = (window.position(answer[0]), window.position(answer[-1])) if answer else [pointer.null] * 2
            features.append(window.feature(start_positions=start, end_positions=end, pointer=pointer))
        return features

    def collate(self, features: Sequence[Feature]) -> Batch:
        batch = super().collate(features)
        if "token_type_ids" in self.tokenizer.model_input_names:
            batch["token_type_ids"] = self._token_types(features, batch["input_ids"].shape)
        for name in features[0].keys() & {"start_positions", "end_positions"}:
            batch[name] = torch.tensor([feature[name] for feature in features])
        return batch

    def _token_types(self, features: Sequence[Feature], shape: torch.Size) -> torch.Tensor:
        probe = encode_as_usual(self.tokenizer, "a", "a", return_token_type_ids=True)
        types, owners = probe["token_type_ids"], probe.sequence_ids()
        middle_length = owners.index(1) - owners.index(0) - owners.count(0)
        batch = torch.full(shape, types[owners.index(0)])
        for row, feature in zip(batch, features, strict=True):
            passage, length = feature["passage"], feature["length"]
            second = passage.stop + middle_length if self.tokenizer.padding_side == "left" else passage.start
            row[second:length] = types[owners.index(1)]
            row[0], row[length - 1] = types[0], types[-1]
        return batch

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        return {"span": len(batch["input_ids"])}

    def losses(self, output: Any, batch: Batch) -> dict[str, torch.Tensor]:
        # The stock loss lets padding into its softmax, so it would depend on what shares the batch.
        logits = torch.stack([output["start_logits"], output["end_logits"]], -1).float()
        logits = logits.masked_fill(batch["attention_mask"][..., None] == 0, -torch.inf)
        positions = torch.stack([batch["start_positions"], batch["end_positions"]], -1)
        return {"span": torch.nn.functional.cross_entropy(logits, positions)}

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        output = model(**self.inputs(model, map(Window.feature, windows)))
        starts, ends = output.start_logits.float().cpu().numpy(), output.end_logits.float().cpu().numpy()
        return [
            read_spans(window, start, end, self._null_position(window), self.max_answer_len, self.align_to_words)
            for window, start, end in zip(windows, starts, ends, strict=True)
        ]

    def _null_position(self, window: Window) -> int:
        """The position that stands for no answer: `[CLS]`, which comes first, or last in XLNet."""
        return window.length - 1 if window.frame.after[-1:] == self._closing_cls else 0

    @cached_property
    def _closing_cls(self) -> list[int | None]:
        return [self.tokenizer.cls_token_id]
