import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, Seq2SeqTrainingArguments

import tiny
from hf_mrc import runs
from hf_mrc.recipes import Recipe, divide, merge, parse_flags, read_recipe, recipe_names, setting_types


@pytest.fixture
def settings(checkpoints, tmp_path):
    data = tiny.write_jsonl(tmp_path / "data.jsonl", tiny.many_examples(30))
    return {
        "model": str(checkpoints / "multitask"),
        "train_file": data,
        "output_dir": str(tmp_path / "out"),
        "max_steps": 2,
    }


@pytest.mark.parametrize("name", recipe_names())
def test_every_shipped_recipe_runs_on_a_tiny_model(name, settings, checkpoints, tagging_pipeline):
    recipe = read_recipe(name)
    family, examples = recipe.get("family"), tiny.many_examples(30)
    start = str(checkpoints / ("seq2seq" if family == "seq2seq" else "encoder"))
    stand_ins = dict.fromkeys(("model", "lm_head_from", "vectors", "frozen_encoder"), start)
    stand_ins |= {"spacy_model": tagging_pipeline, "held_out_share": 0.05, "corpus": None}
    if family == "aoa":
        examples = [example | {"question": "the lock is ___."} for example in examples]
    tiny.write_jsonl(Path(settings["train_file"]), examples)
    del settings["model"]
    run = runs.train(merge(recipe, settings | {key: value for key, value in stand_ins.items() if recipe.get(key)}))
    assert run.metrics["question_examples" if run.task == "questions" else "examples"] == 2
    assert {"config.json", "model.safetensors", "README.md"} <= {path.name for path in run.output_dir.iterdir()}


def test_flags_take_their_settings_types():
    words = "--learning-rate 3e-5 --bf16 --save_strategy no --report_to none --warmup_steps=0.1 --seed 3 --run_name 007"
    flags = parse_flags(f"{words} --train_file a b --learning_rates head=1e-3 --dropout 0 --overwrite false".split())
    recipe, arguments = divide(flags, setting_types(Recipe), setting_types(Seq2SeqTrainingArguments))
    assert recipe == {"train_file": ["a", "b"], "learning_rates": {"head": 1e-3}, "dropout": 0, "overwrite": False}
    assert list(arguments.values()) == [3e-5, True, "no", "none", 0.1, 3, "007"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lerning_rate": 1}, "Did you mean 'learning_rate'"),
        ({"max_steps": "many"}, "max_steps takes int"),
        ({"decoding": "best"}, "decoding takes one of"),
        ({"align_to_words": False}, "no setting 'align_to_words'"),
        ({"frozen": ["nothing"]}, "No parameter"),
        ({"family": "other"}, "family must be one of"),
    ],
)
def test_a_wrong_setting_is_named(settings, change, message):
    with pytest.raises(ValueError, match=message):
        runs.train(settings | change)


def test_a_recipe_extends_another_and_finds_files_beside_itself(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "\ufeffextends: mlt-coqa-cpu\r\ntrain_file: data.csv\r\nnum_train_epochs: 2\r\n"
    )
    recipe = read_recipe(str(tmp_path / "mine.yaml"))
    assert recipe["train_file"] == [str(tmp_path / "data.csv")] and recipe["family"] == "multitask"
    assert not recipe.keys() & {"dataset", "max_steps"}


def test_each_seed_trains_on_its_own_share(settings, monkeypatch):
    shares, start = [], runs.start
    monkeypatch.setattr(runs, "start", lambda *given: shares.append(set(given[-1]["id"])) or start(*given))
    for seed in (1, 2):
        runs.train(
            settings | {"eval_file": settings["train_file"], "train_share": 0.8, "seed": seed, "overwrite": True}
        )
    assert [*map(len, shares)] == [24, 24] and shares[0] != shares[1]


def test_a_finished_run_is_replaced_only_when_asked(settings):
    runs.train(settings)
    with pytest.raises(FileExistsError, match="--overwrite"):
        runs.train(settings)
    folder = runs.train(settings | {"overwrite": True, "max_steps": 1}).output_dir
    assert [path.name for path in folder.glob("checkpoint-*")] == ["checkpoint-1"]


