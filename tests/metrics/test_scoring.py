import json
import math
import subprocess
import sys

import pytest
from datasets import Dataset
from pytest import approx

from hf_mrc.data_scripts.schema import FEATURES
from hf_mrc.metrics import headline, item_scores, score, tokens
from hf_mrc.metrics.scoring import METRICS


def labelled(corpus, *references, **source):
    return [
        {
            "id": f"q_{number}",
            "context": f"Passage {number}.",
            "answers": [{"text": text, "start": None} for text in texts],
            "source": {"corpus": corpus, **source},
        }
        for number, texts in enumerate(references, 1)
    ]


def answers(*texts):
    return [None if text is None else {"answer": text} for text in texts]


def ranked(*relevance):
    passages = [[{"start": 0, "end": 1, "relevant": flag} for flag in flags] for flags in relevance]
    return [{"passages": each, "source": {"corpus": "marco-ranking"}} for each in passages]


def test_a_repeated_question_counts_twice():
    examples = [
        {"question": "What colour is the hull?", "context": f"The hull is {colour}.", "answers": [{"text": colour}]}
        for colour in ("green", "black")
    ]
    assert score(examples, answers("black", "black")) == {"f1": 50, "exact_match": 50, "examples": 2}


@pytest.mark.parametrize("corpus", [None, "squad", "squad2", "newsqa"])
def test_unanswerable_examples_need_no_flag(corpus):
    result = score(labelled(corpus, ["a rope"], [], []), answers("rope", "", "tar"))
    assert result["exact_match"] == result["answerability_accuracy"] == approx(200 / 3)
    assert (result["HasAns_exact"], result["NoAns_exact"]) == (100, 50)


@pytest.mark.parametrize("corpus", ["cmrc2018", "custom"])
def test_chinese_is_scored_by_character(corpus):
    scores = item_scores(labelled(corpus, ["青岛港东侧"], ["海图"]), answers("青岛港", "《海图》"))
    assert scores == {"f1": [0.75, 1], "exact_match": [0, 1]}


def test_every_turn_of_a_conversation_is_scored():
    result = score(labelled("coqa", ["Mirela"], ["blue"], ["no"], domain="race"), answers("Tomas", "red", "no"))
    assert result["f1"] == approx(100 / 3)
    assert result["overall"] == result["mid-high_school"] == {"em": 33.3, "f1": 33.3, "turns": 3}
    assert result["out_domain"] == {"em": 0, "f1": 0, "turns": 0}


@pytest.mark.parametrize(
    ("corpus", "references", "answer", "exact_match", "f1"),
    [
        ("squad", ["The"], "a", 1, 0),
        ("squad2", ["The", "mast"], "", 0, 0),
        ("squad2", ["The"], "", 1, 1),
        ("coqa", ["oak", "elm", "elm", "elm"], "oak", 0.75, 0.75),
        ("coqa", ["Unknown."], "", 1, 1),
        ("coqa", [], "unknown", 1, 1),
        ("coqa", [], None, 0, 0),
        ("quac", ["oak", "CANNOTANSWER"], "", 1, 1),
        ("quac", ["oak", "elm", "CANNOTANSWER"], "oak", 0.5, 0.5),
        ("marco", [], "No Answer Present.", 1, 1),
        ("cmrc2018", ["东西南北"], "北南西东", 0, 0.25),
        ("cmrc2018", ["Red Star号"], "star号", 0, 0.8),
        ("cmrc2018", ["1,5"], "15", 0, 0),
        ("cbt", ["a"], "the", 0, 0),
        ("cnn", ["@entity1"], "@entity1 ", 1, 1),
        ("custom", ["A"], "", 0, 0),
        ("custom", ["A"], "a.", 1, 1),
        ("custom", ["维生素A"], "维生素", 0, 6 / 7),
        ("custom", ["1990年"], "１９９０ 年。", 1, 1),
    ],
)
def test_each_corpus_keeps_its_own_rules(corpus, references, answer, exact_match, f1):
    scores = item_scores(labelled(corpus, references), answers(answer))
    assert scores == {"exact_match": [exact_match], "f1": [approx(f1)]}


@pytest.mark.parametrize("corpus", METRICS)
def test_a_perfect_reader_scores_100_on_a_dataset(corpus):
    rows = [row | {"passages": ranked([False, True])[0]["passages"]} for row in labelled(corpus, ["oak"], ["elm"])]
    examples = Dataset.from_list([dict.fromkeys(FEATURES) | row for row in rows], features=FEATURES)
    predictions = [{"answer": text, "passage_scores": [0, 1]} for text in ("oak", "elm")]
    result = json.loads(json.dumps(score(examples, predictions, interval=True)))
    assert next(iter(result.items())) == (headline(examples), 100)
    assert result[f"{headline(examples)}_interval"] == [100, 100]
    assert item_scores(examples, predictions) == {"f1": [1, 1], "exact_match": [1, 1]}


