"""Tiny tokenizers, models and data, all built offline."""

import json
import os
import re
import socket
import string
import subprocess
import sys
from functools import cache, partial

import torch
import transformers
from tokenizers import pre_tokenizers
from transformers import AutoConfig, AutoModelForMaskedLM, AutoModelForQuestionAnswering, AutoModelForSeq2SeqLM
from transformers.modeling_outputs import QuestionAnsweringModelOutput

import hf_mrc
from hf_mrc.families import processor_for, saved_form
from hf_mrc.recipes import SHIPPED

WORDS = [
    *("the", "a", "is", "was", "it", "she", "he", "who", "what", "where", "did", "does", "colour", "barge", "left"),
    *("early", "lock", "keeper", "keeps", "called", "odile", "tomas", "mirela", "skiff", "bought", "painted", "blue"),
    *(
        "green",
        "sold",
        "never",
        "yes",
        "no",
        "unknown",
        "unanswerable",
        "in",
        "at",
        "of",
        "old",
        "hull",
        "steers",
        "buoy",
    ),
]
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "这座灯塔建于年位青岛港的东侧哪里，。？"
TOKENIZER_KINDS = ("wordpiece", "bpe", "sentencepiece")
ENCODER_TOKENIZERS = {"bert": "wordpiece", "electra": "wordpiece", "roberta": "bpe", "xlm-roberta": "sentencepiece"}


def _pieces():
    return [("▁", -3.0), *((f"▁{word}", -2.0) for word in WORDS), *((char, -5.0) for char in CHARACTERS)]


@cache
def tokenizer(kind="wordpiece"):
    if kind == "wordpiece":
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *CHARACTERS, *(f"##{c}" for c in CHARACTERS)]
        return transformers.BertTokenizer(vocab={token: index for index, token in enumerate(dict.fromkeys(tokens))})
    if kind == "bpe":
        merges = list(dict.fromkeys((f"Ġ{word[:end]}", word[end]) for word in WORDS for end in range(len(word))))
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        tokens = [*specials, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
        return transformers.RobertaTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=merges)
    if kind == "sentencepiece":
        specials = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>", "<mask>")]
        return transformers.XLMRobertaTokenizer(vocab=specials + _pieces())
    return transformers.T5Tokenizer(
        vocab=[(token, 0.0) for token in ("<pad>", "</s>", "<unk>")] + _pieces(), extra_ids=0
    )


def encoder_config(model_type="bert", kind=None, **settings):
    words = tokenizer(kind or ENCODER_TOKENIZERS[model_type])
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "initializer_range": 0.2}
    if model_type == "electra":
        sizes["embedding_size"] = 16
    if "roberta" in model_type:
        sizes |= {"type_vocab_size": 1, "max_position_embeddings": 514}
    return AutoConfig.for_model(model_type, vocab_size=len(words), pad_token_id=words.pad_token_id, **sizes | settings)


def multitask(model_type="bert", **settings):
    torch.manual_seed(0)
    words = tokenizer(ENCODER_TOKENIZERS[model_type])
    ids = {"mask_token_id": words.mask_token_id, "eos_token_id": words.sep_token_id, "pad_token_id": words.pad_token_id}
    config = hf_mrc.MultiTaskGenerativeQAConfig(text_config=encoder_config(model_type), **ids, **settings)
    processor = hf_mrc.MultiTaskGenerativeQAProcessor(words, max_answer_len=8)
    return hf_mrc.ForMultiTaskGenerativeQA(config).eval(), processor


def span(model_type="bert"):
    torch.manual_seed(0)
    model = AutoModelForQuestionAnswering.from_config(encoder_config(model_type)).eval()
    return model, processor_for(model, tokenizer(ENCODER_TOKENIZERS[model_type]))


def seq2seq():
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_ff": 64, "d_kv": 16, "num_layers": 1, "num_heads": 2, "dropout_rate": 0.0}
    config = AutoConfig.for_model("t5", vocab_size=len(tokenizer("t5")), decoder_start_token_id=0, **sizes)
    model = AutoModelForSeq2SeqLM.from_config(config).eval()
    template = "{question} in {context}"
    return model, processor_for(model, tokenizer("t5")).configured(max_answer_len=8, template=template)


def recurrent(family, examples=None, **settings):
    torch.manual_seed(0)
    sizes = {"embedding_size": 16, "hidden_size": 16, "dropout": 0, "initializer_range": 0.5, "min_word_passages": 1}
    sizes |= {"dual": {"ranker_size": 8}, "synnet": {"tagger_size": 8}, "joint": {"character_size": 4}}.get(family, {})
    return hf_mrc.new_model(family, examples or examples_of(family), **sizes | settings)


