import copy
import json
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from datasets import Dataset
from transformers import AutoConfig, AutoModel, AutoModelForQuestionAnswering, pipeline

import tiny
from hf_mrc.modeling import processing_reader
from hf_mrc.modeling.processing_seq2seq import Seq2SeqProcessor

TASK = "question-answering"
QUESTION, CONTEXT = "Who repairs the nets?", "Odile repairs the nets every spring."
PAIR = {"question": QUESTION, "context": CONTEXT}
ODILE = {"answer": "Odile", "score": pytest.approx(1, abs=0.01), "start": 0, "end": 5, "kind": "span"}


@pytest.fixture(scope="module")
def ask():
    return tiny.oracle("wordpiece", CONTEXT, "Odile")


def test_one_question_gives_a_dict(ask):
    assert (
        ask(**PAIR) == ask(QUESTION, CONTEXT) == ask(PAIR) == ask(QUESTION, context=CONTEXT) == ask(data=PAIR) == ODILE
    )
    assert json.loads(json.dumps(ask(PAIR, padding="max_length", num_workers=0, top_k=None))) == ODILE


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_list_gives_a_list_whatever_its_length(ask, count):
    assert ask([PAIR] * count) == ask(X=[PAIR] * count) == [ODILE] * count
    assert ask(question=[QUESTION] * count, context=[CONTEXT] * count) == [ODILE] * count
    assert ask(question=[QUESTION] * count, context=CONTEXT) == [ODILE] * count


def test_datasets_and_generators_stream(ask):
    data = Dataset.from_list([PAIR] * 2)
    assert isinstance(ask(data), Iterator) and list(ask(data)) == ask(PAIR, PAIR) == [ODILE] * 2
    assert ask(question=data["question"], context=data["context"]) == [ODILE] * 2
    assert next(ask(PAIR for _ in iter(int, 1))) == ODILE


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"question": QUESTION}, "context"),
        ({"question": " ", "context": CONTEXT}, "needs a question"),
        ({"question": [QUESTION] * 2, "context": [CONTEXT, None]}, "Item 1 needs a context"),
        ({"question": [QUESTION] * 2, "context": [CONTEXT]}, "2 questions and 1 contexts"),
        ({"question": QUESTION, "passages": CONTEXT}, "list of strings"),
        ({"question": QUESTION, "passages": [CONTEXT, None]}, "as strings"),
        ({**PAIR, "history": ["hello"]}, "pairs"),
        ({**PAIR, "options": ["a", "b"]}, "cannot choose among options"),
        ({**PAIR, "top_k": 0}, "top_k"),
        ({**PAIR, "max_answer_len": 0}, "max_answer_len"),
        ({**PAIR, "max_anser_len": 3}, "no setting max_anser_len"),
        ({**PAIR, "max_seq_len": 64, "doc_stride": 64}, "max_seq_len=64 and doc_stride=64"),
        ({"question": QUESTION, "context": "a" * 50_000_001}, "limit"),
    ],
)
def test_bad_input_is_named(ask, call, message):
    with pytest.raises(ValueError, match=message):
        ask(**call)


@pytest.mark.parametrize("kind", tiny.TOKENIZER_KINDS)
def test_the_last_window_is_read(kind):
    context = "The barge left early. " * 400 + "The lock keeper is called Odile."
    result = tiny.oracle(kind, context, "Odile")(
        question="Who keeps the lock?", context=context, max_seq_len=384, doc_stride=128
    )
    assert (result["answer"], result["start"], result["end"]) == ("Odile", 8826, 8831)


def test_a_long_question_is_shortened_and_the_whole_text_still_read():
    context = "The barge left early. " * 40 + "Tomas steers."
    question = "Given the tides and the fog, " * 30 + "who steers?"
    assert (
        tiny.oracle("wordpiece", context, "Tomas")(question, context, max_seq_len=64, doc_stride=40)["answer"]
        == "Tomas"
    )


