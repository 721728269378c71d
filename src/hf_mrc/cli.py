"""The `hf-mrc` command: its arguments, and one line for any error."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .modeling.processing_reader import DEFAULT_READER, DEFAULT_WRITER
from .precision import PRECISIONS
from .recipes import parse_flags, recipe_names
from .tasks import TASKS

_READER_SETTINGS = "Any setting of the reader is a flag too, such as --max_answer_len 50 or --handle_impossible_answer."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _parser() -> tuple[argparse.ArgumentParser, dict[str, _Parser]]:
    parser = _Parser(prog="hf-mrc", description="Train, run and score readers that answer questions about a text.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, epilog=epilog, allow_abbrev=False)

    train = command(
        "train",
        "Train a reader from a recipe.",
        "Any setting of the recipe, the trainer, the model or the processor is a flag, such as "
        "--train_file F..., --eval_file F..., --output_dir D, --model M, --learning_rate 3e-5 or --lora_rank 8.",
    )
    train.add_argument("recipe", help=f"a YAML file, or one of {', '.join(recipe_names())}")
    ask = command("ask", "Answer a question about text files, or hold a conversation about them.", _READER_SETTINGS)
    ask.add_argument("question", nargs="?", help="without one, questions are read line by line")
    ask.add_argument(
        "--context", nargs="+", default=["-"], metavar="FILE", help="text files; - or none for standard input"
    )
    predict = command("predict", "Write the answers to a file of questions.", _READER_SETTINGS)
    predict.add_argument("--output", default="-", metavar="FILE", help="by default standard output")
    predict.add_argument(
        "--layout", choices=("jsonl", "official"), default="jsonl", help="official is the leaderboard's"
    )
    evaluate = command(
        "evaluate", "Score a model or its predictions with the corpus's official metric.", _READER_SETTINGS
    )
    convert = command("convert", "Write any readable corpus as one row per question.")
    make_cloze = command(
        "make-cloze",
        "Write cloze examples from plain text or a corpus's passages.",
        "Settings: --layout mix|after|inside, --options N, --per_sentence N, --context_sentences N, --seed N.",
    )
    synthesize = command(
        "synthesize",
        "Write question-answer pairs about unlabelled documents. After a kill, the same command carries on.",
        "Settings: --max_questions N, --unanswerable SHARE, --reader M|none, --min_f1 F, --passage_characters N, "
        "--precision P, --seed N, --text_column NAME, --split S, --overwrite.",
    )
    synthesize.add_argument("--model", default=DEFAULT_WRITER, help=f"the generator; by default {DEFAULT_WRITER}")
    adapt = command(
        "adapt",
        "Adapt a span reader to unlabelled documents.",
        "Any setting of synthesize or of a recipe is a flag, such as --train_file F..., --eval_file F..., "
        "--generator M, --max_questions N, --teacher M|none or --source_batches K.",
    )
    adapt.add_argument("--model", required=True, help="the reader to adapt: a folder or Hub id")
    adapt.add_argument("--output_dir", required=True, metavar="FOLDER")
    for unlabelled in (synthesize, adapt):
        unlabelled.add_argument("--documents", nargs="+", required=True, help="text or data files, folders or a corpus")
    for writing in (convert, make_cloze, synthesize):
        writing.add_argument("--output", required=True, metavar="FILE", help="a .jsonl or .parquet file")

    scored = evaluate.add_mutually_exclusive_group(required=True)
    scored.add_argument("--predictions", metavar="FILE", help="from predict, or in the corpus's official layout")
    scored.add_argument("--model", nargs="+", help="a folder or Hub id; several readers vote")
    evaluate.add_argument("--task", choices=TASKS, help="what to score; by default what the model was trained for")
    evaluate.add_argument(
        "--reader", default=DEFAULT_READER, help=f"answers the written questions; by default {DEFAULT_READER}"
    )
    evaluate.add_argument("--errors", metavar="FILE", help="write the worst answers there, as JSON Lines")
    evaluate.add_argument("--max_errors", type=int, default=100, metavar="N", help="by default 100")
    demo = command("demo", "Serve a page for asking and writing questions, on this machine alone.", _READER_SETTINGS)
    demo.add_argument("--generator", default=DEFAULT_WRITER, help=f"writes the questions; by default {DEFAULT_WRITER}")
    demo.add_argument("--port", type=int, help="by default the first free one from 7860")
    for asking in (ask, demo):
        asking.add_argument("--model", default=DEFAULT_READER, help=f"a folder or Hub id; by default {DEFAULT_READER}")
    predict.add_argument(
        "--model", nargs="+", default=[DEFAULT_READER], help=f"several readers vote; by default {DEFAULT_READER}"
    )
    for combining in (predict, evaluate):
        combining.add_argument("--average", action="store_true", help="average the checkpoints' probabilities; no vote")
        combining.add_argument("--own_history", action="store_true", help="a dialogue's history holds its answers")
    for reading in (ask, predict, evaluate, demo):
        reading.add_argument("--precision", choices=PRECISIONS, default="auto")
        reading.add_argument("--device", help="such as cpu or cuda:1; by default the best one present")
    for loading in (predict, evaluate, convert, make_cloze):
        loading.add_argument("--data", nargs="+", required=True, help="files, folders or a corpus's name")
        loading.add_argument("--split", help="train, validation or test, where the data holds several")
        loading.add_argument("--corpus", help="read the data as this corpus, with its metric")
        loading.add_argument("--columns", nargs="+", default=[], metavar="FIELD=NAME", help="such as question=Frage")
    return parser, commands.choices


def _parse(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """The command's own arguments, and the settings. argparse alone would take a setting's value for the question."""
    parser, commands = _parser()
    if not words or words[0] not in commands:
        parser.parse_args(words)
    own: list[str] = []
    settings: list[str] = []
    values_left = 0
    for word in words:
        if word.startswith("--"):
            is_setting = word.partition("=")[0] not in commands[words[0]]._option_string_actions
            # A run's settings take lists, once the recipe is named. A reader's take one value.
            takes_lists = own[0] in ("adapt", "synthesize") or (own[0] == "train" and own[1:])
            values_left = is_setting * (len(words) if takes_lists else "=" not in word)
        elif is_setting := values_left > 0:
            values_left -= 1
        (settings if is_setting else own).append(word)
    return parser.parse_args(own), settings


def main(words: Sequence[str] | None = None) -> None:
    arguments, others = _parse(list(sys.argv[1:] if words is None else words))
    logging.basicConfig(format="%(message)s")
    try:
        run = getattr(import_module(".commands", __package__), arguments.command.replace("-", "_"))
        run(arguments, parse_flags(others))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # Such as `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (FloatingPointError, ImportError, LookupError, OSError, ValueError) as error:
        if isinstance(error, IndexError | KeyError):  # These are faults in the program, not in its input.
            raise
        sys.exit(f"hf-mrc: {' '.join(str(error).split())}")