def test_best_thresholds_use_the_answer_that_was_withheld():
    predictions = [
        {"answer": "oak", "no_answer_probability": 0.1},
        {"answer": "", "best_answer": "elm", "no_answer_probability": 0.6},
        {"answer": "", "best_answer": "ash", "no_answer_probability": 0.9},
    ]
    result = score(labelled("squad2", ["oak"], ["elm"], []), predictions)
    assert (result["exact"], result["best_exact"], result["best_f1_thresh"]) == (approx(200 / 3), 100, 0.6)


def test_cmrc_counts_skipped_questions():
    result = score(labelled("cmrc2018", ["青岛港东侧"], ["海图"]), answers("青岛港东", None))
    assert [result[key] for key in ("F1", "EM", "AVERAGE", "TOTAL", "SKIP")] == [44.444, 0, 22.222, 2, 1]
    assert result["rouge_l"] == approx(50 * 2.44 * 0.8 / (0.8 + 1.44))
    assert result["bleu_4"] == approx(100 * math.exp(1 - 7 / 4))


def test_marco_keeps_punctuation_and_leaves_out_unanswered_queries():
    result = score(labelled("marco", ["The tide turned."], [], []), answers("the tide turned", "", None))
    assert result["bleu_1"] == approx(100 * math.exp(1 - 4 / 3))
    assert [result[key] for key in ("examples", "scored_examples", "missing_predictions")] == [3, 1, 1]


def test_narrativeqa_ignores_case_tokenisation_and_the_last_full_stop():
    result = score(labelled("narrativeqa", ["In a barn", "At Ida 's old mill ."]), answers("at Ida's old mill"))
    assert result["rouge_l"] == approx(100) == result["bleu_4"]


def test_ranking_averages_over_questions_with_a_relevant_passage():
    predictions = [{"passage_scores": scores} for scores in ([3, 2, 1], [0, 1], [1])]
    result = score(ranked([False, True, True], [False, True], [False]), predictions)
    assert result == approx({"map": 100 * 19 / 24, "mrr": 75, "p_at_1": 50, "examples": 3, "scored_examples": 2})


def test_calibration_needs_probabilities():
    examples = labelled("squad", ["oak"], ["elm"])
    result = score(examples, [{"answer": "oak", "score": 1.0}, {"answer": "oak", "score": 0.3}])
    assert result["calibration_error"] == approx(15)
    assert "calibration_error" not in score(examples, [{"answer": "oak", "score": 7.5}] * 2)


def test_a_lossy_copy_and_quac_are_labelled():
    assert "one reference" in score(labelled("coqa", ["oak"], lossy="one reference"), answers("oak"))["note"]
    assert "every question" in score(labelled("quac", ["oak"]), answers("oak"))["definition"]


def test_corpora_mix_when_they_share_a_metric_or_one_is_named():
    assert score(labelled("squad", ["oak"]) + labelled("mrqa", ["elm"]), answers("oak", None))["f1"] == 50
    assert score(labelled("squad", ["oak"]) + labelled("coqa", ["a"]), answers("oak", ""), corpus="cbt") == {
        "accuracy": 50,
        "examples": 2,
    }


@pytest.mark.parametrize(
    ("examples", "predictions", "message"),
    [
        ([], [], "no examples"),
        ([{"id": "q", "answers": None}], answers("oak"), "example q: it has no reference answers"),
        (labelled("squad", ["oak"]), [], "0 predictions for 1 examples"),
        (labelled("squid", ["oak"]), answers("oak"), "'squid'; choose from squad"),
        (labelled("squad", ["oak"]) + labelled("cbt", ["oak"]), answers("", ""), "cbt and squad have different"),
        (labelled("squad2", ["oak"], []), answers("oak", None), "example q_2: no prediction"),
        (labelled("marco", ["oak"]), answers(None), "example q_1: no prediction"),
        (labelled("marco", []), answers(""), "only queries that have an answer"),
        (ranked([True, False]), [{"passage_scores": [1]}], "one for each of 2 passages"),
        (ranked([None]), [{"passage_scores": [1]}], "relevance labels"),
        (ranked([False]), [{"passage_scores": [1]}], "have a relevant passage"),
    ],
)
def test_what_cannot_be_scored_is_explained(examples, predictions, message):
    with pytest.raises(ValueError, match=message):
        score(examples, predictions)


def test_without_spacy_the_extra_is_named_and_item_scores_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    tokens.library.cache_clear()
    tokens._spacy_tokenizer.cache_clear()
    assert item_scores(labelled("marco", ["oak"]), answers("oak"))["f1"] == [1]
    with pytest.raises(ImportError, match=r"needs spacy: install hf_mrc with the extra `metrics`"):
        score(labelled("marco", ["oak"]), answers("oak"))


def test_libraries_load_on_first_use_and_leave_the_process_as_it_was():
    script = """
import logging, os, sys, warnings
from hf_mrc.metrics import score
assert not {"evaluate", "nltk", "sacrebleu", "spacy"} & set(sys.modules)
state = lambda: (list(warnings.filters), logging.root.level, list(logging.root.handlers), dict(os.environ))
before = state()
for corpus in ("marco", "narrativeqa"):
    score([{"answers": [{"text": "oak"}]}], [{"answer": "oak"}], corpus=corpus)
assert state() == before
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
