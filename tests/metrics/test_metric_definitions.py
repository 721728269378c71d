"""The metrics against slow, literal statements of their definitions."""

import math
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from hf_mrc.metrics import (
    bleu,
    bootstrap_interval,
    calibration_error,
    cmrc_match,
    coqa_match,
    rank_scores,
    rouge_l,
    score,
    squad2_match,
)

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)
sentences = st.lists(st.sampled_from(["oak", "elm", "a", ".", ""]), max_size=7).map(" ".join)
reference_lists = st.lists(sentences, min_size=1, max_size=4)
chinese = st.text("东西南北", max_size=8)


def runs(tokens, length):
    return [tokens[start : start + length] for start in range(len(tokens) - length + 1)]


@cache
def subsequence_length(left, right):
    if not left or not right:
        return 0
    if left[0] == right[0]:
        return 1 + subsequence_length(left[1:], right[1:])
    return max(subsequence_length(left[1:], right), subsequence_length(left, right[1:]))


@quick
@given(st.lists(st.tuples(sentences, reference_lists), min_size=1, max_size=4))
def test_bleu(pairs):
    split = [(tuple(text.split()), [tuple(other.split()) for other in others]) for text, others in pairs]
    length = sum(len(words) for words, _ in split)
    closest = sum(min((abs(len(other) - len(words)), len(other)) for other in others)[1] for words, others in split)
    ratio = (length + 1e-15) / (closest + 1e-9)
    product, expected = 1, []
    for n in range(1, 5):
        matched = sum(
            min(runs(words, n).count(run), max(runs(other, n).count(run) for other in others))
            for words, others in split
            for run in set(runs(words, n))
        )
        product *= (matched + 1e-15) / (sum(len(runs(words, n)) for words, _ in split) + 1e-9)
        expected.append(product ** (1 / n) * (math.exp(1 - 1 / ratio) if ratio < 1 else 1))
    assert bleu(*zip(*pairs, strict=True)) == approx(expected)


@quick
@given(sentences, reference_lists)
def test_rouge_l(candidate, references):
    words, others = tuple(candidate.split(" ")), [tuple(text.split(" ")) for text in references]
    precision = max(subsequence_length(words, other) / len(words) for other in others)
    recall = max(subsequence_length(words, other) / len(other) for other in others)
    assert rouge_l(candidate, references) == approx(recall and 2.44 * precision * recall / (recall + 1.44 * precision))


@quick
@given(sentences, st.lists(sentences, min_size=2, max_size=4))
def test_coqa_leaves_one_reference_out(answer, references):
    single = [coqa_match(answer, [text]).f1 for text in references]
    best_of_rest = [max(f1 for j, f1 in enumerate(single) if j != i) for i in range(len(single))]
    assert coqa_match(answer, references).f1 == approx(sum(best_of_rest) / len(single))


@quick
@given(chinese, chinese)
def test_cmrc_counts_the_longest_common_run(answer, reference):
    shared = max(n for n in range(len(answer) + 1) if any(run in reference for run in runs(answer, n)))
    assert cmrc_match(answer, [reference]).f1 == approx(shared and 2 * shared / (len(answer) + len(reference)))


@quick
@given(st.lists(st.tuples(st.sampled_from(["oak", "oak elm"]), st.lists(sentences, max_size=2)), min_size=1))
def test_no_threshold_beats_the_best(rows):
    examples = [{"answers": [{"text": text} for text in references]} for _, references in rows]
    predictions = [{"answer": answer, "no_answer_probability": 1 / (1 + i)} for i, (answer, _) in enumerate(rows)]
    totals = [
        sum(squad2_match(*row).f1 if i >= abstentions else not row[1] for i, row in enumerate(rows))
        for abstentions in range(len(rows) + 1)
    ]
    assert score(examples, predictions, corpus="squad2")["best_f1"] == approx(100 * max(totals) / len(rows))


@quick
@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1).filter(lambda rows: any(r for _, r in rows)))
def test_ranking(rows):
    ranks = [
        1 + sum(other > value or (other == value and j < i) for j, (other, _) in enumerate(rows))
        for i, (value, relevant) in enumerate(rows)
        if relevant
    ]
    average_precision = sum(sum(other <= rank for other in ranks) / rank for rank in ranks) / len(ranks)
    assert rank_scores(*zip(*rows, strict=True)) == approx((average_precision, 1 / min(ranks), float(1 in ranks)))


@quick
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 1)), min_size=1))
def test_calibration_error(rows):
    bins = [[(step / 20, right) for step, right in rows if min(step // 2, 9) == number] for number in range(10)]
    gaps = [abs(sum(confidence - right for confidence, right in members)) for members in bins]
    confidences, outcomes = [step / 20 for step, _ in rows], [right for _, right in rows]
    assert calibration_error(confidences, outcomes) == approx(sum(gaps) / len(rows))


def test_the_interval_is_seeded_and_as_wide_as_the_number_of_groups_implies():
    values = [0, 1] * 200
    interval = bootstrap_interval(values, range(400))
    assert interval == approx((0.451, 0.549), abs=0.006)
    assert bootstrap_interval(values * 5, list(range(400)) * 5) == interval
    assert bootstrap_interval(values, ["one passage"] * 400) == interval
