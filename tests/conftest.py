import os
import tempfile
from pathlib import Path

import pytest

# Set before the libraries load, and inherited by subprocesses: tests leave the user's caches alone.
_caches = tempfile.TemporaryDirectory()
os.environ["HF_DATASETS_CACHE"] = f"{_caches.name}/datasets"
os.environ["HF_MODULES_CACHE"] = f"{_caches.name}/modules"


@pytest.fixture(scope="session")
def corpus_folder():
    if "HF_MRC_DATA" not in os.environ:
        pytest.skip("set HF_MRC_DATA to the folder of real corpus files")
    return Path(os.environ["HF_MRC_DATA"])


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """A folder with an untrained checkpoint of each family, and a bare `encoder`."""
    import tiny

    folder = tmp_path_factory.mktemp("checkpoints")
    tiny.save_checkpoints(folder)
    return folder


@pytest.fixture(scope="session")
def tagging_pipeline(tmp_path_factory):
    """A spaCy pipeline that knows one verb and one name."""
    import spacy

    nlp, folder = spacy.blank("en"), tmp_path_factory.mktemp("spacy")
    nlp.add_pipe("attribute_ruler").add([[{"LOWER": "bought"}]], {"POS": "VERB", "LEMMA": "buy"})
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "mirela"}])
    nlp.to_disk(folder)
    return str(folder)
