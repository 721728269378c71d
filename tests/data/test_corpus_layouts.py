"""Each corpus, in its makers' layout and its Hub copy's."""

import pytest
from datasets import Dataset

from hf_mrc.corpora import load_corpus
from hf_mrc.data_scripts.coqa import Coqa
from hf_mrc.data_scripts.schema import FEATURES

SKIFF = "Mirela bought a skiff. She painted it blue. She never sold it."
TURNS = [["Who bought a skiff?", "Mirela"], ["What colour did she paint it?", "blue"], ["Did she sell it?", "no"]]


def answers(examples):
    return [row and [(answer["text"], answer["start"]) for answer in row] for row in examples["answers"]]


def squad(*questions, context=SKIFF):
    return {"data": [{"title": "Boats", "paragraphs": [{"context": context, "qas": list(questions)}]}]}


def span(text, start):
    return {"text": text, "answer_start": start}


def coqa_story():
    spans = [(0, 7), (37, 42), (-1, -1)]
    return {
        "id": "s_1",
        "source": "mctest",
        "story": SKIFF,
        "questions": [{"turn_id": turn, "input_text": question} for turn, (question, _) in enumerate(TURNS, 1)],
        "answers": [
            {"turn_id": turn, "input_text": reply, "span_start": start, "span_end": end}
            for turn, ((_, reply), (start, end)) in enumerate(zip(TURNS, spans, strict=True), 1)
        ],
        "additional_answers": {"0": [{"turn_id": 3, "input_text": "unknown"}, {"turn_id": -1, "input_text": ""}]},
    }


def test_coqa(write):
    examples = load_corpus(write("a.json", {"version": "1.0", "data": [coqa_story()]}))
    assert examples.features == FEATURES
    assert examples["id"] == ["s_1_1", "s_1_2", "s_1_3"]
    assert examples["history"] == [[], TURNS[:1], TURNS[:2]]
    assert answers(examples) == [[("Mirela", None)], [("blue", None)], [("no", None), ("unknown", None)]]
    assert examples["rationale"] == [{"start": 0, "end": 6}, {"start": 38, "end": 42}, None]
    assert examples[0]["source"] == {"corpus": "coqa", "domain": "mctest", "lossy": None}


def test_coqa_hub_copies(write):
    def by_column(rows):
        return {key: [row[key] for row in rows] for key in rows[0]}

    story = coqa_story()
    whole = {**story, "questions": by_column(story["questions"]), "answers": by_column(story["answers"])}
    whole["additional_answers"] = {"0": by_column(story["additional_answers"]["0"])}
    assert list(load_corpus(Dataset.from_list([whole]))) == list(load_corpus(write("a.json", [story])))

    replies = {"input_text": ["Mirela"], "answer_start": [0], "answer_end": [6]}
    [turn] = load_corpus(Dataset.from_list([{"story": SKIFF, "questions": ["Who?"], "answers": replies}]))
    assert turn["id"].endswith("_1") and turn["rationale"] == {"start": 0, "end": 6}
    assert "one reference" in turn["source"]["lossy"]


def test_a_builder_works_as_any_datasets_builder(write):
    builder = Coqa(data_files=[str(write("a.json", [coqa_story()]))])
    builder.download_and_prepare()
    assert len(builder.as_dataset("train")) == len(list(builder.as_streaming_dataset("train"))) == 3


def test_squad(write):
    questions = {"id": "a", "question": "Who?", "answers": [span("Mirela", 0)]}, {"id": 7, "question": "Why?"}
    examples = load_corpus(write("a.json", squad(*questions)))
    assert (examples["id"], answers(examples)) == (["a", "7"], [[("Mirela", 0)], None])
    assert examples[0]["source"]["corpus"] == "squad"


def test_squad2(write):
    question = {"id": "a", "question": "Who?", "answers": [], "plausible_answers": [span("blue", 38)]}
    [example] = load_corpus(write("a.json", squad({**question, "is_impossible": True})))
    assert (example["answers"], example["plausible_answers"]) == ([], [{"text": "blue", "start": 38}])
    assert example["source"]["corpus"] == "squad2"


@pytest.mark.parametrize(("last", "corpus"), [(span(["blue"], [38]), "squad"), (span([], []), "squad2")])
def test_squad_hub_copies_are_told_apart_by_a_late_row(last, corpus):
    row = {"title": "Boats", "context": SKIFF, "question": "Who?", "answers": span(["Mirela"], [0])}
    rows = [*({**row, "id": str(number)} for number in range(2100)), {**row, "id": "last", "answers": last}]
    assert load_corpus(Dataset.from_list(rows))[0]["source"]["corpus"] == corpus


