"""The real UniLM files are not at hand, so these are small ones with their keys."""

import pytest
import torch
from transformers import AutoModel, AutoProcessor, BertForPreTraining

import tiny
from hf_mrc import convert_unilm


@pytest.fixture
def bert():
    model = BertForPreTraining(tiny.encoder_config(num_hidden_layers=3, max_position_embeddings=96)).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(torch.randn_like(weight) / 10)
    return model


def converted(weights, folder, **settings):
    torch.save(weights, folder / "unilm.bin")
    (folder / "vocab.txt").write_text("\n".join(sorted(tiny.tokenizer().vocab, key=tiny.tokenizer().vocab.get)) + "\n")
    convert_unilm(folder / "unilm.bin", folder / "vocab.txt", folder / "out", **settings)
    return AutoModel.from_pretrained(folder / "out")


def assert_same_language_model(model, bert):
    ids = torch.tensor([[2, 9, 12, 3]])
    logits = model.lm_head(model.lm_transform(model.backbone(ids).last_hidden_state))
    torch.testing.assert_close(logits, bert(ids).prediction_logits, atol=1e-4, rtol=0)


def test_unilm_1_2(bert, tmp_path):
    extras = {"crit_mask_lm_smoothed.one_hot": torch.ones(1, 9), "cls.predictions.decoder_weight": torch.ones(2)}
    model = converted(bert.state_dict() | extras, tmp_path, num_attention_heads=2)
    assert_same_language_model(model, bert)
    assert model.relative_bias is None
    assert (
        len(
            AutoProcessor.from_pretrained(tmp_path / "out").answer(
                model, [{"question": "who", "context": "odile " * 200}]
            )
        )
        == 1
    )


@pytest.mark.parametrize("table", ["bert.encoder.rel_pos_bias.weight", "bert.rel_pos_bias.weight"])
def test_fused_unilm_2(bert, tmp_path, table):
    weights = bert.state_dict() | {table: torch.randn(2, 16)}
    for layer in (f"bert.encoder.layer.{index}.attention.self." for index in range(3)):
        weights[f"{layer}qkv_linear.weight"] = torch.cat(
            [weights.pop(f"{layer}{name}.weight") for name in ("query", "key", "value")]
        )
        weights[f"{layer}q_bias"] = weights.pop(f"{layer}query.bias").view(1, 1, -1)
        weights[f"{layer}v_bias"] = weights.pop(f"{layer}value.bias").view(1, 1, -1)
        del weights[f"{layer}key.bias"]  # It shifts all of a query's scores alike, so it changes nothing.
    model = converted(weights, tmp_path)
    assert_same_language_model(model, bert)
    assert torch.equal(model.relative_bias.weight, weights[table].T)


def test_missing_weights_and_pickled_objects_are_refused(bert, tmp_path):
    with pytest.raises(ValueError, match=r"lm_head\.bias"):
        converted({key: value for key, value in bert.state_dict().items() if key != "cls.predictions.bias"}, tmp_path)
    with pytest.raises(ValueError, match="tensors alone"):
        converted({"model": tmp_path}, tmp_path)
