"""The question-generation pipeline, for every model that asks."""

import copy
import re

import pytest
from datasets import Dataset
from transformers import pipeline

import tiny
from hf_mrc import MultiTaskTrainer
from hf_mrc.modeling.proposals import propose_answers
from hf_mrc.modeling.questions import as_written
from hf_mrc.modeling.text import SENTENCE
from hf_mrc.modeling.words import word_tokenizer

WRITERS = ["multitask", "seq2seq", "joint", "dual", "synnet"]
ROWING = "Tomas rowed out first, and Mirela followed Tomas."


def writer(name, **settings):
    model, processor = tiny.MODELS[name]()
    settings |= {"mode": "both"} if name in tiny.READERS else {}
    return model, processor.configured(max_written_len=16, **settings)


def spied(name, monkeypatch):
    """A pipeline whose model's inputs are recorded, and whose questions are numbered."""
    model, processor = writer(name)
    seen = []

    def generate_questions(self, model, features):
        seen.extend(features)
        return [[(f"which q{len(seen)}x{row}", 0.5)] for row in range(len(features))]

    monkeypatch.setattr(type(processor), "generate_questions", generate_questions)
    return pipeline("question-generation", model, processor=processor, precision="float32"), seen


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("answer", "start"), [("Mirela", 27), ("Tomas", 43), ("Tomas", 0)])
def test_the_given_occurrence_is_the_one_marked(name, answer, start, monkeypatch):
    write, seen = spied(name, monkeypatch)
    (result,) = write(context=ROWING, answer={"text": answer, "start": start})
    assert (result["answer"], result["start"], result["end"]) == (answer, start, start + len(answer))
    if name in tiny.READERS:
        passage = write.tokenizer.decode(seen[0]["input_ids"][seen[0]["passage"]])
        parts = ["".join(part.lower().split()) for part in re.split(r"\[SEP]|\*", passage)]
        assert parts[:2] == [ROWING[:start].lower().replace(" ", ""), answer.lower()] and len(parts) == 3
    else:
        (column,) = write.processor.collate(seen)["answer_mask"][0].nonzero()[:, 0].tolist()
        assert seen[0]["window"].document.starts[column] == start


@pytest.mark.parametrize("name", WRITERS)
def test_a_long_text_yields_questions_from_start_to_end(name, monkeypatch):
    text = " ".join(f"Berth {number} holds crate {1000 + number}." for number in range(120))
    write, seen = spied(name, monkeypatch)
    results = write(context=text)
    assert results[0]["start"] < len(text) / 10 and results[-1]["start"] > len(text) * 9 / 10
    assert all(text[each["start"] : each["end"]] == each["answer"] for each in results)
    assert max(feature["length"] for feature in seen) <= write.processor.max_seq_len


@pytest.mark.parametrize("name", tiny.READERS.keys() - {"span"})
def test_a_pretrained_model_learns_to_ask_beside_answering(name, tmp_path):
    model, processor = writer(name, **{"question_template": "what {answer} in {context}"} if name == "seq2seq" else {})
    examples = [tiny.EXAMPLES[0], tiny.EXAMPLES[3]]
    trainer = MultiTaskTrainer(model, tiny.arguments(tmp_path, max_steps=100), examples, processing_class=processor)
    trainer.train()
    trainer.save_model()
    write = pipeline("question-generation", str(tmp_path), precision="float32", num_beams=2)
    assert [each[0]["question"] for each in write(examples)] == ["Who is the keeper?", "What colour is the hull?"]
    assert [each["answer"] for each in pipeline("question-answering", str(tmp_path))(examples)] == ["odile", "green"]


def test_a_tokenizer_with_the_highlight_token_gets_its_convention():
    _, processor = writer("seq2seq")
    tokenizer = copy.deepcopy(processor.tokenizer)
    tokenizer.add_tokens(["<hl>"])
    (feature,) = type(processor)(tokenizer, mode="ask").featurize([tiny.EXAMPLES[0]])[0]
    assert feature["input_ids"].tolist().count(tokenizer.convert_tokens_to_ids("<hl>")) == 2
    assert re.fullmatch(
        r"generate question: the keeper is called ?<hl> odile ?<hl> ?\.</s>", tokenizer.decode(feature["input_ids"])
    )


def test_call_forms(monkeypatch):
    write, _ = spied("joint", monkeypatch)

    def answers(results):
        return [each["answer"] if isinstance(each, dict) else answers(each) for each in results]

    assert answers(write(ROWING, "Mirela")) == answers(write({"context": ROWING, "answer": "Mirela"})) == ["Mirela"]
    assert answers(write(context=ROWING, answer=["Mirela", "first"])) == ["Mirela", "first"]
    assert answers(write(context=[ROWING] * 2, answer=["Mirela", "first"])) == [["Mirela"], ["first"]]
    assert answers(write([ROWING, ""])) == [["Mirela", "Tomas"], []]
    assert answers(write(Dataset.from_list(tiny.EXAMPLES[3:5]))) == [["green"], []]
    assert write([]) == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"context": ROWING, "answer": "Odile"}, "not in its context"),
        ({"context": ROWING, "answer": {"text": "Tomas", "start": 3}}, "not at 3"),
        ({"context": ROWING, "answer": " "}, "An answer is a text"),
        ({"context": [ROWING] * 2, "answer": "Tomas"}, "a list of 2"),
        ({"context": 7}, "needs a context"),
        ({"answer": "Tomas"}, "Give a `context`"),
    ],
)
def test_bad_calls(call, cause, monkeypatch):
    with pytest.raises(ValueError, match=cause):
        spied("joint", monkeypatch)[0](**call)


@pytest.mark.parametrize(
    ("generated", "expected"),
    [
        ("what did o ' neill pay at the café zürich ?", "What did O'Neill pay at the Café Zürich?"),
        ("who paid paid 1,000 kč ( in cash", "Who paid 1,000 Kč in cash?"),
        ("what is mirela 's well - known boat", "What is Mirela's well-known boat?"),
        ("灯 塔 在 哪 里 ？", "灯塔在哪里？"),
        ("who paid[citation", "Who paid citation?"),
        ("who paid the pre- and post- war bill", "Who paid the pre- and post-war bill?"),
        ("? .", ""),
    ],
)
def test_questions_come_back_as_people_write_them(generated, expected):
    text = "The bill at Café Zürich was 1,000 Kč, and O'Neill paid it for Mirela."
    assert as_written(generated, text, (0, len(text)), word_tokenizer([])) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("On 4 May 1921 Dr. Ilse de Vries paid $3.5 million.", ["4 May 1921", "Dr. Ilse de Vries", "$3.5 million"]),
        ("The keeper opened the lower gate.", ["keeper", "lower gate"]),
        ("这座灯塔建于1900年，位于青岛港的东侧。", ["1900年", "青岛港的东侧"]),
    ],
)
def test_proposed_answers(text, expected):
    assert [text[start:end] for start, end in propose_answers(text, 3)] == expected


def test_sentences():
    sentences = ["Dr. J. Smith left at\r\nnoon.", '"Why?" she asked.[3]', "A title", "好。", "it ends"]
    assert SENTENCE.findall(" ".join(sentences[:3]) + "\n" + "".join(sentences[3:]) + " \n") == sentences
