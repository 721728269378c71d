"""What every family must do."""

import json

import pytest
import torch
from transformers import pipeline

import tiny
from hf_mrc import MultiTaskTrainer
from hf_mrc.families import FAMILIES

LONG = "the barge left early. " * 60 + "the keeper is called odile."


@pytest.fixture(params=tiny.READERS)
def reader(request):
    return tiny.READERS[request.param]()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each family's trainer, after it has learnt the examples by heart and saved its model."""
    trainers = {}
    for name, build in tiny.READERS.items():
        model, processor = build()
        args = tiny.arguments(tmp_path_factory.mktemp(name), max_steps=120)
        trainers[name] = MultiTaskTrainer(model, args, train_dataset=tiny.EXAMPLES, processing_class=processor)
        trainers[name].train()
        trainers[name].save_model()
    return trainers


def assert_same(results, expected, tolerance=1e-4):
    assert [{**result, "score": 0} for result in results] == [{**result, "score": 0} for result in expected]
    assert [result["score"] for result in results] == pytest.approx([each["score"] for each in expected], abs=tolerance)


def test_every_family_is_in_the_suite():
    assert tiny.READERS.keys() == FAMILIES.keys()


def test_every_trainable_parameter_moves(reader, tmp_path):
    model, processor = reader
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    args = tiny.arguments(tmp_path, max_steps=3)
    MultiTaskTrainer(model, args, train_dataset=tiny.EXAMPLES, processing_class=processor).train()
    assert [name for name, weight in model.named_parameters() if torch.equal(weight, before[name])] == []


@pytest.mark.parametrize("name", tiny.READERS)
def test_a_tiny_model_overfits(trained, name):
    output = trained[name].predict(tiny.EXAMPLES)
    assert [result["answer"] for result in output.predictions] == [
        "odile",
        "blue",
        "the old barge",
        "green",
        "",
        "mirela",
    ]
    assert output.metrics["test_exact_match"] == 100


@pytest.mark.parametrize("name", tiny.READERS)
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
        "readers = [transformers.pipeline('question-answering', each, precision='float32') for each in sys.argv[2:]]\n"
        "print(json.dumps([ask(json.loads(sys.argv[1])) for ask in readers]))"
    )
    folders = [trainer.args.output_dir for trainer in trained.values()]
    reloaded = json.loads(tiny.run_python("-c", script, json.dumps(tiny.EXAMPLES), *folders, cwd=tmp_path))
    for results, trainer in zip(reloaded, trained.values(), strict=True):
        assert_same(results, trainer.processor.answer(trainer.model, tiny.EXAMPLES), 1e-6)


@pytest.mark.parametrize("name", tiny.READERS)
def test_batch_order_and_top_k_change_nothing(trained, name):
    model, processor = trained[name].model, trained[name].processor.configured(max_seq_len=64)
    examples = [*tiny.EXAMPLES, tiny.example(LONG, "who is the keeper?", "odile")]
    alone = [processor.answer(model, [example], batch_size=1)[0] for example in examples]
    assert_same(processor.answer(model, examples), alone)
    assert_same(processor.answer(model, examples[::-1])[::-1], alone)
    assert_same([results[0] for results in processor.answer(model, examples, top_k=5)], alone)
    assert all(0 <= result["score"] <= 1 for result in alone)


def test_every_token_of_a_long_text_reaches_the_model(reader, monkeypatch):
    model, processor = reader
    seen, read_windows = [], type(processor).read_windows

    def spy(self, model, windows, examples):
        seen.extend(windows)
        return read_windows(self, model, windows, examples)

    monkeypatch.setattr(type(processor), "read_windows", spy)
    processor.answer(model, [{"question": "who?", "context": LONG}], max_seq_len=64)
    assert {token for window in seen for token in window.tokens} == set(range(len(seen[0].document.ids)))
    assert max(window.length for window in seen) == 64


@pytest.mark.parametrize("context", ["", "  \n ", "\u200b"])
def test_a_text_with_nothing_in_it_has_no_answer(reader, context):
    model, processor = reader
    (result,) = processor.answer(model, [{"question": "Who rang the bell?", "context": context}])
    assert result == {"answer": "", "score": pytest.approx(1), "start": 0, "end": 0, "kind": "none"}


def test_a_long_example_between_short_ones_keeps_its_place(reader, tmp_path):
    model, processor = reader
    examples = [tiny.EXAMPLES[1], tiny.example(LONG, "who is the keeper?", "odile"), tiny.EXAMPLES[2]]
    processor = processor.configured(max_seq_len=128, doc_stride=16)
    trainer = MultiTaskTrainer(
        model, tiny.arguments(tmp_path, max_steps=1), train_dataset=examples, processing_class=processor
    )
    trainer.train()
    results = trainer.predict(examples).predictions
    assert [result["answer"] for result in results] == [
        processor.answer(model, [each])[0]["answer"] for each in examples
    ]


def test_answering_leaves_the_model_in_its_mode(reader):
    model, processor = reader
    processor.answer(model.train(), tiny.EXAMPLES)
    assert all(module.training for module in model.modules())
