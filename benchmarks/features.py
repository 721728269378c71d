"""From a SQuAD file to training features: ours beside `datasets.map` with an overflowing tokenizer.

    python benchmarks/features.py SQUAD_FILE QUESTIONS [ours] [usual]

The file's articles are repeated to that many questions, each copy with its own texts so that no work can be shared.
Each way runs in its own process, with an empty cache.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time

import datasets
import fsspec
from transformers import AutoTokenizer

TOKENIZER = "FacebookAI/roberta-base"


def write_corpus(sample, questions, path):
    with fsspec.open(sample, compression="infer") as file:
        articles = json.load(file)["data"]
    written = copy = 0
    with open(path, "w") as file:  # noqa: PTH123
        file.write('{"data": [')
        while written < questions:
            article, suffix = articles[copy % len(articles)], f" {copy // len(articles)}"
            paragraphs = [
                {
                    "context": paragraph["context"] + suffix,
                    "qas": [
                        {**qa, "id": qa["id"] + suffix, "question": qa["question"] + suffix} for qa in paragraph["qas"]
                    ],
                }
                for paragraph in article["paragraphs"]
            ]
            file.write("," * bool(copy) + json.dumps({"paragraphs": paragraphs}))
            written, copy = written + sum(len(paragraph["qas"]) for paragraph in paragraphs), copy + 1
        file.write("]}")


def ours(path, tokenizer):
    return TrainingFeatures(load_corpus(path), SpanProcessor(tokenizer))


def usual(path, tokenizer):
    def label(rows):
        windows = tokenizer(
            rows["question"],
            rows["context"],
            truncation="only_second",
            max_length=384,
            stride=128,
            return_overflowing_tokens=True,
        )
        starts, ends = [], []
        for index, row in enumerate(windows.pop("overflow_to_sample_mapping")):
            first = last = None
            for answer in rows["answers"][row][:1]:
                first = windows.char_to_token(index, answer["answer_start"], 1)
                last = windows.char_to_token(index, answer["answer_start"] + len(answer["text"]) - 1, 1)
            starts.append(first if first and last else 0)
            ends.append(last if first and last else 0)
        return {**windows, "start_positions": starts, "end_positions": ends}

    with open(path) as file:  # noqa: PTH123
        paragraphs = [paragraph for article in json.load(file)["data"] for paragraph in article["paragraphs"]]
    rows = [
        {"context": each["context"], "question": qa["question"], "answers": qa["answers"]}
        for each in paragraphs
        for qa in each["qas"]
    ]
    return datasets.Dataset.from_list(rows).map(label, batched=True, remove_columns=list(rows[0]))


if sys.argv[1] == "--time":
    from hf_mrc import load_corpus
    from hf_mrc.features import TrainingFeatures
    from hf_mrc.modeling.processing_span import SpanProcessor

    datasets.disable_progress_bars()
    way, loaded = {"ours": ours, "usual": usual}[sys.argv[2]], AutoTokenizer.from_pretrained(TOKENIZER)
    started = time.perf_counter()
    features = way(sys.argv[3], loaded)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{sys.argv[2]}: {len(features):,} windows in {seconds:.1f} s, {peak:.2f} GB")
else:
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(sys.argv[1], int(sys.argv[2]), f"{folder}/corpus.json")
        for name in sys.argv[3:] or ["ours", "usual"]:
            command = [sys.executable, __file__, "--time", name, f"{folder}/corpus.json"]
            subprocess.run(command, env=os.environ | {"HF_DATASETS_CACHE": f"{folder}/{name}"}, check=True)
