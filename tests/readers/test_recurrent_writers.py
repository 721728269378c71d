"""The joint model, the dual model and SynNet against their equations, and the search that they share."""

import math
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from transformers import AutoModel

import literal
import tiny
from hf_mrc.modeling.beam_search import STOP, beam_search
from hf_mrc.modeling.modeling_synnet import TAGS
from hf_mrc.modeling.modeling_words import FEATURE_SCALE, Words
from hf_mrc.modeling.processing_synnet import span_probabilities
from hf_mrc.modeling.words import END, UNKNOWN

# "wherry" is unknown and comes twice, "steer" is neither listed nor there to copy, and "the" is both.
EXAMPLES = [
    tiny.example("tomas steers the old wherry, the wherry.", "what wherry does the tomas steer?", "the old wherry"),
    tiny.example("the hull is green.", "what is green?", "hull"),
]
SHORTLIST = 5


def built(family, **settings):
    model, processor = tiny.recurrent(family, tiny.EXAMPLES, shortlist_size=SHORTLIST, **settings)
    features = [feature for each in processor.featurize(EXAMPLES) for feature in each]
    return model, processor, features, processor.collate(features)


def ids_of(batch, name, row):
    return batch[name][row][batch[name][row] > 0]


def word_loss(processor, word, source, listed, copied):
    """Minus the log of the word's share of the shortlist and of the source, and the id that is fed back."""
    shortlist = processor.tokenizer.convert_ids_to_tokens(list(range(END, END + SHORTLIST + 2)))
    word = word if word in shortlist + source else "[UNK]"
    probability = sum(listed[i] for i, each in enumerate(shortlist) if each == word)
    probability += sum(copied[i] for i, each in enumerate(source) if each == word)
    assert float(listed.sum() + copied.sum()) == pytest.approx(1, abs=1e-5)
    return -probability.log(), word == "[UNK]"


def target_of(feature, batch, row):
    return zip([*feature["target"].words, "[END]"], batch["labels"][row].tolist(), strict=False)


@torch.no_grad()
def test_the_joint_model():
    model, processor, features, batch = built("joint")
    losses = {"answering": [], "asking": []}
    for row, feature in enumerate(features):

        def read(name, words, row=row):
            spellings = [model.characters(torch.tensor(list(word.encode()))) for word in words]
            spelt = torch.stack(
                [literal.ends(literal.bidirectional(model.character_encoder, each)) for each in spellings]
            )
            return literal.bidirectional(
                model.encoders[0], torch.cat([model.words(ids_of(batch, name, row)), spelt], 1)
            )

        source, asks = feature["window"].words, "answer" in feature
        h = read("input_ids", source)
        if asks:
            z = literal.ends(literal.bidirectional(model.extractive_encoder, h[feature["answer"]]))
        else:
            z = literal.ends(read("question_ids", feature["window"].frame.question.words))
        z = torch.cat([z, torch.tensor([float(asks)])])
        state, previous, att = model.first_state(z).tanh().chunk(2), END, model.attention
        for word, index in target_of(feature, batch, row):
            y = model.words(torch.tensor(previous))
            state = literal.lstm_step(model.first_cell, y, *state)
            alpha = att["score"]((att["document"](h) + att["condition"](z) + att["state"](state[0])).tanh())[
                :, 0
            ].softmax(0)
            v = alpha @ h
            state = literal.lstm_step(model.second_cell, v, *state)
            o = model.listing(torch.cat([y, state[0], v, z])).softmax(0)
            u_1 = model.switch["first"](torch.cat([state[0], v])).tanh()
            changed, tau = model.switch["highway"](u_1).chunk(2)
            u_2 = tau.sigmoid() * changed.tanh() + (1 - tau.sigmoid()) * u_1
            g = model.switch["gate"](
                torch.cat([u_2, torch.stack([-(p * p.log()).sum() for p in (alpha, o)])])
            ).sigmoid()
            loss, is_unknown = word_loss(processor, word, source, (1 - g) * o, g * alpha)
            losses["asking" if asks else "answering"].append(loss)
            previous = UNKNOWN if is_unknown else index
    output = model(**batch)
    torch.testing.assert_close(output.losses, {name: torch.stack(each).mean() for name, each in losses.items()})
    torch.testing.assert_close(output.logits.exp().sum(-1), torch.ones(batch["labels"].shape))


