"""The one example schema. Offsets count characters of `context`, end exclusive."""

from datasets import Features, List, Value

# `start` is None where the answer's place is unknown or it is free-form.
_ANSWERS = List({"text": Value("string"), "start": Value("int32")})

FEATURES = Features(
    {
        "id": Value("string"),
        "context": Value("string"),
        "question": Value("string"),
        # The first is the training target. Empty: the text has no answer. None: the example has no label.
        "answers": _ANSWERS,
        # Earlier turns as [question, answer] pairs, oldest first.
        "history": List(List(Value("string"))),
        "options": List(Value("string")),
        "rationale": {"start": Value("int32"), "end": Value("int32")},
        "plausible_answers": _ANSWERS,
        # The candidate passages that `context` joins, for ranking.
        "passages": List({"start": Value("int32"), "end": Value("int32"), "relevant": Value("bool")}),
        # `corpus` picks the metric. `lossy` says what this copy lacks that the official score needs.
        "source": {"corpus": Value("string"), "domain": Value("string"), "lossy": Value("string")},
    }
)
