"""What every family must do."""

import json
import re
from pathlib import Path

import pytest
import torch
from transformers import pipeline

import tiny
from hf_mrc import MultiTaskTrainer
from hf_mrc.families import FAMILIES, saved_form

LONG = "the barge left early. " * 60 + "the keeper is called odile."
ANSWERERS = [name for name in tiny.MODELS if name != "synnet"]
# The pretrained two are trained here to answer only. test_writing.py has them ask.
WRITERS = ["joint", "dual", "synnet"]
OWN = [name for name, family in FAMILIES.items() if not family.is_stock]

every_family = pytest.mark.parametrize("name", tiny.MODELS)
every_answerer = pytest.mark.parametrize("name", ANSWERERS)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each family's trainer, after it has learnt the examples by heart and saved its model."""
    trainers = {}
    for name, build in tiny.MODELS.items():
        model, processor = build()
        rate = 5e-3 if name in tiny.READERS else 3e-2
        args = tiny.arguments(tmp_path_factory.mktemp(name), max_steps=120, learning_rate=rate)
        trainers[name] = MultiTaskTrainer(model, args, train_dataset=tiny.examples_of(name), processing_class=processor)
        trainers[name].train()
        trainers[name].save_model()
        trainers[name].create_model_card(args.output_dir)
    return trainers


def assert_same(results, expected, tolerance=1e-4):
    assert [{**result, "score": 0} for result in results] == [{**result, "score": 0} for result in expected]
    assert [result["score"] for result in results] == pytest.approx([each["score"] for each in expected], abs=tolerance)


def long_example(name):
    return tiny.example(LONG, tiny.examples_of(name)[0]["question"], "odile")


def results_of(name, model, processor, examples, **settings):
    """Answers, or the questions of a family that only asks."""
    if name in ANSWERERS:
        return processor.answer(model, examples, **settings)
    return [result for results in processor.write(model, examples, **settings) for result in results]


def test_every_family_is_in_the_suite():
    assert tiny.MODELS.keys() == FAMILIES.keys()


@every_family
def test_every_trainable_parameter_moves(name, tmp_path):
    model, processor = tiny.MODELS[name]()
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    fields = {"plausible_answers": [{"text": "early", "start": None}], "source": {"corpus": "squad2"}}
    examples = [each | fields for each in tiny.examples_of(name)]
    args = tiny.arguments(tmp_path, max_steps=3)
    MultiTaskTrainer(model, args, train_dataset=examples, processing_class=processor).train()
    assert [name for name, weight in model.named_parameters() if torch.equal(weight, before[name])] == []


@pytest.mark.parametrize("name", OWN)
def test_the_losses_of_a_batch_are_those_of_its_parts(name):
    model, processor = tiny.MODELS[name]()
    examples = [*tiny.examples_of(name), long_example(name)]
    features = [feature for each in processor.featurize(examples) for feature in each]

    def sums(features):
        batch = processor.collate(features)
        counts = processor.loss_counts(batch)
        return {name: loss.item() * counts[name] for name, loss in model(**batch).losses.items()}

    whole, parts = sums(features), [sums([feature]) for feature in features]
    assert whole == pytest.approx({name: sum(part[name] for part in parts) for name in whole}, rel=1e-4)


@every_answerer
def test_a_tiny_model_overfits(trained, name):
    examples = tiny.examples_of(name)
    answers = [result["answer"].rstrip(".") for result in trained[name].predict(examples).predictions]
    assert answers == [example["answers"][0]["text"] if example["answers"] else "" for example in examples]


@pytest.mark.parametrize("name", WRITERS)
def test_a_tiny_writer_overfits(trained, name):
    examples = [example for example in tiny.examples_of(name) if example["answers"]]
    write = pipeline("question-generation", trained[name].args.output_dir, precision="float32")
    assert [results[0]["question"] for results in write(examples)] == [
        each["question"].capitalize() for each in examples
    ]
    assert trained[name].evaluate(examples)["eval_question_bleu_4"] == pytest.approx(100)


@pytest.mark.parametrize("name", [*tiny.READERS, "unet", "joint"])
def test_the_pipeline_decides_as_evaluation_does_unless_told_not_to_abstain(trained, name):
    ask = pipeline("question-answering", trained[name].args.output_dir, precision="float32")
    assert_same(
        ask(tiny.EXAMPLES, details=False),
        [
            {key: result[key] for key in ("answer", "score", "start", "end", "kind")}
            for result in trained[name].predict(tiny.EXAMPLES).predictions
        ],
    )
    assert ask(tiny.EXAMPLES[4])["kind"] == "none"
    assert ask(tiny.EXAMPLES[4], handle_impossible_answer=False)["answer"]


def test_save_and_load_round_trips_in_a_new_process(trained, tmp_path):
    script = (
        "import json, sys, torch, hf_mrc, transformers; torch.manual_seed(7)\n"
        "jobs = json.loads(sys.argv[1])\n"
        "print(json.dumps([transformers.pipeline(*job, precision='float32')(examples) for *job, examples in jobs]))"
    )
    tasks = {name: "question-answering" if name in ANSWERERS else "question-generation" for name in trained}
    jobs = [(tasks[name], trainer.args.output_dir, tiny.examples_of(name)) for name, trainer in trained.items()]
    reloaded = json.loads(tiny.run_python("-c", script, json.dumps(jobs), cwd=tmp_path))
    for results, (name, trainer) in zip(reloaded, trained.items(), strict=True):
        results = results if name in ANSWERERS else [result for each in results for result in each]
        assert_same(results, results_of(name, trainer.model, trainer.processor, tiny.examples_of(name)), 1e-6)