def test_a_very_long_text_goes_through_in_small_batches():
    context = "The barge left early. " * 20_000 + "The lock keeper is called Odile."
    ask = tiny.oracle("wordpiece", context, "Odile", batch_size=8)
    assert ask("Who keeps the lock?", context, max_seq_len=128, doc_stride=16)["start"] == len(context) - 6
    assert max(rows for rows, _ in ask.model.shapes) == 8


def test_a_document_is_tokenised_once(ask, monkeypatch):
    tokenised, tokenize = [], processing_reader.tokenize_documents

    def spy(tokenizer, texts):
        documents = tokenize(tokenizer, texts)
        tokenised.extend(documents)
        return documents

    monkeypatch.setattr(processing_reader, "tokenize_documents", spy)
    ask(question=[QUESTION] * 600, context=CONTEXT)
    assert tokenised == [CONTEXT]


def test_passages_without_the_answer_do_not_drown_the_one_with_it(ask):
    results = ask(
        question=QUESTION,
        passages=["Fog is common in May."] * 300 + ["", CONTEXT],
        top_k=3,
        handle_impossible_answer=True,
    )
    assert results[0] == {**ODILE, "passage": 301}
    nothing = ask(question=QUESTION, passages=["Fog is common in May."] * 300, handle_impossible_answer=True)
    assert nothing == {**ODILE, "answer": "", "end": 0, "kind": "none", "passage": None}


def test_ranking_examples_get_offsets_into_their_context_and_a_score_for_each_passage(ask):
    places = [{"start": 0, "end": 4}, {"start": 5, "end": 5 + len(CONTEXT)}]
    result = ask({"question": QUESTION, "context": f"Fog. {CONTEXT}", "passages": places}, details=True)
    assert (result["start"], result["end"], result["passage_scores"]) == (5, 10, pytest.approx([0, 1], abs=1e-6))


def test_a_hub_reader_abstains_only_when_told_to(ask):
    assert ask(QUESTION, "Fog is common.")["kind"] == "span"
    assert ask(QUESTION, "Fog is common.", handle_impossible_answer=True)["kind"] == "none"


def test_an_answer_that_the_text_repeats_is_given_once_with_a_score_of_at_most_one(ask):
    first, second = ask(QUESTION, ("Odile. " + "It is old. " * 10) * 50, topk=2)
    assert first["answer"] == "Odile" != second["answer"] and 0.99 < first["score"] <= 1


def test_top_k_has_no_duplicates_and_never_rises(checkpoints):
    context = "Quillfeather Brothers built the pier in oak during one dry summer."
    results = pipeline(TASK, checkpoints / "span")(
        "Who built the pier?", context, top_k=8, handle_impossible_answer=True
    )
    scores = [result["score"] for result in results]
    assert len({(result["start"], result["end"]) for result in results}) == 8 and scores == sorted(scores, reverse=True)


def test_each_question_can_have_its_own_history(checkpoints):
    ask = pipeline(TASK, checkpoints / "span", precision="float32")
    histories = [[], [("who?", "odile")]]
    together = ask(question=[QUESTION] * 2, context=CONTEXT, history=histories)
    alone = [ask(**PAIR, history=history)["score"] for history in histories]
    assert [result["score"] for result in together] == pytest.approx(alone, abs=1e-5) and alone[0] != alone[1]


def test_a_template_frames_the_text_the_question_and_its_history():
    words = tiny.tokenizer("t5")
    processor = Seq2SeqProcessor(words, template="question: {question} context: {context}")
    example = {"question": "where?", "context": "in the lock", "history": [("who?", "odile")]}
    ((_, frame, document),) = processor.framed_documents([example])
    expected = words("question: Q: who? A: odile Q: where? A: context: in the lock")["input_ids"]
    assert processor.windows(frame, document, example)[0].feature()["input_ids"].tolist() == expected
    with pytest.raises(ValueError, match="once each"):
        processor.configured(template="{context}")


