"""Answer spans: which windows teach them, and the search for them in a window's start and end logits."""

from typing import NamedTuple

import numpy as np

from .examples import Example
from .labels import exact_span, is_unanswerable, kind_of, target_of
from .readings import Candidate, WindowReading
from .windows import Document, Window, centred, cut, holds

# Fixed, so that scores do not depend on how many answers a caller wants.
SPANS_PER_WINDOW = 100


class Pointer(NamedTuple):
    """Where a window's tokens lie among a span reader's logits."""

    tokens: range
    first: int
    null: int


def labelled_ranges(example: Example, document: Document, size: int, overlap: int) -> list[tuple[range, range | None]]:
    """The tokens of each window, with the answer's if it holds them. Empty if the answer is not a span of the text."""
    ranges, answer = cut(len(document.ids), size, overlap), None
    if not is_unanswerable(example):
        # The word "no" somewhere in the text is not the answer to a yes-or-no question.
        is_verdict = example["answers"][0].get("start") is None and kind_of(target_of(example)) in ("yes", "no")
        span = None if is_verdict else exact_span(example)
        answer = document.tokens_of(*span) if span else None
        if not answer or len(answer) > size:
            return []
        if not any(holds(tokens, answer) for tokens in ranges):
            ranges.append(centred(answer, len(document.ids), size))
    return [(tokens, answer if answer and holds(tokens, answer) else None) for tokens in ranges]


def read_spans(
    window: Window,
    start_logits: np.ndarray,
    end_logits: np.ndarray,
    null_position: int,
    max_tokens: int,
    whole_words: bool = True,
) -> WindowReading:
    """A softmax over the window's spans and no answer. The window's weight is its spans' part of the normaliser."""
    start_edges, end_edges = (
        edges[window.tokens.start : window.tokens.stop] for edges in window.document.edges(whole_words)
    )
    starts, first_tokens, start_scores = _pool(start_edges, start_logits[window.passage])
    ends, end_tokens, end_scores = _pool(end_edges, end_logits[window.passage])
    # The limit counts from the first word's last piece to the last word's first, so any one word fits.
    start_tokens = np.append(first_tokens[1:], len(window.tokens)) - 1
    # Each start has a short run of ends, so the search is linear in the window's length.
    lowest = ends.searchsorted(starts, "right")
    counts = np.maximum(end_tokens.searchsorted(start_tokens + max_tokens) - lowest, 0)
    first = np.arange(len(starts)).repeat(counts)
    last = np.arange(len(first)) + (lowest + counts - counts.cumsum())[first]
    if not len(first):
        return WindowReading([], 1.0, -np.inf)
    scores, null_score = start_scores[first] + end_scores[last], start_logits[null_position] + end_logits[null_position]
    # Logits rank windows better than probabilities do, and better than their margin over no answer.
    log_weight = scores.max() + np.log(np.exp(scores - scores.max()).sum())
    log_total = np.logaddexp(null_score, log_weight)
    kept = min(SPANS_PER_WINDOW, len(scores))
    best = np.argpartition(-scores, kept - 1)[:kept]
    best = best[np.lexsort((best, -scores[best]))]
    spans = zip(
        np.exp(scores[best] - log_total).tolist(),
        starts[first[best]].tolist(),
        ends[last[best]].tolist(),
        strict=True,
    )
    text = window.document.text
    candidates = [Candidate(probability, text[start:end], start, end, "span") for probability, start, end in spans]
    return WindowReading(candidates, float(np.exp(null_score - log_total)), float(log_weight))


def _pool(edges: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join the tokens that share an edge: each edge, its first token, and their summed probability as a logit."""
    firsts = np.flatnonzero(np.diff(edges, prepend=-1))
    return edges[firsts], firsts, np.logaddexp.reduceat(logits.astype(np.float64), firsts)
