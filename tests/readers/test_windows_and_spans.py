import itertools
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import pre_tokenizers
from transformers import PreTrainedTokenizerFast

import tiny
from hf_mrc.modeling import windows
from hf_mrc.modeling.processing_span import SpanProcessor
from hf_mrc.modeling.spans import read_spans
from hf_mrc.modeling.windows import Frame, Window, cut, tokenize_documents

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
every_tokenizer = pytest.mark.parametrize("kind", tiny.TOKENIZER_KINDS)
PARTS = [
    "the",
    "Odile",
    "Vlissingen",
    " ",
    " ",
    "  ",
    "\t",
    "\r\n",
    ".",
    "1,000",
    "e\u0301",
    "👩‍👩‍👧",
    "青岛港",
    "\u200b",
    "[SEP]",
]
texts = st.lists(st.sampled_from(PARTS), max_size=20).map("".join)


def document_of(kind, text):
    return tokenize_documents(tiny.tokenizer(kind), [text])[text]


@quick
@given(st.integers(0, 400), st.integers(1, 64), st.integers(0, 63))
def test_windows_cover_every_token_and_share_the_overlap(length, size, overlap):
    overlap %= size
    ranges = cut(length, size, overlap)
    assert set().union(*ranges) == set(range(length))
    assert all(0 < len(tokens) <= size for tokens in ranges)
    assert all(
        left.stop - right.start == overlap and right.stop > left.stop for left, right in itertools.pairwise(ranges)
    )


@pytest.mark.parametrize(("size", "overlap"), list(itertools.product([32, 48, 64], [0, 8, 16])))
def test_a_processors_windows_keep_to_its_settings(size, overlap):
    example = {"question": "who?", "context": " ".join(f"w{number}" for number in range(300))}
    processor = SpanProcessor(tiny.tokenizer(), max_seq_len=size, doc_stride=overlap)
    ((_, frame, document),) = processor.framed_documents([example])
    made = processor.windows(frame, document, example)
    assert (made[0].tokens.start, made[-1].tokens.stop) == (0, len(document.ids))
    assert max(window.length for window in made) == size
    assert {left.tokens.stop - right.tokens.start for left, right in itertools.pairwise(made)} == {overlap}


@every_tokenizer
def test_a_short_input_is_what_the_tokenizer_itself_makes(kind):
    words, example = tiny.tokenizer(kind), {"question": "who keeps it?", "context": "Odile keeps the lock."}
    model, processor = tiny.span()[0], SpanProcessor(words)
    ((_, frame, document),) = processor.framed_documents([example])
    inputs = processor.inputs(model, [each.feature() for each in processor.windows(frame, document, example)])
    assert {name: tensor[0].tolist() for name, tensor in inputs.items()} == dict(words(*example.values()))


@every_tokenizer
@quick
@given(text=texts)
def test_tokenising_in_parts_changes_nothing(kind, text):
    whole = document_of(kind, text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "_PART_LENGTH", 2)
        in_parts = document_of(kind, text)
    assert np.array_equal(in_parts.ids, whole.ids) and np.array_equal(in_parts.edges(), whole.edges())


@pytest.mark.parametrize("kind", ["wordpiece", "bpe"])
def test_a_special_token_in_the_text_stays_text(kind):
    words = tiny.tokenizer(kind)
    assert words.sep_token_id not in document_of(kind, f"a {words.sep_token} b").ids
    assert words(words.sep_token, add_special_tokens=False)["input_ids"] == [words.sep_token_id]


@every_tokenizer
@quick
@given(text=texts, seed=st.integers(0, 9), whole_words=st.booleans())
def test_any_span_is_exact_and_clean(kind, text, seed, whole_words):
    document = document_of(kind, text)
    if not len(document.ids):
        return
    window = Window(Frame([0], [2]), document, range(len(document.ids)))
    reading = read_spans(window, *np.random.default_rng(seed).normal(0, 3, (2, window.length)), 0, 12, whole_words)
    assert sum(candidate.probability for candidate in reading.candidates) + reading.no_answer <= 1 + 1e-9
    assert len({(each.start, each.end) for each in reading.candidates}) == len(reading.candidates)
    for _, answer, start, end, *_ in reading.candidates:
        assert answer == text[start:end] == answer.strip() != ""
        for before, after in (text[edge - 1 : edge + 1] for edge in (start, end) if 0 < edge < len(text)):
            assert not unicodedata.combining(after) and "\u200d" not in (before, after)
            assert not (whole_words and (before + after).isascii() and (before + after).isalnum())


