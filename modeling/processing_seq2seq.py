"""The processor for any stock `AutoModelForSeq2SeqLM`, which answers through a prompt template."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .examples import Example
from .generation import generate_answers, interpret
from .labels import best_sentence, is_unanswerable, kind_of
from .processing_generative import GenerativeProcessor
from .processing_reader import Feature
from .readings import Candidate, WindowReading
from .windows import Frame, Window, encode, encode_as_usual

_NO_ANSWER = "unanswerable"


@dataclass(eq=False, repr=False)
class Seq2SeqProcessor(GenerativeProcessor):
    max_seq_len: int = 512
    max_question_len: int = 96
    max_answer_len: int = 64
    template: str = (
        f'{{context}}\n\nAnswer the last question. If the text does not say, answer "{_NO_ANSWER}".\n\n{{question}}'
    )
    """The prompt. `{question}` stands for the question with its history."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.template.count("{context}") != 1 or self.template.count("{question}") != 1:
            raise ValueError("A template needs {context} and {question}, once each.")

    def frames(self, examples: Sequence[Example]) -> list[Frame]:
        probe = encode_as_usual(self.tokenizer, "a")
        ids, owners = probe["input_ids"], probe.sequence_ids()
        opening, closing = ids[: owners.index(0)], ids[owners.index(0) + owners.count(0) :]
        first_is_context = self.template.index("{context}") < self.template.index("{question}")
        texts = self.template.replace("{question}", "{context}").split("{context}")
        # The template is the user's own, so special tokens in it count as such.
        head, middle, tail = encode_as_usual(
            self.tokenizer, [text.rstrip(" ") for text in texts], add_special_tokens=False
        )["input_ids"]
        questions = self.question_ids(examples, fixed_tokens=len(opening + head + middle + tail + closing))
        if first_is_context:
            return [Frame(opening + head, middle + question + tail + closing) for question in questions]
        return [Frame(opening + head + question + middle, tail + closing) for question in questions]

    def question_text(self, example: Example) -> str:
        # Without this cue a model copies the history's form, and begins its answer with "A:".
        return super().question_text(example) + (" A:" if self.history(example) else "")

    def featurize(self, examples: Sequence[Example]) -> list[list[Feature]]:
        texts = [_NO_ANSWER if is_unanswerable(each) else each["answers"][0]["text"].strip() for each in examples]
        nothing, *targets = (
            self.tokenizer.backend_tokenizer.post_process(_cut(encoding, self.max_answer_len - 2)).ids
            for encoding in encode(self.tokenizer, [_NO_ANSWER, *texts])
        )
        features = []
        for (example, frame, document), target in zip(self.framed_documents(examples), targets, strict=True):
            positive, negatives = self.training_windows(example, frame, document)
            labelled = [positive.feature(labels=target)] if positive else []
            features.append(labelled + [window.feature(labels=nothing) for window in negatives])
        return features

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        inputs: dict[str, Any] = self.inputs(model, windows)
        settings: dict[str, Any] = {"num_beams": self.num_beams, "max_new_tokens": self.max_answer_len}
        inputs["encoder_outputs"] = encoded = model.get_encoder()(**inputs)
        states = encoded.last_hidden_state  # Beam search replaces it with copies.
        answers = generate_answers(model, self.tokenizer, **inputs, **settings)
        # A caller may forbid abstaining, so a window that gives no answer is asked for its best other reply.
        if rows := [row for row, beams in enumerate(answers) if all(kind_of(text) == "none" for text, _ in beams)]:
            banned = encode_as_usual(self.tokenizer, [_NO_ANSWER, _NO_ANSWER.capitalize()], add_special_tokens=False)[
                "input_ids"
            ]
            others = generate_answers(
                model,
                self.tokenizer,
                encoder_outputs=type(encoded)(last_hidden_state=states[rows]),
                attention_mask=inputs["attention_mask"][rows],
                begin_suppress_tokens=[ids[0] for ids in banned],
                **settings,
            )
            for row, beams in zip(rows, others, strict=True):
                answers[row] += [beam for beam in beams if kind_of(beam[0]) != "none"]
        return [_reading(*each, self.tokenizer) for each in zip(windows, examples, answers, strict=True)]


def _cut(encoding: Any, length: int) -> Any:
    encoding.truncate(max(length, 1))
    return encoding


def _reading(
    window: Window, example: Example, beams: list[tuple[str, float]], tokenizer: PreTrainedTokenizerBase
) -> WindowReading:
    candidates, no_answer = [], 0.0
    for text, probability in beams:
        sentence = best_sentence(window.document.text, f"{example['question']} {text}", window.characters)
        answer, kind, place = interpret(text, window, tokenizer, near=sum(sentence) // 2)
        if kind == "none":
            no_answer += probability
        else:
            candidates.append(Candidate(probability, answer, *(place or sentence), kind))
    best = min(max((candidate.probability for candidate in candidates), default=0.0), 0.999)
    return WindowReading(candidates, no_answer, math.log((best + 1e-30) / (1 - best)))
