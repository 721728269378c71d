"""Cloze examples as the Attention-over-Attention reader's batches, and its attention as answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import torch
from transformers import PreTrainedModel

from .examples import Example, check_answerable
from .labels import target_of
from .processing_reader import DEFAULT_READER, Batch, Feature
from .processing_words import WordProcessor, pad_like
from .readings import Candidate, WindowReading
from .spans import SPANS_PER_WINDOW
from .windows import Window, centred
from .words import BLANK_WORD, ENTITY_MARKER, FIRST_SLOT, FIRST_WORD, FOLDED, SLOTS, fold


@dataclass(eq=False, repr=False)
class AoAProcessor(WordProcessor):
    max_seq_len: int = 2200
    max_question_len: int = 200
    hidden_words: float = 0.0
    """In training, the share of an example's words that are made unknown, so that their contexts must tell."""

    sample_question = "___ repairs the nets."
    cpu_batch_tokens = 32_768

    def check(self, example: Example, name: str) -> None:
        check_answerable(example, name)
        if len(BLANK_WORD.findall(example["question"])) != 1:
            raise ValueError(
                f"{name} needs one blank (___, XXXXX or @placeholder) in its question for this model to fill. "
                f"A reader such as {DEFAULT_READER} answers other questions."
            )
        options = example.get("options") or []
        if not isinstance(options, list | tuple) or not all(isinstance(each, str) and each.strip() for each in options):
            raise ValueError(f"{name} needs its options as a list of strings that are not empty.")

    def question_text(self, example: Example) -> str:
        return example["question"]

    def question_tokens(self, question: Window, limit: int) -> range:
        blank = BLANK_WORD.search(question.document.text)
        return centred(question.document.tokens_of(*blank.span()) if blank else range(0), len(question.tokens), limit)

    def featurize(self, examples: Sequence[Example]) -> list[list[Feature]]:
        features: list[list[Feature]] = []
        for example, frame, document in self.framed_documents(examples):
            has_one_blank = len(BLANK_WORD.findall(example["question"])) == 1
            windows = self.windows(frame, document, example) if has_one_blank else []
            places = ([*_Finder(window.words).find(target_of(example))] for window in windows)
            features.append(
                [self.feature(each, places=found) for each, found in zip(windows, places, strict=True) if found]
            )
        return features

    def collate(self, features: Sequence[Feature]) -> Batch:
        batch = super().collate(features)
        if "places" in features[0]:
            labels = [np.zeros(len(feature["window"].tokens)) for feature in features]
            for row, feature in enumerate(features):
                for place in feature["places"]:
                    labels[row][place] = len(place)
                self._disguise(batch, row, np.random.default_rng(feature.get("seed", 0)))
            batch["labels"] = pad_like(labels, batch["input_ids"])
        return batch

    def _disguise(self, batch: Batch, row: int, chance: np.random.Generator) -> None:
        """Shuffle CNN's entity markers, and hide some words: both alike in the document and the query."""
        markers, salt = self._entity_markers, chance.integers(2**20, 2**21)
        shuffled = chance.permutation(markers)
        for name in ("input", "question"):
            ids, keys = batch[f"{name}_ids"][row].numpy(), batch[f"{name}_traits"][row, :, FOLDED].numpy()
            is_marker = np.isin(ids, markers)
            ids[is_marker] = shuffled[markers.searchsorted(ids[is_marker])]
            draws = keys % salt
            hidden = ((ids >= FIRST_WORD) & (draws < self.hidden_words * salt)) | ((ids - FIRST_SLOT) // SLOTS == 0)
            ids[hidden] = FIRST_SLOT + draws[hidden] % SLOTS

    @cached_property
    def _entity_markers(self) -> np.ndarray:
        ids = [index for word, index in self.tokenizer.get_vocab().items() if ENTITY_MARKER.fullmatch(word)]
        return np.sort(np.array(ids, np.int64))

    def loss_counts(self, batch: Batch) -> dict[str, int]:
        return {"cloze": len(batch["input_ids"])}

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        output = model(**self.inputs(model, map(self.feature, windows)))
        attention = output.logits.cpu().to(torch.float64).exp().clamp(min=1e-300).numpy()
        return [*map(_reading, windows, examples, attention, output.log_weights.tolist())]


class _Finder:
    """Finds a text among whole words, however either is spaced: Chinese is segmented in many ways, or not at all."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        folded = [*map(fold, words)]
        self.text = "".join(folded)
        self.word_at = {offset: index for index, offset in enumerate(accumulate(map(len, folded), initial=0))}

    def find(self, text: str, match_case: bool = False) -> Iterator[range]:
        text, start = "".join(text.split()), -1
        wanted = fold(text)
        while wanted and (start := self.text.find(wanted, start + 1)) >= 0:
            if start in self.word_at and (stop := self.word_at.get(start + len(wanted))):
                place = range(self.word_at[start], stop)
                if not match_case or "".join(self.words[place.start : stop]) == text:
                    yield place


def _places(words: list[str], options: Sequence[str] | None) -> dict[str, list[range]]:
    """Where each possible answer is: each option, or else each word."""
    if options:
        finder, spellings = _Finder(words), Counter(map(fold, set(options)))
        return {option: [*finder.find(option, spellings[fold(option)] > 1)] for option in sorted(options)}
    places: dict[str, list[range]] = {}
    for index, word in enumerate(words):
        if any(map(str.isalnum, word)) and not BLANK_WORD.fullmatch(word):
            places.setdefault(fold(word), []).append(range(index, index + 1))
    return places


def _reading(window: Window, example: Example, attention: np.ndarray, log_weight: float) -> WindowReading:
    """An answer's probability is the sum over its places. A place of several words has their mean attention."""
    document, weights, candidates = window.document, attention.tolist(), []
    for answer, places in _places(window.words, example.get("options")).items():
        if shares := [sum(weights[place.start : place.stop]) / len(place) for place in places]:
            best = places[shares.index(max(shares))]
            start, end = int(document.starts[window.tokens[best[0]]]), int(document.ends[window.tokens[best[-1]]])
            text = document.text[start:end]
            answer = answer if example.get("options") else text
            candidates.append(Candidate(sum(shares), answer, start, end, "span" if answer == text else "generated"))
    if not candidates:
        return WindowReading([], 1.0, -np.inf)
    total = sum(candidate.probability for candidate in candidates)
    likeliest = sorted(candidates, key=lambda candidate: -candidate.probability)[:SPANS_PER_WINDOW]
    likeliest = [each._replace(probability=each.probability / total) for each in likeliest]
    return WindowReading(likeliest, 0.0, log_weight + float(np.log(total)))
