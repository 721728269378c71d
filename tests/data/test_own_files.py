"""Users' own files, as people and their tools save them."""

import bz2
import gzip
import lzma

import pytest
from datasets import Dataset

from hf_mrc.corpora import load_corpus
from hf_mrc.data_scripts import json_records, text_records

TUG = " The tug is named Petrel."
PETREL = [{"text": "Petrel", "start": 18}]
CLEAN = f"question,context,answer\nName?,{TUG},Petrel\n"
ROW = {"question": "Name?", "context": TUG, "answer": "Petrel"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace(",", ";")),
        ("a.tsv", CLEAN.replace(",", "\t")),
        ("a.txt", CLEAN.replace(",", "|")),
        ("a.csv", f"Harbour questions, spring,\n\nQUESTION,Passage ,Answer Text\n,,\nName?,{TUG}, Petrel \n\n"),
        ("a.csv", f'question, context, answer\nName?, "{TUG}", Petrel\n'),
        ("a.csv", f",question,context,answer,\n0,Name?,{TUG},Petrel\n,question,context,answer,\n"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.csv.bz2", bz2.compress(CLEAN.encode())),
        ("a.csv.xz", lzma.compress(CLEAN.encode())),
        ("a.jsonl", [ROW]),
        ("a.json", [ROW]),
        ("a.json", {"examples": [ROW]}),
        ("a.json", {"name": "harbour", "data": [ROW]}),
        ("a.json", {key: [value] for key, value in ROW.items()}),
        ("a.json", {key: {"0": value} for key, value in ROW.items()}),
        ("a.jsonl", [{**ROW, "data": [{"note": 1}]}]),
    ],
)
def test_every_spelling_of_a_file_gives_the_same_example(write, name, content):
    [example] = load_corpus(write(name, content))
    assert [example[key] for key in ("id", "question", "context", "answers")] == ["a-1", "Name?", TUG, PETREL]


@pytest.mark.parametrize("text", ["007", "1.50", "None", "N/A", "null", "NaN", "TRUE", "[1]", "1e3"])
def test_answers_keep_their_spelling(write, text):
    [example] = load_corpus(write("a.csv", f"question,context,answer\nWhat?,It is {text} now,{text}\n"))
    assert example["answers"] == [{"text": text, "start": 6}]


def test_json_numbers_keep_their_spelling(write):
    [example] = load_corpus(write("a.json", '{"id": 3, "question": "Cost?", "context": "Just 1.50", "answer": 1.50}'))
    assert (example["id"], example["answers"]) == ("3", [{"text": "1.50", "start": 5}])


def test_parquet_with_numbers_for_answers(tmp_path):
    rows = {"question": ["When?"] * 2, "context": ["In 1907."] * 2, "answer": [1907.0, float("nan")]}
    Dataset.from_dict(rows).to_parquet(tmp_path / "a.parquet")
    assert load_corpus(tmp_path / "a.parquet")["answers"] == [[{"text": "1907", "start": 3}], None]


@pytest.mark.parametrize(
    "answers",
    [
        ["Petrel"],
        {"text": "Petrel", "answer_start": 18},
        {"text": ["Petrel"], "answer_start": [18]},
        [{"text": "Petrel", "start": "18.0"}],
        [{"text": "Petrel", "start": "1.8E+01"}],
        [{"text": "Petrel", "start": "N/A"}],
        [{"text": " Petrel", "answer_start": 17}, ""],
        '["Petrel"]',
        "{'text': array(['Petrel'], dtype=object), 'answer_start': array([18], dtype=int32)}",
    ],
)
def test_shapes_of_an_answer(write, answers):
    assert load_corpus(write("a.jsonl", [{**ROW, "answer": answers}]))["answers"] == [PETREL]


def test_wrong_offsets_are_moved_or_withheld_and_reported_on_every_load(write, caplog):
    spans = {"near": ("Petrel", 17), "zero": ("Petrel", 0), "absent": ("Fulmar", 18)}
    rows = [{**ROW, "id": name, "answer": text, "answer_start": start} for name, (text, start) in spans.items()]
    path = write("a.jsonl", rows)
    for streaming in False, False, True:
        caplog.clear()
        examples = load_corpus(path, streaming=streaming)
        assert [row["answers"] for row in examples] == [PETREL, PETREL, [{"text": "Fulmar", "start": None}]]
        [summary] = caplog.records
        assert summary.name.startswith("hf_mrc") and summary.levelname == "WARNING"
        assert "occurrence: 2 (in near, zero)" in summary.message and "offset: 1 (in absent)" in summary.message


