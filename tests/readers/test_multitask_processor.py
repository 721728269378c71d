import numpy as np
import pytest
import torch

import tiny
from hf_mrc import MultiTaskTrainer
from hf_mrc.modeling.generation import UNKNOWN, respell
from hf_mrc.modeling.labels import KINDS, best_f1_span

STORY = "mirela bought a skiff. she painted it blue. she never sold it."


def feature_of(example, **settings):
    processor = tiny.multitask()[1].configured(**settings)
    feature = processor.featurize([example])[0][0]
    text = processor.tokenizer.decode
    ids = feature["input_ids"]
    return feature | {
        "question": text(ids[1 : feature["passage"].start - 1]),
        "text": text(ids[feature["passage"]]),
        "span": text(ids[feature["start_positions"] : feature["end_positions"] + 1]),
    }


def free_form(answer, context=STORY, **fields):
    return {"question": "what?", "context": context, "answers": [{"text": answer, "start": None}], **fields}


def test_the_question_follows_the_last_turns_and_loses_its_oldest_tokens_first():
    example = free_form("blue", history=[["where", "in"], ["who", "odile"], ["did she", "yes"]])
    assert feature_of(example)["question"].replace(" ", "") == "q:whoa:odileq:didshea:yesq:what?"
    assert feature_of(example, max_question_len=5)["question"].replace(" ", "") == "yesq:what?"
    assert feature_of(example, history_turns=0)["question"].replace(" ", "") == "what?"


@pytest.mark.parametrize(
    ("answer", "kind"), [("Yes.", "yes"), ("no", "no"), ("unknown", "none"), ("no skiff", "generated")]
)
def test_type_labels(answer, kind):
    assert KINDS[feature_of(free_form(answer))["type_labels"]] == kind


@pytest.mark.parametrize(
    ("rule", "answer", "span"),
    [
        ("exact", "A Skiff.", "a skiff"),
        ("exact", "painted the skiff blue", "[CLS]"),
        ("exact", "no", "[CLS]"),
        ("best_f1", "he painted it green", "painted it"),
        ("best_f1", "two", "[CLS]"),
        ("evidence", "no", "never sold"),
        ("evidence", "it was sold", "sold"),
    ],
)
def test_span_labels(rule, answer, span):
    rationale = {"start": STORY.index("never"), "end": STORY.index(" it.")}
    assert feature_of(free_form(answer, rationale=rationale), span_labels=rule)["span"] == span


def test_the_occurrence_inside_the_rationale_wins():
    feature = feature_of(free_form("she", rationale={"start": STORY.rindex("she"), "end": len(STORY)}))
    assert tiny.tokenizer().decode(feature["input_ids"][feature["start_positions"] + 1]) == "never"


def test_the_best_f1_span_is_the_first_of_the_best():
    context = "old barge, then the old green barge left, and an old green barge"
    assert best_f1_span(context, "an old green barge", (0, len(context))) == (20, 35)


def test_the_papers_window_follows_the_previous_answer_and_never_the_current_one():
    context = "the keeper is odile. " + "the barge left early. " * 60 + "mirela bought a skiff."
    settings = {"window": "overlap", "max_seq_len": 64, "doc_stride": 8}
    assert "mirela" in feature_of(free_form("odile", context, history=[["who", "mirela"]]), **settings)["text"]
    assert "odile" in feature_of(free_form("skiff", context), **settings)["text"]


def test_a_short_training_window_holds_the_evidence_and_negatives_never_do():
    processor = tiny.multitask()[1].configured(training_seq_len=40, max_seq_len=128, negative_windows=1.0)
    odile = processor.tokenizer.vocab["odile"]
    for before in range(0, 40, 3):
        context = "the barge left. " * before + "the keeper is odile. " + "it was early. " * 20
        positive, *negatives = processor.featurize([tiny.example(context, "who?", "odile")])[0]
        assert positive["length"] == 40 and positive["input_ids"][positive["start_positions"]] == odile
        assert negatives and all(odile not in each["input_ids"] and each["type_labels"] == 2 for each in negatives)


def test_pseudo_tokens_are_mostly_masks_and_depend_on_the_seed_alone():
    processor = tiny.multitask()[1]
    feature = feature_of(free_form("the old barge left early"))
    draws = processor.collate([{**feature, "seed": (0, epoch, 0)} for epoch in [0, *range(500)]])["pseudo_ids"]
    assert torch.equal(draws[0], draws[1])
    assert (draws == processor.tokenizer.mask_token_id).float().mean() == pytest.approx(0.8, abs=0.03)
    assert (draws.numpy() == np.array(feature["labels"])).mean() == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    ("generated", "expected", "is_whole"),
    [
        ("1, 000 kc", "1,000 Kč", True),
        ("cafe zurich", "Café Zürich", True),
        ("about 1, 000 kc, at the cafe", "about 1,000 Kč, at The Café", False),
        (f"zurich {UNKNOWN} and", "Zürich 🚤 and", True),
        ("john ' s boat .", "john's boat.", False),
        ("3. 5 metres", "3.5 metres", True),
    ],
)
def test_copied_text_is_spelt_as_in_the_passage(generated, expected, is_whole):
    context = "The mooring cost 1,000 Kč at Café Zürich 🚤 and is 3.5 metres."
    answer, place = respell(generated, context, (0, len(context)), tiny.tokenizer())
    assert answer == expected
    assert (place is not None and context[slice(*place)] == answer) == is_whole


def test_a_tokenizer_that_loses_nothing_is_taken_at_its_word():
    assert respell("US bán", "Tell us: bàn", (0, 12), tiny.tokenizer("bpe")) == ("US bán", None)
    assert respell(f"70 K{UNKNOWN}", "It is 70 Kč.", (0, 12), tiny.tokenizer("t5")) == ("70 Kč", (6, 11))


@pytest.fixture(scope="module")
def conversationalist(tmp_path_factory):
    examples = [
        tiny.example("The mooring cost 1,000 Kč at Café Zürich.", "What did the mooring cost?", "1,000 Kč"),
        free_form("no", question="did she sell it?", rationale={"start": 44, "end": 61}),
        free_form("2", "odile, tomas.", question="how many?"),
    ]
    model, processor = tiny.multitask()
    args = tiny.arguments(tmp_path_factory.mktemp("run"), max_steps=120)
    MultiTaskTrainer(model, args, train_dataset=examples, processing_class=processor).train()
    return model, processor, examples


@pytest.mark.parametrize(
    ("decoding", "num_beams", "kind"),
    [("guided", 1, "span"), ("generate", 1, "generated"), ("generate", 3, "generated")],
)
def test_each_kind_of_answer_comes_with_its_evidence(conversationalist, decoding, num_beams, kind):
    model, processor, examples = conversationalist
    cost, sold, count = processor.answer(model, examples, decoding=decoding, num_beams=num_beams)
    assert (cost["answer"], cost["start"], cost["end"], cost["kind"]) == ("1,000 Kč", 17, 25, kind)
    assert (sold["answer"], sold["kind"], STORY[sold["start"] : sold["end"]]) == ("no", "no", "she never sold it")
    assert (count["answer"], count["kind"]) == ("2", "generated")


def test_greedy_and_beam_search_give_an_answer_the_same_score(conversationalist):
    model, processor, examples = conversationalist
    greedy, beam = (processor.answer(model, examples[2:], decoding="generate", num_beams=beams)[0] for beams in (1, 2))
    assert greedy["score"] == pytest.approx(beam["score"], abs=0.01)
