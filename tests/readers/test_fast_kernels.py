"""Each fast path against the stock one."""

import copy

import pytest
import torch
from transformers import AutoModelForQuestionAnswering, DistilBertConfig, pipeline

import tiny
from hf_mrc.cpu_kernels import training_kernels
from hf_mrc.unpadded import unpad

LONG = [tiny.example(f"{'the barge left early. ' * 4 * n}odile keeps it.", "who keeps it?", "odile") for n in range(6)]
needs_x86 = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 needs AVX2")


@pytest.mark.parametrize("family", tiny.READERS)
def test_row_attention_gives_the_stock_gradients_and_is_taken_off_again(family):
    model, processor = tiny.READERS[family]()
    batch = processor.collate([feature for each in processor.featurize(LONG) for feature in each])

    def gradient():
        with torch.autocast("cpu", torch.bfloat16):
            loss = sum(processor.losses(model(**batch), batch).values())
        return torch.cat([each.flatten() for each in torch.autograd.grad(loss, [*model.parameters()])])

    stock = gradient()
    with training_kernels(model):
        fast = gradient()
    assert torch.cosine_similarity(stock, fast, 0) > 0.995 and torch.equal(gradient(), stock)
    assert family == "seq2seq" or not torch.equal(fast, stock)


def test_fast_dropout_drops_its_share_and_keeps_the_mean():
    model, _ = tiny.span()
    dropout, ones = model.bert.embeddings.dropout, torch.ones(1001, 201)
    dropout.p = 0.1
    with training_kernels(model):
        assert torch.equal(dropout(ones), ones)
        dropped = dropout.train()(ones)
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert dropped.mean() == pytest.approx(1, abs=0.004) and type(dropout) is torch.nn.Dropout


@needs_x86
@pytest.mark.parametrize("family", ["span", "multitask"])
def test_int8_stays_near_float32_and_follows_the_callers_model_without_altering_it(family):
    model, processor = tiny.READERS[family]()
    weights = copy.deepcopy(model.state_dict())
    exact, fast = (
        pipeline("question-answering", model, processor=processor, precision=each) for each in ("float32", "int8")
    )

    def scores(ask):
        return [result["score"] for result in ask(LONG)]

    inputs = processor.inputs(model, [each[0] for each in processor.featurize(LONG[-1:])])
    with torch.no_grad():
        stock, rounded = (each(**inputs).start_logits[0, -50:-1].float() for each in (model, fast._choose()[0]))
    assert 0 < (stock - rounded).std() < 0.15 * stock.std()
    torch.testing.assert_close(model.state_dict(), weights, atol=0, rtol=0)
    with torch.no_grad():
        model.base_model.encoder.layer[1].output.LayerNorm.weight.zero_()
    assert scores(fast) == pytest.approx(scores(exact), rel=0.02)


@needs_x86
def test_int8_names_the_models_that_it_is_for(checkpoints):
    with pytest.raises(ValueError, match="roberta"):
        pipeline("question-answering", checkpoints / "seq2seq", precision="int8")


@pytest.mark.parametrize("kind", ["bert", "roberta", "electra", "distilbert"])
def test_unpadded_layers_give_the_stock_logits(kind):
    torch.manual_seed(0)
    sizes = {"dim": 32, "hidden_dim": 64, "n_layers": 2, "n_heads": 2, "initializer_range": 0.2}
    config = DistilBertConfig(**sizes) if kind == "distilbert" else tiny.encoder_config(kind)
    model = AutoModelForQuestionAnswering.from_config(config).eval().requires_grad_(False)
    for weight in model.parameters():
        weight += 0.1 * torch.randn_like(weight)
    ids, real = torch.randint(5, 99, (3, 9)), torch.arange(9) < torch.tensor([[9], [4], [7]])
    expected = [model(ids, mask).start_logits[real] for mask in (real, None)]
    unpad(model)
    assert not any("ttention" in type(module).__name__ for module in model.modules())
    torch.testing.assert_close(
        [model(ids, mask).start_logits[real] for mask in (real, None)], expected, atol=1e-4, rtol=0
    )
