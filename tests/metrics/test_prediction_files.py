import gzip
import json

import pytest

from hf_mrc.metrics import score
from hf_mrc.prediction_files import read_predictions, write_predictions

PREDICTIONS = [{"answer": "青岛\u2028港", "score": 0.5}, {"answer": "", "score": 0.25}]


def examples(corpus="custom", ids=("1", "2")):
    return [{"id": each, "answers": [], "source": {"corpus": corpus}} for each in ids]


def pairs(corpus="custom", ids=("1", "2")):
    return zip(examples(corpus, ids), PREDICTIONS, strict=True)


@pytest.mark.parametrize("name", ["out.jsonl", "new/out[1].jsonl.gz", "out.jsonl.xz"])
def test_json_lines_come_back_in_the_examples_order(tmp_path, name):
    write_predictions(tmp_path / name, pairs())
    assert read_predictions(tmp_path / name, examples(ids="231")) == [PREDICTIONS[1], None, PREDICTIONS[0]]


@pytest.mark.parametrize(
    ("corpus", "ids", "text"),
    [
        ("squad2", ["a", "b"], '{\n"a": "oak",\n"b": ""\n}\n'),
        ("quac", ["a", "b"], '{\n"a": "oak",\n"b": "CANNOTANSWER"\n}\n'),
        ("marco", "78", '{"query_id": 7, "answers": ["oak"]}\n{"query_id": 8, "answers": ["No Answer Present."]}\n'),
        (
            "coqa",
            ["s_t_1", "s_t_2"],
            '[\n{"id": "s_t", "turn_id": 1, "answer": "oak"},\n{"id": "s_t", "turn_id": 2, "answer": "unknown"}\n]\n',
        ),
    ],
)
def test_official_layouts_keep_the_score(tmp_path, corpus, ids, text):
    labelled, predictions, path = examples(corpus, ids), [{"answer": "oak"}, {"answer": ""}], tmp_path / "out"
    labelled[0]["answers"] = [{"text": "an oak tree"}]
    write_predictions(path, zip(labelled, predictions, strict=True), "official")
    assert path.read_text() == text
    assert score(labelled, read_predictions(path, labelled)) == score(labelled, predictions)


def test_an_empty_answer_in_coqas_layout_is_not_unknown(tmp_path):
    turns, path = examples("coqa", ["s_1"]), tmp_path / "out"
    for record, f1 in [({"id": "s", "turn_id": 1}, 0), ({"id": "s_1"}, 100)]:
        path.write_text(json.dumps([record | {"answer": ""}]))
        assert score(turns, read_predictions(path, turns))["f1"] == f1


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"id": 1, "answer": "7"}\r\n\r\n',
        '{\n  "1": 7,\n  "another": "x"\n}',
        '[{"id": "1", "prediction_text": "7"}]',
    ],
)
def test_files_of_other_tools_are_read(tmp_path, text):
    (tmp_path / "in").write_bytes(text.encode())
    assert read_predictions(tmp_path / "in", examples()) == [{"answer": "7"}, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it holds no predictions"),
        (b'{"9": "oak"}', "no id matches: its first is '9', the data's is '1'"),
        (b'{"1": "oak", "1": "elm"}', "the key '1' appears twice"),
        (b'{"id": 1, "answer": ""}\n{"id": "1", "answer": ""}', "record 2: the id '1' appears twice"),
        (b'{"id": 1, "answer": ""}\n{"id": 2, "ans', "line 2, column 11: not JSON"),
        (b'{"answer": "oak"}', 'record 1: expected an object with "id"'),
        (b'{"id": "s", "turn_id": 1.0}', 'record 1: "turn_id" must be a string or an integer, not 1.0'),
        (b'{"1": null}', "record 1: the answer must be a string"),
        (b'{"id": 1, "answer": "", "score": NaN}', 'record 1: "score" must be a number'),
        (b'{"id": 1, "passage_scores": ["high"]}', 'record 1: "passage_scores" must be a list of numbers'),
        (b'{"query_id": 1, "answers": ["oak", "elm"]}', 'record 1: "answers" must be a list of at most one'),
        ('{"1": "oak"}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files_are_explained(tmp_path, content, message):
    (tmp_path / "in.json").write_bytes(content)
    with pytest.raises(ValueError, match=f"in.json: {message}"):
        read_predictions(tmp_path / "in.json", examples())


def test_missing_and_truncated_files_and_ambiguous_ids_are_explained(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b'{"1": "oak"}')[:-9])
    for name, ids, message in [("absent", "1", "No such file"), ("cut.gz", "1", "ended"), ("cut.gz", "11", "several")]:
        with pytest.raises(ValueError, match=f"{name}: .*{message}"):
            read_predictions(tmp_path / name, examples(ids=ids))


@pytest.mark.parametrize(
    ("bad_pairs", "layout", "message"),
    [
        ([*pairs("squad"), *pairs("coqa")], "official", "holds one corpus"),
        (list(pairs("coqa", "ab")), "official", "<story id>_<turn number>"),
        (list(pairs("marco-ranking")), "official", "write JSON Lines"),
        ([], "official", "no predictions"),
        ([], "csv", "unknown layout"),
    ],
)
def test_a_failure_loses_no_earlier_output(tmp_path, bad_pairs, layout, message):
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(ValueError, match=message):
        write_predictions(tmp_path / "out", bad_pairs, layout)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "latest").symlink_to(tmp_path / "out")
    write_predictions(tmp_path / "latest", pairs())
    assert read_predictions(tmp_path / "out", examples()) == PREDICTIONS


def test_standard_output_streams(capsys):
    seen = []

    def watched():
        for pair in pairs():
            yield pair
            seen.append(json.loads(capsys.readouterr().out))

    write_predictions("-", watched())
    assert seen == [{"id": example["id"], **prediction} for example, prediction in pairs()]