def test_quac(write):
    none, blue, skiff = span("CANNOTANSWER", 63), span("blue", 38), span("skiff", 16)
    turns = [
        {"id": "d_q#0", "question": "Why?", "answers": [blue, none], "orig_answer": none},
        {"id": "d_q#1", "question": "What?", "answers": [blue, none, skiff], "orig_answer": skiff},
    ]
    examples = load_corpus(write("a.json", squad(*turns, context=f"{SKIFF} CANNOTANSWER")))
    assert answers(examples) == [[], [("skiff", 16), ("blue", 38)]]
    assert examples["history"] == [[], [["Why?", "unknown"]]]


def test_mrqa(write):
    question = {"qid": "q", "question": "Who?", "answers": ["Mirela", "the owner"]}
    native = {**question, "detected_answers": [{"text": "mirela", "char_spans": [[0, 5]]}]}
    hub = {**question, "detected_answers": {"text": ["mirela"], "char_spans": [{"start": [0], "end": [5]}]}}
    examples = load_corpus(write("a.jsonl", [{"header": {"dataset": "NewsQA"}}, {"context": SKIFF, "qas": [native]}]))
    assert answers(examples) == [[("Mirela", 0), ("the owner", None)]]
    assert list(load_corpus(Dataset.from_list([{**hub, "context": SKIFF, "subset": "NewsQA"}]))) == list(examples)


def test_cmrc2018(write):
    context, name = "这座灯塔建于1907年，位于青岛港的东侧。", "DEV_0_QUERY_0"
    query = {"query_id": name, "query_text": "何时？", "answers": [1907, "青岛港"]}
    question = {"id": name, "question": "何时？"}
    for source in (
        write("native.json", [{"context_text": context, "qas": [query]}]),
        write("a.json", squad({**question, "answers": [span("1907", -1), span("青岛港", 14)]}, context=context)),
        Dataset.from_list([{**question, "context": context, "answers": span(["1907", "青岛港"], [7, 14])}]),
    ):
        examples = load_corpus(source)
        assert (answers(examples), examples[0]["source"]["corpus"]) == ([[("1907", 6), ("青岛港", 14)]], "cmrc2018")


def marco(write, well_formed):
    def passages(*flags):
        return [{"is_selected": flag, "passage_text": text} for flag, text in zip(flags, ["Fog.", "Oak."], strict=True)]

    columns = {
        "query": ["what wood", "what metal"],
        "query_id": [11, 12],
        "passages": [passages(0, 1), passages(0, 0)],
        "answers": [["oak"], ["No Answer Present."]],
        "wellFormedAnswers": [well_formed, "[]"],
    }
    return write("a.json", {name: dict(enumerate(values)) for name, values in columns.items()})


def test_marco_keeps_the_well_formed_subset(write, caplog):
    [example] = load_corpus(marco(write, ["The wood is oak."]))
    assert (example["id"], example["context"], example["source"]["lossy"]) == ("11", "Oak.", None)
    assert example["answers"] == [{"text": "The wood is oak.", "start": None}]
    assert "left out: 1 (in 12)" in caplog.text


def test_marco_without_well_formed_answers_is_lossy(write):
    examples = load_corpus(marco(write, "[]"))
    assert (answers(examples), examples["context"]) == ([[("oak", None)], []], ["Oak.", "Fog.\n\nOak."])
    assert examples[0]["source"]["lossy"]


def test_marco_ranking(write):
    first, _ = load_corpus(marco(write, ["The wood is oak."]), corpus="marco-ranking")
    passages = [(first["context"][each["start"] : each["end"]], each["relevant"]) for each in first["passages"]]
    assert passages == [("Fog.", False), ("Oak.", True)]


def test_narrativeqa(write):
    qaps = write("qaps.csv", "document_id,set,question,answer1,answer2\nd,valid,Who?,Mirela,She\nd,test,Why?,x,y\n")
    with pytest.raises(ValueError, match=r"needs summaries\.csv"):
        load_corpus(qaps, "validation")
    write("third_party/wikipedia/summaries.csv", 'document_id,set,summary\nd,valid," One.\nTwo."\n')
    row = {"document": {"summary": {"text": " One.\nTwo."}}, "question": {"text": "Who?"}}
    for source in qaps, qaps.parent, Dataset.from_list([{**row, "answers": [{"text": "Mirela"}, {"text": "She"}]}]):
        examples = load_corpus(source, "validation")
        assert (examples["context"], answers(examples)) == ([" One.\nTwo."], [[("Mirela", None), ("She", None)]])


