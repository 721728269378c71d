"""Any corpus in, examples in the one schema out."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, IterableDataset

from .corpus_files import origins_of
from .data_scripts.auto import BUILDERS, AutoCorpus
from .data_scripts.batches import SCHEMA, arrow_batches
from .data_scripts.columns import SPLITS, USUAL_NAMES
from .data_scripts.custom import TEXTS
from .data_scripts.schema import FEATURES
from .outputs import replacing

CorpusSource: TypeAlias = str | Path | Dataset | IterableDataset


def load_corpus(
    source: CorpusSource | Sequence[CorpusSource],
    split: str | None = None,
    *,
    corpus: str | None = None,
    columns: Mapping[str, str] | None = None,
    streaming: bool = False,
) -> Dataset | IterableDataset:
    """Reads a corpus as one example per question.

    Args:
        source: A corpus's name, a Hub id (`org/name` or `org/name:config`), a file, a folder, a dataset, or a list
            of those to read one after another.
        split: `train`, `validation` or `test`. Needed where the source holds several.
        corpus: The corpus to read the source as, and so its metric. By default it is recognised from the content.
        columns: Your names for the fields, such as `{"question": "Frage"}`.
        streaming: Whether to read while iterating, with no cache.
    """
    _check_among("split", [split] if split else [], SPLITS)
    _check_among("corpus", [corpus] if corpus and corpus != TEXTS else [], BUILDERS)
    columns = {"answers" if field == "answer" else field: name for field, name in (columns or {}).items()}
    _check_among("field in columns", columns, USUAL_NAMES)
    split = SPLITS[split] if split else None
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise ValueError("there is no source to read")
    origins = [origin for each in sources for origin in origins_of(each, split, streaming)]
    if len(origins) == 1 and getattr(origins[0], "features", None) == FEATURES and not corpus:
        return origins[0].to_iterable_dataset() if streaming and isinstance(origins[0], Dataset) else origins[0]
    if "marco-ranking" in sources:  # the one name that its content does not tell from another
        corpus = corpus or "marco-ranking"
    return AutoCorpus(origins, split, corpus=corpus, columns=columns, streaming=streaming).load()


def convert(examples: Iterable[Mapping[str, Any]], output: str | Path, marks: Mapping[str, str] | None = None) -> int:
    """Writes examples as `.jsonl` or `.parquet` and returns their number. A failure leaves `output` as it was.

    `marks` are further columns, each with one value for all rows.
    """
    output, marks = Path(output), marks or {}
    check_suffix(output)
    if isinstance(examples, Dataset) and examples.features == FEATURES:
        tables = examples.with_format("arrow").iter(batch_size=1000)
    else:
        tables = arrow_batches(map(dict, examples))

    def marked(table: pa.Table) -> pa.Table:
        for name, value in marks.items():
            table = table.append_column(name, pa.repeat(value, len(table)))
        return table

    with replacing(output) as draft:
        return sum(_WRITERS[output.suffix](map(marked, chain([SCHEMA.empty_table()], tables)), draft))


def check_suffix(output: Path) -> None:
    _check_among(f"suffix of {output}", [output.suffix], _WRITERS)


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> Iterator[int]:
    with pq.ParquetWriter(path, next(tables).schema) as writer:
        for table in tables:
            writer.write_table(table)
            yield len(table)


def _write_json_lines(tables: Iterator[pa.Table], path: Path) -> Iterator[int]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for table in tables:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in table.to_pylist())
            yield len(table)


_WRITERS = {".jsonl": _write_json_lines, ".parquet": _write_parquet}


def _check_among(what: str, given: Iterable[str], known: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(f"the {what} should be one of {', '.join(known)}, not {name!r}")
