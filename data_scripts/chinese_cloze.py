"""Chinese cloze, in blocks of `N ||| words` lines: CMRC 2017, and the Children's Fairy Tale corpus (CFT)."""

from collections.abc import Iterator

from .cloze import ClozeBuilder, cloze_draft
from .examples import Example
from .source import Record, Source, companion_of, open_text


class Cft(ClozeBuilder):
    """A block ends with `N ||| query ||| answer`."""

    corpus = "cft"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return source.has("lines") and source.first["lines"][-1].count("|||") == 2

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        *passage, last = map(_cells, record["lines"])
        if len(last) != 3:
            raise ValueError("the last line should read `N ||| query ||| answer`")
        yield cloze_draft([cells[1] for cells in passage], last[1], last[2])


class Cmrc2017(ClozeBuilder):
    """A block ends with `<qid_N> ||| query`, and the `.answer` file beside it has `<qid_N> ||| answer`."""

    corpus = "cmrc2017"

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return source.has("lines") and source.first["lines"][-1].startswith("<qid")

    @classmethod
    def drafts(cls, record: Record, source: Source) -> Iterator[Example]:
        *passage, (name, query) = map(_cells, record["lines"])
        if "answers" not in source.memo:
            source.memo["answers"] = _answers_beside(source)
        word = source.memo["answers"].get(name, "")
        if source.memo["answers"] and not word:
            raise ValueError(f"the .answer file has no {name}")
        yield {**cloze_draft([cells[1] for cells in passage], query, word), "id": name}


def _answers_beside(source: Source) -> dict[str, str]:
    if not (companion := source.path and companion_of(source.path)):
        return {}
    with open_text(companion) as lines:
        return {cells[0]: cells[1] for cells in map(_cells, filter(str.strip, lines))}


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|||")]
