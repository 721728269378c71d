"""Real files, by the counts that their folder's README gives."""

import pytest

from hf_mrc.corpora import load_corpus

pytestmark = pytest.mark.corpora


@pytest.mark.parametrize(
    ("path", "split", "corpus", "count"),
    [
        ("coqa/train-fragments.json.gz", None, "coqa", 3663),
        ("coqa/train-dialogues.json.gz", None, "coqa", 1002),
        ("coqa", "validation", "coqa", 6342),
        ("squad1", "train", "squad", 19409),
        ("squad1", "validation", "squad", 1741),
        ("squad2", "train", "squad2", 11225),
        ("squad2", "validation", "squad2", 3294),
        ("squadshifts", None, "squad", 7938 + 9885),
        ("newsqa/unlabelled.jsonl.gz", None, "custom", 319),
        ("newsqa", "validation", "mrqa", 1032),
        ("narrativeqa", None, "narrativeqa", 3461),
        ("fairytaleqa", "train", "custom", 8548),
        ("fairytaleqa", "validation", "custom", 1025),
        ("msmarco", "train", "marco", 200),
        ("msmarco", "validation", "marco", 10),
        ("cmrc2018", "train", "cmrc2018", 10142),
        ("cmrc2018/dev.json.gz", None, "cmrc2018", 3219),
        ("cmrc2018/dev.native.json.gz", None, "cmrc2018", 3219),
        ("cmrc2017", "train", "cmrc2017", 1017),
        ("cmrc2017", "validation", "cmrc2017", 483),
        ("cft", None, "cft", 2706),
        ("covidqa", None, "squad2", 1380),
        ("formats/cbt", "train", "cbt", 5),
        ("formats/cbt", "validation", "cbt", 2),
        ("formats/cbt", "test", "cbt", 2),
        ("formats/coqa", "train", "coqa", 95),
        ("formats/coqa", "validation", "coqa", 12),
        ("formats/msmarco", None, "marco", 1),
        ("formats/narrativeqa", "test", "narrativeqa", 1),
        ("formats/newsqa/combined-newsqa-data-v1.json", None, "newsqa", 23),
        ("formats/newsqa", "train", "newsqa", 5),
        ("formats/newsqa", "validation", "newsqa", 6),
        ("formats/newsqa", "test", "newsqa", 3),
        ("formats/quac/quac_sample.json", None, "quac", 12),
        ("formats/quac", "train", "quac", 39),
        ("formats/quac", "validation", "quac", 41),
        ("formats/squad/squad.json", None, "squad", 5),
        ("formats/squad/squad2.json", None, "squad2", 6),
    ],
)
def test_counts_ids_and_offsets(corpus_folder, path, split, corpus, count):
    examples = load_corpus(corpus_folder / path, split).to_list()
    assert len({example["id"] for example in examples}) == len(examples) == count
    assert {example["source"]["corpus"] for example in examples} == {corpus}
    for example in examples:
        for answer in (example["answers"] or []) + (example["plausible_answers"] or []):
            assert answer["start"] is None or example["context"].startswith(answer["text"], answer["start"])


@pytest.mark.parametrize(("split", "count"), [("train", 3516), ("validation", 1554)])
def test_unanswerable_questions(corpus_folder, split, count):
    assert load_corpus(corpus_folder / "squad2", split)["answers"][:].count([]) == count


@pytest.mark.parametrize(
    ("path", "counts"),
    [("cmrc2018/train.json.gz", [21]), ("cmrc2018/dev.json.gz", [7, 193]), ("covidqa", [229, 5])],
)
def test_bad_offsets_are_counted(corpus_folder, caplog, path, counts):
    load_corpus(corpus_folder / path)
    assert all(f": {count} (in " in caplog.text for count in counts)


def test_the_newsqa_table_that_is_cut_short_loads_and_says_so(corpus_folder, caplog):
    examples = load_corpus(corpus_folder / "formats/newsqa/combined-newsqa-data-v1.csv")
    assert examples["answers"] == [[{"text": "19", "start": 294}]] and "cut short" in caplog.text
