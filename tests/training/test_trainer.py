import copy
import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForQuestionAnswering, Trainer

import tiny
from hf_mrc import MultiTaskTrainer
from hf_mrc.calibration import fit_calibration
from hf_mrc.features import as_corpus, hold_out
from hf_mrc.modeling.readings import Calibration, Candidate, Reading
from hf_mrc.recipes import SHIPPED

# Answers of unequal length, and a yes with no span, so that a mean of means would differ from the true mean.
UNEVEN = [
    *tiny.EXAMPLES,
    tiny.example("she sold it.", "did she?", "yes"),
    tiny.example("it is old.", "what?", "it is old"),
]
ONE_STEP = {"max_steps": 1, "optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0, "logging_steps": 1}


def train(folder, family="multitask", data=UNEVEN, eval_data=None, resume=None, **settings):
    model, processor = tiny.READERS[family]()
    args = tiny.arguments(folder, **settings)
    trainer = MultiTaskTrainer(model, args, train_dataset=data, eval_dataset=eval_data, processing_class=processor)
    trainer.train(resume_from_checkpoint=resume)
    return trainer


def losses(log):
    return {name: value for name, value in log.items() if name.endswith("loss")}


@pytest.mark.parametrize("family", tiny.READERS)
def test_accumulation_equals_one_big_batch(family, tmp_path):
    whole = train(tmp_path, family, per_device_train_batch_size=8, **ONE_STEP)
    parts = train(tmp_path, family, per_device_train_batch_size=3, gradient_accumulation_steps=3, **ONE_STEP)
    torch.testing.assert_close(parts.model.state_dict(), whole.model.state_dict(), atol=1e-4, rtol=0)
    assert losses(parts.state.log_history[0]) == pytest.approx(losses(whole.state.log_history[0]), rel=1e-4)


def test_two_processes_equal_one_big_batch_and_count_each_example_once(tmp_path):
    (tmp_path / "script.py").write_text(f"""
import json, test_trainer, tiny
trainer = test_trainer.train("two", per_device_train_batch_size=2, gradient_accumulation_steps=2, **{ONE_STEP})
trainer.save_model()
answers = [result["answer"] for result in trainer.predict(test_trainer.UNEVEN[:7]).predictions]
if trainer.is_world_process_zero():
    json.dump([trainer.args.world_size, trainer.state.log_history[0], answers], open("report.json", "w"))
""")
    tiny.launch_two("script.py", cwd=tmp_path, PYTHONPATH=f"{Path(__file__).parent}:{Path(tiny.__file__).parent}")

    world_size, log, answers = json.loads((tmp_path / "report.json").read_text())
    whole = train(tmp_path / "one", per_device_train_batch_size=8, **ONE_STEP)
    assert world_size == 2
    assert losses(log) == pytest.approx(losses(whole.state.log_history[0]), rel=1e-4)
    for name, weight in load_file(tmp_path / "two" / "model.safetensors").items():
        torch.testing.assert_close(weight, whole.model.state_dict()[name], atol=1e-4, rtol=0)
    assert answers == [result["answer"] for result in whole.predict(UNEVEN[:7]).predictions]


@pytest.mark.parametrize("name", ["one-gpu", "multi-gpu", "multi-node", "fsdp"])
def test_accelerate_reads_the_shipped_configs(name):
    from accelerate.commands.config.config_args import load_config_from_file

    config = load_config_from_file(str(SHIPPED / "accelerate" / f"{name}.yaml"))
    assert (config.num_processes > 1) == (config.distributed_type != "NO")


def test_each_loss_is_logged_and_they_add_up(tmp_path):
    log = train(tmp_path, max_steps=2, logging_steps=2).state.log_history[0]
    assert log["loss"] == pytest.approx(
        log["generation_loss"] + 0.245 * log["extraction_loss"] + log["type_loss"], rel=1e-5
    )


def test_a_stock_trainer_scales_the_models_loss_rightly(tmp_path):
    def logged(**settings):
        model, processor = tiny.multitask()
        features = processor.featurize(tiny.EXAMPLES[:1])[0] * 4
        args = tiny.arguments(tmp_path, remove_unused_columns=False, **ONE_STEP, **settings)
        return Trainer(model, args, processor.collate, features).train().training_loss

    assert logged(per_device_train_batch_size=1, gradient_accumulation_steps=4) == pytest.approx(logged(), rel=1e-4)


def test_evaluation_never_sees_the_gold_answer(tmp_path):
    trainer = train(tmp_path, max_steps=5)
    wrong = [{**example, "answers": [{"text": "buoy", "start": None}]} for example in UNEVEN]
    assert trainer.predict(UNEVEN).predictions == trainer.predict(wrong).predictions


@pytest.mark.parametrize("sampling", ["random", "group_by_length"])
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, sampling):
    settings = {"max_steps": 10, "per_device_train_batch_size": 2, "train_sampling_strategy": sampling}
    whole = train(tmp_path, save_strategy="steps", save_steps=6, **settings)
    resumed = train(tmp_path, resume=str(tmp_path / "checkpoint-6"), **settings)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)
    assert resumed.train_dataset.epoch == 2


