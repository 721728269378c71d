import math

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, AutoModelForQuestionAnswering, DynamicCache

import tiny
from hf_mrc import ForMultiTaskGenerativeQA, MultiTaskGenerativeQAConfig
from hf_mrc.modeling.prefix_lm import relative_buckets, smoothed_loss

VARIANTS = [(encoder, attention, 0) for encoder in tiny.ENCODER_TOKENIZERS for attention in ("sdpa", "eager")]


@pytest.fixture(params=[*VARIANTS, ("bert", "sdpa", 32)], ids=str)
def reader(request):
    encoder, attention, buckets = request.param
    model, processor = tiny.multitask(encoder, relative_position_buckets=buckets, attn_implementation=attention)
    assert model.backbone.config._attn_implementation == attention
    return model, processor


def batch_of(processor, examples=tiny.EXAMPLES[:3]):
    return processor.collate([features[0] for features in processor.featurize(examples)])


def source_of(batch):
    return {name: batch[name] for name in ("input_ids", "attention_mask", "passage_mask")}


@torch.no_grad()
def test_teacher_forced_logits_equal_step_by_step_ones(reader):
    model, processor = reader
    batch = batch_of(processor)
    forced = model(**source_of(batch), labels=batch["labels"]).logits
    steps = []
    for row, labels in enumerate(batch["labels"]):
        real = batch["attention_mask"][row].bool()
        cache, ids, passage = (
            DynamicCache(),
            batch["input_ids"][row][real][None],
            batch["passage_mask"][row][real][None],
        )
        for label in labels[labels >= 0]:
            steps.append(model(ids, passage_mask=passage, cache=cache).logits[0, 0])
            ids = label.view(1, 1)
    torch.testing.assert_close(torch.stack(steps), forced, atol=1e-4, rtol=0)


@pytest.mark.parametrize("num_beams", [1, 3])
def test_cached_search_equals_uncached(reader, num_beams):
    model, processor = reader
    settings = {"num_beams": num_beams, "max_new_tokens": 5, "output_logits": True, "return_dict_in_generate": True}
    cached, uncached = (
        model.generate(**source_of(batch_of(processor)), **settings, use_cache=use) for use in (True, False)
    )
    assert torch.equal(cached.sequences, uncached.sequences)
    torch.testing.assert_close(cached.logits, uncached.logits, atol=1e-4, rtol=0)


def test_generation_really_uses_the_cache():
    model, processor = tiny.multitask()
    widths = []
    model.backbone.embeddings.register_forward_hook(lambda module, inputs, output: widths.append(output.shape[1]))
    source = source_of(batch_of(processor))
    model.generate(**source, max_new_tokens=4, min_new_tokens=4)
    assert widths == [source["input_ids"].shape[1] + 1, 1, 2, 2, 2]


@torch.no_grad()
def test_the_answer_reaches_neither_head_nor_its_own_earlier_tokens(reader):
    model, processor = reader
    batch = batch_of(processor, tiny.EXAMPLES[2:3])
    changed = {**batch, "labels": batch["labels"].clone()}
    changed["labels"][0, 1] = 7
    first, second = model(**batch), model(**changed)
    for name in ("start_logits", "end_logits", "type_logits"):
        assert torch.equal(first[name], second[name])
    assert torch.equal(first.logits[:2], second.logits[:2])
    assert not torch.allclose(first.logits[2], second.logits[2])


@torch.no_grad()
def test_the_source_is_encoded_as_the_stock_encoder_does(reader):
    model, processor = reader
    batch = batch_of(processor, tiny.EXAMPLES[:1])
    stock = model.type_head(model.backbone(batch["input_ids"]).last_hidden_state[:, 0])
    has_bias = model.relative_bias is not None
    assert torch.allclose(model(**batch).type_logits, stock, atol=1e-5) != has_bias


def test_the_loss_is_the_weighted_sum_with_both_ends_of_the_span():
    model, processor = tiny.multitask(extraction_weight=0.25, type_weight=2.0)
    batch = batch_of(processor)
    output, entropy = model(**batch), torch.nn.functional.cross_entropy
    span = entropy(output.start_logits, batch["start_positions"]) + entropy(output.end_logits, batch["end_positions"])
    expected = output.losses["generation"] + 0.25 * span + 2 * entropy(output.type_logits, batch["type_labels"])
    torch.testing.assert_close(output.loss, expected)
    candidates = (output.start_logits.softmax(-1) > 0).sum(1)
    assert torch.equal(candidates, batch["passage_mask"].sum(1) + 1)


