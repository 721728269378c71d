"""Users' own tables and JSON: one record per question, under the usual column names or chosen ones."""

from collections.abc import Iterator
from typing import Any

from .builder import CorpusBuilder
from .cells import read_answers, read_flag, read_history, read_options
from .columns import match_columns, plain_name
from .examples import Example, as_text
from .source import DataError, Record, Source

TEXTS = "texts"
"""In place of a corpus's name: only the texts are wanted, so other columns and empty texts do no harm."""
_DOCUMENT_LABELS = {"id", "title", "url", "source"}


class Custom(CorpusBuilder):
    corpus = "custom"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        """The last resort, so it says what is missing rather than decline."""
        found, listed = _columns_of(source.first, source), f"{list(source.first)!r:.200}"
        for field, name in source.columns.items():
            if not _ever_has(field, source):
                raise DataError(f"{source.name}: there is no column {name!r} among {listed}")
        # A file of nothing but texts holds documents to write questions about.
        others = {plain_name(name) for name in source.first if name not in found.get("context", [])}
        is_bare = source.memo.get(TEXTS) or others <= _DOCUMENT_LABELS
        source.memo["documents"] = is_bare and not _ever_has("question", source)
        for field in ["context"] if source.memo["documents"] else ["question", "context"]:
            if field not in found:
                raise DataError(f"{source.name}: no {field} column among {listed}; name it with `columns`")
        return True

    @classmethod
    def split_of(cls, record: Record, source: Source) -> Any:
        return next((record[name] for name in _columns_of(record, source).get("split", [])), None)

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        columns = _columns_of(record, source)
        cells = {field: record[names[0]] for field, names in columns.items()}
        if source.memo.get(TEXTS) and not as_text(cells.get("context"), "context").strip():
            return
        context = _required(cells, "context")
        # A column of offsets belongs to the first column of answers.
        starts = iter([cells.get("start")])
        lists = [read_answers(record[name], next(starts, None), context) for name in columns.get("answers", [])]
        answers = [found for listed in lists for found in listed or []] if any(lists) or [] in lists else None
        if read_flag(cells.get("unanswerable")):
            answers = []
        yield {
            "id": cells.get("id"),
            "context": context,
            "question": "" if source.memo["documents"] else _required(cells, "question").strip(),
            "answers": answers,
            "options": read_options(cells.get("options")),
            "rationale": rationale if isinstance(rationale := record.get("rationale"), dict) else None,
            "history": read_history(cells.get("history")),
            "domain": as_text(cells.get("domain"), "domain").strip() or None,
            "repair": "empty answers read as unlabelled" if lists and answers is None else None,
        }


def _columns_of(record: Record, source: Source) -> dict[str, list[str]]:
    """The records of a JSON file may differ in their fields, but seldom in many ways."""
    known, names = source.memo.setdefault("columns", {}), tuple(record)
    if names not in known:
        known[names] = match_columns(names, source.columns)
    return known[names]


def _ever_has(field: str, source: Source) -> bool:
    return any(field in _columns_of(record, source) for record in source.look_ahead())


def _required(cells: dict[str, Any], field: str) -> str:
    if not (text := as_text(cells.get(field), field)).strip():
        raise ValueError(f"the {field} is empty")
    return text