@torch.no_grad()
def test_synnet():
    model, processor, features, batch = built("synnet")
    losses = {"tagging": [], "generation": []}
    for row, feature in enumerate(features):
        x, source = model.words(ids_of(batch, "input_ids", row)), feature["window"].words
        if "tags" in feature:
            tags = model.tagger(literal.bidirectional(model.tagger_encoder, x)).log_softmax(1)
            losses["tagging"] += [-each[tag] for each, tag in zip(tags, feature["tags"].tolist(), strict=True)]
            continue
        flags = torch.tensor([[FEATURE_SCALE * (place in feature["answer"])] for place in range(len(x))])
        h = literal.bidirectional(model.encoder, torch.cat([x, flags], 1))
        r = c = torch.zeros(h.shape[1])
        previous = END
        for word, index in target_of(feature, batch, row):
            g, c = literal.lstm_step(model.cell, model.words(torch.tensor(previous)), r, c)
            r = model.combine(torch.cat([(h @ model.reading_query(g)).softmax(0) @ h, g])).tanh()
            pi = model.gate(r).softmax(0)
            parts = pi[0] * model.listing(r).softmax(0), pi[1] * (h @ model.copying_query(r)).softmax(0)
            loss, is_unknown = word_loss(processor, word, source, *parts)
            losses["generation"].append(loss)
            previous = UNKNOWN if is_unknown else index
    torch.testing.assert_close(model(**batch).losses, {name: torch.stack(each).mean() for name, each in losses.items()})


def literal_bigrams(texts, vocab_size, text):
    pairs = Counter(pair for each in texts for pair in pairwise([END, *each, END]))
    words = Counter(second for (_, second) in pairs.elements())

    def probability(first, second):
        kinds = max(sum(pair[0] == first for pair in pairs), 1)
        unigram = (words[second] + 1) / (words.total() + vocab_size)
        return (pairs[first, second] + kinds * unigram) / (words[first] + kinds)

    assert sum(probability(text[0], word) for word in range(vocab_size)) == pytest.approx(1)
    return sum(math.log(probability(*pair)) for pair in pairwise([END, *text, END]))


