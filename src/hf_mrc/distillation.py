"""Teaching a span reader another reader's distributions. They pass as character spans, so tokenizers may differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from .features import TrainingFeatures, chunks_of
from .modeling.examples import Example
from .modeling.labels import exact_span, is_unanswerable
from .modeling.processing_reader import Batch, Feature, ReaderProcessor
from .modeling.spans import Pointer
from .modeling.windows import Document, tokenize_documents
from .pipelines import ANSWERING, QuestionAnsweringPipeline, load_pipeline

TARGETS = "teacher_targets"
_SPANS, _TEMPERATURE = 50, 2.0


@dataclass
class Teacher:
    reader: str | QuestionAnsweringPipeline
    weight: float

    def label(
        self, features: TrainingFeatures, student: ReaderProcessor, device: torch.device, shared: Callable
    ) -> None:
        """Add the targets to each feature. `shared(examples, work)` divides the reading among processes."""
        reader = self.reader
        if isinstance(reader, str):
            reader = load_pipeline(ANSWERING, reader, device=device)
        windows, counts = iter(features.features), iter(features.counts)
        with tqdm(desc="Teacher", total=len(features.counts), unit="question", mininterval=1) as bar:
            for chunk in chunks_of(features.corpus):
                owned = [(example, list(islice(windows, next(counts)))) for example in chunk]
                asked = [example for example, own in owned if own and not is_unanswerable(example)]
                opinions = dict(zip(map(id, asked), shared(asked, lambda own: _spans(reader, own, bar)), strict=True))
                documents = tokenize_documents(student.tokenizer, (example["context"] for example in chunk))
                for example, own in owned:
                    tokens = _in_tokens(opinions.get(id(example), []), documents[example["context"]])
                    for feature in own:
                        feature[TARGETS] = _targets(tokens, feature["pointer"])
            bar.update(bar.total - bar.n)


def _spans(reader: Any, examples: Sequence[Example], bar: tqdm) -> list[list[tuple[int, int, float]]]:
    questions = ({name: example.get(name) for name in ("question", "context", "history")} for example in examples)
    spans = []
    for example, results in zip(examples, reader(questions, top_k=_SPANS, handle_impossible_answer=False), strict=True):
        copied = [each for each in results if example["context"][each["start"] : each["end"]] == each["answer"] != ""]
        places = [(each["start"], each["end"], each["score"]) for each in copied if each["score"]]
        # A teacher that answers in its own words says nothing about spans, and the label stands.
        label = exact_span(example)
        spans.append(places or ([(*label, 1.0)] if label else []))
        bar.update()
    return spans


def _in_tokens(spans: list[tuple[int, int, float]], document: Document) -> np.ndarray:
    """Rows of first token, last token and softened probability."""
    places = [(document.tokens_of(start, end), score ** (1 / _TEMPERATURE)) for start, end, score in spans]
    rows = np.array([(tokens[0], tokens[-1], weight) for tokens, weight in places if tokens]).reshape(-1, 3)
    return rows / (1, 1, rows[:, 2].sum() or 1)


def _targets(spans: np.ndarray, pointer: Pointer) -> np.ndarray:
    """The same rows by their logits' positions. The first is no answer, which gets what lies outside the window."""
    held = spans[(spans[:, 0] >= pointer.tokens.start) & (spans[:, 1] < pointer.tokens.stop)]
    shift = pointer.first - pointer.tokens.start
    null = (pointer.null, pointer.null, max(1 - held[:, 2].sum(), 0))
    return np.vstack([null, held + np.array([shift, shift, 0])], dtype=np.float32)


def with_targets(collate: Callable[[Sequence[Feature]], Batch], features: Sequence[Feature]) -> Batch:
    batch = collate(features)
    if TARGETS in features[0]:
        rows = [torch.from_numpy(feature[TARGETS]) for feature in features]
        batch[TARGETS] = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return batch


def distillation_loss(output: Any, batch: Batch, abstains: bool) -> torch.Tensor:
    logits = torch.stack([output["start_logits"], output["end_logits"]], -1).float()
    if "attention_mask" in batch:
        logits = logits.masked_fill(batch["attention_mask"][..., None] == 0, -1e30)
    positions, weights = batch[TARGETS][..., :2].long(), batch[TARGETS][..., 2:]
    # A text's windows compete by their raw logits. Against a fixed logit for no answer, those become comparable.
    nulls = logits.gather(1, positions[:, :1])
    logits = logits.scatter(1, positions[:, :1], torch.where((nulls > -1e20) & abstains, nulls, 0))
    log_probabilities = (logits / _TEMPERATURE).log_softmax(1).gather(1, positions)
    return -_TEMPERATURE * (weights * log_probabilities).sum(1).mean()