def test_each_checkpoint_loads_as_the_class_that_it_is(checkpoints, tmp_path):
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    AutoModelForQuestionAnswering.from_config(AutoConfig.for_model("bart", vocab_size=600, **sizes)).save_pretrained(
        tmp_path
    )
    tiny.tokenizer("bpe").save_pretrained(tmp_path)
    expected = {
        checkpoints / "multitask": "ForMultiTaskGenerativeQA",
        checkpoints / "span": "BertForQuestionAnswering",
        checkpoints / "seq2seq": "T5ForConditionalGeneration",
        tmp_path: "BartForQuestionAnswering",
    }
    for folder, name in expected.items():
        for precision in ("auto", "bfloat16"):
            ask = pipeline(TASK, folder, precision=precision)
            assert type(ask.model).__name__ == name and 0 <= ask(PAIR)["score"] <= 1


def test_a_model_object_gets_its_saved_processor(checkpoints):
    assert pipeline(TASK, AutoModel.from_pretrained(checkpoints / "multitask")).processor.max_answer_len == 8


def test_a_checkpoint_that_cannot_answer_is_never_run_with_a_random_head(checkpoints):
    with pytest.raises(LookupError, match=r"no trained head.*roberta-base-squad2"):
        pipeline(TASK, checkpoints / "encoder")
    with pytest.raises(ValueError, match="cannot answer"):
        pipeline(TASK, AutoModel.from_pretrained(checkpoints / "encoder"))


@pytest.mark.parametrize("family", ["span", "multitask"])
@pytest.mark.parametrize("damage", ["truncated", "no tokenizer", "newer format"])
def test_a_damaged_checkpoint_is_an_error(checkpoints, tmp_path, family, damage):
    folder = shutil.copytree(checkpoints / family, tmp_path / "copy")
    if damage == "truncated":
        (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-100])
    elif damage == "no tokenizer":
        (folder / "tokenizer.json").unlink()
    else:
        (folder / "config.json").write_text((folder / "config.json").read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises((LookupError, ValueError), match=r"damaged|no tokenizer|format 2"):
        pipeline(TASK, folder)


def test_half_precision_alters_neither_the_callers_model_nor_a_saved_copy(checkpoints, tmp_path):
    model = AutoModelForQuestionAnswering.from_pretrained(checkpoints / "span")
    weights = copy.deepcopy(model.state_dict())
    exact = pipeline(TASK, model, precision="float32")(PAIR)["score"]
    for source in (model, checkpoints / "span"):
        ask = pipeline(TASK, source, precision="bfloat16")
        assert exact != ask(PAIR)["score"] == pytest.approx(exact, abs=0.05)
        ask.save_pretrained(tmp_path)
        torch.testing.assert_close(pipeline(TASK, tmp_path).model.state_dict(), weights, atol=0, rtol=0)
    assert pipeline(TASK, checkpoints / "span", dtype=torch.float32)(PAIR)["score"] == exact


def test_importing_changes_no_log_level_warning_filter_or_environment(tmp_path):
    script = """
import logging, os, warnings
from transformers import AutoModel, AutoProcessor, GenerationMixin, pipeline
def state():
    levels = {name: logging.getLogger(name).level for name in (None, "transformers", "huggingface_hub", "datasets")}
    return levels, list(logging.root.handlers), list(warnings.filters), dict(os.environ)
before = state()
import hf_mrc
print(state() == before)
"""
    assert tiny.run_python("-c", script, cwd=tmp_path).strip() == "True"


def test_changes_to_the_pipelines_model_take_effect(checkpoints):
    ask = pipeline(TASK, checkpoints / "span", precision="bfloat16", framework="pt")
    before = ask(PAIR)["score"]
    with torch.no_grad():
        ask.model.qa_outputs.weight.zero_()
    assert before != ask(PAIR)["score"] == pytest.approx(pipeline(TASK, ask.model, precision="float32")(PAIR)["score"])


def test_threads_can_share_a_pipeline(checkpoints):
    ask, context = pipeline(TASK, checkpoints / "span"), "odile [SEP] keeps the lock. " * 30
    with ThreadPoolExecutor(8) as threads:
        assert len({result["score"] for result in threads.map(ask, [QUESTION] * 100, [context] * 100)}) == 1
