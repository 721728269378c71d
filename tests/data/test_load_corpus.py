"""Sources, splits, the cache, streaming and conversion."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import datasets
import pytest
from datasets import Dataset, DatasetDict, IterableDataset

from hf_mrc import corpus_files
from hf_mrc.corpora import convert, load_corpus
from hf_mrc.data_scripts import cache_key
from hf_mrc.data_scripts.schema import FEATURES


def row(question, **more):
    return {"question": question, "context": "The hull is green.", "answer": "green", **more}


def test_a_folder_is_read_by_split(write, tmp_path, caplog):
    for name in "train-1", "train-2", "dev", "contest":
        write(f"{name}.jsonl", [row(name)])
    write("README.txt", "Not data.")
    assert load_corpus(tmp_path, "train")["question"] == ["train-1", "train-2"]
    assert "contest.jsonl" in caplog.text
    assert load_corpus(str(tmp_path), "validation")["question"] == ["dev"]
    with pytest.raises(ValueError, match="several splits; choose among train, validation"):
        load_corpus(tmp_path)
    with pytest.raises(ValueError, match="no test split"):
        load_corpus(tmp_path, "test")


def test_a_file_is_read_by_split(write):
    path = write("all.jsonl", [row(name, split=name) for name in ("train", "Dev", "test")])
    assert load_corpus(path, "validation")["id"] == ["all-2"]
    with pytest.raises(ValueError, match="choose among test, train, validation"):
        load_corpus(path)


def test_ids_are_unique_across_a_list(write):
    path = write("a.jsonl", [row("A?", id="x"), row("B?", id="2~x")])
    assert load_corpus([path, path])["id"] == ["x", "2~x", "3~x", "2~2~x"]


def test_datasets(write, tmp_path):
    own = Dataset.from_list([row("A?")])
    examples = load_corpus(own)
    assert load_corpus(examples) is examples
    assert isinstance(load_corpus(examples, streaming=True), IterableDataset)
    assert list(load_corpus(own.to_iterable_dataset())) == list(load_corpus(own.with_format("numpy"))) == list(examples)
    DatasetDict(train=own, dev=Dataset.from_list([row("B?")])).save_to_disk(tmp_path / "saved")
    assert load_corpus(tmp_path / "saved", "validation")["question"] == ["B?"]


def test_the_cache_serves_only_the_same_data_read_by_the_same_code(write, monkeypatch):
    path = write("a.jsonl", [row("A?")])
    cached = load_corpus(path).cache_files
    assert load_corpus(path).cache_files == cached
    monkeypatch.setattr(cache_key, "__file__", str(write("edited/builder.py", "")))
    assert load_corpus(path).cache_files != cached
    assert load_corpus(write("a.jsonl", [row("B?")]))["question"] == ["B?"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_stream_starts_before_the_file_ends(write, name):
    path = write(name, [row(f"{number}?") for number in range(1500)] + ["broken"])
    stream = load_corpus(path, streaming=True)
    assert stream.features == FEATURES
    assert next(iter(stream))["question"] == "0?"
    with pytest.raises(ValueError, match="record 1501"):
        list(stream)


@pytest.fixture
def makers(tmp_path, monkeypatch):
    """Points the makers' addresses at a loopback server of `tmp_path/served`."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    for splits in corpus_files.MAKERS.values():
        for split, urls in splits.items():
            local = [f"http://127.0.0.1:{server.server_port}/{url.rpartition('/')[2]}" for url in urls]
            monkeypatch.setitem(splits, split, local)
    yield
    server.shutdown()
    server.server_close()


def test_a_name_is_downloaded_once_whatever_folders_are_near(makers, write, tmp_path, monkeypatch, caplog):
    question = {"question": "Who?", "is_impossible": True, "plausible_answers": [{"text": "Fog", "answer_start": 0}]}
    served = write("served/dev-v2.0.json", {"data": [{"paragraphs": [{"context": "Fog.", "qas": [question]}]}]})
    write("squad2/dev.jsonl", [row("Local?")])
    monkeypatch.chdir(tmp_path)
    assert load_corpus("squad2", "validation")["plausible_answers"] == [[{"text": "Fog", "start": 0}]]
    assert "./squad2" in caplog.text
    served.unlink()
    assert load_corpus("squad2", "validation")["question"] == ["Who?"]
    assert load_corpus("./squad2", "validation")["question"] == ["Local?"]
    with pytest.raises(FileNotFoundError, match=r"train-v2\.0\.json: the download failed"):
        load_corpus("squad2", "train")


def test_a_name_of_two_files(makers, write):
    write("served/qaps.csv", "document_id,set,question,answer1,answer2\nd,train,Who?,x,y\nd,test,Why?,x,y\n")
    write("served/summaries.csv", "document_id,set,summary\nd,train,Fog.\n")
    [example] = load_corpus("narrativeqa", "test")
    assert (example["question"], example["context"]) == ("Why?", "Fog.")


@pytest.mark.parametrize(
    ("source", "corpus"), [("marco", "marco"), ("marco-ranking",) * 2, ("microsoft/ms_marco:v2.1", "marco")]
)
def test_hub_copies(monkeypatch, source, corpus):
    query = {"query": "hull", "query_id": 1, "passages": {"is_selected": [-1], "passage_text": ["Fog."]}, "answers": []}
    hub = {("microsoft/ms_marco", "v2.1"): DatasetDict(test=Dataset.from_list([query]))}
    monkeypatch.setattr(datasets, "load_dataset", lambda *name, streaming: hub[name])
    [example] = load_corpus(source, "test")
    assert (example["source"]["corpus"], example["context"], example["answers"]) == (corpus, "Fog.", None)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"source": "data/missing.csv"}, FileNotFoundError, "not a file"),
        ({"source": "newsqa"}, FileNotFoundError, "no public download"),
        ({"source": "coqa"}, ValueError, "choose among train, validation"),
        ({"source": "marco"}, ValueError, "choose among test, train, validation"),
        ({"source": []}, ValueError, "no source"),
        ({"source": "a.csv", "split": "all"}, ValueError, "split should be one of"),
        ({"source": "a.csv", "corpus": "sqaud"}, ValueError, "corpus should be one of"),
        ({"source": "a.csv", "columns": {"Frage": "question"}}, ValueError, "not 'Frage'"),
    ],
)
def test_wrong_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        load_corpus(**arguments)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("suffix", "read"), [("jsonl", Dataset.from_json), ("parquet", Dataset.from_parquet)])
def test_converted_files_read_back_whole(write, tmp_path, suffix, read, streaming):
    reply = {"input_text": "green", "span_start": 0, "span_end": 5}
    story = {"id": "s", "story": "green\u2028é", "questions": ["A?", "B?"], "answers": [reply, reply]}
    sources = [write("a.jsonl", [row("A?"), row("B?", answer=[]), row("C?", answer=None)]), write("b.json", [story])]
    output = tmp_path / "new" / f"out.{suffix}"
    assert convert(load_corpus(sources, streaming=streaming), output) == 5
    expected = list(load_corpus(sources))
    assert list(load_corpus(output)) == expected
    assert list(read(str(output))) == expected


def test_a_failed_conversion_keeps_the_earlier_output(write, tmp_path):
    output, broken = write("out/a.jsonl", "earlier"), write("broken.jsonl", [row("A?"), "broken"])
    with pytest.raises(ValueError, match="record 2"):
        convert(load_corpus(broken, streaming=True), output)
    assert [path.read_text() for path in output.parent.iterdir()] == ["earlier"]
    with pytest.raises(ValueError, match=r"\.jsonl, \.parquet"):
        convert([], tmp_path / "a.csv")
