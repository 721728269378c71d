"""The parts that the recurrent families share."""

import gzip

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import literal
import tiny
from hf_mrc.modeling.gru import run_grus
from hf_mrc.modeling.modeling_words import Words, word_features
from hf_mrc.modeling.processing_words import WordProcessor, word_batch
from hf_mrc.modeling.recurrent import BidirectionalEncoder, final_states
from hf_mrc.modeling.word_vectors import load_vectors
from hf_mrc.modeling.words import FIRST_WORD, TOKEN, count_words, word_tokenizer

PROCESSOR = WordProcessor(word_tokenizer(["the", "lock", "灯"]))
VECTORS = {
    "The": [1, 0, 0],
    "the": [9, 9, 9],
    "lock": [0, 1, 0],
    "skiff": [0, 0, 1],
    "a b": [1, 1, 1],
    "weir": [0, 1, 0],
}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Odile's 1,000.5 Kč, e\u0301te\u0301!", ["Odile", "'s", "1,000.5", "Kč", ",", "e\u0301te\u0301", "!"]),
        ("灯塔建于1900年。", ["灯", "塔", "建", "于", "1900", "年", "。"]),
        ("灯塔 建于 XXXXX 年代", ["灯塔", "建于", "XXXXX", "年代"]),
        ("@entity12 saw ____ [UNK]", ["@entity12", "saw", "____", "[", "UNK", "]"]),
    ],
)
def test_words(text, words):
    assert PROCESSOR.whole([text])[0].words == words


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("aZé1.,' _@\t\n灯塔。🙂\u200b", max_size=30))
def test_offsets_cover_all_that_is_visible_and_agree_with_the_vocabularys_words(text):
    words = PROCESSOR.whole([text])[0].words
    assert words == TOKEN.findall(text)
    assert "".join(words) == "".join(text.replace("\u200b", "").split())


def test_the_vocabulary_has_question_words_first_and_leaves_out_rare_ones():
    examples = [tiny.example("the lock, the weir", "who ___?", None)] * 3 + [tiny.example("the lock", "who ___", None)]
    assert count_words(examples, 2) == ["who", "lock", "the"]


def test_names_come_after_the_other_words_of_questions():
    questions = ["Who is Odile", "Who saw Odile", "Odile"]
    assert count_words([tiny.example("", each, None) for each in questions], 1) == ["who", "is", "odile", "saw"]


def test_unknown_words_match_by_their_spelling():
    text, other = (
        Words(*word_batch("input", PROCESSOR.whole([each])).values())
        for each in ("Wherry coracles weir 12 wherry", "wherry Coracle")
    )
    exact, folded, stem, frequency, pair, _, capital, digit = word_features(text, other)[0].T.tolist()
    assert (exact, folded, stem, pair) == ([0, 0, 0, 0, 1], [1, 0, 0, 0, 1], [1, 1, 0, 0, 1], [1, 1, 0, 0, 0])
    assert (capital, digit, frequency) == ([1, 0, 0, 0, 0], [0, 0, 0, 1, 0], pytest.approx([0.4, 0.2, 0.2, 0.2, 0.4]))
    assert text.ids[0, 0] == text.ids[0, 4] != text.ids[0, 1]


@torch.no_grad()
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_the_encoder_is_exact_under_padding(kind):
    torch.manual_seed(0)
    encoder, inputs, lengths = BidirectionalEncoder(5, 4, kind), torch.randn(3, 7, 5), [7, 1, 4]
    mask = torch.arange(7) < torch.tensor(lengths)[:, None]
    states = encoder(inputs, mask)
    for row, length in enumerate(lengths):
        expected = literal.bidirectional(encoder, inputs[row, :length])
        torch.testing.assert_close(states[row, :length], expected)
        torch.testing.assert_close(final_states(states, mask)[row], literal.ends(expected))


@pytest.mark.parametrize("words", [1, 6])
def test_the_written_out_gradient_is_that_of_pytorchs_gru(words):
    torch.manual_seed(0)
    layers, inputs = nn.ModuleList(nn.GRU(5, 4) for _ in range(2)), torch.randn(2, words, 3, 5, requires_grad=True)
    ours, stock = run_grus(layers, inputs), [layer(each)[0] for layer, each in zip(layers, inputs, strict=True)]
    upstream, leaves = [*torch.randn(2, words, 3, 4)], [inputs, *layers.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(states, leaves, upstream) for states in (ours, stock)))


def vector_file(name):
    if ".bin" in name:
        rows = (
            word.replace(" ", "_").encode() + b" " + np.array(row, "<f4").tobytes() + b"\n"
            for word, row in VECTORS.items()
        )
        return b"6 3\n" + b"".join(rows)
    lines = [f"{word} {' '.join(map(str, row))}" for word, row in VECTORS.items()]
    text = "\ufeff6 3\r\n" + " \r\n".join(lines) + "\r\n\r\n" if name.endswith(".vec") else "\n".join(lines)
    return gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()


@pytest.mark.parametrize("name", ["glove.txt", "glove.txt.gz", "word2vec.vec", "word2vec.bin"])
def test_vector_files(name, tmp_path):
    (tmp_path / name).write_bytes(vector_file(name))
    words, vectors = load_vectors(str(tmp_path / name), ["lock", "the", "quay"], 5, 300)
    assert words == ["lock", "the", "quay", "skiff", "weir"]
    centred = torch.tensor([VECTORS[word] for word in ("lock", "The", "skiff", "weir")]) - torch.tensor(
        [0.25, 0.5, 0.25]
    )
    torch.testing.assert_close(torch.cosine_similarity(vectors[[0, 1, 3, 4]], centred), torch.ones(4))
    assert load_vectors(str(tmp_path / name), ["lock", "the"], 5, 2)[1].shape == (4, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"the 1 2 3\nlock 1\n", "line 2"), (b"the 1 x\nlock 1 2\n", "not a GloVe"), (b"weir 1 2\n", "no vectors for")],
)
def test_a_bad_vector_file_names_the_cause(content, cause, tmp_path):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        load_vectors(str(tmp_path / "vectors.txt"), ["the", "lock"], 5, 300)


def test_an_encoder_gives_vectors_and_words_that_stay_fixed(checkpoints):
    model, processor = tiny.recurrent("unet", vectors=str(checkpoints / "encoder"), trained_words=3)
    assert "steers" in processor.tokenizer.get_vocab() and "never" in processor.tokenizer.get_vocab()
    assert model.words.trained.weight.shape == (FIRST_WORD + 3, 16)
    lengths = model.words(torch.arange(FIRST_WORD, FIRST_WORD + 30)).norm(dim=1)
    torch.testing.assert_close(lengths, torch.full([30], 1.6))
