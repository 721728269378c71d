"""What each command does. Results go to standard output, and progress to standard error."""

import json
import logging
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import tee
from pathlib import Path
from typing import Any

import transformers
from tqdm.auto import tqdm

from . import conversation
from .modeling.examples import Example
from .modeling.readings import Result
from .pipelines import TASK, QuestionAnsweringPipeline
from .recipes import convert as convert_setting
from .recipes import divide, merge, read_recipe, setting_types

logger = logging.getLogger(__name__)

# Each command imports its own libraries, so that `ask` does not wait for those that train and read corpora.


def train(arguments: Namespace, flags: dict[str, Any]) -> None:
    from . import runs

    _quiet_libraries()
    defaults = {"output_dir": str(Path("runs", Path(arguments.recipe).stem))}
    run = runs.train(defaults | merge(read_recipe(arguments.recipe), flags))
    if run.is_main_process:
        print(f"Saved to {run.output_dir}")
        conversation.show_summary(transformers.pipeline(TASK, str(run.output_dir)), run.metrics, run.eval_examples)


def ask(arguments: Namespace, flags: dict[str, Any]) -> None:
    if arguments.question is None and "-" in arguments.context:
        raise ValueError("Give a question first, or files with --context: standard input cannot hold both.")
    texts = {name: conversation.read_text(name) for name in arguments.context}
    reader, options = _reader(arguments, flags)
    questions = [arguments.question] if arguments.question is not None else conversation.typed_questions()
    conversation.converse(reader, texts, questions, options)


def predict(arguments: Namespace, flags: dict[str, Any]) -> None:
    from .prediction_files import write_predictions

    _refuse_to_replace_input(arguments)
    examples = _corpus(arguments)
    reader, options = _reader(arguments, flags)
    if options.get("top_k", 1) > 1:
        raise ValueError("predict writes one answer for each question, so it takes no --top_k.")
    write_predictions(arguments.output, _answered(reader, examples, options), arguments.layout)


def evaluate(arguments: Namespace, flags: dict[str, Any]) -> None:
    from .features import examples_of
    from .metrics.scoring import check_scorable, score
    from .prediction_files import read_predictions

    examples = examples_of(_corpus(arguments))
    predictions: list[Any]
    if arguments.predictions:
        divide(flags, {})
        predictions = read_predictions(arguments.predictions, examples)
    else:
        check_scorable(examples)
        reader, options = _reader(arguments, flags)
        predictions = [result for _, result in _answered(reader, examples, options | {"top_k": 1})]
        if "no_answer_probability" not in predictions[0] and any(example.get("answers") == [] for example in examples):
            logger.warning(
                "Some questions have no answer, and this reader never abstains without --handle_impossible_answer."
            )
    print(json.dumps(score(examples, predictions, interval=True), indent=2))


def convert(arguments: Namespace, flags: dict[str, Any]) -> None:
    from . import corpora

    divide(flags, {})
    _refuse_to_replace_input(arguments)
    count = corpora.convert(_corpus(arguments, streaming=True), arguments.output)
    print(f"Wrote {count:,} examples to {arguments.output}", file=sys.stderr)


def _corpus(arguments: Namespace, streaming: bool = False) -> Any:
    from .corpora import load_corpus

    _quiet_libraries()
    columns = convert_setting("columns", arguments.columns, dict[str, str])
    return load_corpus(arguments.data, arguments.split, corpus=arguments.corpus, columns=columns, streaming=streaming)


def _reader(arguments: Namespace, flags: dict[str, Any]) -> tuple[QuestionAnsweringPipeline, dict[str, Any]]:
    _quiet_libraries()
    reader = transformers.pipeline(
        TASK, arguments.model, precision=arguments.precision, device=arguments.device, trust_remote_code=False
    )
    known = {"top_k": int, "handle_impossible_answer": bool} | setting_types(type(reader.processor))
    return reader, divide(flags, known)[0]


def _answered(
    reader: QuestionAnsweringPipeline, examples: Any, options: dict[str, Any]
) -> Iterator[tuple[Example, Result]]:
    asked: Iterable[Example]
    asked, kept = tee(examples)
    results = tqdm(reader(asked, details=True, **options), "Answering", len(examples), unit="question", mininterval=1)
    return zip(kept, results, strict=True)


def _refuse_to_replace_input(arguments: Namespace) -> None:
    if any(Path(name).resolve() == Path(arguments.output).resolve() for name in arguments.data):
        raise ValueError(f"{arguments.output} is the input. Choose another --output.")


def _quiet_libraries() -> None:
    """Their bars flash by in an instant, and would fill a log."""
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
        if "datasets" in sys.modules:
            sys.modules["datasets"].disable_progress_bars()
