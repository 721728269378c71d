"""Our answers beside those of the transformers 4.57 pipeline, on the same checkpoints and questions.

    python benchmarks/old_pipeline.py OLD FILE[:SAMPLE_SIZE]...

OLD is as for peers.py. Each runs with its default settings, but the old one in the precision that ours picks. Both may
abstain on a file that has unanswerable questions.
"""

import random
import sys

import torch
from contenders import Contender

from hf_mrc import load_corpus
from hf_mrc.metrics.scoring import compare_answers
from hf_mrc.precision import dtype_for

old_folder, *sources = sys.argv[1:]
dtype = str(dtype_for("auto", torch.device("cpu"))).removeprefix("torch.")
print("| Data | Questions | Model | Old F1 | Our F1 | Gain (95 % interval) |\n" + "|---" * 6 + "|")
for model in ("deepset/roberta-base-squad2", "distilbert/distilbert-base-cased-distilled-squad"):
    both = Contender("old_pipeline", [], old_folder, model=model, dtype=dtype), Contender("ours", [], model=model)
    for source in sources:
        path, _, size = source.partition(":")
        examples = list(load_corpus(path))
        examples = random.Random(0).sample(examples, int(size)) if size else examples
        abstains = any(example["answers"] == [] for example in examples)
        answers = (each.run(examples, handle_impossible_answer=abstains)[0] for each in both)
        report = compare_answers(examples, *([{"answer": text} for text in texts] for texts in answers))
        scores = f"{report['before']['f1']:.1f} | {report['after']['f1']:.1f}"
        gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(report["f1_gain"], *report["f1_gain_interval"])
        print(f"| {source} | {len(examples)} | {model} | {scores} | {gain} |", flush=True)
