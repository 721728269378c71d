"""Our speed beside each alternative's, with F1 and peak memory.

    pip install --target OLD --no-deps transformers==4.57.6 huggingface_hub==0.36.2 tokenizers==0.22.2 requests
    python benchmarks/peers.py --old OLD --squad dev-v2.0.json [--coqa coqa-dev-v1.0.json --reader FOLDER]

In each round, the contenders take turns on the same new sample. OpenVINO takes part if it is installed.
"""

import argparse
import random
from importlib.util import find_spec
from itertools import islice

import numpy as np
from contenders import Contender

from hf_mrc import load_corpus
from hf_mrc.features import examples_of
from hf_mrc.metrics import item_scores

READER, TRAINED = "deepset/roberta-base-squad2", "distilbert/distilroberta-base"
WORKS = ("many", "short", "long", "conversation", "training")
FIRST_JOB = [{"question": "Who keeps it?", "context": "Odile keeps it.", "answers": [{"text": "Odile", "start": 0}]}]


def race(title, contenders, samples, most=None, **options):
    """A row for each contender, with its speed as a multiple of the first one's. `most` cuts the first's samples."""
    runs = {name: [] for name in contenders}
    for sample in samples:
        for index, (name, contender) in enumerate(contenders.items()):
            own = sample if index else sample[:most]
            answers, seconds, peak = contender.run(own, **options)
            f1s = item_scores(own, [{"answer": answer} for answer in answers])["f1"] if answers else []
            runs[name].append((len(own) / seconds, f1s, peak))
    baseline = np.array([speed for speed, _, _ in next(iter(runs.values()))])
    for name, contender in contenders.items():
        speeds, f1s, peaks = zip(*runs[name], strict=True)
        ratios, f1 = speeds / baseline, f"{100 * np.concatenate(f1s).mean():.1f}" if f1s[0] else ""
        print(
            f"| {title} | {name} | {np.median(speeds):.3g} | {np.median(ratios):.2f} ({min(ratios):.2f} to "
            f"{max(ratios):.2f}) | {f1} | {max(peaks):.1f} | {contender.start_up:.0f} |",
            flush=True,
        )


def long_text(examples, words, count):
    """Questions about one text, which joins the corpus's first passages."""
    joined, text = set(), ""
    for context in dict.fromkeys(example["context"] for example in examples):
        if len(text.split()) < words:
            joined, text = joined | {context}, f"{text}{context}\n\n"
    held = [example for example in examples if example["context"] in joined and example["answers"]]
    return [example | {"context": text} for example in random.Random(0).sample(held, count)]


def compare(old, squad, coqa, reader, works, rounds, size, long_questions, device):
    def samples(examples, count):
        drawn = iter(random.Random(0).sample(examples, count * rounds))
        return [list(islice(drawn, count)) for _ in range(rounds)]

    def start(kind, model=READER, **options):
        return Contender(
            kind, FIRST_JOB, old if kind == "old_pipeline" else None, model=model, device=device, **options
        )

    print("| Work | Contender | Questions a second | Times the first (range) | F1 | Peak GB | Start-up seconds |")
    print("|---" * 7 + "|")
    examples = examples_of(load_corpus(squad))
    answerable = [example for example in examples if example["answers"]]
    if {"many", "short", "long"} & {*works}:
        defaults = {"4.57 pipeline": start("old_pipeline"), "ours": start("ours")}
    if "many" in works:
        tuned = {"4.57 pipeline, bfloat16": start("old_pipeline", dtype="bfloat16")}
        tuned |= {"ours, int8": start("ours", precision="int8")} if device == "cpu" else {}
        tuned |= {"OpenVINO, bfloat16": start("openvino")} if find_spec("openvino") and device == "cpu" else {}
        race("many questions", defaults | tuned, samples(examples, size), handle_impossible_answer=True)
    if "short" in works:
        short = sorted(answerable, key=lambda example: len(example["context"]))[: 20 * rounds]
        race("one short question", defaults, samples(short, 20), one_by_one=True)
    if "long" in works:
        race("20,000 words", defaults, [long_text(examples, 20_000, long_questions)])
    if "conversation" in works and coqa and reader:
        talkers = {"flan-t5-base, bfloat16": start("prompted", "google/flan-t5-base"), "ours": start("ours", reader)}
        race("conversation", talkers, samples(examples_of(load_corpus(coqa)), size // 2))
    if "training" in works:
        trainers = {
            "Trainer, float32, padded": start("training", TRAINED, stock=True, padding="max_length", bf16=False),
            "Trainer, bfloat16, grouped": start("training", TRAINED, stock=True),
            "ours": start("training", TRAINED),
        }
        race("fine-tuning", trainers, samples(answerable, size // 2), most=8)  # Padded, every batch costs the same.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--old", required=True)
    parser.add_argument("--squad", required=True)
    parser.add_argument("--coqa")
    parser.add_argument("--reader", help="a multi-task reader, for the conversations")
    parser.add_argument("--works", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--size", type=int, default=96, help="questions in a round")
    parser.add_argument("--long_questions", type=int, default=20)
    parser.add_argument("--device", default="cpu")
    compare(**vars(parser.parse_args()))