def test_the_model_cards_snippets_run_without_the_package(trained, tmp_path):
    cards = [Path(trained[name].args.output_dir, "README.md").read_text() for name in OWN]
    snippets = [code for card in cards for code in re.findall(r"```python\n(from .*?)```", card, re.DOTALL)]
    lines = tiny.run_python("-c", tiny.WITHOUT_PACKAGE + "".join(snippets), cwd=tmp_path).splitlines()
    assert len(lines) == len(snippets) == sum(len(trained[name].processor.tasks) for name in OWN)
    assert all("'answer': " in line for line in lines)


@every_family
def test_bfloat16_gives_the_same_texts(trained, name):
    task, key = ("question-answering", "answer") if name in ANSWERERS else ("question-generation", "question")
    trainer, examples = trained[name], tiny.examples_of(name)[:3]
    expected = [result[key] for result in results_of(name, trainer.model, trainer.processor, examples)]
    converted = pipeline(task, trainer.args.output_dir, precision="bfloat16")
    autocast = pipeline(task, trainer.model, processor=trainer.processor, precision="bfloat16")
    for run in (converted, autocast):
        assert [(each if name in ANSWERERS else each[0])[key] for each in run(examples)] == expected


@pytest.mark.parametrize("name", OWN)
def test_weights_that_a_checkpoint_lacks_start_sanely(name, tmp_path):
    model, _ = tiny.MODELS[name]()
    kept = next(iter(model.state_dict()))
    model.save_pretrained(tmp_path, state_dict={kept: model.state_dict()[kept]})
    assert all(
        weight.abs().max() < 5
        for weight in type(model).from_pretrained(tmp_path, output_loading_info=True)[0].parameters()
    )


@every_family
def test_batch_order_and_top_k_change_nothing(trained, name):
    model, processor = trained[name].model, trained[name].processor.configured(max_seq_len=64)
    examples = [*(each for each in tiny.examples_of(name) if each["answers"]), long_example(name)]
    alone = [results_of(name, model, processor, [example], batch_size=1)[0] for example in examples]
    assert_same(results_of(name, model, processor, examples), alone)
    assert_same(results_of(name, model, processor, examples[::-1])[::-1], alone)
    assert all(0 <= result["score"] <= 1 for result in alone)
    if name in ANSWERERS:
        assert_same([results[0] for results in processor.answer(model, examples, top_k=5)], alone)


@every_answerer
def test_every_token_of_a_long_text_reaches_the_model(name, monkeypatch):
    model, processor = tiny.MODELS[name]()
    seen, read_windows = [], type(processor).read_windows

    def spy(self, model, windows, examples):
        seen.extend(windows)
        return read_windows(self, model, windows, examples)

    monkeypatch.setattr(type(processor), "read_windows", spy)
    processor.answer(model, [long_example(name)], max_seq_len=64)
    assert {token for window in seen for token in window.tokens} == set(range(len(seen[0].document.ids)))
    assert max(window.length for window in seen) <= 64


@every_family
@pytest.mark.parametrize("context", ["", "  \n ", "\u200b"])
def test_a_text_with_nothing_in_it_has_no_answer(name, context):
    results = results_of(name, *tiny.MODELS[name](), [{"question": "___ rang the bell?", "context": context}])
    nothing = {"answer": "", "score": pytest.approx(1), "start": 0, "end": 0, "kind": "none"}
    assert results == [nothing] * (name in ANSWERERS)


@every_answerer
def test_a_long_example_between_short_ones_keeps_its_place(name, tmp_path):
    model, processor = tiny.MODELS[name]()
    examples = [tiny.examples_of(name)[1], long_example(name), tiny.examples_of(name)[2]]
    processor = processor.configured(max_seq_len=128, doc_stride=16)
    trainer = MultiTaskTrainer(
        model, tiny.arguments(tmp_path, max_steps=1), train_dataset=examples, processing_class=processor
    )
    trainer.train()
    results = trainer.predict(examples).predictions
    assert [result["answer"] for result in results] == [
        processor.answer(model, [each])[0]["answer"] for each in examples
    ]


@every_family
def test_use_leaves_the_model_in_its_mode(name):
    model, processor = tiny.MODELS[name]()
    results_of(name, model.train(), processor, tiny.examples_of(name))
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize(
    ("name", "task", "call", "able"),
    [
        ("span", "question-generation", {}, "flan-t5-base"),
        ("unet", "question-generation", {}, "flan-t5-base"),
        ("multitask", "question-generation", {}, "flan-t5-base"),
        ("synnet", "question-answering", {}, "roberta-base-squad2"),
        ("aoa", "question-answering", {"question": "who?"}, "roberta-base-squad2"),
        ("unet", "question-answering", {"question": "___ left.", "options": ["she", "he"]}, "AoAReader"),
    ],
)
def test_asking_for_what_a_model_cannot_do_names_one_that_can(name, task, call, able, tmp_path):
    model, processor = tiny.MODELS[name]()
    saved_form(model, processor).save_pretrained(str(tmp_path))
    model.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=able):
        pipeline(task, str(tmp_path))(context="she left.", **call)
