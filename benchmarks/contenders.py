"""Us and each peer, in a process of its own that loads once and then does what it is sent."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time


def ours(model, **options):
    from transformers import pipeline

    import hf_mrc  # noqa: F401

    ask = pipeline("question-answering", model, **options)
    return lambda examples, **options: [each["answer"] for each in ask(examples, **options)]


def old_pipeline(model, **options):
    from transformers import pipeline

    ask = pipeline("question-answering", model, **options)

    def answer(examples, **options):
        return [ask(question=each["question"], context=each["context"], **options)["answer"] for each in examples]

    return answer


def openvino(model, device):
    """Its bfloat16 model between our windows and our span search."""
    import openvino
    import torch
    from transformers import AutoModelForQuestionAnswering
    from transformers.modeling_outputs import QuestionAnsweringModelOutput

    from hf_mrc.families import processor_for

    reader = AutoModelForQuestionAnswering.from_pretrained(model)
    processor = processor_for(reader)

    class Logits(torch.nn.Sequential):
        def forward(self, ids, mask):
            return self[0](ids, mask[:, None, None].bool()).to_tuple()

    converted = openvino.convert_model(Logits(reader), example_input=(torch.ones(2, 9, dtype=torch.long),) * 2)
    compiled = openvino.compile_model(converted, device.upper(), {"INFERENCE_PRECISION_HINT": "bf16"})

    def forward(input_ids, attention_mask):
        return QuestionAnsweringModelOutput(None, *map(torch.tensor, compiled((input_ids, attention_mask)).values()))

    reader.forward = forward
    return lambda examples, **options: [each["answer"] for each in processor.answer(reader, examples, **options)]


def prompted(model, device):
    """A sequence-to-sequence model in bfloat16, on batches sorted by length, with two turns of history."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForSeq2SeqLM.from_pretrained(model, dtype="bfloat16").to(device)

    def prompt(example):
        turns = "".join(f"Q: {question}\nA: {answer}\n" for question, answer in (example.get("history") or [])[-2:])
        return f"{example['context']}\n\n{turns}Q: {example['question']}\nA:"

    def answer(examples):
        prompts, answers = sorted(map(prompt, examples), key=len), {}
        for first in range(0, len(prompts), 8):
            batch = prompts[first : first + 8]
            tokens = network.generate(
                **tokenizer(batch, padding=True, return_tensors="pt").to(device), max_new_tokens=42
            )
            answers.update(zip(batch, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
        return [answers[prompt(example)] for example in examples]

    return answer


def training(model, device, stock=False, padding=False, bf16=True):
    """One pass over the examples. They come sorted by length, which is the best grouping that either could have."""
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer, Seq2SeqTrainingArguments, Trainer

    reader, tokenizer = AutoModelForQuestionAnswering.from_pretrained(model), AutoTokenizer.from_pretrained(model)
    optimizer = torch.optim.AdamW(reader.to(device).parameters(), 3e-5, fused=True)
    settings = {"num_train_epochs": 1, "train_sampling_strategy": "sequential", "save_strategy": "no"}
    folder = tempfile.TemporaryDirectory()

    def feature(example):
        encoding = tokenizer(example["question"], example["context"], max_length=384, truncation=True, padding=padding)
        position = encoding.char_to_token(example["answers"][0]["start"], sequence_index=1) or 0
        return {**encoding, "start_positions": position, "end_positions": position}

    def train(examples):
        args = Seq2SeqTrainingArguments(folder.name, use_cpu=device == "cpu", bf16=bf16, **settings)
        examples.sort(key=lambda each: len(tokenizer(each["question"], each["context"])["input_ids"]))
        common = {"processing_class": tokenizer, "optimizers": (optimizer, None)}
        if stock:
            Trainer(reader, args, train_dataset=[*map(feature, examples)], **common).train()
        else:
            from hf_mrc import MultiTaskTrainer

            MultiTaskTrainer(reader, args, examples, calibration_share=0, **common).train()
        return []

    return train


class Contender:
    """One of the functions above, by name. `start_up` runs from the process's birth to the end of a first small job."""

    def __init__(self, kind, first_job, path=None, **options):
        started, self.log = time.perf_counter(), tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, __file__, kind, json.dumps(options)],
            env=os.environ | ({"PYTHONPATH": path} if path else {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )
        self.run(first_job)
        self.start_up = time.perf_counter() - started

    def run(self, examples, one_by_one=False, **options):
        """The answers, the seconds that they took, and the process's peak memory in GB."""
        print(json.dumps([examples, one_by_one, options]), file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            self.log.seek(0)
            sys.exit(self.log.read())
        return json.loads(line)


if __name__ == "__main__":
    results, sys.stdout = sys.stdout, sys.stderr
    work = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    for examples, one_by_one, options in map(json.loads, sys.stdin):
        calls, started = [[each] for each in examples] if one_by_one else [examples], time.perf_counter()
        answers = [answer for call in calls for answer in work(call, **options)]
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(json.dumps([answers, seconds, peak]), file=results, flush=True)
