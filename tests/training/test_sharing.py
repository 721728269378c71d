"""Pushing with the real client, and loading where hf_mrc is absent."""

import ast
import re
import sys
from pathlib import Path

from huggingface_hub import ModelCard

import hf_mrc.modeling
import tiny
from hub_stand_in import running_hub

PUSH = """
import sys
from transformers import AutoModel, AutoProcessor, pipeline
from hf_mrc.cli import main

checkpoint, data = sys.argv[1:]
for auto_class in (AutoModel, AutoProcessor):
    auto_class.from_pretrained(checkpoint).push_to_hub("org/from-model")
main(["train", "quickstart", "--model", "org/from-model", "--train_file", data, "--eval_file", data, "--max_steps", "2",
      "--push_to_hub", "--hub_model_id", "org/mlt-coqa", "--hub_token", "hf_secretsecret"])
assert type(AutoModel.from_pretrained("org/mlt-coqa")).__module__ == "hf_mrc.modeling.modeling_multitask"
ask = pipeline("question-answering", model="org/mlt-coqa", precision="float32")
print(ask(question="Who repairs the nets?", context="Odile repairs the nets every spring."))
"""


def test_push_then_run_the_model_cards_snippet_without_the_package(checkpoints, tmp_path):
    data = tiny.write_jsonl(tmp_path / "data.jsonl", tiny.EXAMPLES)
    with running_hub() as (address, repos):
        hub = {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "0", "HF_TOKEN": "hf_standin", "HF_HUB_DISABLE_XET": "1"}
        pushed = tiny.run_python(
            "-c", PUSH, checkpoints / "multitask", data, cwd=tmp_path, HF_HOME=str(tmp_path / "a"), **hub
        )
        card = ModelCard(repos["org/mlt-coqa"]["README.md"].decode())
        snippet = re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1]
        remote = tiny.run_python("-c", tiny.WITHOUT_PACKAGE + snippet, cwd=tmp_path, HF_HOME=str(tmp_path / "b"), **hub)
    assert remote.splitlines()[-1] == pushed.splitlines()[-1]
    assert "| f1 |" in card.text and card.data.base_model == "org/from-model"
    assert [name for name, content in repos["org/mlt-coqa"].items() if b"hf_secretsecret" in content] == []


def test_the_travelling_code_imports_only_siblings_and_what_transformers_requires():
    allowed = {"numpy", "regex", "tokenizers", "torch", "transformers", *sys.stdlib_module_names}
    for path in Path(hf_mrc.modeling.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                assert node.level == 1 and node.module and "." not in node.module, path.name
            elif isinstance(node, ast.Import | ast.ImportFrom):
                assert (getattr(node, "module", None) or node.names[0].name).split(".")[0] in allowed, path.name
