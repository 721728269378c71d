"""What each command does. Results go to standard output, and progress to standard error."""

import json
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import tee
from pathlib import Path
from typing import Any

import transformers
from tqdm.auto import tqdm

from . import conversation
from .families import trained_tasks
from .modeling.examples import Example
from .modeling.readings import Result
from .pipelines import ANSWERING, WRITING, load_pipeline
from .recipes import convert as convert_setting
from .recipes import divide, merge, read_recipe, setting_types
from .tasks import examples_for, first_questions, with_own_history
from .voting import vote

logger = logging.getLogger(__name__)

# Each command imports its own libraries, so that `ask` does not wait for those that train and read corpora.


def train(arguments: Namespace, flags: dict[str, Any]) -> None:
    from . import runs

    _quiet_libraries()
    defaults = {"output_dir": str(Path("runs", Path(arguments.recipe).stem))}
    run = runs.train(defaults | merge(read_recipe(arguments.recipe), flags))
    if run.is_main_process:
        print(f"Saved to {run.output_dir}")
        saved = load_pipeline(WRITING if run.task == "questions" else ANSWERING, run.output_dir)
        conversation.show_summary(saved, run.metrics, run.eval_examples)


def ask(arguments: Namespace, flags: dict[str, Any]) -> None:
    if arguments.question is None and "-" in arguments.context:
        raise ValueError("Give a question first, or files with --context: standard input cannot hold both.")
    texts = {name: conversation.read_text(name) for name in arguments.context}
    reader, options = _pipeline(ANSWERING, arguments.model, arguments, flags)
    questions = [arguments.question] if arguments.question is not None else conversation.typed_questions()
    conversation.converse(reader, texts, questions, options)


def predict(arguments: Namespace, flags: dict[str, Any]) -> None:
    from .prediction_files import write_predictions

    _refuse_to_replace_input(arguments.data, arguments.output)
    if "top_k" in flags:
        raise ValueError("predict writes one answer for each question, so it takes no --top_k.")
    examples = _corpus(arguments)
    write_predictions(arguments.output, _answered(arguments.model, examples, arguments, flags), arguments.layout)


def evaluate(arguments: Namespace, flags: dict[str, Any]) -> None:
    from .features import examples_of
    from .metrics.scoring import check_scorable, score
    from .prediction_files import read_predictions, write_errors

    if arguments.errors:
        _refuse_to_replace_input([*arguments.data, arguments.predictions or ""], arguments.errors)
    examples = examples_of(_corpus(arguments))
    task = arguments.task or (trained_tasks(arguments.model[0])[0] if arguments.model else "answers")
    examples = examples_for(task, examples)
    predictions: list[Any]
    if arguments.errors and task != "answers":
        raise ValueError("--errors lists wrong answers, so it needs --task answers.")
    if task == "questions":
        print(json.dumps(_question_report(examples, arguments, flags), indent=2))
        return
    if arguments.predictions:
        divide(flags, {})
        predictions = read_predictions(arguments.predictions, examples)
    else:
        check_scorable(examples)
        predictions = [result for _, result in _answered(arguments.model, examples, arguments, flags | {"top_k": 1})]
        has_unanswerable = task == "answers" and any(example.get("answers") == [] for example in examples)
        if has_unanswerable and "no_answer_probability" not in predictions[0]:
            logger.warning(
                "Some questions have no answer, and this reader never abstains without --handle_impossible_answer."
            )
    print(json.dumps(score(examples, predictions, interval=True), indent=2))
    if arguments.errors:
        write_errors(arguments.errors, examples, predictions, max(arguments.max_errors, 0))


def _question_report(examples: list[Example], arguments: Namespace, flags: dict[str, Any]) -> dict[str, Any]:
    from .metrics import item_scores, score_questions
    from .metrics.items import percent

    if len(arguments.model or []) != 1:
        raise ValueError("Questions are scored for one --model.")
    writer, options = _pipeline(WRITING, arguments.model[0], arguments, flags)
    reader, _ = _pipeline(ANSWERING, arguments.reader, arguments, {})
    questions = first_questions(_progress(writer(iter(examples), **options), "Asking", len(examples)))
    asked = [{**example, "question": text} for example, text in zip(examples, questions, strict=True) if text]
    answers = list(_progress(reader(iter(asked), handle_impossible_answer=False), "Answering", len(asked)))
    f1s = item_scores(asked, answers)["f1"] if asked else []
    report = score_questions(examples, questions, interval=True)
    return report | {"reader_f1": percent(f1s + [0] * (len(examples) - len(asked))), "reader": arguments.reader}


