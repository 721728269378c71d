"""Writing so that a failure or a kill leaves what was there before."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_DRAFT = "_partial-"  # Hub uploads skip names that begin with an underscore.
_CONFIGS = ("config.json", "adapter_config.json")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft of the same name, which takes the place of `path` once it is whole."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=_DRAFT) as folder:
        yield (draft := Path(folder, path.name))
        draft.replace(target)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def replacing_checkpoint(folder: Path) -> Iterator[Path]:
    """A draft folder, whose files move into `folder` once all are whole. A mixture has no config, so it never loads."""
    folder.mkdir(parents=True, exist_ok=True)
    for abandoned in folder.glob(f"{_DRAFT}checkpoint-*"):
        shutil.rmtree(abandoned)
    with TemporaryDirectory(dir=folder, prefix=f"{_DRAFT}checkpoint-") as name:
        yield (draft := Path(name))
        for config in _CONFIGS:
            if (draft / config).exists():
                (folder / config).unlink(missing_ok=True)
        for path in sorted(filter(Path.is_file, draft.rglob("*")), key=lambda path: path.name in _CONFIGS):
            (target := folder / path.relative_to(draft)).parent.mkdir(exist_ok=True)
            path.replace(target)