# The readers that answer any question from a window of text.
READERS = {"multitask": multitask, "span": span, "seq2seq": seq2seq}
# A family joins the contract suite by joining this table.
MODELS = READERS | {name: partial(recurrent, name) for name in ("unet", "aoa", "joint", "dual", "synnet")}


def save_checkpoints(folder):
    for name, build in READERS.items():
        model, processor = build()
        saved_form(model, processor).save_pretrained(str(folder / name))
        model.save_pretrained(folder / name)
    AutoModelForMaskedLM.from_config(encoder_config()).save_pretrained(folder / "encoder")
    tokenizer().save_pretrained(folder / "encoder")


class Oracle(transformers.BertForQuestionAnswering):
    """A span reader that peaks on the tokens of `context[start:end]` wherever it sees them, and elsewhere abstains."""

    def __init__(self, kind, context, start, end):
        super().__init__(encoder_config("bert", kind))
        encoding = tokenizer(kind)(context, add_special_tokens=False, return_offsets_mapping=True)
        pairs = zip(encoding["input_ids"], encoding["offset_mapping"], strict=True)
        self.wanted = torch.tensor([token for token, (first, last) in pairs if first < end and start < last])
        self.shapes = []

    def forward(self, input_ids, **_):
        self.shapes.append(input_ids.shape)
        starts, ends = torch.full((2, *input_ids.shape), -10.0)
        starts[:, 0] = ends[:, 0] = 0
        if input_ids.shape[1] >= len(self.wanted):
            rows, columns = (input_ids.unfold(1, len(self.wanted), 1) == self.wanted).all(-1).nonzero().T
            starts[rows, columns] = ends[rows, columns + len(self.wanted) - 1] = 10
        return QuestionAnsweringModelOutput(start_logits=starts, end_logits=ends)


def oracle(kind, context, answer, **options):
    start = context.rindex(answer)
    model = Oracle(kind, context, start, start + len(answer))
    return transformers.pipeline("question-answering", model, tokenizer=tokenizer(kind), **options)


def example(context, question, answer, **fields):
    match = answer and re.search(rf"\b{answer}\b", context)
    answers = [{"text": answer, "start": match.start() if match else None}] if answer else []
    return {"id": f"{question} {context[:60]}", "context": context, "question": question, "answers": answers, **fields}


EXAMPLES = [
    example("the keeper is called odile.", "who is the keeper?", "odile"),
    example("mirela bought a skiff. she painted it blue.", "what colour is it?", "blue"),
    example("tomas steers the old barge.", "what does tomas steer?", "the old barge"),
    example("the hull is green.", "what colour is the hull?", "green"),
    example("the barge left early.", "who keeps the lock?", None),
    example("mirela sold the buoy.", "who sold it?", "mirela"),
]
CLOZE_EXAMPLES = [
    example("the keeper is called odile.", "___ is the keeper.", "odile"),
    example("mirela bought a skiff. she painted it blue.", "the skiff is XXXXX.", "blue"),
    example(
        "tomas steers the old barge.", "tomas is in @placeholder.", "the old barge", options=["the old barge", "tomas"]
    ),
    example("the hull is green.", "it was a ___ hull.", "green"),
]
SENTENCE_EXAMPLES = [
    example("the hull is green. the keeper is called odile.", "who is the keeper?", "the keeper is called odile"),
    example("mirela bought a skiff. she painted it blue.", "what colour is it?", "she painted it blue"),
    example("tomas steers the old barge. it left early.", "what does tomas steer?", "tomas steers the old barge"),
]


def examples_of(family):
    """Examples that a tiny model of the family can learn by heart."""
    return {"aoa": CLOZE_EXAMPLES, "dual": SENTENCE_EXAMPLES}.get(family, EXAMPLES)


def many_examples(count):
    return [
        example(f"{'the barge left. ' * (n % 4)}the lock is {n}.", "what is the lock?", str(n)) for n in range(count)
    ]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def arguments(output_dir, **settings):
    quiet = {"use_cpu": True, "save_strategy": "no", "disable_tqdm": True, "dataloader_pin_memory": False}
    return transformers.Seq2SeqTrainingArguments(str(output_dir), **quiet | {"learning_rate": 5e-3} | settings)


# Run first in a subprocess, it makes the package as good as not installed.
WITHOUT_PACKAGE = "import sys; sys.modules['hf_mrc'] = None\n"


def run_python(*words, cwd, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, words)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def launch_two(*words, cwd, **environment):
    """A script as two processes, on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = ["-m", "accelerate.commands.launch", "--config_file", SHIPPED / "accelerate" / "multi-gpu.yaml"]
    address = ["--main_process_ip", "127.0.0.1", "--main_process_port", port]
    return run_python(*launch, *address, *words, cwd=cwd, GLOO_SOCKET_IFNAME="lo", **environment)