def test_no_answer_must_be_said(write, caplog):
    table = "question,context,answer,is_impossible\nA?,Fog.,,\nB?,Fog.,,TRUE\nC?,Fog.,[],\n"
    assert load_corpus(write("a.csv", table))["answers"] == [None, [], []]
    assert "unlabelled: 1 (in a-1)" in caplog.text
    assert load_corpus(write("b.csv", "question,context\nA?,Fog.\n"))["answers"] == [None]
    assert load_corpus(write("c.jsonl", [{**ROW, "answer": [" "]}]))["answers"] == [None]


def test_several_answers_options_and_history(write):
    row = {"content": TUG, "question": "___?", "answer2": "tug", "answer1": "Petrel", "choices": "tug | Petrel"}
    [example] = load_corpus(write("a.jsonl", [{**row, "history": [{"question": "Boat?", "answer": "yes"}]}]))
    assert example["answers"] == [*PETREL, {"text": "tug", "start": 5}]
    assert (example["options"], example["history"]) == (["tug", "Petrel"], [["Boat?", "yes"]])


def test_chosen_columns_apply_to_the_files_that_have_them(write):
    german = write("de.csv", f"Fragen zum Hafen\nFrage;Text;Antwort\nName?;{TUG};Petrel\n")
    assert load_corpus(german, columns={"question": "frage", "answer": "Antwort"})["answers"] == [PETREL]
    nested = write("en.json", {"context": TUG, "qas": [{"question": "Name?"}]})
    assert load_corpus([german, nested], columns={"question": "Frage"})["question"] == ["Name?"] * 2
    with pytest.raises(ValueError, match="no column 'Lösung' among"):
        load_corpus(german, columns={"question": "Frage", "answers": "Lösung"})


def test_a_file_of_texts_alone_holds_documents(write):
    [example] = load_corpus(write("a.jsonl", [{"title": "Tug", "text": TUG}]))
    assert (example["context"], example["question"], example["answers"]) == (TUG, "", None)


def test_a_context_may_be_longer_than_the_csv_default(write):
    context = "The barge left early. " * 10_000
    assert load_corpus(write("a.csv", f"question,context\nWho?,{context}\n"))["context"] == [context]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no records"),
        ("a.csv", "question,context\n", "no records"),
        ("a.csv", "Frage,context\nWer?,Fog.\n", r"no question column among \['frage', 'context'\]"),
        ("a.csv", "question,context,Context\nA?,x,y\n", "line 1: two columns are named 'context'"),
        ("a.csv", CLEAN + "Who?,Fog, then rain,Fog\n", "line 3: 4 cells under 3"),
        ("a.csv", CLEAN + 'Who?,"Fog,Fog\nWhy?,Rain,Rain\n', "line 3: a quoted cell is never closed"),
        ("a.csv", CLEAN + "Who?, ,Fog\n", "line 3: the context is empty"),
        ("a.csv", CLEAN + "Who?,Fog,['Fog' 'Rain']\n", "line 3: .* neither JSON nor Python"),
        ("a.csv", "question,context,answer,start\nA?,Fog,Fog,1.000\n", "line 2: .*whole number"),
        ("a.csv", "question,context,unanswerable\nA?,Fog,maybe\n", "line 2: .*true or false"),
        ("a.csv", (CLEAN + "Où?,Ici,Ici\n").encode("cp1252"), "not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "ended before"),
        ("a.jsonl", '{"question": "A?", "context": "Fog"}\n\n{"question": }', "line 3: invalid JSON"),
        ("a.json", '[{"question": "A?", "context": "Fog"}', "invalid JSON .*the end"),
        ("a.jsonl", [ROW, {**ROW, "context": ["Fog"]}], "record 2 .*should be text"),
        ("a.jsonl", [ROW, {**ROW, "context": "\ud83d"}], "record 2 .*surrogates"),
        ("a.jsonl", [ROW, {**ROW, "history": ["Who?"]}], "record 2 .*pairs"),
        ("a.jsonl", [ROW, "Fog"], "record 2 .*expected an object"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        ("a.parquet", "not parquet", "Parquet"),
        ("a.xlsx", b"PK", "save the sheet as CSV"),
        ("a.pkl", b"\x80", "pickles"),
    ],
)
def test_unreadable_input_gets_one_line_with_file_record_and_cause(write, name, content, message):
    path = write(name, content)
    with pytest.raises(ValueError, match=message) as caught:
        load_corpus(path)
    assert str(caught.value).startswith(f"{path}: ") and "\n" not in str(caught.value)


def test_size_limits(write, monkeypatch):
    monkeypatch.setattr(text_records, "MAX_LINE_CHARACTERS", 100)
    monkeypatch.setattr(json_records, "MAX_RECORD_CHARACTERS", 100)
    monkeypatch.setattr(json_records, "_CHUNK", 16)
    for path in write("a.csv", CLEAN + "x" * 200), write("a.jsonl", [{**ROW, "context": "x" * 200}]):
        with pytest.raises(ValueError, match="longer than 100 characters"):
            load_corpus(path)
