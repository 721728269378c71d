"""From a name, a Hub id or a path to the files and Datasets to read."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import datasets
from filelock import FileLock

from .data_scripts.auto import BUILDERS
from .data_scripts.columns import SPLITS
from .data_scripts.source import Origin, uncompressed_name, wrong_split

logger = logging.getLogger(__name__)
T = TypeVar("T")

_COQA = "https://nlp.stanford.edu/data/coqa/coqa-{}-v1.0.json"
_SQUAD = "https://rajpurkar.github.io/SQuAD-explorer/dataset/{}-v{}.json"
_QUAC = "https://s3.amazonaws.com/my89public/quac/{}_v0.2.json"
_CMRC = "https://raw.githubusercontent.com/ymcui/cmrc2018/master/squad-style-data/cmrc2018_{}.json"
_NARRATIVEQA = "https://raw.githubusercontent.com/google-deepmind/narrativeqa/master/"

# The makers' files, where the Hub copy loses something or is far larger. Later addresses complete the first.
MAKERS = {
    "coqa": {"train": [_COQA.format("train")], "validation": [_COQA.format("dev")]},
    "squad": {"train": [_SQUAD.format("train", "1.1")], "validation": [_SQUAD.format("dev", "1.1")]},
    "squad2": {"train": [_SQUAD.format("train", "2.0")], "validation": [_SQUAD.format("dev", "2.0")]},
    "quac": {"train": [_QUAC.format("train")], "validation": [_QUAC.format("val")]},
    "cmrc2018": {"train": [_CMRC.format("train")], "validation": [_CMRC.format("dev")]},
    "narrativeqa": {
        split: [f"{_NARRATIVEQA}qaps.csv", f"{_NARRATIVEQA}third_party/wikipedia/summaries.csv"]
        for split in ("train", "validation", "test")
    },
}
HUB_COPIES = {
    "marco": "microsoft/ms_marco:v2.1",
    "marco-ranking": "microsoft/ms_marco:v2.1",
    "mrqa": "mrqa-workshop/mrqa",
    "cbt": "cam-cst/cbt:NE",
    **{f"cbt-{kind.lower()}": f"cam-cst/cbt:{kind}" for kind in ("NE", "CN", "V", "P")},
}

_HUB_ID = re.compile(r"[\w-][\w.-]*/[\w.-]+(:[\w.-]+)?")
_DATA_FILE = re.compile(r".*\.(jsonl?|ndjson|[ct]sv|parquet|txt|question|doc_query|auto|human)", re.IGNORECASE)
_BESIDE_THE_DATA = re.compile(r"(readme|licen[cs]e|dataset_info|summaries\.csv|documents\.csv)", re.IGNORECASE)


def origins_of(source: str | Path | Origin, split: str | None, streaming: bool) -> list[Origin]:
    if isinstance(source, datasets.Dataset | datasets.IterableDataset):
        return [source]
    if isinstance(source, datasets.DatasetDict | datasets.IterableDatasetDict):
        return [_split_of(source, split, "dataset")]
    if isinstance(source, str) and (source in MAKERS or source in HUB_COPIES):
        return [_fetch(source, split, streaming)]
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if (path / "state.json").is_file() or (path / "dataset_dict.json").is_file():
        return origins_of(datasets.load_from_disk(path), split, streaming)
    if path.is_dir():
        return [*_files_in(path, split)]
    looks_local = path.parent.is_dir() or _DATA_FILE.fullmatch(uncompressed_name(path))
    if isinstance(source, str) and _HUB_ID.fullmatch(source) and not looks_local:
        return [_from_hub(source, split, streaming)]
    if source in BUILDERS:
        raise FileNotFoundError(f"{source}: this corpus has no public download; give the path of your copy")
    raise FileNotFoundError(f"{source}: not a file, a folder, a Hub id or one of {', '.join([*MAKERS, *HUB_COPIES])}")


def _choose(by_split: Mapping[str, T], split: str | None, name: object) -> T:
    if split is None and len(by_split) == 1:
        return next(iter(by_split.values()))
    if split is None or split not in by_split:
        raise wrong_split(name, split, by_split)
    return by_split[split]


def _split_of(splits: Mapping[str, Origin], split: str | None, name: str) -> Origin:
    return _choose({SPLITS.get(str(key), str(key)): rows for key, rows in splits.items()}, split, name)


def _files_in(folder: Path, split: str | None) -> list[Path]:
    by_split = defaultdict[str | None, list[Path]](list)
    for path in sorted(folder.rglob("*")):
        parts, name = path.relative_to(folder).parts, uncompressed_name(path)
        hidden = any(part.startswith((".", "~")) for part in parts)
        if _DATA_FILE.fullmatch(name) and not _BESIDE_THE_DATA.match(name) and not hidden:
            by_split[split_in(parts)].append(path)
    if not by_split:
        raise FileNotFoundError(f"{folder}: there are no data files in this folder")
    named = {name: files for name, files in by_split.items() if name}
    if not named:
        return by_split[None]
    files = _choose(named, split, folder)
    if unnamed := by_split[None]:
        logger.warning("%s: files that name no split left out: %d (such as %s)", folder, len(unnamed), unnamed[0].name)
    return files


def split_in(parts: tuple[str, ...]) -> str | None:
    """The split in a file's name, or else in its nearest folder's. `cft.test.auto` is test; `contest` is nothing."""
    words = (word for part in reversed(parts) for word in re.findall("[a-z]+", part.lower()))
    return next((SPLITS[word] for word in words if word in SPLITS), None)


def _fetch(name: str, split: str | None, streaming: bool) -> Origin:
    if Path(name).exists():  # often a run's output, which must not change what a recipe means
        logger.warning("%s is read as the corpus of that name; write ./%s for the local one", name, name)
    if name in MAKERS:
        files = [_download(url, name) for url in _choose(MAKERS[name], split, name)]
        return files[0]
    if split is None:  # better said before gigabytes are downloaded
        raise wrong_split(name, split, set(SPLITS.values()))
    return _from_hub(HUB_COPIES[name], split, streaming)


def _download(url: str, name: str) -> Path:
    """Files keep their makers' names, by which they find each other."""
    path = Path(datasets.config.DOWNLOADED_DATASETS_PATH, "hf_mrc", name, url.rpartition("/")[2])
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):  # every process of a distributed run comes here
            if not path.exists():
                try:
                    Path(datasets.DownloadManager().download(url)).replace(path)
                except Exception as error:  # each HTTP client has its own
                    raise FileNotFoundError(f"{url}: the download failed ({error}); give the path of a copy") from error
    return path


def _from_hub(hub_id: str, split: str | None, streaming: bool) -> Origin:
    repository, _, config = hub_id.partition(":")
    try:
        splits = datasets.load_dataset(repository, config or None, streaming=streaming)
    except OSError as error:
        cause = str(error).partition("\n")[0]
        raise FileNotFoundError(f"{hub_id}: not a local path, and not to be had from the Hub ({cause})") from error
    return _split_of(splits, split, hub_id)
