"""What the recurrent writers' processors share: answers as flags, targets as words, and tokens as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Literal

import torch
from torch.nn import functional
from transformers import PreTrainedModel

from .beam_search import STOP
from .processing_reader import IGNORED, Batch, Feature
from .processing_words import WordProcessor, word_batch
from .processing_writer import Beams, Topic, WriterProcessor
from .proposals import FUNCTION_WORDS
from .windows import Window
from .words import END, PADDING, UNKNOWN


@dataclass(eq=False, repr=False)
class CopyingProcessor(WordProcessor, WriterProcessor):
    """A feature may hold the `answer` to ask about, as tokens of its document, and a `target` to write."""

    num_beams: int = 4
    suppress_repeats: Literal["questions", "all", "none"] = "questions"
    """Where no word but a function word may come twice, and no pair of words. Real answers do repeat words."""

    def asking_features(self, topics: Sequence[Topic], questions: Sequence[str] | None = None) -> list[Feature]:
        features = [self.feature(topic.window, answer=topic.tokens) for topic in topics]
        for feature, target in zip(features, self.targets(questions or [], self.max_written_len), strict=False):
            feature["target"] = target
        return features

    def targets(self, texts: Sequence[str], limit: int) -> list[Window]:
        return [each._replace(tokens=each.tokens[: max(limit - 1, 1)]) for each in self.whole(texts)]

    def collate(self, features: Sequence[Feature]) -> Batch:
        batch = word_batch("input", [feature["window"] for feature in features])
        batch["answer_mask"] = torch.zeros_like(batch["input_ids"])
        for row, feature in zip(batch["answer_mask"], features, strict=True):
            if answer := feature.get("answer"):
                first = feature["window"].tokens.start
                row[answer.start - first : answer.stop - first] = 1
        if "target" in features[0]:
            targets = [feature["target"] for feature in features]
            ids, traits = word_batch("label", targets).values()
            labels = functional.pad(ids.masked_fill(ids == PADDING, IGNORED), (0, 1), value=IGNORED)
            for row, target in zip(labels, targets, strict=True):
                if target:
                    row[len(target.tokens)] = END
            batch |= {"labels": labels, "label_traits": functional.pad(traits, (0, 0, 0, 1))}
        return batch

    def generate_questions(self, model: PreTrainedModel, features: Sequence[Feature]) -> list[Beams]:
        return self.generate(model, features, asks=True)[0]

    def generate(
        self, model: PreTrainedModel, features: Sequence[Feature], asks: bool
    ) -> tuple[list[Beams], list[float]]:
        """Each feature's texts, in lower case, and its probability of the empty text."""
        suppresses = self.suppress_repeats == "all" or (asks and self.suppress_repeats == "questions")
        tokens, scores, empty = model.generate(
            **self.inputs(model, features),
            num_beams=self.num_beams,
            max_new_tokens=self.max_written_len if asks else self.max_answer_len,
            per_token=asks,
            repeatable_ids=self._repeatable.to(model.device) if suppresses else None,
        )
        listed, texts = self.tokenizer.backend_tokenizer.id_to_token, []
        for feature, beams, chances in zip(features, tokens.tolist(), scores.exp().tolist(), strict=True):
            source, size = feature["window"].words, model.shortlist
            words = (
                [
                    listed(END + each) if each < size else source[each - size].lower()
                    for each in takewhile(STOP.__ne__, beam)
                ]
                for beam, chance in zip(beams, chances, strict=True)
                if chance
            )
            texts.append([*zip(map(" ".join, words), chances, strict=False)] or [("", 0.0)])
        return texts, empty.tolist()

    @cached_property
    def _repeatable(self) -> torch.Tensor:
        ids = self.tokenizer.convert_tokens_to_ids([*FUNCTION_WORDS, *"\",.-'", "'s"])
        return torch.tensor([each for each in ids if each != UNKNOWN], dtype=torch.long)