def test_span_probabilities_equal_a_literal_softmax():
    document = document_of("wordpiece", "the old barge left early")
    starts, ends = np.random.default_rng(0).normal(size=(2, 7))
    odds = {
        (first, last): np.exp(starts[first] + ends[last])
        for first in range(1, 6)
        for last in range(first, min(first + 3, 6))
    }
    total = sum(odds.values()) + np.exp(starts[0] + ends[0])
    reading = read_spans(Window(Frame([0], [2]), document, range(5)), starts, ends, 0, 3)
    expected = {
        " ".join(document.text.split()[first - 1 : last]): value / total for (first, last), value in odds.items()
    }
    assert {each.answer: each.probability for each in reading.candidates} == pytest.approx(expected)


@every_tokenizer
@pytest.mark.parametrize("context", ["The buoy is amber", "The buoy is amber.", "The buoy is amber \n today."])
def test_the_end_is_exclusive(kind, context):
    result = tiny.oracle(kind, context, "amber")(question="What colour is the buoy?", context=context)
    assert (result["answer"], result["start"], result["end"]) == ("amber", 12, 17)


@every_tokenizer
def test_a_peak_on_an_inner_piece_gives_the_whole_word_unless_told_otherwise(kind):
    example = {"question": "Where does the regatta end?", "context": "The regatta ends in Vlissingen."}
    ask = tiny.oracle(kind, example["context"], "ssi")
    assert [ask(example)[key] for key in ("answer", "start", "end")] == ["Vlissingen", 20, 30]
    assert ask(example, align_to_words=False)["answer"] == "ssi"


def test_a_byte_level_tokenizer_behind_a_whitespace_splitter():
    backend = tiny.tokenizer("bpe").backend_tokenizer
    backend = type(backend).from_str(backend.to_str())
    backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.ByteLevel()])
    processor = SpanProcessor(PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>"))
    context = "The regatta ends in Vlissingen."
    (result,) = processor.answer(tiny.Oracle("bpe", context, 23, 26), [{"question": "Where?", "context": context}])
    assert (result["answer"], result["start"], result["end"]) == ("Vlissingen", 20, 30)


@every_tokenizer
def test_a_chinese_answer_is_not_its_whole_clause(kind):
    context = "这座灯塔建于1907年，位于青岛港的东侧。"
    result = tiny.oracle(kind, context, "青岛港的东侧")(question="灯塔位于哪里？", context=context)
    assert (result["answer"], result["start"], result["end"]) == ("青岛港的东侧", 14, 20)


def test_an_uncased_model_keeps_case_and_accents():
    context = "The mooring cost 1,000 Kč at Café Zürich."
    assert (
        tiny.oracle("wordpiece", context, "000 Kč")(question="What did it cost?", context=context)["answer"]
        == "1,000 Kč"
    )


def labelled_texts(processor, example):
    """The text that each window's label maps back to; None for no answer."""
    decode = processor.tokenizer.decode
    return [
        decode(each["input_ids"][each["start_positions"] : each["end_positions"] + 1]).strip().lower()
        if each["start_positions"]
        else None
        for each in processor.featurize([example])[0]
    ]


@every_tokenizer
def test_an_answer_at_the_very_start_is_not_taken_for_no_answer(kind):
    example = tiny.example("Lanterns mark the channel.", "What marks the channel?", "Lanterns")
    assert labelled_texts(SpanProcessor(tiny.tokenizer(kind)), example) == ["lanterns"]


@every_tokenizer
def test_an_answer_sliding_over_a_window_edge_is_labelled_whole_or_not_at_all(kind):
    processor, answer = (
        SpanProcessor(tiny.tokenizer(kind), max_seq_len=32, doc_stride=8),
        "the old copper diving helmet",
    )
    for before in range(1, 50):
        example = tiny.example(f"{'it ' * before}{answer}{' it' * 40}", "who", answer)
        assert set(labelled_texts(processor, example)) == {answer, None}


@pytest.mark.parametrize(
    ("text", "start"), [("Petrel", 17), ("Petrel", 0), ("Fulmar", 18), ("Fulmar", None), ("Pet", None), ("no", None)]
)
def test_a_misplaced_answer_is_never_a_label(text, start):
    example = {
        "question": "What?",
        "context": " The tug is named Petrel, no less.",
        "answers": [{"text": text, "start": start}],
    }
    assert SpanProcessor(tiny.tokenizer()).featurize([example]) == [[]]
