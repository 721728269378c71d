"""Properties of the offset search and of the parsers."""

import csv
import io
import json
import re
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_mrc.data_scripts import json_records
from hf_mrc.data_scripts.offsets import locate, trim
from hf_mrc.data_scripts.repairs import Repairs
from hf_mrc.data_scripts.text_records import table_records

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)
values = st.recursive(st.none() | st.booleans() | st.integers() | st.text(max_size=30), st.lists, max_leaves=4)
records = st.lists(st.fixed_dictionaries({"question": st.text(max_size=30), "other": values}), min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("text", "context", "near", "start"),
    [
        ("no", "It is not so.", None, None),
        ("no", "It is not, no.", 5, 11),
        ("Tomas", "Tomas rowed out first, and Mirela followed Tomas.", 40, 43),
        ("50", "1.50 or 1,500 or 50.", None, 17),
        ("cafe", "cafe\u0301", None, None),
        ("青岛", "位于青岛港", None, 2),
        ("서울", "서울에서", None, 0),
        ("light", "lamplighter", 4, 4),
        ("g", "Fog", -1, None),
    ],
)
def test_locate(text, context, near, start):
    assert locate(text, context, near) == start


@quick
@given(st.text("ab", min_size=1, max_size=2), st.text("ab -", max_size=20), st.integers(-3, 25))
def test_an_offset_is_kept_or_moves_to_the_nearest_whole_word(word, context, near):
    places = [match.start() for match in re.finditer(rf"\b{word}\b", context)]
    nearest = min(places, key=lambda start: abs(start - near), default=None)
    assert locate(word, context, near) == (near if near >= 0 and context[near:].startswith(word) else nearest)


@quick
@given(st.text("a \n", max_size=10), st.integers(0, 12), st.integers(0, 12))
def test_trim_strips(context, start, end):
    assert context[slice(*trim(context, start, end))] == context[start:end].strip()


def read_json(text, chunk):
    with patch.object(json_records, "_CHUNK", chunk):
        return [record for _, record in json_records.json_records(io.StringIO(text))]


@quick
@given(records, st.integers(1, 80), st.sampled_from([None, 2]))
def test_json_reads_the_same_wherever_the_window_falls(rows, chunk, indent):
    wrapped = {"version": 1, "data": rows, "after": 12345}
    for documents in [rows], [wrapped], rows:
        assert read_json("\n".join(json.dumps(each, indent=indent) for each in documents), chunk) == rows


@quick
@given(records, st.integers(1, 80), st.data())
def test_truncated_json_is_refused(rows, chunk, data):
    text = json.dumps({"data": rows})
    with pytest.raises(ValueError, match="invalid JSON"):
        read_json(text[: data.draw(st.integers(1, len(text) - 1))], chunk)


@quick
@given(st.lists(st.text('a ,;|\t"\r\né', max_size=8), max_size=4), st.sampled_from(",;\t|"))
def test_cells_survive_any_delimiter(contexts, delimiter):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter).writerows([["question", "context"], *(["Who?", cell] for cell in contexts)])
    text.seek(0)
    assert [row["context"] for _, row in table_records(text, {}, Repairs())] == contexts
