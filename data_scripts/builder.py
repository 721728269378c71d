"""What all corpus builders share: splits, ids, error messages, Arrow batches and the cache."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from datasets import ArrowBasedBuilder, Dataset, DatasetInfo, IterableDataset, SplitGenerator
from datasets.exceptions import DatasetGenerationError

from .batches import arrow_batches
from .cache_key import cache_key
from .columns import SPLITS
from .examples import Example, Finder, as_text, check
from .offsets import locate
from .schema import FEATURES
from .source import DataError, Origin, Record, Source, as_origin, wrong_split

logger = logging.getLogger(__name__)

# What reading a record of the wrong shape raises.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


class CorpusBuilder(ArrowBasedBuilder):
    """A subclass names its corpus, says which sources are its own, and drafts the examples of one record.

    A draft has the schema's fields, with `domain` and `lossy` at the top. Its id and its offsets may be missing,
    and `repair` may name something that the summary should count.
    """

    corpus: str
    # How to find an answer that came without an offset. None where answers are free-form.
    find: Finder | None = staticmethod(locate)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        raise NotImplementedError

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        raise NotImplementedError

    @classmethod
    def split_of(cls, record: Record, source: Source) -> Any:
        """The split that the record says it belongs to, in files that hold several."""
        return record.get("set")

    @classmethod
    def confirm(cls, source: Source) -> type["CorpusBuilder"]:
        if not cls.recognises(source):
            raise DataError(f"{source.name}: not in the {cls.corpus} layout")
        return cls

    def __init__(
        self,
        data_files: Sequence[str | Origin],
        split: str | None = None,
        *,
        corpus: str | None = None,
        columns: Mapping[str, str] | None = None,
        streaming: bool = False,
        cache_dir: str | None = None,
    ) -> None:
        self.origins = [as_origin(file) for file in data_files]
        self.split, self.label, self.columns = split, corpus, dict(columns or {})
        # A stream is never cached, so it need not wait for its files to be hashed.
        self.streaming = streaming or any(isinstance(origin, IterableDataset) for origin in self.origins)
        key = (
            "stream" if self.streaming else cache_key(self.origins, (type(self).__name__, split, corpus, self.columns))
        )
        super().__init__(cache_dir=cache_dir, dataset_name="hf_mrc", config_name=key)

    def load(self) -> Dataset | IterableDataset:
        if self.streaming:
            return self.as_streaming_dataset(self.split or "train")
        for summary in self.info.description.splitlines():  # left by the run that filled the cache
            logger.warning(summary)
        try:
            self.download_and_prepare()
        except DatasetGenerationError as error:
            raise error.__cause__ or error from None
        return self.as_dataset(self.split or "train")

    def reader_for(self, source: Source) -> type["CorpusBuilder"]:
        return self.confirm(source)

    def _info(self) -> DatasetInfo:
        return DatasetInfo(features=FEATURES)

    def _split_generators(self, dl_manager: Any) -> list[SplitGenerator]:
        return [SplitGenerator(self.split or "train")]

    def _generate_tables(self) -> Iterator[tuple[int, pa.Table]]:
        yield from enumerate(arrow_batches(self._all_examples()))

    def _all_examples(self) -> Iterator[Example]:
        seen, summaries = dict[str, int](), []
        for origin in self.origins:
            source = Source(origin, self.columns)
            yield from self._examples(source, seen)
            if source.repairs.counts:
                summaries.append(f"{source.name}: {source.repairs}")
                logger.warning(summaries[-1])
        if not seen:
            raise DataError(f"{source.name}: there are no questions")
        self.info.description = "\n".join(summaries)

    def _examples(self, source: Source, seen: dict[str, int]) -> Iterator[Example]:
        place = None
        try:
            reader = self.reader_for(source)
            for number, place, record in self._records_of_split(source, reader):
                for index, draft in enumerate(reader.drafts(record, source)):
                    made_up = f"{source.stem}-{number}-{index}" if index else f"{source.stem}-{number}"
                    draft["id"] = _unique(as_text(draft.get("id"), "id").strip() or made_up, seen, source)
                    draft["source"] = {
                        "corpus": self.label or draft.get("corpus") or reader.corpus,
                        "domain": draft.get("domain"),
                        "lossy": draft.get("lossy"),
                    }
                    draft["place"] = source.name, place  # for Arrow's errors, which come a batch later
                    check(draft, source.repairs, reader.find)
                    yield draft
        except DataError:
            raise
        except _MALFORMED as error:
            raise DataError(f"{source.name}: {place or source.furthest}: {_cause(error)}") from error

    def _records_of_split(self, source: Source, reader: type["CorpusBuilder"]) -> Iterator[tuple[int, str, Record]]:
        splits = set[str]()
        for number, (place, record) in enumerate(source, 1):
            if split := SPLITS.get(str(reader.split_of(record, source)).strip().lower()):
                splits.add(split)
            # With no split asked for, a second one is an error; reading on lets the message name them all.
            if split in (None, self.split) or (not self.split and len(splits) == 1):
                yield number, place, record
        if splits and self.split not in splits and (self.split or len(splits) > 1):
            raise wrong_split(source.name, self.split, splits)


def _unique(name: str, seen: dict[str, int], source: Source) -> str:
    unique = name
    while unique in seen:
        seen[name] += 1
        unique = f"{seen[name]}~{name}"  # a prefix, because a CoQA id must end in its turn
    if unique != name:
        source.repairs.note("repeated ids renamed", name)
    seen[unique] = 1
    return unique


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    return str(error) if isinstance(error, ValueError) else f"a field has the wrong shape ({error})"