@pytest.mark.parametrize(("metric", "best_of"), [("f1", max), (None, min)])
def test_the_best_checkpoint_is_loaded_at_the_end(tmp_path, metric, best_of):
    other = [{**example, "answers": [{"text": example["context"], "start": 0}]} for example in UNEVEN]
    every = {"eval_strategy": "steps", "save_strategy": "steps", "eval_steps": 10, "save_steps": 10, "max_steps": 30}
    trainer = train(
        tmp_path, "span", eval_data=other, load_best_model_at_end=True, metric_for_best_model=metric, **every
    )
    key = f"eval_{metric or 'loss'}"
    history = [log[key] for log in trainer.state.log_history if key in log]
    assert len(history) == 3 and trainer.evaluate()[key] == pytest.approx(best_of(history))


@pytest.mark.parametrize("settings", [{"bf16": True}, {"activation_checkpointing": True}], ids=str)
def test_memory_savers_keep_the_loss(tmp_path, settings):
    plain, saving = (train(tmp_path, **ONE_STEP, **each).state.log_history[0] for each in ({}, settings))
    assert losses(saving) == pytest.approx(losses(plain), rel=0.02)


def test_a_loss_that_is_not_finite_stops_the_run_by_name(tmp_path):
    model, processor = tiny.multitask()
    model.type_head.bias.data.fill_(torch.nan)
    with pytest.raises(FloatingPointError, match="type loss"):
        MultiTaskTrainer(model, tiny.arguments(tmp_path), train_dataset=UNEVEN, processing_class=processor).train()


def test_label_smoothing_by_the_trainer_is_refused(tmp_path):
    with pytest.raises(ValueError, match="label_smoothing"):
        train(tmp_path, label_smoothing_factor=0.1)


def test_a_rate_applies_to_the_named_parameters_alone(tmp_path):
    model, processor = tiny.multitask()
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    args = tiny.arguments(tmp_path, max_steps=2, learning_rate=0)
    MultiTaskTrainer(model, args, UNEVEN, processing_class=processor, learning_rates={"type_head": 0.1}).train()
    moved = [name for name, weight in model.named_parameters() if not torch.equal(weight, before[name])]
    assert moved == ["type_head.weight", "type_head.bias"]


def test_examples_that_a_span_reader_cannot_learn_are_counted(tmp_path, caplog):
    trainer = train(tmp_path, "span", max_steps=1)
    assert len(trainer.train_dataset) == 7 and "Left out 1 of 8 examples" in caplog.text


def test_a_fine_tuned_span_reader_is_a_plain_checkpoint_with_its_calibration(checkpoints, tmp_path):
    model = AutoModelForQuestionAnswering.from_pretrained(checkpoints / "encoder")
    data = [*tiny.many_examples(400), tiny.EXAMPLES[4]]
    trainer = MultiTaskTrainer(model, tiny.arguments(tmp_path, max_steps=3), data, processing_class=tiny.tokenizer())
    trainer.train()
    trainer.save_model()
    config = json.loads((tmp_path / "config.json").read_text())
    assert len(trainer.train_dataset) + len(trainer.calibration_examples) == 401
    assert config["hf_mrc"]["abstains"] and config["hf_mrc"]["temperature"] != 1 and config["use_cache"]
    assert "auto_map" not in config and not [*tmp_path.glob("*.py"), *tmp_path.glob("processor*")]


