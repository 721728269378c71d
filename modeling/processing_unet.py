"""U-Net's features and decoding."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel

from .examples import Example
from .frozen_encoder import piece_batch
from .labels import exact_span, is_unanswerable
from .linguistics import annotate
from .loading import quiet_loading
from .processing_reader import Batch, Feature
from .processing_words import WordProcessor, pad_like
from .readings import WindowReading
from .spans import Pointer, labelled_ranges, read_spans
from .windows import Document, Frame, Window, holds
from .words import STEM

# The logits are laid out as the node, then the passage.
_AFTER_NODE = Frame([0], [])
_FEWEST_ONE_SIDED = 3


@dataclass(eq=False, repr=False)
class UNetProcessor(WordProcessor):
    max_seq_len: int = 450
    max_question_len: int = 50
    spacy_model: str | None = None
    """The spaCy pipeline that gives parts of speech, entity types and lemmas."""
    verify_one_sided: bool = True
    """Whether a passage with several questions, all answerable, teaches when to abstain as well as where to point."""
    frozen_pieces: str | None = None
    """The frozen encoder's tokenizer, as JSON."""

    has_pointer = True

    @classmethod
    def start(  # type: ignore[override]
        cls,
        model_class: Any,
        examples: Iterable[Example],
        model: str | None,
        frozen_encoder: str | None = None,
        frozen_layers: int | None = None,
        spacy_model: str | None = None,
        **settings: Any,
    ) -> tuple[Any, Self]:
        """`frozen_encoder` gives contextual vectors from its lowest `frozen_layers`, and by default `vectors` too."""
        pieces = None
        if frozen_encoder:
            layers = {"num_hidden_layers": frozen_layers} if frozen_layers else {}
            with quiet_loading():
                encoder, report = AutoModel.from_pretrained(
                    frozen_encoder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **layers
                )
            if encoder.config.is_encoder_decoder or any("pooler" not in key for key in report["missing_keys"]):
                raise ValueError(f"{frozen_encoder} is not a whole encoder, or has fewer layers than frozen_layers.")
            pieces = AutoTokenizer.from_pretrained(frozen_encoder, trust_remote_code=False).backend_tokenizer.to_str()
            settings = {"vectors": frozen_encoder, "frozen_config": encoder.config} | settings
        settings["has_tags"] = bool(spacy_model)
        network, processor = super().start(model_class, examples, model, **settings)
        if frozen_encoder:
            network.frozen.encoder.load_state_dict(encoder.state_dict(), strict=False)  # It has no pooler.
        return network, processor.configured(spacy_model=spacy_model, frozen_pieces=pieces)

    def window_size(self, frame: Frame) -> int:
        # The same for every question, so that a passage's windows are annotated and encoded once.
        return self.max_seq_len - self.question_limit(0)

    def feature(self, window: Window, **labels: Any) -> Feature:
        if self.spacy_model and (question := window.frame.question):
            for name, side in (("input", window), ("question", question)):
                labels[f"{name}_annotation"] = annotate(self.spacy_model, tuple(side.words))
        return super().feature(window, **labels)

    def featurize(self, examples: Sequence[Example]) -> list[list[Feature]]:
        counts = Counter(example["context"] for example in examples)
        mixed = {example["context"] for example in examples if is_unanswerable(example)}
        verified = {
            text: self.verify_one_sided or text in mixed or count < _FEWEST_ONE_SIDED for text, count in counts.items()
        }
        return [self._features(*each, verified[each[0]["context"]]) for each in self.framed_documents(examples)]

    def _features(self, example: Example, frame: Frame, document: Document, verified: bool) -> list[Feature]:
        guesses = example.get("plausible_answers")
        span = exact_span({**example, "answers": guesses}) if guesses else None
        plausible = document.tokens_of(*span) if span else None
        return [
            self.feature(
                Window(frame, document, tokens),
                labels=_ends(answer, tokens),
                plausible_labels=_ends(plausible, tokens),
                verified=verified or not (answer and holds(tokens, answer)),
                pointer=Pointer(tokens, 1, 0),
            )
            for tokens, answer in labelled_ranges(example, document, self.window_size(frame), self.overlap)
        ]

    def collate(self, features: Sequence[Feature]) -> Batch:
        batch, windows = super().collate(features), [feature["window"] for feature in features]
        for name, sides in (("input", windows), ("question", [window.frame.question for window in windows])):
            if self.frozen_pieces:
                batch[f"{name}_pieces"] = piece_batch(self.frozen_pieces, sides)
            if self.spacy_model:
                tags, lemmas, _ = zip(*(feature[f"{name}_annotation"] for feature in features), strict=True)
                batch[f"{name}_tags"] = pad_like(tags, batch[f"{name}_ids"])
                batch[f"{name}_traits"][..., STEM] = pad_like(lemmas, batch[f"{name}_ids"])
        for name in features[0].keys() & {"labels", "plausible_labels", "verified"}:
            batch[name] = torch.tensor([feature[name] for feature in features])
        return batch

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        rows = len(batch["input_ids"])
        return {"answer": rows, "no_answer": rows, "verifier": int(batch["verified"].sum())}

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        output = model(**self.inputs(model, map(self.feature, windows)))
        starts, ends = output.start_logits.cpu().numpy(), output.end_logits.cpu().numpy()
        verdicts = output.answerable_logits
        if verdicts is not None:  # The verifier decides whether there is an answer, and the pointer only where.
            starts[:, 0] = -1e30
        readings = [
            read_spans(window._replace(frame=_AFTER_NODE), start, end, 0, self.max_answer_len)
            for window, start, end in zip(windows, starts, ends, strict=True)
        ]
        return readings if verdicts is None else [*map(_verified, readings, verdicts.sigmoid().tolist())]


def _ends(answer: range | None, window: range) -> tuple[int, int]:
    if not answer or not holds(window, answer):
        return 0, 0
    return answer.start - window.start + 1, answer.stop - window.start


def _verified(reading: WindowReading, answerable: float) -> WindowReading:
    candidates = [each._replace(probability=answerable * each.probability) for each in reading.candidates]
    return WindowReading(candidates, 1 - answerable, reading.log_weight)
