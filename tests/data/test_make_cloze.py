import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_mrc import load_corpus
from hf_mrc.cli import main
from hf_mrc.cloze import make_cloze
from hf_mrc.documents import read_documents

SENTENCES = [
    "The keeper walked to the lock with Odile.",
    "A barge waited at the gate.",
    "Then the keeper opened the gate for Odile.",
    "So the barge went into the lock.",
]
STORY = " ".join(SENTENCES)
CHINESE = "一 只 狐狸 看见 一 头 野牛 。 小 兔子 和 老虎 来 了 。 这 只 狐狸 对 老虎 说 好 。 野牛 把 兔子 赶 走 了 。"


def cloze_file(tmp_path, *sources, flags=()):
    main(["make-cloze", "--data", *map(str, sources), "--output", str(tmp_path / "out.jsonl"), *flags])
    return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.sampled_from([STORY, CHINESE, CHINESE.replace(" ", "")]),
    st.sampled_from(["after", "inside"]),
    st.integers(0, 99),
)
def test_the_answer_refills_the_query_and_is_elsewhere_in_the_passage(text, layout, seed):
    for example in make_cloze([text], layout, seed=seed):
        question, context, answer = example["question"], example["context"], example["answers"][0]["text"]
        assert question.count("XXXXX") == 1 and question.replace("XXXXX", answer) in text
        assert (question in context) == (layout == "inside") and answer in context.replace(question, "")
        assert answer in example["options"] and all(option in context for option in example["options"])


def test_nouns_and_names_are_blanked_in_both_layouts():
    examples = list(make_cloze([STORY] * 10, per_sentence=9))
    assert {each["answers"][0]["text"] for each in examples} == {"keeper", "lock", "Odile", "barge", "gate"}
    assert {"XXXXX" in each["context"] for each in examples} == {True, False}


def test_text_as_people_save_it_gives_the_same_examples(tmp_path):
    (tmp_path / "clean.txt").write_text(STORY)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "saved.MD").write_bytes(
        b"\xef\xbb\xbf" + STORY.replace(" the ", "\r\nthe ").encode() + b"\r\n"
    )
    (tmp_path / "table.csv").write_text(f"context,question,answer\n{STORY},Who?,Odile\n{STORY},What?,gate\n")
    clean = cloze_file(tmp_path, tmp_path / "clean.txt")
    assert clean == cloze_file(tmp_path, tmp_path / "folder") == cloze_file(tmp_path, tmp_path / "table.csv")
    assert {each["source"]["corpus"] for each in load_corpus(tmp_path / "out.jsonl")} == {"cloze"}


def test_a_cloze_corpus_is_refilled(tmp_path):
    (tmp_path / "cbt.txt").write_text("1 She saw a barge .\n2 The XXXXX left .\tbarge\t\tbarge|gate\n")
    (tmp_path / "a.doc_query").write_text(
        "1 ||| 狐狸 来 了 。\n2 ||| XXXXX 走 了 。\n<qid_1> ||| XXXXX 走 了 。\n", "utf-8"
    )
    (tmp_path / "a.answer").write_text("<qid_1> ||| 狐狸\n", "utf-8")
    texts = read_documents([str(tmp_path / "cbt.txt"), str(tmp_path / "a.doc_query")])
    assert list(texts) == ["She saw a barge . The barge left .", "狐狸 来 了 。 狐狸 走 了 。"]


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"Hello.", [], "no cloze example"),
        (STORY.encode("utf-16"), [], "not UTF-8"),
        (STORY.encode(), ["--layout", "before"], "one of"),
        (STORY.encode(), ["--options", "1"], "at least 2"),
    ],
)
def test_bad_input_names_the_cause_and_writes_nothing(content, flags, cause, tmp_path):
    (tmp_path / "in.txt").write_bytes(content)
    with pytest.raises(SystemExit, match=cause):
        cloze_file(tmp_path, tmp_path / "in.txt", flags=flags)
    assert not (tmp_path / "out.jsonl").exists()
