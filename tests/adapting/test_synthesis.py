import json
import random
import signal
import subprocess
import sys
from types import SimpleNamespace

import datasets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_mrc
import tiny
from hf_mrc import synthesis
from hf_mrc.cli import main
from hf_mrc.documents import read_documents, split_document
from hf_mrc.pairs import PairMaker, Passage

TEXT = "Odile keeps the lock. Tomas steers the barge. Mirela bought a skiff. Ana sold a buoy. Ben left. Eva sang."
QUESTIONS = {
    "Odile": "Who keeps the lock?",
    "Tomas": "Did Tomas steer?",
    "Mirela": "who keeps the  lock",
    "Ana": "",
    "Ben": "Who sang?",
    "Eva": "Who is the singer?",
}


class Writer:
    model = None
    processor = SimpleNamespace(
        asking_seq_len=192,
        proposals=lambda _, texts: [[(t.index(n), t.index(n) + len(n)) for n in QUESTIONS if n in t] for t in texts],
    )

    def __call__(self, asked, **_):
        return [
            [
                {"question": QUESTIONS[each["text"]], "answer": each["text"], "start": each["start"], "score": 0.5}
                for each in example["answer"]
            ]
            for example in asked
        ]


def reader(pairs, handle_impossible_answer):
    if handle_impossible_answer:
        return [{"kind": "none" if "lock" in pair["question"] else "span"} for pair in pairs]
    return [{"answer": "Odile" if "lock" in pair["question"] else "Eva"} for pair in pairs]


def test_each_fault_is_dropped_and_counted():
    pairs, dropped = PairMaker(Writer(), reader, 0.5, 0.5).make([Passage("p", TEXT, None)], random.Random(0))
    assert [(pair["question"], pair["answers"]) for pair in pairs] == [
        ("Who keeps the lock?", [{"text": "Odile", "start": 0}]),
        ("Who is the singer?", [{"text": "Eva", "start": TEXT.index("Eva")}]),
        ("Who keeps the lock?", []),
    ]
    assert pairs[-1]["context"] == TEXT.removeprefix("Odile keeps the lock. ")
    reasons = ["empty", "gives its answer away", "duplicate", "not answered back", "answerable without its sentence"]
    assert dropped == dict.fromkeys(reasons, 1)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_folder_of_mixed_files_gives_marked_pairs_once_each(tmp_path, monkeypatch, capsys, suffix):
    monkeypatch.setattr(synthesis, "_maker", lambda *_: PairMaker(Writer(), reader, 0.5, 0))
    (folder := tmp_path / "notes").mkdir()
    (folder / "a.md").write_bytes(b"\xef\xbb\xbf# Notes\r\n\r\n" + TEXT.encode())
    tiny.write_jsonl(folder / "b.jsonl", [{"text": "Odile keeps the lock now.", "author": "Ana"}, {"text": None}])
    words = ["synthesize", "--documents", str(folder), "--output", str(output := tmp_path / f"pairs{suffix}")]
    main([*words, "--model", "org/writer"])
    report = json.loads(capsys.readouterr().out)
    assert (report["kept"], report["dropped"]["duplicate"]) == (2, 2)
    rows = (datasets.Dataset.from_json if suffix == ".jsonl" else datasets.Dataset.from_parquet)(str(output))
    assert {(row["labels"], row["generator"]) for row in rows} == {("model-labelled", "org/writer")}
    for row, example in zip(rows, hf_mrc.load_corpus(output), strict=True):
        assert row["context"] == f"# Notes\n\n{TEXT}" and example["answers"] == row["answers"]
        assert row["context"].startswith(row["answers"][0]["text"], row["answers"][0]["start"])
    assert sorted(tmp_path.iterdir()) == [folder, output]
    with pytest.raises(SystemExit, match="--overwrite"):
        main(words)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab .!\n。灯", max_size=600), st.integers(1, 500))
def test_passages_hold_the_whole_text_in_order(text, size):
    passages = list(split_document(text, size))
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(passage in text and len(passage) <= max(size, 400) for passage in passages)


def test_a_readme_beside_a_corpus_does_not_undo_its_splits(tmp_path):
    for split in ("train", "test"):
        tiny.write_jsonl(tmp_path / f"{split}.jsonl", [{"text": split}])
    (tmp_path / "README.md").write_text("Two splits.")
    assert list(read_documents(tmp_path, "train")) == ["train"]


def test_a_budget_is_spread_over_all_the_text():
    texts = ["x" * length for length in [1000] * 50 + [3000] * 50]
    passages = [each for part, _ in synthesis._parts(texts, 200_000, 100) for each in part]
    assert [sum(each.questions for each in passages if len(each.text) == size) for size in (1000, 3000)] == [25, 75]


# Each question names its passage's lock, so that no two are alike.
RUN = """
import os, signal, sys
from hf_mrc import synthesis
from hf_mrc.cli import main
from hf_mrc.modeling import processing_writer

processing_writer.as_written = lambda _, text, *rest: f"What of {sum(text.encode())}x{len(text)}?"
make, made = synthesis.PairMaker.make, []

def counted(*arguments):
    if len(made) == int(os.environ.get("KILL_AFTER", -1)):
        os.kill(os.getpid(), signal.SIGKILL)
    made.append(print("made a part"))
    return make(*arguments)

synthesis.PairMaker.make, synthesis._PART_QUESTIONS = counted, 2
main(sys.argv[1:])
"""


def test_killed_or_shared_between_processes_it_writes_the_same_pairs(checkpoints, tmp_path):
    (tmp_path / "run.py").write_text(RUN)
    texts = [{"context": f"{'so ' * n}the lock is {n + 100}."} for n in range(8)]
    documents = tiny.write_jsonl(tmp_path / "documents.jsonl", texts)
    model = ["--model", str(checkpoints / "seq2seq"), "--reader", "none"]
    words = ["run.py", "synthesize", "--documents", documents, *model, "--output"]

    killed = subprocess.run(["env", "KILL_AFTER=3", sys.executable, *words, "resumed.jsonl"], cwd=tmp_path)
    assert killed.returncode == -signal.SIGKILL and not (tmp_path / "resumed.jsonl").exists()
    with pytest.raises(FileExistsError, match="other seed"):
        hf_mrc.synthesize(documents, tmp_path / "resumed.jsonl", generator=model[1], reader=None, seed=1)
    assert tiny.run_python(*words, "resumed.jsonl", cwd=tmp_path).count("made a part") == 1
    shared = tiny.launch_two(*words, "shared.jsonl", cwd=tmp_path)
    assert shared.count("made a part") == 4 and shared.count('"kept": 8') == 1
    assert (tmp_path / "shared.jsonl").read_text() == (tmp_path / "resumed.jsonl").read_text()


def test_documents_that_give_no_pair_are_an_error(checkpoints, tmp_path):
    (tmp_path / "a.txt").write_text("it is so.")
    with pytest.raises(ValueError, match="No pair was kept"):
        hf_mrc.synthesize(tmp_path / "a.txt", tmp_path / "o.jsonl", generator=checkpoints / "seq2seq", reader=None)
    assert not (tmp_path / "o.jsonl").exists()
