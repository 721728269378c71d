import pytest

from hf_mrc.voting import vote


def result(answer, score, **fields):
    return {"answer": answer, "score": score, **fields}


def test_the_majority_beats_one_sure_reader():
    elected = vote([result("Tomas", 0.99), result("odile", 0.3, start=4), result("Odile", 0.6, start=9)])
    assert elected == {"answer": "Odile", "score": pytest.approx(0.3), "start": 9}


def test_scores_break_a_tie_and_no_answer_can_win():
    elected = vote([result("Tomas", 0.5, no_answer_probability=0.2), result("", 0.8, no_answer_probability=0.8)])
    assert elected == {"answer": "", "score": 0.4, "no_answer_probability": 0.5}


def test_passage_scores_are_averaged():
    ballots = [result("a", 1, passage_scores=[1.0, 0.0]), result("a", 0.5, passage_scores=[0.5, 0.5])]
    assert vote(ballots)["passage_scores"] == [0.75, 0.25]
