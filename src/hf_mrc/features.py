"""From a corpus to training features, and slices of it to hold out."""

import logging
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from .corpora import load_corpus
from .data_scripts.schema import FEATURES
from .modeling.examples import Example
from .modeling.labels import is_unanswerable
from .modeling.processing_reader import Feature, ReaderProcessor

logger = logging.getLogger(__name__)

MOST_HELD_OUT = 1000
_EXAMPLES_AT_ONCE = 2000


def as_corpus(data: Any) -> Dataset:
    """Anything that `load_corpus` reads, or a list of example dicts, as a dataset in the one schema."""
    if isinstance(data, list) and data and isinstance(data[0], dict):
        names = dict.fromkeys(name for example in data for name in example)  # `from_list` sees the first row's alone.
        data = Dataset.from_dict({name: [example.get(name) for example in data] for name in names})
    corpus = load_corpus(data)
    return corpus if isinstance(corpus, Dataset) else Dataset.from_list(list(corpus), features=FEATURES)


def labelled(corpus: Dataset) -> Dataset:
    """The examples that have a label, be it "no answer"."""
    has_label = corpus.with_format("arrow")["answers"].is_valid().to_numpy(zero_copy_only=False)
    if has_label.all():
        return corpus
    if not has_label.any():
        raise ValueError("No example has an answer to learn from. Name the column that holds them with `columns`.")
    logger.warning("Left out %d of %d examples that have no label.", (~has_label).sum(), len(corpus))
    return corpus.select(np.flatnonzero(has_label), keep_in_memory=True)


def chunks_of(corpus: Dataset) -> Iterator[list[Example]]:
    """The examples, many at a time, without the fields that none of them fills."""
    for table in corpus.with_format("arrow").iter(_EXAMPLES_AT_ONCE):
        yield table.select([name for name in table.column_names if table[name].null_count < len(table)]).to_pylist()


def examples_of(corpus: Dataset) -> list[Example]:
    return [example for chunk in chunks_of(corpus) for example in chunk]


def has_unanswerable(corpus: Dataset) -> bool:
    return any(is_unanswerable(example) for chunk in chunks_of(corpus.select_columns("answers")) for example in chunk)


def hold_out(corpus: Dataset, share: float, most: int, seed: int) -> tuple[Dataset, Dataset]:
    """The rest, and about `share` of the examples, up to `most`. No passage is in both."""
    tables = corpus.select_columns("context").with_format("arrow").iter(_EXAMPLES_AT_ONCE)
    keys = [zlib.crc32(context.encode()) for table in tables for context in table["context"].to_pylist()]
    _, passage_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    wanted = min(share * len(corpus), most)
    # A passage with very many questions would take much of the training data with it.
    order = order[sizes[order] <= min(max(2 * wanted, 20), len(corpus) / 2)]
    count = np.searchsorted(sizes[order].cumsum(), wanted) + 1 if wanted else 0
    held = np.isin(passage_of, order[:count])
    rest, held_out = (corpus.select(np.flatnonzero(rows), keep_in_memory=True) for rows in (~held, held))
    return rest, held_out


class TrainingFeatures(torch.utils.data.Dataset):
    """A corpus's windows, and how many each example has. Each comes with a `seed` from its index and the epoch."""

    def __init__(self, corpus: Dataset, processor: ReaderProcessor, seed: int = 0) -> None:
        self.features: list[Feature] = []
        self.corpus, self.counts, self.seed, self.epoch = corpus, list[int](), seed, 0
        skipped = []
        for examples in chunks_of(corpus):
            for example, features in zip(examples, processor.featurize(examples), strict=True):
                self.features += features
                self.counts.append(len(features))
                if not features:
                    skipped.append(example["id"])
        if skipped:
            logger.warning(
                "Left out %d of %d examples whose answer this reader cannot find in their text, such as %s.",
                *(len(skipped), len(corpus), ", ".join(islice(skipped, 3))),
            )
        if not self.features:
            raise ValueError("No example is left to train on.")

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: int) -> Feature:
        return {**self.features[index], "seed": (self.seed, self.epoch, index)}