def test_resuming_passes_over_a_checkpoint_that_was_cut_short(settings):
    settings |= {"max_steps": 6, "save_steps": 3}
    folder = runs.train(settings).output_dir
    expected = {name: weight.clone() for name, weight in load_file(folder / "model.safetensors").items()}
    for name in ("model.safetensors", "config.json", "checkpoint-6/trainer_state.json", "checkpoint-6/optimizer.pt"):
        (folder / name).unlink()
    runs.train(settings | {"resume_from_checkpoint": "true"})
    torch.testing.assert_close(load_file(folder / "model.safetensors"), expected, atol=0, rtol=0)


RELOAD = """
import json, sys, torch, hf_mrc
from transformers import AutoModel
torch.manual_seed(99)
for folder in sys.argv[1:]:
    output = AutoModel.from_pretrained(folder)(torch.tensor([[2, 9, 12, 3]]))
    heads = [output[name].flatten() for name in ("logits", "start_logits", "type_logits")]
    print(json.dumps(torch.cat(heads).tolist()))
"""


def test_lora_keeps_every_head_as_an_adapter_and_merged(settings, checkpoints, tmp_path, monkeypatch):
    trained, adapt = [], runs.with_adapters

    def spy(*arguments):
        model = adapt(*arguments)
        merge_adapters = model.merge_and_unload

        def record_then_merge():
            trained.append(model.eval()(input_ids=torch.tensor([[2, 9, 12, 3]])))
            return merge_adapters()

        model.merge_and_unload = record_then_merge
        return model

    monkeypatch.setattr(runs, "with_adapters", spy)
    lora = {"family": "multitask", "lora_rank": 2, "max_steps": 5, "learning_rate": 0.01, "bf16": False}
    folder = runs.train(settings | lora | {"model": str(checkpoints / "encoder")}).output_dir
    expected = torch.cat([trained[0][name].flatten() for name in ("logits", "start_logits", "type_logits")]).tolist()
    merged, adapted, base = map(
        json.loads,
        tiny.run_python("-c", RELOAD, folder, folder / "checkpoint-5", folder / "_base", cwd=tmp_path).splitlines(),
    )
    assert merged == pytest.approx(expected, abs=1e-5) and adapted == pytest.approx(expected, abs=1e-5)
    assert base != pytest.approx(expected, abs=1e-2) and not (folder / "adapter_config.json").exists()


@pytest.mark.parametrize("family", ["span", "seq2seq"])
def test_lora_on_stock_models_ends_in_a_plain_checkpoint(settings, checkpoints, family):
    folder = runs.train(settings | {"model": str(checkpoints / family), "lora_rank": 2}).output_dir
    before, after = (load_file(Path(each, "model.safetensors")) for each in (checkpoints / family, folder))
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert before.keys() == after.keys() and 0 < len(changed) < len(before)


def test_a_models_setting_reaches_its_config(settings):
    model = AutoModel.from_pretrained(runs.train(settings | {"type_weight": 0, "label_smoothing": 0.2}).output_dir)
    assert model.type_head is None and model.config.label_smoothing == 0.2


def test_untidy_data_trains_to_the_end(settings, tmp_path, caplog):
    rows = [
        f"{each['question']},{each['context']},{each['answers'][0]['text']},train" for each in tiny.many_examples(450)
    ]
    lines = ["question,context,answer,split", *rows, "who?,odile,,train", "who?,tomas,tomas,test"]
    (tmp_path / "mine.csv").write_text("\n".join(lines))
    files = [str(tmp_path / "mine.csv"), read_recipe("quickstart")["train_file"][0]]
    folder = runs.train(
        settings | {"model": settings["model"].replace("multitask", "span"), "train_file": files}
    ).output_dir
    assert json.loads((folder / "config.json").read_text())["hf_mrc"]["temperature"] != 1
    assert "Left out 1 of 638 examples that have no label" in caplog.text


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_a_model_that_keeps_its_head_beside_its_body_becomes_a_span_reader(settings, checkpoints, lora_rank):
    run = runs.train(settings | {"model": str(checkpoints / "seq2seq"), "family": "span", "lora_rank": lora_rank})
    assert "qa_outputs.weight" in load_file(run.output_dir / "model.safetensors")
