"""SynNet's tags: from a passage's answers in training, and to proposed answers in use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from transformers import PreTrainedModel

from .examples import Example
from .labels import Span
from .linguistics import annotate
from .modeling_synnet import TAGS
from .processing_copying import CopyingProcessor
from .processing_reader import IGNORED, Batch, Feature
from .processing_words import pad_like
from .proposals import FUNCTION_WORDS, apart, stretches
from .questions import asked_span
from .windows import Document, Frame, Window, cut, tokenize_documents

_START, _MID, _END, _NONE = range(len(TAGS))
_LONGEST_PROPOSAL = 10
_SPANS_CONSIDERED = 50


@dataclass(eq=False, repr=False)
class SynNetProcessor(CopyingProcessor):
    mode: Literal["ask"] = "ask"
    spacy_model: str | None = None
    """A spaCy pipeline whose named entities the tagger also learns as answers."""

    def featurize(self, examples: Sequence[Example]) -> list[list[Feature]]:
        """The first example of each passage also gets the tagger's features, for all of the passage's answers."""
        features = super().featurize(examples)
        passages: dict[str, list[int]] = {}
        for row, example in enumerate(examples):
            if features[row]:
                passages.setdefault(example["context"], []).append(row)
        for text, document in tokenize_documents(self.tokenizer, passages).items():
            answers = [document.tokens_of(*span) for row in passages[text] if (span := asked_span(examples[row]))]
            features[passages[text][0]] += self._tagging_features(document, answers)
        return features

    def _tagging_features(self, document: Document, answers: list[range]) -> list[Feature]:
        windows, tags = self._tagged_windows(document), np.full(len(document.ids), _NONE, np.int8)
        for window in windows if self.spacy_model else ():
            entities = annotate(self.spacy_model, tuple(window.words)).entities
            answers = answers + [window.tokens[each.start : each.stop] for each in entities]
        for answer in answers:
            if (tags[answer] == _NONE).all():
                tags[answer], tags[answer[-1]], tags[answer[0]] = _MID, _END, _START
        return [self.feature(window, target=None, tags=tags[window.tokens]) for window in windows]

    def _tagged_windows(self, document: Document) -> list[Window]:
        return [
            Window(Frame([], []), document, each) for each in cut(len(document.ids), self.max_seq_len, self.overlap)
        ]

    def collate(self, features: Sequence[Feature]) -> Batch:
        batch = super().collate(features)
        if "labels" in batch:
            batch["tag_labels"] = pad_like([each.get("tags", []) for each in features], batch["input_ids"], IGNORED)
        return batch

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        tagged, written = (int((batch[name] != IGNORED).sum()) for name in ("tag_labels", "labels"))
        return {"tagging": tagged, "generation": written}

    def propose(self, model: PreTrainedModel, documents: Sequence[Document]) -> list[list[Span]]:
        def tag(windows: list[Window]) -> Any:
            return model(**self.inputs(model, map(self.feature, windows))).logits.softmax(-1).cpu().numpy()

        windows = [window for document in documents for window in self._tagged_windows(document)]
        tags = {document: np.zeros((len(document.ids), len(TAGS))) for document in documents}
        for window, tagged in zip(
            windows, self.in_batches(model, windows, [each.length for each in windows], tag), strict=True
        ):
            # Where windows overlap, each word is taken from the one that it lies deeper in.
            skipped = self.overlap // 2 if window.tokens.start else 0
            tags[window.document][window.tokens[skipped:]] = tagged[skipped : len(window.tokens)]
        return [self._likeliest(document, tags[document]) for document in documents]

    def _likeliest(self, document: Document, tags: np.ndarray) -> list[Span]:
        """The likeliest spans of each sentence. A corpus marks so few that `none` is nearly always the best tag."""
        spans = []
        for sentence in stretches(document.text):
            tokens = document.tokens_of(*sentence)
            chances = span_probabilities(tags[tokens])
            best = np.argsort(-chances, None, "stable")[: min(_SPANS_CONSIDERED, np.count_nonzero(chances))]
            candidates = []
            for first, extra in zip(*np.unravel_index(best, chances.shape), strict=True):
                words = Window(Frame([], []), document, tokens[first : first + extra + 1])
                if _is_whole(words.words):
                    candidates.append(words.characters)
            spans += sorted(apart(candidates)[: self.answers_per_sentence])
        return spans


def span_probabilities(tags: np.ndarray) -> np.ndarray:
    """[first word, further words], taking the tags' probabilities as the marginals of a Markov chain."""
    padded = np.pad(tags, ((0, _LONGEST_PROPOSAL), (0, 0)))
    is_open, goes_on, closes = padded[:-1, _START] + padded[:-1, _MID], padded[1:, _MID], padded[1:, _END]
    total = np.maximum(is_open, goes_on + closes) + 1e-12
    goes_on, closes = goes_on / total, closes / total
    chances, reached = [tags[:, _START] * (1 - goes_on - closes)[: len(tags)]], tags[:, _START]
    for extra in range(_LONGEST_PROPOSAL - 1):
        chances.append(reached * closes[extra : extra + len(tags)])
        reached = reached * goes_on[extra : extra + len(tags)]
    return np.stack(chances, 1)


def _is_whole(words: list[str]) -> bool:
    """Whether a phrase neither hangs on a function word or a mark, nor leaves a bracket or a quotation open."""
    text, last = "".join(words), words[-1]
    is_closed = text.count("(") == text.count(")") and text.count('"') % 2 == 0
    has_edges = (words[0][0].isalnum() or words[0] in "$€£") and (last[0].isalnum() or last in "%)")
    return is_closed and has_edges and last.lower() not in FUNCTION_WORDS
