"""The metrics as a module of the `evaluate` library. Its configuration name is the corpus."""

from typing import Any

import datasets
import evaluate

from hf_mrc.metrics import score


class ReadingComprehension(evaluate.Metric):
    """Takes an answer and a list of references per question, or for ranking, passage scores and relevance labels."""

    @property
    def _ranks(self) -> bool:
        return self.config_name == "marco-ranking"

    def _info(self) -> evaluate.MetricInfo:
        prediction = datasets.List(datasets.Value("float64")) if self._ranks else datasets.Value("string")
        references = datasets.List(datasets.Value("bool" if self._ranks else "string"))
        features = datasets.Features({"predictions": prediction, "references": references})
        return evaluate.MetricInfo(description=__doc__, citation="", features=features)

    def _compute(self, predictions: list[Any], references: list[list[Any]]) -> dict[str, Any]:
        source, label, key = (
            ("passages", "relevant", "passage_scores") if self._ranks else ("answers", "text", "answer")
        )
        examples = [{source: [{label: value} for value in values]} for values in references]
        corpus = None if self.config_name == "default" else self.config_name
        return score(examples, [{key: prediction} for prediction in predictions], corpus=corpus)
