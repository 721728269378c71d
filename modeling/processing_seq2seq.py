"""The processor for any stock `AutoModelForSeq2SeqLM`, which answers and asks through prompt templates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from transformers import PreTrainedModel

from .examples import Example
from .generation import generate_texts, generated_reading
from .labels import is_unanswerable, kind_of
from .processing_generative import GenerativeProcessor
from .processing_reader import Feature
from .processing_writer import Topic
from .readings import WindowReading
from .windows import Frame, Window, encode, encode_as_usual

_NO_ANSWER = "unanswerable"
_HIGHLIGHT = "<hl>"
_HIGHLIGHT_TEMPLATE = "generate question: {context}"
_ASKING_TEMPLATE = '{context}\n\nWrite a question about the text above whose answer is "{answer}".'


@dataclass(eq=False, repr=False)
class Seq2SeqProcessor(GenerativeProcessor):
    max_seq_len: int = 512
    max_question_len: int = 96
    max_answer_len: int = 64
    template: str = (
        f'{{context}}\n\nAnswer the last question. If the text does not say, answer "{_NO_ANSWER}".\n\n{{question}}'
    )
    """The prompt. `{question}` stands for the question with its history."""
    question_template: str | None = None
    """The prompt for writing questions, with `{context}` and optionally `{answer}`. By default an instruction, or
    `generate question: {context}` for a tokenizer that has the token `<hl>`."""
    highlight: str | None = None
    """What stands on both sides of the answer in `{context}`: by default `<hl>` if the tokenizer has it, else `*`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.template.count("{context}") != 1 or self.template.count("{question}") != 1:
            raise ValueError("A template needs {context} and {question}, once each.")
        if self.question_template is not None and self.question_template.count("{context}") != 1:
            raise ValueError("A question_template needs {context}, once.")

    def require(self, task: str) -> None:
        """A prompt can ask for either, whatever the model was trained for."""

    def frames(self, examples: Sequence[Example]) -> list[Frame]:
        fill = self._filler(self.template, "{question}")
        return [*map(fill, self.question_ids(examples, fixed_tokens=fill([]).length))]

    def _filler(self, template: str, slot: str) -> Callable[[list[int]], Frame]:
        """A function from the ids for `slot` to the template's frame around the context."""
        probe = encode_as_usual(self.tokenizer, "a")
        ids, owners = probe["input_ids"], probe.sequence_ids()
        opening, closing = ids[: owners.index(0)], ids[owners.index(0) + owners.count(0) :]
        before, after = ([*map(self._template_ids, side.split(slot))] for side in template.split("{context}"))

        def joined(parts: list[list[int]], filling: list[int]) -> list[int]:
            return parts[0] + [token for part in parts[1:] for token in filling + part]

        return lambda filling: Frame(opening + joined(before, filling), joined(after, filling) + closing)

    def _template_ids(self, text: str) -> list[int]:
        # A template is the user's own, so special tokens in it count as such.
        return encode_as_usual(self.tokenizer, text.rstrip(" "), add_special_tokens=False)["input_ids"]

    def asking_features(self, topics: Sequence[Topic], questions: Sequence[str] | None = None) -> list[Feature]:
        has_highlight = _HIGHLIGHT in self.tokenizer.get_added_vocab()
        template = self.question_template or (_HIGHLIGHT_TEMPLATE if has_highlight else _ASKING_TEMPLATE)
        highlight = (_HIGHLIGHT if has_highlight else " *") if self.highlight is None else self.highlight
        fill, mark = self._filler(template, "{answer}"), self._template_ids(highlight)
        answers = (topic.window.document.ids[topic.tokens[: self.max_answer_len]].tolist() for topic in topics)
        features = [topic.marked(fill(answer), mark) for topic, answer in zip(topics, answers, strict=True)]
        for feature, labels in zip(features, self._labels(questions or [], self.max_written_len), strict=False):
            feature["labels"] = labels
        return features

    def _labels(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        encodings = encode(self.tokenizer, texts)
        for encoding in encodings:
            encoding.truncate(max(limit - 2, 1))
        return [self.tokenizer.backend_tokenizer.post_process(encoding).ids for encoding in encodings]

    def question_text(self, example: Example) -> str:
        # Without this cue a model copies the history's form, and begins its answer with "A:".
        return super().question_text(example) + (" A:" if self.history(example) else "")

    def answering_features(self, examples: Sequence[Example]) -> list[list[Feature]]:
        texts = [_NO_ANSWER if is_unanswerable(each) else each["answers"][0]["text"].strip() for each in examples]
        nothing, *targets = self._labels([_NO_ANSWER, *texts], self.max_answer_len)
        return self.window_features(
            examples,
            targets,
            lambda window, _, target: window.feature(labels=target),
            lambda window: window.feature(labels=nothing),
        )

    def read_windows(
        self, model: PreTrainedModel, windows: Sequence[Window], examples: Sequence[Example]
    ) -> list[WindowReading]:
        inputs: dict[str, Any] = self.inputs(model, map(Window.feature, windows))
        settings: dict[str, Any] = {"num_beams": self.num_beams, "max_new_tokens": self.max_answer_len}
        inputs["encoder_outputs"] = encoded = model.get_encoder()(**inputs)
        states = encoded.last_hidden_state  # Beam search replaces it with copies.
        answers = generate_texts(model, self.tokenizer, **inputs, **settings)
        # A caller may forbid abstaining, so a window that gives no answer is asked for its best other reply.
        if rows := [row for row, beams in enumerate(answers) if all(kind_of(text) == "none" for text, _ in beams)]:
            banned = encode_as_usual(self.tokenizer, [_NO_ANSWER, _NO_ANSWER.capitalize()], add_special_tokens=False)[
                "input_ids"
            ]
            others = generate_texts(
                model,
                self.tokenizer,
                encoder_outputs=type(encoded)(last_hidden_state=states[rows]),
                attention_mask=inputs["attention_mask"][rows],
                begin_suppress_tokens=[ids[0] for ids in banned],
                **settings,
            )
            for row, beams in zip(rows, others, strict=True):
                answers[row] += [beam for beam in beams if kind_of(beam[0]) != "none"]
        return [
            generated_reading(window, example["question"], beams, self.tokenizer)
            for window, example, beams in zip(windows, examples, answers, strict=True)
        ]
