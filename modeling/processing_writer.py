"""What every question writer shares: the way from a text and its answers to windows, and on to questions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from transformers import PreTrainedModel

from .examples import Example, groups_of
from .labels import Span
from .processing_reader import Feature, ReaderProcessor
from .proposals import propose_answers
from .questions import as_written, asked_span, check_askable, given_spans, is_sound
from .readings import Result
from .windows import Document, Frame, Window, centred, tokenize_documents

Beams = list[tuple[str, float]]

_DECODING_BATCHES = 3
_TASKS = {"answer": ("answers",), "ask": ("questions",), "both": ("answers", "questions")}


class Topic(NamedTuple):
    """An answer to ask about: its characters, its tokens, and the window around it."""

    span: Span
    tokens: range
    window: Window

    def marked(self, frame: Frame, mark: Sequence[int]) -> Feature:
        """The window's ids in `frame`, with `mark` on both sides of the answer."""
        edges = self.tokens.start - self.window.tokens.start, self.tokens.stop - self.window.tokens.start
        before, answer, after = np.split(self.window.ids, edges)
        parts: list[Any] = [frame.before, before, mark, answer, mark, after, frame.after]
        ids = np.concatenate(parts, dtype=np.int32, casting="unsafe")
        return {"input_ids": ids, "length": len(ids), "passage": slice(len(frame.before), len(ids) - len(frame.after))}


@dataclass(eq=False, repr=False)
class WriterProcessor(ReaderProcessor):
    """A family supplies `asking_features` and `generate_questions`, and `answering_features` if it answers too."""

    mode: Literal["answer", "ask", "both"] = "answer"
    """What training teaches."""
    num_beams: int = 1
    asking_seq_len: int = 192
    """Tokens of the text, around the answer, that a question is written from."""
    max_written_len: int = 32
    """Tokens of a written question."""
    answers_per_sentence: int = 2
    """The most answers proposed in a sentence, where none is given."""

    @property
    def tasks(self) -> tuple[str, ...]:
        return _TASKS[self.mode]

    def answering_features(self, examples: Sequence[Example]) -> list[list[Feature]]:
        raise NotImplementedError

    def asking_features(self, topics: Sequence[Topic], questions: Sequence[str] | None = None) -> list[Feature]:
        """Each topic as the model's input, labelled if `questions` are given."""
        raise NotImplementedError

    def generate_questions(self, model: PreTrainedModel, features: Sequence[Feature]) -> list[Beams]:
        """Each feature's questions, best first, with the geometric mean of their tokens' probabilities."""
        raise NotImplementedError

    def propose(self, model: PreTrainedModel, documents: Sequence[Document]) -> list[list[Span]]:
        return [propose_answers(document.text, self.answers_per_sentence) for document in documents]

    def proposals(self, model: PreTrainedModel, texts: Sequence[str]) -> list[list[Span]]:
        """The answers that `write` would ask about."""
        documents = tokenize_documents(self.tokenizer, texts)
        return self.propose(model, [documents[text] for text in texts])

    def featurize(self, examples: Sequence[Example]) -> list[list[Feature]]:
        features = self.answering_features(examples) if self.mode != "ask" else [[] for _ in examples]
        if self.mode != "answer":
            documents = tokenize_documents(self.tokenizer, (example["context"] for example in examples))
            topics = {
                row: topic
                for row, example in enumerate(examples)
                if (span := asked_span(example)) and (topic := self.topic(documents[example["context"]], span))
            }
            questions = [examples[row]["question"].strip() for row in topics]
            for row, feature in zip(topics, self.asking_features([*topics.values()], questions), strict=True):
                features[row].append(feature)
        return features

    def topic(self, document: Document, span: Span) -> Topic | None:
        size = min(self.asking_seq_len, self.max_seq_len // 2)
        if not (tokens := document.tokens_of(*span)[:size]):
            return None
        return Topic(span, tokens, Window(Frame([], []), document, centred(tokens, len(document.ids), size)))

    def stream_questions(
        self, model: PreTrainedModel, examples: Iterable[Example], **settings: Any
    ) -> Iterator[list[Result]]:
        processor = self.configured(**settings).fitted_to(model)
        processor.require("questions")
        for group in groups_of(examples, check_askable):
            yield from processor._write_group(model, group)

    def _write_group(self, model: PreTrainedModel, examples: list[Example]) -> list[list[Result]]:
        documents = tokenize_documents(self.tokenizer, (example["context"] for example in examples))
        given = [given_spans(example) for example in examples]
        open_texts = [*{each["context"]: 0 for each, spans in zip(examples, given, strict=True) if spans is None}]
        proposed = dict(zip(open_texts, self.propose(model, [documents[text] for text in open_texts]), strict=True))
        owned = [
            (row, topic)
            for row, (example, spans) in enumerate(zip(examples, given, strict=True))
            for span in (proposed[example["context"]] if spans is None else spans)
            if (topic := self.topic(documents[example["context"]], span))
        ]
        features = self.asking_features([topic for _, topic in owned])
        # Decoding reads all the weights for each token, so it gains from larger batches than encoding does.
        lengths = [feature["length"] // _DECODING_BATCHES + 1 for feature in features]
        written = self.in_batches(model, features, lengths, lambda batch: self.generate_questions(model, batch))
        results: list[list[Result]] = [[] for _ in examples]
        for (row, topic), beams in zip(owned, written, strict=True):
            results[row].append(self._result(topic, beams))
        return [_distinct(each) if spans is None else each for each, spans in zip(results, given, strict=True)]

    def _result(self, topic: Topic, beams: Beams) -> Result:
        (start, end), text = topic.span, topic.window.document.text
        results = []
        for generated, score in beams:
            question = as_written(generated, text, topic.window.characters, self.tokenizer)
            results.append(
                {"question": question, "answer": text[start:end], "start": start, "end": end, "score": score}
            )
            if is_sound(results[-1]):
                return results[-1]
        return results[0]


def _distinct(results: list[Result]) -> list[Result]:
    """The sound questions about proposed answers, in order. One that was written for several keeps its likeliest."""
    best = {result["question"]: result for result in sorted(filter(is_sound, results), key=lambda each: each["score"])}
    return [result for result in results if best.get(result["question"]) is result]
