import json

import datasets
import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", cache)
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", cache / "downloads")


@pytest.fixture
def write(tmp_path):
    """Writes bytes, text or JSON under a temporary folder; a list becomes the lines of a `.jsonl` file."""

    def write(name, content):
        if not isinstance(content, str | bytes):
            content = "\n".join(map(json.dumps, content if name.endswith(".jsonl") else [content]))
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
