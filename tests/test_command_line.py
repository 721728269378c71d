import io
import json

import datasets
import pytest

import tiny
from hf_mrc import commands
from hf_mrc.cli import main

TEXT = "Fog is common. The keeper is called Odile.\x1b[2J [bold]"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        main([str(word) for word in words])
        return capsys.readouterr().out

    return run


@pytest.fixture
def oracle(monkeypatch):
    reader = tiny.oracle("wordpiece", TEXT, "Odile")
    monkeypatch.setattr(commands, "load_pipeline", lambda *_, **__: reader)
    return reader


def test_from_a_csv_to_a_score(run, checkpoints, tmp_path):
    rows = [f"{each['question']};{each['context']};{each['answers'][0]['text']}" for each in tiny.EXAMPLES[:4]]
    (tmp_path / "mine.csv").write_text("\n".join(["Frage;Context;Answer", *rows]))
    data = ["mine.csv", "--columns", "question=Frage"]
    recipe = ["span-squad2", "--model", checkpoints / "encoder", "--max_steps", 40, "--learning_rate", "5e-3"]
    summary = run("train", *recipe, "--eval_file", "mine.csv", "--train_file", *data)
    assert "who is the keeper?  odile" in summary and "step " not in summary

    model = ["--model", "runs/span-squad2"]
    direct = json.loads(run("evaluate", *model, "--data", *data))
    assert direct["f1"] == 100 and "calibration_error" in direct and "f1_interval" in direct
    assert run("predict", *model, "--output", "answers.jsonl", "--data", *data) == ""
    assert json.loads(run("evaluate", "--predictions", "answers.jsonl", "--data", *data)) == direct
    official = json.loads(run("predict", *model, "--layout", "official", "--data", *data))
    assert list(official.values()) == ["odile", "blue", "the old barge", "green"]


def test_readers_of_different_families_vote(run, checkpoints, tmp_path):
    data = ["--data", tiny.write_jsonl(tmp_path / "data.jsonl", tiny.EXAMPLES)]

    def answers(*names):
        lines = run("predict", "--model", *(checkpoints / name for name in names), *data).splitlines()
        return [json.loads(line)["answer"] for line in lines]

    assert answers("multitask", "span", "span") == answers("span") != answers("multitask")


def test_a_model_with_two_tasks_is_scored_on_either(run, checkpoints, tmp_path):
    data = tiny.write_jsonl(tmp_path / "data.jsonl", tiny.SENTENCE_EXAMPLES)
    recipe = ["dual-squad-cpu", "--vectors", checkpoints / "encoder", "--min_word_passages", 1, "--max_steps", 100]
    run("train", *recipe, "--train_file", data, "--eval_file", data)
    scoring = ["evaluate", "--model", "runs/dual-squad-cpu", "--data", data]
    assert json.loads(run(*scoring))["p_at_1"] == 100
    report = json.loads(run(*scoring, "--task", "questions", "--reader", checkpoints / "span"))
    assert report["bleu_4"] == pytest.approx(100) and 0 <= report["reader_f1"] < 100


def test_convert_writes_parquet_that_datasets_reads(run, tmp_path):
    run("convert", "--data", tiny.write_jsonl(tmp_path / "in.jsonl", tiny.EXAMPLES), "--output", "out.parquet")
    assert datasets.Dataset.from_parquet("out.parquet")["answers"][:] == [each["answers"] for each in tiny.EXAMPLES]


def test_ask_marks_the_evidence_in_the_right_file_and_keeps_text_as_text(run, oracle, tmp_path):
    (tmp_path / "a.txt").write_text("Tickets are sold on board.")
    (tmp_path / "b.txt").write_text("\ufeff" + TEXT)
    output = run("ask", "Who?", "--context", "a.txt", "b.txt")
    assert output == "Odile  (1.00)\n  b.txt: Fog is common. The keeper is called [Odile]. [2J [bold]\n"


def test_ask_reads_the_text_from_standard_input(run, oracle, tmp_path, monkeypatch):
    (tmp_path / "piped").write_text(TEXT)
    with (tmp_path / "piped").open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert run("ask", "Who?").startswith("Odile")


def test_a_conversation_carries_its_history(run, oracle, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text(TEXT)
    monkeypatch.setattr("sys.stdin", io.StringIO("Who?\n\nWho?\n"))
    assert run("ask", "--context", "a.txt", "--max_answer_len", 5).count("[Odile]") == 2
    first, second = oracle.model.shapes
    assert second[1] > first[1]


def test_evaluate_writes_the_surest_of_the_worst_answers_first(run, tmp_path):
    data = tiny.write_jsonl(tmp_path / "data.jsonl", examples := tiny.EXAMPLES[:4])
    answers = [("odile", 0.9), ("skiff", 0.2), ("barge", 0.9), ("hull", 0.7)]
    rows = [
        {"id": each["id"], "answer": text, "score": score}
        for each, (text, score) in zip(examples, answers, strict=True)
    ]
    run(
        "evaluate", "--data", data, "--predictions", tiny.write_jsonl(tmp_path / "p.jsonl", rows), "--errors", "e.jsonl"
    )
    errors = [json.loads(line) for line in (tmp_path / "e.jsonl").read_text().splitlines()]
    assert [(each["answer"], *each["references"]) for each in errors] == [
        ("hull", "green"),
        ("skiff", "blue"),
        ("barge", "the old barge"),
    ]


def test_own_history_holds_the_readers_answers(run, oracle, tmp_path, monkeypatch):
    heard, frames = [], type(oracle.processor).frames
    monkeypatch.setattr(type(oracle.processor), "frames", lambda self, some: heard.extend(some) or frames(self, some))
    turns = [tiny.example(TEXT, "Why?", "Fog", history=[["Who?", "nobody"]]), tiny.example(TEXT, "Who?", "Odile")]
    lines = run("predict", "--own_history", "--data", tiny.write_jsonl(tmp_path / "data.jsonl", turns)).splitlines()
    assert [json.loads(line)["id"] for line in lines] == [turn["id"] for turn in turns]
    assert [each["history"] for each in heard] == [[], [("Who?", "Odile")]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train quickstrat", "neither a file nor a shipped recipe"),
        ("train quickstart --epochs 2", "no setting 'epochs'"),
        ("ask Who? --context missing.txt", "missing.txt"),
        ("ask --context -", "cannot hold both"),
        ("ask Who? --context data.jsonl --model ./no/such/model", "no/such/model"),
        ("evaluate --data missing.json --predictions p.json", "missing.json"),
        ("adapt --model ./none --documents data.jsonl --output_dir out", "neither a folder nor a Hub id"),
        ("synthesize --documents data.jsonl --output o.jsonl --max_question 2", "Did you mean 'max_questions'"),
        ("synthesize --documents missing --output o.jsonl", "missing: not a file"),
        ("convert --data data.jsonl --output data.jsonl", "is the input"),
    ],
)
def test_a_mistake_gets_one_line(run, tmp_path, words, message):
    tiny.write_jsonl(tmp_path / "data.jsonl", tiny.EXAMPLES)
    with pytest.raises(SystemExit, match=message) as stop:
        run(*words.split())
    assert "\n" not in stop.value.code
