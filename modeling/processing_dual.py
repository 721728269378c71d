"""The dual model's sentences: the one that answers, sampled negatives, and the best as an answer."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
import torch
from transformers import PreTrainedModel

from .examples import Example
from .labels import Span, best_sentence, exact_span, is_unanswerable, target_of
from .processing_copying import CopyingProcessor
from .processing_reader import Batch, Feature
from .processing_words import word_batch
from .processing_writer import Topic
from .readings import Candidate, WindowReading
from .windows import Document, Frame, Window, cut
from .words import STEM, traits_of

_COUNTED_AT_ONCE = 1000
_STEM_COUNTS: WeakKeyDictionary[Document, Counter[int]] = WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class DualQAQGProcessor(CopyingProcessor):
    mode: Literal["both"] = "both"
    negatives: int = 4
    """Wrong sentences for each question in training."""
    negatives_from: Literal["other", "same"] = "other"
    """Which passages they come from. The question's own give harder ones, and others' fill up what is missing."""

    @classmethod
    def start(  # type: ignore[override]
        cls, model_class: Any, examples: Iterable[Example], model: str | None, **settings: Any
    ) -> tuple[Any, Self]:
        examples = list(examples)
        network, processor = super().start(model_class, examples, model, **settings)
        questions, answers = [], []
        for first in range(0, len(examples), _COUNTED_AT_ONCE):
            if features := [
                each[0] for each in processor.featurize(examples[first : first + _COUNTED_AT_ONCE]) if each
            ]:
                questions.append(word_batch("input", [feature["target"] for feature in features])["input_ids"])
                answers.append(word_batch("input", [feature["window"] for feature in features])["input_ids"])
        network.config.question_bigrams = network.question_model.fit(questions)
        network.config.answer_bigrams = network.answer_model.fit(answers)
        return network, processor

    @property
    def tasks(self) -> tuple[str, ...]:
        return "sentences", "questions"

    def windows(self, frame: Frame, document: Document, example: Example) -> list[Window]:
        size = self.window_size(frame)
        return [
            Window(frame, document, sentence[part.start : part.stop])
            for sentence in document.sentences
            for part in cut(len(sentence), size, self.overlap)
        ]

    def topic(self, document: Document, span: Span) -> Topic | None:
        """The generator sees the answer's sentence alone."""
        if not (topic := super().topic(document, span)):
            return None
        first, last = (
            document.sentences[bisect_right(document.sentences, token, key=lambda sentence: sentence.start) - 1]
            for token in (topic.tokens[0], topic.tokens[-1])
        )
        tokens = range(max(first.start, topic.window.tokens.start), min(last.stop, topic.window.tokens.stop))
        return topic._replace(window=topic.window._replace(tokens=tokens))

    def featurize(self, examples: Sequence[Example]) -> list[list[Feature]]:
        targets = self.targets([example["question"] for example in examples], self.max_written_len)
        features: list[list[Feature]] = []
        everywhere: dict[Document, list[Window]] = {}
        for (example, frame, document), target in zip(self.framed_documents(examples), targets, strict=True):
            if document not in everywhere:
                shortened = (tokens[: self.asking_seq_len] for tokens in document.sentences)
                everywhere[document] = [Window(Frame([], []), document, tokens) for tokens in shortened]
            exact, places = _answer_places(example)
            topic = self.topic(document, exact or places[0]) if places else None
            if not topic:
                features.append([])
                continue
            right = [document.tokens_of(*place) for place in places]
            wrong = [
                each
                for each in everywhere[document]
                if not any(tokens.start < each.tokens.stop and each.tokens.start < tokens.stop for tokens in right)
            ]
            labels = {"answer": topic.tokens if exact else None, "target": target, "wrong": wrong}
            features.append([self.feature(topic.window._replace(frame=frame), **labels)])
        pool = [sentence for sentences in everywhere.values() for sentence in sentences]
        return [[feature | {"pool": pool} for feature in each] for each in features]

    def collate(self, features: Sequence[Feature]) -> Batch:
        batch = super().collate(features)
        if features[0]["window"].frame.question:
            batch |= word_batch("question", [feature["window"].frame.question for feature in features])
            counts = [
                [_stem_counts(feature["window"].document)[stem] for stem in stems]
                for feature, stems in zip(features, batch["question_traits"][..., STEM].tolist(), strict=True)
            ]
            batch["question_counts"] = torch.tensor(counts)
        if "pool" in features[0]:
            negatives = word_batch("negative", [each for feature in features for each in self._negatives(feature)])
            batch |= {name: tensor.unflatten(0, (len(features), -1)) for name, tensor in negatives.items()}
        return batch

    def _negatives(self, feature: Feature) -> list[Window | None]:
        chance, pool, wrong = np.random.default_rng(feature.get("seed", 0)), feature["pool"], feature["wrong"]
        drawn = (pool[index] for index in chance.integers(len(pool), size=20 * self.negatives))
        others = [each for each in drawn if each.document is not feature["window"].document]
        own = [wrong[index] for index in chance.permutation(len(wrong))[: self.negatives]]
        negatives = own + others if self.negatives_from == "same" else others + own
        return (negatives + [None] * self.negatives)[: self.negatives]

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        return dict.fromkeys(("ranking", "generation", "ranker_duality", "generator_duality"), len(batch["input_ids"]))

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        scores = model(**self.inputs(model, map(self.feature, windows))).logits[:, 0].tolist()
        return [
            WindowReading(
                [Candidate(1.0, each.document.text[slice(*each.characters)], *each.characters, "span")], 0, score
            )
            for each, score in zip(windows, scores, strict=True)
        ]


def _stem_counts(document: Document) -> Counter[int]:
    """In how many of the document's sentences each stem is."""
    if document not in _STEM_COUNTS:
        sentences = (Window(Frame([], []), document, tokens).words for tokens in document.sentences)
        _STEM_COUNTS[document] = Counter(
            stem for words in sentences for stem in {traits_of(word)[STEM] for word in words}
        )
    return _STEM_COUNTS[document]


def _answer_places(example: Example) -> tuple[Span | None, list[Span]]:
    """The first answer's exact place if it has one, and every place that must not serve as a negative."""
    if is_unanswerable(example):
        return None, []
    relevant = [(each["start"], each["end"]) for each in example.get("passages") or [] if each["relevant"]]
    within = relevant[0] if relevant else (0, len(example["context"]))
    exact, *others = (exact_span({**example, "answers": [answer]}, within) for answer in example["answers"])
    first = exact or best_sentence(example["context"], f"{example['question']} {target_of(example)}", within)
    return exact, [first, *relevant, *filter(None, others)]
