"""Finding the checkpoints that a run left."""

import json
import re
from pathlib import Path


def checkpoint_folders(output_dir: Path) -> list[Path]:
    """Oldest first."""
    folders = [path for path in output_dir.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(folders, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def last_whole_checkpoint(output_dir: Path) -> Path | None:
    for folder in reversed(checkpoint_folders(output_dir)):
        try:
            json.loads((folder / "trainer_state.json").read_bytes())  # The trainer writes it last.
        except (OSError, ValueError):
            continue
        return folder
    return None
