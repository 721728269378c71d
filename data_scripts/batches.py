"""Examples to Arrow, a batch at a time: many times faster than encoding them one by one."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from .examples import Example
from .schema import FEATURES
from .source import DataError

SCHEMA = FEATURES.arrow_schema
_MAX_ROWS, _MAX_CHARACTERS = 1000, 16_000_000


def arrow_batches(examples: Iterable[Example]) -> Iterator[pa.Table]:
    batch, characters = list[Example](), 0
    for example in examples:
        batch.append(example)
        characters += len(example["context"])
        if len(batch) == _MAX_ROWS or characters > _MAX_CHARACTERS:
            yield _table(batch)
            batch, characters = [], 0
    if batch:
        yield _table(batch)


def _table(batch: list[Example]) -> pa.Table:
    try:
        return pa.Table.from_pylist(batch, SCHEMA)
    except (pa.ArrowException, UnicodeError, OverflowError) as error:
        if len(batch) == 1:
            place = batch[0].get("place") or [f"example {batch[0].get('id')}"]
            raise DataError(f"{': '.join(place)}: {error}") from None
    return pa.concat_tables(_table([example]) for example in batch)  # to name the one at fault
