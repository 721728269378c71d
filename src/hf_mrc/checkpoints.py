"""Saving checkpoints whole, finding them, and resuming from them."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from pickle import UnpicklingError
from types import SimpleNamespace
from typing import Any

from safetensors import SafetensorError
from transformers import Seq2SeqTrainer

from .families import family_of_model, load_model
from .modeling.readings import saved_settings
from .outputs import replacing_checkpoint

_STATE = "trainer_state.json"


def checkpoint_folders(output_dir: Path) -> list[Path]:
    """Oldest first."""
    folders = [path for path in output_dir.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(folders, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def whole_checkpoints(output_dir: Path, last_step: float = math.inf) -> list[Path]:
    """Those that were saved to their end, oldest first."""
    whole = []
    for folder in checkpoint_folders(output_dir):
        with suppress(OSError, ValueError):  # The trainer writes its state last.
            if json.loads((folder / _STATE).read_bytes())["global_step"] <= last_step:
                whole.append(folder)
    return whole


class CheckpointingTrainer(Seq2SeqTrainer):
    """A trainer whose saves survive a kill or a full disk, and which resumes from nothing but a fitting checkpoint."""

    def _save(self, output_dir: str | None = None, state_dict: dict | None = None) -> None:
        # FSDP gives the model a class of its own, whose code would be saved in place of the model's.
        actual = type(self.model)
        if actual.__name__.startswith("FSDP"):
            self.model.__class__ = actual.__bases__[-1]
        # The arguments are saved and uploaded too, and must not take the token with them.
        token, self.args.hub_token = self.args.hub_token, None
        folder = Path(output_dir or self.args.output_dir)
        try:
            with (
                _saving(folder),
                replacing_checkpoint(folder) if self.args.should_save else nullcontext(folder) as draft,
            ):
                super()._save(str(draft), state_dict)
        finally:
            self.model.__class__, self.args.hub_token = actual, token

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        folder = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
        if self.args.should_save:  # One that an earlier attempt left is not whole while it is replaced.
            (folder / _STATE).unlink(missing_ok=True)
        with _saving(folder):
            super()._save_checkpoint(model, trial)

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        self.accelerator.wait_for_everyone()  # The state that marks a checkpoint as whole comes after every part.

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        self._loading = str(resume_from_checkpoint)
        with _resuming(resume_from_checkpoint):
            if (config := Path(resume_from_checkpoint, "config.json")).exists():
                saved_settings(SimpleNamespace(**json.loads(config.read_bytes())))
            super()._load_from_checkpoint(resume_from_checkpoint, model)

    def _load_best_model(self) -> None:
        self._loading = self.state.best_model_checkpoint
        super()._load_best_model()

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        with _resuming(checkpoint):
            super()._load_optimizer_and_scheduler(checkpoint)

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        # The trainer passes over missing weights, and over those saved under older names such as `LayerNorm.gamma`.
        if load_result.missing_keys:
            self.model.load_state_dict(load_model(self._loading, family_of_model(self.model)).state_dict())


@contextmanager
def _saving(folder: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, SafetensorError) as error:  # How torch and safetensors report a failed write.
        raise OSError(f"{folder} could not be saved; is the disk full? ({error})") from error


@contextmanager
def _resuming(checkpoint: str | None) -> Iterator[None]:
    try:
        yield
    except (EOFError, RuntimeError, SafetensorError, UnpicklingError) as error:
        raise ValueError(f"{checkpoint} is damaged, or is not a checkpoint of this model: {error!s:.300}") from error