@torch.no_grad()
def test_the_dual_model_after_a_reload(tmp_path):
    model, processor, features, batch = built("dual", negatives=1, generator_duality_weight=0.01)
    model.save_pretrained(tmp_path)
    model = AutoModel.from_pretrained(tmp_path)
    trained_on = [each[0] for each in processor.featurize(tiny.EXAMPLES) if each]
    rows = []
    for row, feature in enumerate(features):
        q, a, asked = ids_of(batch, "question_ids", row), ids_of(batch, "input_ids", row), feature["target"].words

        def f(ids, words, q=q, asked=asked):
            v_q = literal.ends(literal.bidirectional(model.ranker_question, model.ranker_question_words(q)))
            v_a = literal.ends(literal.bidirectional(model.ranker_answer, model.ranker_answer_words(ids)))
            shared = model.cooccurrence.weight[len(set(asked) & set(words))]
            return model.ranker(torch.cat([v_q, v_a, v_q * v_a, shared])).tanh()

        right = f(a, feature["window"].words)
        wrong = f(ids_of(batch, "input_ids", 1 - row), features[1 - row]["window"].words)
        a_given_q = torch.stack([right[1] - right[0], wrong[1] - wrong[0]]).log_softmax(0)[0]
        h = literal.bidirectional(model.encoder, model.answer_words(a))
        s, c, previous, q_given_a, att = literal.ends(h), torch.zeros(h.shape[1]), END, 0, model.attention
        for word, index in target_of(feature, batch, row):
            s = literal.gru_step(model.cell, model.question_words(torch.tensor(previous)), s)
            c = att["score"]((att["sentence"](h) + att["state"](torch.cat([s, c]))).tanh())[:, 0].softmax(0) @ h
            loss, is_unknown = word_loss(
                processor, word, [], model.listing(torch.cat([s, c])).softmax(0), torch.zeros(1)
            )
            q_given_a, previous = q_given_a - loss, UNKNOWN if is_unknown else index
        p_a, p_q = (
            literal_bigrams([each[side].ids.tolist() for each in trained_on], model.config.vocab_size, text.tolist())
            for side, text in (("window", a), ("target", q))
        )
        duality = (p_a + q_given_a - p_q - a_given_q) ** 2
        rows.append([-right.log_softmax(0)[1] - wrong.log_softmax(0)[0], -q_given_a, duality, duality])
    output, expected = model(**batch), torch.tensor(rows).mean(0)
    torch.testing.assert_close(torch.stack([*output.losses.values()]), expected, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(output.loss, expected @ torch.tensor([1, 1, 0.001, 0.01]))


@pytest.mark.parametrize("side", ["ranker", "generator"])
def test_each_duality_term_trains_its_own_side(side):
    model, _, _, batch = built("dual")
    model(**batch).losses[f"{side}_duality"].backward()
    assert (model.ranker.weight.grad is None, model.listing.weight.grad is None) == (side != "ranker", side == "ranker")


@pytest.mark.parametrize("source", ["same", "other"])
def test_negatives_are_seeded_and_never_answer(source):
    _, processor = tiny.recurrent("dual", negatives=1, negatives_from=source)
    (feature,), *_ = processor.featurize(tiny.SENTENCE_EXAMPLES)
    draws = [processor.collate([{**feature, "seed": seed}])["negative_ids"][0, 0] for seed in [0, *range(20)]]
    texts = {processor.tokenizer.decode(ids) for ids in draws}
    assert torch.equal(draws[0], draws[1])
    assert texts == {"the hull is green ."} if source == "same" else len(texts) == 4 and "hull" not in "".join(texts)


def test_the_dual_generator_copies_in_place_of_an_unknown_word():
    model, processor = tiny.recurrent("dual")
    with torch.no_grad():
        model.listing.bias[UNKNOWN - END] = 30
    ((result,),) = processor.write(model, [{"context": "Wherry", "answer": "Wherry"}], max_written_len=1, num_beams=1)
    assert result["question"] == "Wherry?" and result["score"] == pytest.approx(1)


@torch.no_grad()
@pytest.mark.parametrize(("family", "settings"), [("synnet", {}), ("dual", {"trained_copying": True})])
def test_a_written_text_has_the_probability_that_training_gives_it(family, settings):
    model, _, _, batch = built(family, extra_features=True, **settings)
    source, answer_mask = Words(batch["input_ids"][:1], batch["input_traits"][:1]), batch["answer_mask"][:1]
    found = model.generate(*source, answer_mask, num_beams=3, max_new_tokens=4)
    for tokens, score in zip(found.tokens[0], found.scores[0], strict=True):
        tokens = tokens[: (tokens != STOP).sum() + 1]
        is_copied, places = tokens >= model.shortlist, (tokens - model.shortlist).clamp(min=0)
        ids = torch.where(is_copied, source.ids[0, places], tokens + END)
        distribution, losses = model.teach(source, answer_mask, Words(ids[None], source.traits[:, places]))
        torch.testing.assert_close(-losses.sum(), score)
        torch.testing.assert_close(distribution.sum(-1), torch.ones(1, len(ids)))


def search(table, beams, length, **settings):
    def step(previous, state):
        return table[state[0], previous].clone(), state

    return beam_search(step, (torch.arange(len(table)).repeat_interleave(beams),), beams, length, **settings)


@pytest.mark.parametrize("per_token", [False, True])
def test_a_wide_beam_finds_the_best_text_of_each_row(per_token):
    table = torch.randn(3, 4, 4, generator=torch.Generator().manual_seed(0)).mul(2).log_softmax(-1)
    found = search(table, 64, 3, per_token=per_token)
    texts = {(*text[: (*text, STOP).index(STOP)], STOP)[:3] for text in product(range(4), repeat=3) if text[0] != STOP}
    for row in range(3):
        scores = [sum(table[row][pair] for pair in pairwise((STOP, *text))) / len(text) ** per_token for text in texts]
        assert found.scores[row, : len(texts)].tolist() == pytest.approx(
            sorted(map(float, scores), reverse=True), abs=1e-5
        )
    torch.testing.assert_close(found.empty, table[:, STOP, STOP].exp())


def test_only_function_words_repeat_and_no_pair_does():
    likes = torch.tensor([[0, 9, 0, 0], [1, 0, 9, 5], [0, 9, 0, 0], [0, 9, 0, 0.0]]).log_softmax(-1)[None]
    assert search(likes, 1, 6).tokens.flatten().tolist() == [1, 2, 1, 2, 1, 2]
    assert search(likes, 1, 6, repeatable=torch.tensor([1])).tokens.flatten().tolist() == [1, 2, 1, 3, 1, STOP]


def test_the_tagger_learns_all_of_a_passages_answers_and_its_entities(tagging_pipeline):
    text = "mirela sold the old barge to tomas."
    examples = [tiny.example(text, "what?", "the old barge"), tiny.example(text, "to whom?", "tomas")]
    _, processor = tiny.recurrent("synnet", spacy_model=tagging_pipeline)
    (tags,) = (feature["tags"] for each in processor.featurize(examples) for feature in each if "tags" in feature)
    assert [TAGS[tag] for tag in tags] == ["start", "none", "start", "mid", "end", "none", "start", "none"]
    assert np.argwhere(span_probabilities(np.eye(4)[tags]) > 0.99).tolist() == [[0, 0], [2, 2], [6, 0]]
