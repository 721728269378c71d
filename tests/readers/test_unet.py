import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid
from transformers import AutoModel, pipeline

import literal
import tiny
from hf_mrc import MultiTaskTrainer
from hf_mrc.modeling.modeling_words import FEATURE_SCALE
from hf_mrc.modeling.words import STEM

PLAUSIBLE = {**tiny.EXAMPLES[4], "plausible_answers": [{"text": "the barge", "start": 0}]}
EXAMPLES = [*tiny.EXAMPLES[:3], PLAUSIBLE]


def batch_of(processor, examples):
    return processor.collate([feature for features in processor.featurize(examples) for feature in features])


def literal_losses(model, batch, row, example):
    """One example through the paper's equations, with no padding."""
    question, passage = (literal.words_of(example[key]) for key in ("question", "context"))

    def inputs(name, own, other):
        flags = [[word in other] * 3 + [own.count(word) / len(own)] for word in own]
        stems = [
            batch[f"{side}_traits"][row, :, STEM].tolist() for side in (name, {"input": "question"}.get(name, "input"))
        ]
        for flag, stem in zip(flags, stems[0], strict=False):
            flag[2] = stem in stems[1]
        return torch.cat([model.words(batch[f"{name}_ids"][row, : len(own)]), FEATURE_SCALE * torch.tensor(flags)], 1)

    m = len(question)
    v = torch.cat([inputs("question", question, passage), model.node[None], inputs("input", passage, question)])
    low = literal.bidirectional(model.levels[0], v)
    high = literal.bidirectional(model.levels[1], low)
    levels, attended = [low, high, literal.bidirectional(model.levels[2], torch.cat([low, high], 1))], []
    for h, projection in zip(levels, model.level_keys, strict=True):
        h_q, h_p = h[: m + 1], h[m:]
        s = projection(h_q).relu() @ projection(h_p).relu().T / h.shape[1] ** 0.25
        seen_by_q, seen_by_p = s.softmax(1) @ h_p, s.T.softmax(1) @ h_q
        attended.append(torch.cat([seen_by_q[:m], seen_by_q[m:] + seen_by_p[:1], seen_by_p[1:]]))
    h_a = literal.bidirectional(model.fusion, torch.cat(levels + attended, 1))
    keys = model.self_keys(torch.cat([v, h_a], 1)).relu()
    gathered = (keys @ model.self_diagonal.diag() @ keys.T / keys.shape[1] ** 0.5).softmax(1) @ h_a
    o = literal.bidirectional(model.top, torch.cat([h_a, gathered], 1))
    o_q, o_p = o[:m], o[m:]
    c_q = (o_q @ model.question_weights).softmax(0) @ o_q
    (alpha, beta), (alpha_2, beta_2) = (
        [(o_p @ w @ c_q).softmax(0) for w in pointer.weight.chunk(2)]
        for pointer in (model.pointer, model.plausible_pointer)
    )
    verdict = model.verifier(torch.cat([c_q, o_p[0], alpha @ o_p, beta @ o_p]))[0]
    answer = literal.words_of((example["answers"] or example["plausible_answers"])[0]["text"])
    a = next(place for place in range(len(passage)) if passage[place : place + len(answer)] == answer) + 1
    b = a + len(answer) - 1
    if example["answers"]:
        return [-(alpha[a] * beta[b]).log(), 0, -logsigmoid(verdict)]
    return [0, -(alpha[0] * beta[0] * alpha_2[a] * beta_2[b]).log(), -logsigmoid(-verdict)]


@torch.no_grad()
def test_the_losses_are_those_of_the_equations():
    model, processor = tiny.recurrent("unet", no_answer_weight=0.5)
    batch = batch_of(processor, EXAMPLES)
    expected = torch.tensor([literal_losses(model, batch, *each) for each in enumerate(EXAMPLES)]).mean(0)
    output = model(**batch)
    torch.testing.assert_close(torch.stack([*output.losses.values()]), expected)
    torch.testing.assert_close(output.loss, expected @ torch.tensor([1, 0.5, 1]))


