import json
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import pipeline

import hf_mrc
import tiny
from hf_mrc import MultiTaskTrainer
from hf_mrc.averaging import AveragedReader
from hf_mrc.cli import main
from hf_mrc.families import saved_form
from hf_mrc.modeling.readings import Calibration

ANSWERABLE = [example for example in tiny.EXAMPLES if example["answers"]]


def saved(folder, model, processor):
    saved_form(model, processor).save_pretrained(str(folder))
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def synnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synnet")
    model, processor = tiny.recurrent("synnet")
    args = tiny.arguments(folder, max_steps=80, learning_rate=0.02)
    MultiTaskTrainer(model, args, ANSWERABLE, processing_class=processor).train()
    return saved(folder, model, processor)


@pytest.mark.parametrize("family", ["span", "unet"])
def test_adapt_leaves_the_mean_of_its_checkpoints_and_reports_the_gain(family, synnet, tmp_path, capsys):
    start = saved(tmp_path / "start", *tiny.MODELS[family]())
    documents = tiny.write_jsonl(tmp_path / "documents.jsonl", [{"context": each["context"]} for each in ANSWERABLE])
    source = tiny.write_jsonl(tmp_path / "source.jsonl", tiny.many_examples(30))
    scored = tiny.write_jsonl(tmp_path / "scored.jsonl", ANSWERABLE)
    files = f"--documents {documents} --train_file {source} --eval_file {scored} --output_dir {tmp_path / 'out'}"
    models = f"--model {start} --generator {synnet} --reader none --teacher none"
    settings = "--max_steps 80 --learning_rate 5e-3 --bf16 false --max_questions 99"
    main(f"adapt {files} {models} {settings}".split())

    report = json.loads(capsys.readouterr().out)
    low, high = report["f1_gain_interval"]
    assert report["synthesis"]["kept"] >= 5 and low <= report["f1_gain"] <= high
    assert report["f1_gain"] == pytest.approx(report["after"]["f1"] - report["before"]["f1"]) and report["f1_gain"] > 0
    main(["evaluate", "--model", str(tmp_path / "out"), "--data", scored, "--precision", "float32"])
    assert json.loads(capsys.readouterr().out)["f1"] == pytest.approx(report["after"]["f1"])
    kept = [load_file(folder / "model.safetensors") for folder in (tmp_path / "out").glob("checkpoint-*")]
    assert len(kept) == 4
    for name, weight in load_file(tmp_path / "out" / "model.safetensors").items():
        mean = torch.stack([each[name] for each in kept]).mean(0)
        torch.testing.assert_close(weight, 0.75 * mean + 0.25 * load_file(f"{start}/model.safetensors")[name])
    with pytest.raises(FileExistsError):
        hf_mrc.adapt(start, documents, tmp_path / "out", generator=synnet, teacher=None)


def test_adapt_needs_no_labels_at_all(synnet, checkpoints, tmp_path):
    (tmp_path / "notes.txt").write_text(" ".join(each["context"] for each in ANSWERABLE))
    teacher, folder = checkpoints / "multitask", tmp_path / "out"
    report = hf_mrc.adapt(
        checkpoints / "span", tmp_path / "notes.txt", folder, generator=synnet, reader=None, teacher=teacher
    )
    assert (
        list(report) == ["synthesis"] and pipeline("question-answering", str(folder))(ANSWERABLE[0])["kind"] == "span"
    )
    with pytest.raises(ValueError, match="Only a span reader"):
        hf_mrc.adapt(teacher, tmp_path / "notes.txt", tmp_path / "other", teacher=None)


