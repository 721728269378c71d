from itertools import permutations

import pytest
import torch

import literal
import tiny
from hf_mrc.modeling.words import BLANK

QUAY = {"context": "At dusk the lamplighter walked along the quay.", "question": "The ___ walked along the quay."}
# Its two unknown words must not pool their attention, and "the" comes twice.
REPEATS = tiny.example("the wherry and the coracle left the wherry.", "the ___ left.", "wherry")


def literal_attention(model, batch, row):
    document, query = (batch[name][row][batch[name][row] > 0] for name in ("input_ids", "question_ids"))
    m = literal.bidirectional(model.document_encoder, model.words(document))
    m = m @ literal.bidirectional(model.query_encoder, model.words(query)).T
    beta = m.softmax(1).mean(0) if model.config.attended_attention else torch.full([len(query)], 1 / len(query))
    return m.softmax(0) @ beta


@torch.no_grad()
@pytest.mark.parametrize("attended", [True, False])
def test_loss_and_answers_are_those_of_the_equations(attended):
    model, processor = tiny.recurrent("aoa", attended_attention=attended)
    examples = [REPEATS, tiny.CLOZE_EXAMPLES[2]]
    batch = processor.collate([features[0] for features in processor.featurize(examples)])
    first, second = (literal_attention(model, batch, row) for row in range(2))
    output = model(**batch)
    torch.testing.assert_close(output.logits.exp().sum(1), torch.ones(2))
    torch.testing.assert_close(output.loss, -((first[1] + first[7]).log() + second[2:5].mean().log()) / 2)

    # Training gives unknown words other vectors in each epoch.
    unlabelled = processor.collate([{"window": processor.featurize([REPEATS])[0][0]["window"]}])
    first = literal_attention(model, unlabelled, 0).numpy()
    words = literal.words_of(REPEATS["context"])[:-1]
    expected = {
        word: sum(first[i] for i, each in enumerate(words) if each == word) / first[:-1].sum() for word in words
    }
    results = processor.answer(model, [REPEATS], top_k=10)[0]
    assert {each["answer"]: each["score"] for each in results} == pytest.approx(expected, abs=1e-5)


def test_options_are_scored_whole_and_in_any_order():
    model, processor = tiny.recurrent("aoa")
    orders = permutations(["lamplighter", "lamp", "lampshade", "ferry"])
    results = processor.answer(model, [{**QUAY, "options": list(order)} for order in orders], top_k=4)
    expected = {"answer": "lamplighter", "score": pytest.approx(1), "start": 12, "end": 23, "kind": "span"}
    assert results == [[expected]] * 24
    assert processor.answer(model, [{**QUAY, "options": ["lamp", "ferry"]}])[0]["kind"] == "none"


@pytest.mark.parametrize(
    ("context", "option", "found"),
    [
        ("一 只 大 花猫 来 了 。", "大花猫", "大 花猫"),
        ("一只大花猫来了。", "大花猫", "大花猫"),
        ("They met in New\nYork.", "new york", "New\nYork"),
        ("@entity12 met @entity1 .", "@entity1", "@entity1"),
    ],
)
def test_an_option_is_found_however_it_is_spaced(context, option, found):
    model, processor = tiny.recurrent("aoa")
    (result,) = processor.answer(model, [{"context": context, "question": "XXXXX", "options": [option, "absent"]}])
    assert (result["answer"], result["start"], result["end"]) == (
        option,
        start := context.rindex(found),
        start + len(found),
    )


def test_a_long_query_keeps_its_blank():
    _, processor = tiny.recurrent("aoa", max_question_len=8)
    example = tiny.example("she left.", "the barge " * 20 + "_____ " + "left early " * 20, "she")
    assert processor.collate(processor.featurize([example])[0])["question_ids"].tolist()[0].count(BLANK) == 1


def test_entity_markers_and_hidden_words_change_alike_in_document_and_query():
    text = " ".join(f"@entity{number} saw word{number}" for number in range(12))
    example = {**tiny.example(text, f"{text} @placeholder", None), "answers": [{"text": "@entity3", "start": None}]}
    _, processor = tiny.recurrent("aoa", [example], hidden_words=0.3)
    ((feature,),) = processor.featurize([example])
    first, again, later = (processor.collate([{**feature, "seed": seed}]) for seed in (1, 1, 2))
    assert torch.equal(first["input_ids"], again["input_ids"]) and torch.equal(first["labels"], later["labels"])
    assert torch.equal(first["input_ids"], first["question_ids"][:, :-1])
    for kind in (slice(0, None, 3), slice(2, None, 3)):
        assert not torch.equal(first["input_ids"][0, kind], later["input_ids"][0, kind])


@pytest.mark.parametrize("fields", [{"question": "___ and ___"}, {"options": "dog|cat"}, {"options": ["dog", " "]}])
def test_an_unclear_cloze_is_refused(fields):
    model, processor = tiny.recurrent("aoa")
    with pytest.raises(ValueError, match=r"Item 0 needs (one blank|its options)"):
        processor.answer(model, [QUAY | fields])
