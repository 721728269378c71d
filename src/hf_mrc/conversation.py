"""Questions and answers in a terminal."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from .modeling.examples import Example
from .modeling.readings import Result
from .pipelines import QuestionAnsweringPipeline, QuestionGenerationPipeline
from .plain_text import read_bounded

_AROUND_EVIDENCE = 70
_SAMPLE_TURNS = 6
_SUMMARY_METRICS = re.compile(
    r"f1|exact_match|(question_)?(rouge_l|bleu_[14])|accuracy|map|p_at_1|calibration_error|examples"
)
# A control character in a document could steer the terminal.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def read_text(name: str, shown_as: str | None = None) -> str:
    shown_as = shown_as or ("Standard input" if name == "-" else name)
    with open(sys.stdin.fileno() if name == "-" else Path(name), encoding="utf-8-sig", closefd=name != "-") as file:
        text = read_bounded(file, shown_as)
    if not text.strip():
        raise ValueError(f"{shown_as} holds no text.")
    return text


def typed_questions() -> Iterator[str]:
    is_person = sys.stdin.isatty()
    if is_person:
        print("Ask about the text. Ctrl-D ends the conversation.", file=sys.stderr)
    while True:
        if is_person:
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def converse(
    reader: QuestionAnsweringPipeline, texts: Mapping[str, str], questions: Iterable[str], options: dict[str, Any]
) -> None:
    """Answer each question from all the texts, with the earlier turns as history."""
    names, passages, history = list(texts), list(texts.values()), list[tuple[str, str]]()
    console = Console(soft_wrap=True)
    for question in questions:
        results = reader(question=question, passages=passages, history=history, **options)
        results = results if isinstance(results, list) else [results]
        history.append((question, results[0]["answer"]))
        for result in results:
            console.print(_answer(result))
            if result["kind"] != "none":
                source = f"{_plain(names[result['passage']])}: " if len(names) > 1 else ""
                console.print(Text(f"  {source}") + _evidence(result, passages[result["passage"]], console.is_terminal))


def show_summary(
    saved: QuestionAnsweringPipeline | QuestionGenerationPipeline,
    metrics: Mapping[str, float],
    examples: Sequence[Example],
) -> None:
    """A run's scores, and what its saved model answers or asks about the first text that it was scored on."""
    console = Console(soft_wrap=True)
    for name, value in metrics.items():
        if _SUMMARY_METRICS.fullmatch(name):
            console.print(Text(f"{name:<20}{round(value, 1):>8}"))
    turns = [example for example in examples if example["context"] == examples[0]["context"]][:_SAMPLE_TURNS]
    if turns:
        context = _plain(turns[0]["context"])
        console.print(Text(f"\n{context[:800]}{'…' * (len(context) > 800)}\n", "dim"))
    if isinstance(saved, QuestionGenerationPipeline):
        for result in chain.from_iterable(saved(turns)):
            console.print(Text(f"{_plain(result['question'])}  ") + _answer(result))
        return
    history: list[tuple[str, str]] = []
    for example in turns:
        # In a dialogue the reader hears its own earlier answers, as it will from users.
        result = saved({**example, "history": history if example.get("history") else None})
        history.append((example["question"], result["answer"]))
        console.print(Text(f"{_plain(example['question'])}  ") + _answer(result))


def _answer(result: Result) -> Text:
    return Text.assemble((_plain(result["answer"]) or "No answer", "bold"), (f"  ({result['score']:.2f})", "dim"))


def excerpt(text: str, result: Result, around: int) -> tuple[str, str, str]:
    """A result's evidence, with the whole words within `around` characters before it and after it."""
    start, end = result["start"], result["end"]
    before, after = text[max(start - around, 0) : start], text[end : end + around]
    if start > around:
        before = "…" + before.split(" ", 1)[-1]
    if end + around < len(text):
        after = after.rsplit(" ", 1)[0] + "…"
    return before.lstrip(), text[start:end], after.rstrip()


def _evidence(result: Result, text: str, has_colour: bool) -> Text:
    before, evidence, after = map(_plain, excerpt(text, result, _AROUND_EVIDENCE))
    return Text.assemble(before, (evidence, "black on yellow") if has_colour else f"[{evidence}]", after)


def _plain(text: str) -> str:
    return _BLANKS.sub(" ", text)