def test_a_replacement_that_is_killed_never_resumes_the_earlier_run(synnet, tmp_path, monkeypatch):
    model, processor = tiny.span()
    Calibration(abstains=True, abstention_threshold=0.3).save_to(model.config)
    start, notes = saved(tmp_path / "start", model, processor), tmp_path / "notes"
    notes.mkdir()
    (notes / "a.txt").write_text(ANSWERABLE[0]["context"])
    adapt = partial(hf_mrc.adapt, start, notes, notes / "out", generator=synnet, reader=None, teacher=None)
    assert adapt() == adapt(resume_from_checkpoint="true")
    adapted = pipeline("question-answering", str(notes / "out")).model
    assert not torch.equal(adapted.qa_outputs.weight, model.qa_outputs.weight)
    assert Calibration.of(adapted.config) == Calibration.of(model.config)

    monkeypatch.setattr("hf_mrc.pairs.PairMaker.make", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        adapt(overwrite=True)
    with pytest.raises(FileExistsError):
        adapt(resume_from_checkpoint="true")


def test_an_earlier_runs_checkpoints_are_not_averaged_in(tmp_path):
    model, processor = tiny.span()
    args = tiny.arguments(tmp_path, max_steps=1, save_strategy="steps")
    trainer = MultiTaskTrainer(model, args, ANSWERABLE, processing_class=processor, average_checkpoints=True)
    trainer.train()
    with pytest.raises(FileExistsError, match="checkpoint-1"):
        trainer.train()


def test_where_a_teacher_gives_no_span_the_label_stands(checkpoints, tmp_path):
    model, processor = tiny.span()
    options = {"processing_class": processor, "teacher": str(checkpoints / "seq2seq"), "teacher_weight": 1}
    MultiTaskTrainer(model, tiny.arguments(tmp_path, max_steps=40), ANSWERABLE, **options).train()
    assert [each["answer"] for each in processor.answer(model, ANSWERABLE[:2])] == ["odile", "blue"]


def test_k_source_batches_come_before_each_target_batch(tmp_path):
    model, processor = tiny.span()
    args = tiny.arguments(tmp_path, per_device_train_batch_size=2, num_train_epochs=1)
    options = {"processing_class": processor, "target_dataset": ANSWERABLE, "source_batches": 3}
    trainer = MultiTaskTrainer(model, args, tiny.many_examples(100), **options)
    batches = [processor.tokenizer.batch_decode(batch["input_ids"]) for batch in trainer.get_train_dataloader()]
    is_source = [{"what is the lock" in row for row in batch} for batch in batches]
    assert is_source == [{True}, {True}, {True}, {False}] * 3
    assert len({row.replace(" [PAD]", "") for batch in batches[3::4] for row in batch}) == len(ANSWERABLE)


@pytest.mark.parametrize("family", ["span", "unet"])
def test_a_student_learns_its_teachers_span_across_tokenizers_and_windows(family, tmp_path):
    context = "the barge left early. " * 6 + "tomas steers the old hull. odile keeps it."
    example = tiny.example(context, "who keeps it?", "odile")
    model, processor = tiny.span() if family == "span" else tiny.recurrent("unet", [example])
    processor = processor.configured(max_seq_len=32, doc_stride=4)
    teacher = tiny.oracle("bpe", context, "steers the old hull")
    args = tiny.arguments(tmp_path, max_steps=60, logging_steps=60)
    trainer = MultiTaskTrainer(model, args, [example], processing_class=processor, teacher=teacher, teacher_weight=1)
    trainer.train()
    log = trainer.state.log_history[0]
    assert len(trainer.train_dataset) > 1 and log["loss"] == pytest.approx(log["distillation_loss"], rel=1e-4)
    assert processor.answer(model, [example])[0]["answer"] == "steers the old hull"


def test_averaging_takes_the_mean_of_start_and_end_probabilities(tmp_path):
    (first, processor), (second, _) = tiny.span(), tiny.span()
    second.qa_outputs.weight.data.neg_()
    inputs = processor.inputs(first, [each for (each,) in processor.featurize(ANSWERABLE)])
    with torch.no_grad():
        real = inputs["attention_mask"].bool()
        each = [model(**inputs).end_logits.masked_fill(~real, -torch.inf).softmax(-1) for model in (first, second)]
        torch.testing.assert_close(AveragedReader([first, second])(**inputs).end_logits.softmax(-1), sum(each) / 2)


@pytest.mark.parametrize("family", ["span", "unet"])
def test_the_command_line_averages_checkpoints(family, checkpoints, tmp_path, capsys):
    model, processor = tiny.MODELS[family]()
    first = saved(tmp_path / "first", model, processor)
    for weight in model.parameters():
        weight.data.mul_(1.5)
    second, data = saved(tmp_path / "second", model, processor), tiny.write_jsonl(tmp_path / "data.jsonl", ANSWERABLE)

    def scores(*models):
        main(["predict", "--data", data, "--precision", "float32", "--average", "--model", *models])
        return np.array([json.loads(line)["score"] for line in capsys.readouterr().out.splitlines()])

    assert scores(first, first) == pytest.approx(scores(first), abs=1e-5)
    assert scores(first, second) == pytest.approx(scores(second, first)) != scores(first).tolist()
    with pytest.raises(SystemExit, match="cannot be averaged"):
        scores(first, str(checkpoints / "multitask"))