def convert(arguments: Namespace, flags: dict[str, Any]) -> None:
    from . import corpora

    divide(flags, {})
    _refuse_to_replace_input(arguments.data, arguments.output)
    count = corpora.convert(_corpus(arguments, streaming=True), arguments.output)
    print(f"Wrote {count:,} examples to {arguments.output}", file=sys.stderr)


def make_cloze(arguments: Namespace, flags: dict[str, Any]) -> None:
    from . import cloze, corpora
    from .documents import read_documents

    (settings,) = divide(flags, setting_types(cloze.make_cloze))
    _refuse_to_replace_input(arguments.data, arguments.output)
    _quiet_libraries()
    documents = read_documents(arguments.data, arguments.split, corpus=arguments.corpus, columns=_columns(arguments))
    count = corpora.convert(cloze.make_cloze(documents, **settings), arguments.output)
    print(f"Wrote {count:,} examples to {arguments.output}", file=sys.stderr)


def synthesize(arguments: Namespace, flags: dict[str, Any]) -> None:
    from . import synthesis

    _quiet_libraries()
    _refuse_to_replace_input(arguments.documents, arguments.output)
    overwrite = convert_setting("overwrite", flags.get("overwrite", False), bool)
    settings = {"generator": arguments.model} | flags | {"overwrite": overwrite}
    _print_once(synthesis.synthesize(arguments.documents, arguments.output, **settings))


def adapt(arguments: Namespace, flags: dict[str, Any]) -> None:
    from . import adaptation

    _quiet_libraries()
    _print_once(adaptation.adapt(arguments.model, arguments.documents, arguments.output_dir, **flags))


def demo(arguments: Namespace, flags: dict[str, Any]) -> None:
    from .demo import serve

    reader, options = _pipeline(ANSWERING, arguments.model, arguments, flags)
    load_writer = cache(lambda: _pipeline(WRITING, arguments.generator, arguments, {})[0])
    serve(partial(reader, **options | {"top_k": 1}), load_writer, arguments.port)


def _print_once(report: dict[str, Any]) -> None:
    if os.environ.get("RANK", "0") == "0":
        print(json.dumps(report, indent=2))


def _columns(arguments: Namespace) -> dict[str, str]:
    return convert_setting("columns", arguments.columns, dict[str, str])


def _corpus(arguments: Namespace, streaming: bool = False) -> Any:
    from .corpora import load_corpus

    _quiet_libraries()
    columns = _columns(arguments)
    return load_corpus(arguments.data, arguments.split, corpus=arguments.corpus, columns=columns, streaming=streaming)


def _pipeline(
    task: str, model: str, arguments: Namespace, flags: dict[str, Any], **more: Any
) -> tuple[Any, dict[str, Any]]:
    """The pipeline, and the flags as its options."""
    _quiet_libraries()
    loaded = load_pipeline(task, model, precision=arguments.precision, device=arguments.device, **more)
    known = {"top_k": int, "handle_impossible_answer": bool} | setting_types(type(loaded.processor))
    return loaded, divide(flags, known)[0]


def _answered(
    models: list[str], examples: Any, arguments: Namespace, flags: dict[str, Any]
) -> Iterator[tuple[Example, Result]]:
    groups = [models] if arguments.average else [[model] for model in models]
    readers = [_pipeline(ANSWERING, first, arguments, flags, average_with=others) for first, *others in groups]

    def answer(asked: Iterable[Example]) -> Iterator[Result]:
        copies = zip(readers, tee(asked, len(readers)), strict=True)
        return map(
            vote, zip(*(reader(each, details=True, **options) for (reader, options), each in copies), strict=True)
        )

    results = with_own_history(answer, examples) if arguments.own_history else answer(iter(examples))
    return zip(examples, _progress(results, "Answering", len(examples)), strict=True)


def _progress(results: Iterable[Any], doing: str, total: int) -> Iterable[Any]:
    return tqdm(results, doing, total, unit="question", mininterval=1)


def _refuse_to_replace_input(inputs: list[str], output: str) -> None:
    if any(Path(name).resolve() == Path(output).resolve() for name in inputs):
        raise ValueError(f"{output} is the input. Write to another file.")


def _quiet_libraries() -> None:
    """Their bars flash by in an instant, and would fill a log."""
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
        if "datasets" in sys.modules:
            sys.modules["datasets"].disable_progress_bars()
