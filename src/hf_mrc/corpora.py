"""Any corpus in, examples in the one schema out."""

from collections.abc import Mapping
from typing import Any

from datasets import Dataset, IterableDataset

from .data_scripts.auto import AutoCorpus


def load_corpus(
    source: Any,
    split: str | None = None,
    *,
    corpus: str | None = None,
    columns: Mapping[str, str] | None = None,
    streaming: bool = False,
) -> Dataset | IterableDataset:
    sources = source if isinstance(source, list | tuple) else [source]
    return AutoCorpus(sources, split, corpus=corpus, columns=columns, streaming=streaming).load()
