"""Each corpus's official metric. `score` picks it; the other functions are its parts."""

from .generation import bleu, rouge_l
from .matching import cloze_match, cmrc_match, coqa_match, custom_match, quac_match, squad2_match, squad_match
from .questions import score_questions
from .ranking import rank_scores
from .scoring import headline, item_scores, score
from .uncertainty import bootstrap_interval, calibration_error

__all__ = [
    "bleu",
    "bootstrap_interval",
    "calibration_error",
    "cloze_match",
    "cmrc_match",
    "coqa_match",
    "custom_match",
    "headline",
    "item_scores",
    "quac_match",
    "rank_scores",
    "rouge_l",
    "score",
    "score_questions",
    "squad2_match",
    "squad_match",
]
