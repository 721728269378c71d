"""What the cloze corpora share."""

from .builder import CorpusBuilder
from .examples import Example, answer


class ClozeBuilder(CorpusBuilder):
    @staticmethod
    def find(word: str, context: str) -> int | None:
        """The first token that equals `word`. These corpora divide tokens by spaces, in Chinese too."""
        start = f" {context} ".find(f" {word} ")
        return start if start >= 0 else None


def cloze_draft(sentences: list[str], query: str, word: str) -> Example:
    if "XXXXX" not in query and "@placeholder" not in query:
        raise ValueError("the query has no blank")
    return {"context": " ".join(sentences), "question": query, "answers": [answer(word)] if word else None}
