"""The manual's examples, run with tiny models and a few rows in place of the files and Hub names that they mention."""

import gzip
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import tiny
from hf_mrc import corpus_files, runs
from hf_mrc.cli import main
from hf_mrc.modeling import processing_writer

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These two quote whole runs and parts of programs, which the tests of the recipes and of each family cover.
RUN = [page for page in PAGES if page.stem not in ("results", "recurrent-models") and "```" in page.read_text()]
STAND_INS = {
    "span": ["deepset/roberta-base-squad2", "distilbert/distilbert-base-cased-distilled-squad"],
    "encoder": ["FacebookAI/roberta-base", "sentence-transformers/all-MiniLM-L6-v2"],
    "seq2seq": ["google/flan-t5-base"],
    "multitask": ["org/name"],
}
STORY = "The keeper met Odile at the lock. A barge waited at the gate. Then the keeper opened the gate for Odile."


@pytest.fixture
def workplace(checkpoints, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind, names in STAND_INS.items():
        for name in names:
            shutil.copytree(checkpoints / kind, name)
    for name in ("notes.txt", "log.txt", "notes/a.md", "stories/a.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(STORY)
    for name in ("mine.csv", "held-out.csv", "questions.csv", "fragen.csv"):
        header = "Frage,Text,Antwort" if name == "fragen.csv" else "question,context,answer"
        Path(name).write_text(f"{header}\nWho is met?,{STORY},Odile\n")
    for name in ("extra.jsonl", "train-v1.1.json", "dev-v1.1.json"):
        tiny.write_jsonl(Path(name), tiny.EXAMPLES[:4])
    Path("train-v2.0.json.gz").write_bytes(gzip.compress(Path("extra.jsonl").read_bytes()))
    turn = {"turn_id": 1, "input_text": "Odile"}
    story = {
        "id": "a",
        "source": "cnn",
        "story": STORY,
        "questions": [turn | {"input_text": "Who?"}],
        "answers": [turn],
    }
    Path("coqa-dev-v1.0.json").write_text(json.dumps({"version": "1.0", "data": [story]}))
    monkeypatch.setattr(corpus_files, "_download", lambda *_: Path("coqa-dev-v1.0.json"))

    # Untrained models write no words and answer nothing back.
    monkeypatch.setattr(processing_writer, "as_written", lambda *_: "Who?")
    monkeypatch.setattr("hf_mrc.pairs._f1", lambda *_: 1)
    prepare = runs.prepare

    def briefly(settings, **options):
        vectors = {"vectors": str(checkpoints / "encoder")} if "vectors" in settings else {}
        return prepare(settings | vectors | {"max_steps": 1, "save_steps": 1}, **options)

    monkeypatch.setattr(runs, "prepare", briefly)
    monkeypatch.setattr("sys.stdin", io.StringIO("Who?\n"))
    for name, mode in (("runs/mlt-coqa-cpu", "answer"), ("runs/mlt-questions-cpu", "ask")):
        model, processor = tiny.multitask()
        model.save_pretrained(name)
        processor.configured(mode=mode).save_pretrained(name)


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.name)
def test_the_examples_run(page, workplace):
    names, text = {}, page.read_text()
    if "hf-mrc train mlt-coqa-cpu" in text:
        shutil.rmtree("runs")
    for language, code in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            Path("dialogues.json").write_text(Path("coqa-dev-v1.0.json").read_text())
            Path("recipe.yaml").write_text(code)
            main(["train", "recipe.yaml"])
        for line in re.findall(r"^hf-mrc (?!demo).*", code, re.MULTILINE):
            main(shlex.split(line, comments=True)[1:])


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("C*.md")], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