def test_newsqa(write):
    verdicts = [{"s": 0, "e": 7}, {"badQuestion": True}, {"noAnswer": True}]
    questions = [{"q": "Who?", "consensus": verdict} for verdict in verdicts]
    combined = write("a.json", {"data": [{"storyId": "s", "type": "dev", "text": SKIFF, "questions": questions}]})
    table = write(
        "a.csv",
        "story_id,question,answer_char_ranges,validated_answers,story_text\n"
        f's,Who?,None|0:7|16:21,"{{""none"": 1, ""0:7"": 2}}",{SKIFF}\ns,Who?,0:7|None|None,,{SKIFF}\n',
    )
    assert answers(load_corpus(combined, "validation")) == answers(load_corpus(table)) == [[("Mirela", 0)], []]
    tokenised = write("b.csv", f'story_id,story_text,question,answer_token_ranges\ns,{SKIFF},Who?,"0:1,5:7"\n')
    assert answers(load_corpus(tokenised)) == [[("Mirela", 0), ("painted it", 27)]]


def test_cbt(write):
    sentences, query = ["The lamplighter came .", "He lit a lamp ."], "The XXXXX shone ."
    block = f"1 {sentences[0]}\n2 {sentences[1]}\n3 {query}\tlamp\t\tlamp||lamplighter\n\n"
    row = {"sentences": sentences, "question": query, "answer": "lamp", "options": ["lamp", "lamplighter"]}
    for source in write("a.txt", block * 2), Dataset.from_list([row, row]):
        examples = load_corpus(source)
        assert answers(examples) == [[("lamp", 32)]] * 2
        assert (examples[1]["question"], examples[1]["options"]) == (query, ["lamp", "lamplighter"])


def test_cnn(write, tmp_path):
    parts = ["http://news.test/a", "@entity12 met @entity1 .", "@placeholder was met", "@entity1", "@entity1:Odile: Jr"]
    for split in "training", "test":
        write(f"questions/{split}/{split[:2]}.question", "\n\n".join(parts))
    examples = load_corpus(tmp_path, "train")
    assert (examples["id"], answers(examples)) == (["tr"], [[("@entity1", 14)]])
    assert examples["options"] == [["@entity12", "@entity1"]]


def test_chinese_cloze(write):
    cft = load_corpus(
        write("cft.auto", "1 ||| 小猫 看 猫 。\n2 ||| XXXXX 跑 ||| 猫\n1 ||| 云\n2 ||| XXXXX 来 ||| 雨\n")
    )
    assert answers(cft) == [[("猫", 5)], [("雨", None)]]
    queries = write("dev.doc_query", "1 ||| XXXXX 看 猫 。\n<qid_3> ||| XXXXX 看 猫 。\n")
    assert answers(load_corpus(queries)) == [None]
    write("dev.answer", "<qid_3> ||| 猫\n")
    assert (load_corpus(queries)["id"], answers(load_corpus(queries))) == (["<qid_3>"], [[("猫", 8)]])


def test_corpus_overrides_the_metric_but_cannot_invent_turns(write):
    path = write("a.csv", f"question,context,answer\nWho?,{SKIFF},Mirela\n")
    assert load_corpus(path, corpus="narrativeqa")[0]["source"]["corpus"] == "narrativeqa"
    with pytest.raises(ValueError, match=r"a\.csv: not in the coqa layout"):
        load_corpus(path, corpus="coqa")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", squad({"id": "a"}), r"a\.json: record 1 \(line 1\): the field 'question' is missing"),
        ("a.json", squad({"question": "Who?"}, context=None), r"a\.json.*the context should be text"),
        ("a.jsonl", [*squad({"question": "Who?"})["data"], {"paragraphs": [{}]}], "record 2.*'context' is missing"),
        ("a.json", [{**coqa_story(), "answers": [{}]}], "record 1.*3 questions have 1 answers"),
        ("a.json", [coqa_story(), {**coqa_story(), "source": 5}], r"a\.json: record 2"),
        ("a.txt", "1 A .\n2 XXXXX\tA\t\tA|B\n\n1 Cut short", "block at line 4: the last line should hold"),
    ],
)
def test_a_broken_corpus_file_is_named_with_its_record(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(write(name, content))