@pytest.mark.parametrize("zeroed", [["extraction"], ["type"], ["extraction", "type"]])
def test_a_zero_weight_leaves_the_head_out(zeroed):
    model, processor = tiny.multitask(**{f"{name}_weight": 0 for name in zeroed})
    output = model(**batch_of(processor))
    assert output.losses.keys() == {"generation", "extraction", "type"} - set(zeroed)
    output.loss.backward()
    assert all(weight.grad is not None for weight in model.parameters())
    assert all(result["end"] > result["start"] for result in processor.answer(model, tiny.EXAMPLES))


def test_label_smoothing_is_the_divergence_from_the_smoothed_target():
    logits, labels = torch.randn(3, 10, generator=torch.Generator().manual_seed(0)), torch.tensor([4, 1, 9])
    target = torch.full((3, 10), 0.1 / 8).scatter(1, labels[:, None], 0.9)
    target[:, 0] = 0
    expected = torch.nn.functional.kl_div(logits.log_softmax(-1), target, reduction="none").sum(1)
    torch.testing.assert_close(smoothed_loss(logits, labels, 0.1, pad_token_id=0), expected)


def test_relative_buckets_widen_at_the_known_distances():
    buckets = relative_buckets(-torch.arange(300), 32, 128).tolist()
    assert [buckets.index(bucket) for bucket in range(16)] == [*range(8), 8, 12, 16, 23, 32, 46, 64, 91]
    assert relative_buckets(torch.tensor([1, 299]), 32, 128).tolist() == [17, 31]


@pytest.mark.parametrize("model_type", ["distilbert", "modernbert", "deberta-v2"])
def test_an_encoder_that_cannot_take_the_mask_or_cache_is_refused_by_name(model_type):
    with pytest.raises(ValueError, match=model_type):
        MultiTaskGenerativeQAConfig(text_config=AutoConfig.for_model(model_type))


@pytest.mark.parametrize("encoder", tiny.ENCODER_TOKENIZERS)
@torch.no_grad()
def test_a_warm_start_keeps_both_heads_through_a_save(encoder, tmp_path):
    words, stock = tiny.tokenizer(tiny.ENCODER_TOKENIZERS[encoder]), {}
    for name, auto_class in {"squad": AutoModelForQuestionAnswering, "lm": AutoModelForMaskedLM}.items():
        stock[name] = auto_class.from_config(tiny.encoder_config(encoder)).eval()
        for weight in stock[name].parameters():
            weight.add_(torch.randn_like(weight) / 10)
        stock[name].save_pretrained(tmp_path / name)
        words.save_pretrained(tmp_path / name)
    ForMultiTaskGenerativeQA.from_encoder(str(tmp_path / "squad"), str(tmp_path / "lm")).save_pretrained(
        tmp_path / "ours"
    )
    model = AutoModel.from_pretrained(tmp_path / "ours")

    batch = batch_of(tiny.multitask(encoder)[1], tiny.EXAMPLES[:1])
    passage = batch["passage_mask"].bool()
    expected = stock["squad"](**words(tiny.EXAMPLES[0]["question"], tiny.EXAMPLES[0]["context"], return_tensors="pt"))
    torch.testing.assert_close(model(**batch).start_logits[passage], expected.start_logits[passage], atol=1e-4, rtol=0)

    # With the same encoder under it, the LM head must give the stock model's logits.
    stock["lm"].base_model.load_state_dict(model.backbone.state_dict())
    hidden = model.backbone(batch["input_ids"]).last_hidden_state
    torch.testing.assert_close(model.lm_head(model.lm_transform(hidden)), stock["lm"](batch["input_ids"]).logits)
    assert model.lm_head.weight is model.get_input_embeddings().weight


def test_a_second_checkpoint_must_have_a_fitting_lm_head(checkpoints, tmp_path):
    with pytest.raises(ValueError, match="has no LM head"):
        ForMultiTaskGenerativeQA.from_encoder(str(checkpoints / "encoder"), str(checkpoints / "span"))
    AutoModelForMaskedLM.from_config(tiny.encoder_config("roberta")).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="does not fit"):
        ForMultiTaskGenerativeQA.from_encoder(str(checkpoints / "encoder"), str(tmp_path))


def test_a_head_that_a_checkpoint_lacks_starts_from_sane_values(tmp_path):
    tiny.multitask(type_weight=0)[0].save_pretrained(tmp_path)
    head = AutoModel.from_pretrained(tmp_path, type_weight=1.0, output_loading_info=True)[0].type_head
    assert math.isfinite(head.weight.std().item()) and 0 < head.weight.abs().max() < 2


def test_a_plain_generate_works_on_a_long_source_after_a_save(checkpoints):
    model = AutoModel.from_pretrained(checkpoints / "multitask")
    inputs = tiny.tokenizer()("who?", "the barge left. " * 20, return_tensors="pt")
    assert 0 < model.generate(**inputs).shape[1] - inputs["input_ids"].shape[1] <= 42
