"""Real checkpoints from the Hub."""

import pytest
from transformers import pipeline

import hf_mrc  # noqa: F401
from hf_mrc.cli import main

pytestmark = pytest.mark.hub


@pytest.fixture(scope="module")
def ask():
    return pipeline("question-answering")


def test_the_default_reader(ask):
    result = ask(question="Who repairs the nets?", context="Odile repairs the nets every spring.")
    assert (result["answer"], result["start"], result["end"]) == ("Odile", 0, 5) and result["score"] > 0.9


def test_the_end_of_a_long_text(ask):
    result = ask("Who keeps the lock?", "The barge left early. " * 400 + "The lock keeper is called Odile.")
    assert (result["answer"], result["start"], result["end"]) == ("Odile", 8826, 8831)


@pytest.mark.parametrize("model", ["deepset/roberta-base-squad2", "google/flan-t5-base"])
def test_passages_and_abstaining(model):
    passages = ["Fog is common in May.", "The basin is nine metres deep.", "Tickets are sold on board."]
    ask = pipeline("question-answering", model, handle_impossible_answer=True)
    depth, painter = ask(question=["How deep is the basin?", "Who painted the crane?"], passages=passages)
    assert (depth["answer"], depth["passage"], painter["kind"]) == ("nine metres", 1, "none")


def test_a_prompted_model_follows_a_conversation():
    ask = pipeline("question-answering", "google/flan-t5-base")
    context = "Mirela bought a skiff for 1,000 Kč. Tomas bought a canoe for 70 euros."
    result = ask(question="For how much?", context=context, history=[("What did Mirela buy?", "a skiff")])
    assert result["answer"] == context[result["start"] : result["end"]] == "1,000 Kč"


def test_quickstart_from_any_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["train", "quickstart"])
    assert "Who bought a skiff?  Mirela" in capsys.readouterr().out
