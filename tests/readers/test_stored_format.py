"""What a saved model depends on. A failure here means that released checkpoints need a new format and a migration."""

import json
import zlib
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import PreTrainedConfig, pipeline

import tiny
from hf_mrc.families import saved_form

PINNED = Path(__file__).with_name("format-1.json")


def stored(name, folder):
    model, processor = tiny.MODELS[name]()
    for key, weight in model.named_parameters():  # By name, so that neither torch nor the order of layers matters.
        noise = np.random.RandomState(zlib.crc32(key.encode())).normal(0, 0.3, weight.shape)
        weight.data = torch.tensor(noise + ("norm.weight" in key.lower()), dtype=weight.dtype)
    saved_form(model, processor).save_pretrained(str(folder))
    model.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    is_stock, results = "auto_map" not in config, []
    for task in processor.tasks:
        run = pipeline(
            f"question-{'generation' if task == 'questions' else 'answering'}", str(folder), precision="float32"
        )
        results += [each[0] if task == "questions" else each for each in run(tiny.examples_of(name)[:2])]
    return {
        "config": " ".join(sorted(config["hf_mrc"] if is_stock else config.keys() - vars(PreTrainedConfig()).keys())),
        "processor": " ".join(sorted(field.name for field in fields(processor))),
        "weights": ""
        if is_stock
        else " ".join(f"{key}{[*each.shape]}" for key, each in sorted(model.state_dict().items())),
        "texts": [f"{each.get('question', '')}|{each['answer']}|{each['start']}|{each['end']}" for each in results],
        "scores": [each["score"] for each in results],
    }


@pytest.mark.parametrize("name", tiny.MODELS)
def test_keys_weights_and_outputs_are_as_released(name, tmp_path):
    pinned, now = json.loads(PINNED.read_text())[name], stored(name, tmp_path)
    for part in ("config", "processor"):  # A new setting with a default breaks nothing.
        assert set(now.pop(part).split()) >= set(pinned.pop(part).split())
    assert now == pinned | {"scores": pytest.approx(pinned["scores"], rel=1e-3)}