@pytest.mark.parametrize(
    "switch",
    [
        {"universal_node": False},
        {"shared_node": False},
        {"joint_encoding": False},
        {"level_attention": "self"},
        {"plausible_pointer": False},
        {"verifier_weight": 0},
        {"answer_weight": 0, "no_answer_weight": 0},
        {"extra_features": True},
    ],
    ids=str,
)
def test_each_switch_changes_the_loss_and_ignores_padding(switch):
    whole, processor = tiny.recurrent("unet")
    model, _ = tiny.recurrent("unet", **switch)
    own = model.state_dict()
    model.load_state_dict(
        {key: each for key, each in whole.state_dict().items() if key in own and own[key].shape == each.shape}, False
    )
    batch = batch_of(processor, EXAMPLES)
    loss = model(**batch).loss.item()
    assert loss != pytest.approx(whole(**batch).loss.item(), rel=1e-6)
    assert loss == pytest.approx(
        np.mean([model(**batch_of(processor, [each])).loss.item() for each in EXAMPLES]), rel=1e-5
    )
    assert all(0 <= result["score"] <= 1 for result in processor.answer(model, EXAMPLES, handle_impossible_answer=True))


def test_the_frozen_encoder_reads_each_text_once_and_travels_with_the_checkpoint(checkpoints, tmp_path):
    encoder = str(checkpoints / "encoder")
    model, processor = tiny.recurrent("unet", frozen_encoder=encoder, frozen_layers=1, extra_features=True)
    rows = []
    model.frozen.encoder.register_forward_hook(lambda _, __, output: rows.append(len(output[0])))
    examples = [*tiny.EXAMPLES, tiny.example(tiny.EXAMPLES[0]["context"], "who keeps it at the old lock?", "odile")]
    trainer = MultiTaskTrainer(model, tiny.arguments(tmp_path, max_steps=4), examples, processing_class=processor)
    trainer.train()
    assert sum(rows) == len({example[key] for example in examples for key in ("question", "context")})
    original = AutoModel.from_pretrained(encoder).state_dict()
    assert all(torch.equal(weight, original[name]) for name, weight in model.frozen.encoder.state_dict().items())
    trainer.save_model()
    results = pipeline("question-answering", str(tmp_path), precision="float32")(examples)
    assert [each["score"] for each in results] == pytest.approx(
        [each["score"] for each in processor.answer(model, examples)], abs=1e-5
    )


def test_a_window_with_more_pieces_than_the_frozen_encoder_has_positions_is_read_whole(checkpoints):
    model, processor = tiny.recurrent("unet", frozen_encoder=str(checkpoints / "encoder"))
    batch = batch_of(processor, [tiny.example("quay " * 300 + "odile", "who?", "odile")])
    assert batch["input_pieces"].shape[1] > 1200
    assert model.frozen(batch["input_pieces"], 301)[0].std(1).min() > 0.9


def test_spacy_gives_tags_and_lemmas(tagging_pipeline):
    model, processor = tiny.recurrent("unet", spacy_model=tagging_pipeline)
    batch = batch_of(processor, [tiny.example("mirela bought a skiff.", "did she buy it?", "mirela")])
    assert batch["input_traits"][0, 1, STEM] == batch["question_traits"][0, 2, STEM]
    assert (batch["input_tags"][0] > 0).tolist() == [[False, True], [True, False], *[[False, False]] * 3]
    model(**batch).loss.backward()
    assert model.parts_of_speech.weight.grad.any() and model.entity_types.weight.grad.any()


def test_a_missing_spacy_pipeline_says_how_to_get_it():
    model, processor = tiny.recurrent("unet", spacy_model="xx_absent_sm")
    with pytest.raises(ImportError, match="spacy download xx_absent_sm"):
        processor.answer(model, tiny.EXAMPLES)


def test_a_passage_with_only_answerable_questions_need_not_teach_the_verifier():
    model, processor = tiny.recurrent("unet", verify_one_sided=False)
    one_sided, keeper = [tiny.EXAMPLES[1]] * 3, tiny.EXAMPLES[0]
    examples = [*one_sided, keeper, keeper, keeper | {"answers": []}, tiny.EXAMPLES[2]]
    features = [each[0] for each in processor.featurize(examples)]
    assert [feature["verified"] for feature in features] == [False] * 3 + [True] * 4
    whole, rest = (model(**processor.collate(each)).losses["verifier"] for each in (features, features[3:]))
    torch.testing.assert_close(whole, rest)
