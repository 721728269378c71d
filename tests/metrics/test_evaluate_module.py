import socket

import evaluate
import pytest

from hf_mrc.metrics import evaluate_module


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **options: pytest.fail("a host was looked up"))


def test_batches_accumulate(tmp_path):
    metric = evaluate_module.ReadingComprehension(cache_dir=tmp_path)
    metric.add_batch(predictions=["oak", ""], references=[["an oak", "elm"], []])
    metric.add(prediction="ash", reference=["elm"])
    assert metric.compute()["f1"] == pytest.approx(200 / 3)


def test_ranking_takes_scores_and_labels(tmp_path):
    metric = evaluate_module.ReadingComprehension("marco-ranking", cache_dir=tmp_path)
    assert metric.compute(predictions=[[0.9, 0.1]], references=[[False, True]])["map"] == 50


def test_evaluate_loads_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate.config, "HF_MODULES_CACHE", tmp_path)
    metric = evaluate.load(evaluate_module.__file__, "coqa", cache_dir=tmp_path)
    assert metric.compute(predictions=["oak"], references=[["oak", "elm"]])["f1"] == 50
