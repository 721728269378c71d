"""Real prediction files against what the official scripts print for them."""

import gzip
import json

import pytest

from hf_mrc.corpora import load_corpus
from hf_mrc.metrics import score
from hf_mrc.prediction_files import read_predictions

pytestmark = pytest.mark.corpora


@pytest.fixture
def scoring_folder(corpus_folder):
    return corpus_folder.parent / "scoring"


@pytest.mark.parametrize("corpus", ["coqa", "squad2"])
def test_every_printed_digit_agrees(corpus_folder, scoring_folder, corpus):
    examples = load_corpus(corpus_folder / corpus / "dev.json.gz")
    result = score(examples, read_predictions(scoring_folder / f"{corpus}.predictions.json", examples))
    expected = json.loads((scoring_folder / f"{corpus}.expected.json").read_text())
    # The last bits of a float sum depend on the version of Python.
    assert [result[key] for key in expected] == [pytest.approx(value, abs=1e-12) for value in expected.values()]


def test_marco_agrees_with_its_makers_recorded_values(scoring_folder):
    with gzip.open(scoring_folder / "msmarco.dev_as_references.jsonl.gz") as lines:
        rows = list(map(json.loads, lines))
    examples = [{"id": row["query_id"], "answers": [{"text": text} for text in row["answers"]]} for row in rows]
    predictions = read_predictions(scoring_folder / "msmarco.dev_first_sentence_as_candidates.jsonl.gz", examples)
    result = score(examples, predictions, corpus="marco")
    assert result["scored_examples"] == 9754
    assert [result["bleu_1"], result["bleu_4"], result["rouge_l"]] == pytest.approx([17.634, 7.623, 12.077], abs=0.05)
