"""Our question-answering pipeline beside that of transformers 4.57, on the same checkpoints and questions.

    pip install --target OLD --no-deps transformers==4.57.6 huggingface_hub==0.36.2 tokenizers==0.22.2 requests
    python benchmarks/old_pipeline.py OLD FILE[:SAMPLE_SIZE]...

Each runs in its own process with its default settings. The old one takes the precision that ours picks, unless
--old_dtype names another. Both may abstain on a file that has unanswerable questions.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time

MODELS = ["deepset/roberta-base-squad2", "distilbert/distilbert-base-cased-distilled-squad"]


def answer(job):
    import transformers

    if transformers.__version__.startswith("4."):
        ask = transformers.pipeline("question-answering", job["model"], dtype=job["dtype"])
    else:
        import hf_mrc  # noqa: F401

        ask = transformers.pipeline("question-answering", job["model"])
    ask(question="Who?", context="Odile.")
    started = time.perf_counter()
    results = ask(question=job["questions"], context=job["contexts"], handle_impossible_answer=job["abstain"])
    return {"seconds": time.perf_counter() - started, "answers": [{"answer": each["answer"]} for each in results]}


def in_process(job, **environment):
    command = [sys.executable, __file__, "--answer"]
    done = subprocess.run(command, input=json.dumps(job), env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def compare(old_folder, data, models, old_dtype):
    import numpy as np
    import torch

    from hf_mrc import load_corpus
    from hf_mrc.metrics import bootstrap_interval, item_scores
    from hf_mrc.precision import dtype_for

    print("| Data | Questions | Model | Old F1 | Our F1 | Gain (95 % interval) | Old seconds | Our seconds |")
    print("|---" * 8 + "|")
    for source in data:
        path, _, size = source.partition(":")
        examples = list(load_corpus(path))
        examples = random.Random(0).sample(examples, int(size)) if size else examples
        job = {
            "questions": [example["question"] for example in examples],
            "contexts": [example["context"] for example in examples],
            "abstain": any(example["answers"] == [] for example in examples),
            "dtype": old_dtype or str(dtype_for("auto", torch.device("cpu"))).removeprefix("torch."),
        }
        for model in models:
            old, ours = in_process(job | {"model": model}, PYTHONPATH=old_folder), in_process(job | {"model": model})
            before, after = (100 * np.array(item_scores(examples, run["answers"])["f1"]) for run in (old, ours))
            low, high = bootstrap_interval((after - before).tolist(), job["contexts"])
            gain = f"{(after - before).mean():+.1f} ({low:+.1f} to {high:+.1f})"
            print(
                f"| {source} | {len(examples)} | {model} | {before.mean():.1f} | {after.mean():.1f} | {gain} "
                f"| {old['seconds']:.1f} | {ours['seconds']:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:] == ["--answer"]:
        json.dump(answer(json.load(sys.stdin)), sys.stdout)
    else:
        parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
        parser.add_argument("old_folder")
        parser.add_argument("data", nargs="+")
        parser.add_argument("--models", nargs="+", default=MODELS)
        parser.add_argument("--old_dtype", help="float32 is its default")
        compare(**vars(parser.parse_args()))