def test_held_out_examples_share_no_passage_with_the_rest():
    examples = [tiny.example(f"the lock is {n // 5}.", f"what {n}?", str(n // 5)) for n in range(200)]
    rest, held = hold_out(as_corpus(examples), 0.1, most=1000, seed=0)
    assert (len(rest), len(held)) == (180, 20) and not set(rest["context"]) & set(held["context"])
    assert len(hold_out(as_corpus(examples), 0.5, most=10, seed=0)[1]) == 10


def reading(answer, probability):
    return Reading([Candidate(probability, answer, 0, len(answer), "span")], 1 - probability, [1.0])


def test_calibration_cures_overconfidence():
    examples = [tiny.example("blue green", "what?", "blue")] * 200
    readings = [reading("blue" if index % 10 < 6 else "green", 0.99) for index in range(200)]
    assert fit_calibration(examples, readings, abstains=False).rank(readings[0])[0].probability == pytest.approx(
        0.6, abs=0.05
    )


def test_the_threshold_moves_to_where_f1_is_best():
    examples = [tiny.example("blue", "what?", answer) for answer in ["blue", None] * 20]
    readings = [reading("blue", 0.9), reading("blue", 0.7)] * 20
    calibration = fit_calibration(examples, readings, abstains=True)
    assert [calibration.rank(each)[0].kind for each in readings[:2]] == ["span", "none"]
    assert Calibration(abstains=True).rank(readings[1])[0].kind == "span"


def test_the_threshold_suits_the_expected_share_of_unanswerable_questions():
    examples = [tiny.example("it is blue.", f"{n}?", "blue" if n % 4 else None) for n in range(40)]
    readings = [reading("blue", 0.5)._replace(no_answer=0.5)] * 40
    rare, common = (fit_calibration(examples, readings, True, share).abstention_threshold for share in (None, 0.6))
    assert common < 0.5 <= rare


def test_a_passage_with_most_of_the_questions_is_never_held_out():
    examples = [tiny.example(f"the lock is {n % 3}.", f"what {n}?", str(n % 3)) for n in range(900)]
    assert len(hold_out(as_corpus(examples), 0.05, most=1000, seed=0)[0]) == 900


def test_plain_dicts_keep_the_fields_that_the_first_one_lacks():
    fields = {"history": [["who?", "mirela"]], "rationale": {"start": 0, "end": 6}}
    assert as_corpus([tiny.EXAMPLES[0], tiny.EXAMPLES[1] | fields])[1].items() >= fields.items()


def test_a_model_sharded_by_fsdp_runs_and_saves_its_own_code(tmp_path):
    from torch.distributed.fsdp import fully_shard

    model, processor = tiny.multitask()
    weights, batch = copy.deepcopy(model.state_dict()), processor.collate(processor.featurize(UNEVEN[:1])[0])
    expected = model(**batch).loss
    trainer = MultiTaskTrainer(model, tiny.arguments(tmp_path), processing_class=processor)
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        for module in [*(each for each in model.modules() if type(each).__name__ in model._no_split_modules), model]:
            fully_shard(module)
        torch.testing.assert_close(model(**batch).loss, expected)
        trainer._save(str(tmp_path), state_dict=weights)
    finally:
        torch.distributed.destroy_process_group()
    auto_map = json.loads((tmp_path / "config.json").read_text())["auto_map"]
    assert auto_map["AutoModel"] == "modeling_multitask.ForMultiTaskGenerativeQA"


def test_the_model_card_has_the_final_models_scores(tmp_path):
    trainer = train(tmp_path, "span", eval_data=UNEVEN, max_steps=30, eval_strategy="steps", eval_steps=16)
    trainer.create_model_card()
    assert f"| f1 | {trainer.evaluate()['eval_f1']:.4g} |" in (tmp_path / "README.md").read_text()
