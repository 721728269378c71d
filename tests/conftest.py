import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus_folder():
    if "HF_MRC_DATA" not in os.environ:
        pytest.skip("set HF_MRC_DATA to the folder of real corpus files")
    return Path(os.environ["HF_MRC_DATA"])
