"""The names that people give to columns and to splits."""

import re
from collections.abc import Iterable, Mapping

# For each field, the likeliest name first.
USUAL_NAMES = {
    "question": ("question", "questions", "query", "question_text", "q"),
    "context": (
        *("context", "passage", "paragraph", "story", "story_text", "story_section", "article", "document"),
        *("content", "contexts", "context_text", "passage_text", "text"),
    ),
    "answers": ("answers", "answer", "answer_text", "gold_answer", "correct_answer", "ground_truth", "a"),
    "start": ("answer_start", "answers_answer_start", "answer_starts", "start", "start_char", "offset"),
    "unanswerable": ("is_impossible", "unanswerable", "impossible", "no_answer"),
    "id": ("id", "qid", "question_id", "query_id", "example_id"),
    "options": ("options", "choices", "candidates"),
    "history": ("history",),
    "domain": ("domain",),
    "split": ("split", "set"),
}
_NUMBERED_ANSWER = re.compile(r"answers?_?\d+|answers_text")

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def plain_name(name: str) -> str:
    """`Answer Start`, `answerStart` and `answer-start` are all `answer_start`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold()
    return re.sub(r"\W+", "_", words).strip("_") or name.strip()


def match_columns(names: Iterable[str], chosen: Mapping[str, str]) -> dict[str, list[str]]:
    """For each field, the columns that hold it: one at most, except for `answer1`, `answer2` and so on."""
    free = {plain_name(name): name for name in names}
    found = {field: [free.pop(plain_name(name))] for field, name in chosen.items() if plain_name(name) in free}
    for field, usual in USUAL_NAMES.items():
        if field not in chosen:
            found[field] = [free[name] for name in usual if name in free][:1]
    if "answers" not in chosen:
        numbered = sorted(filter(_NUMBERED_ANSWER.fullmatch, free), key=lambda name: (len(name), name))
        found["answers"] += [free[name] for name in numbered]
    return {field: columns for field, columns in found.items() if columns}
