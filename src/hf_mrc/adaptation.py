"""A span reader adapted to unlabelled documents (Golub, Huang, He and Deng 2017)."""

import json
from pathlib import Path
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from . import runs
from .corpora import load_corpus
from .documents import Documents
from .features import has_unanswerable
from .modeling.processing_reader import DEFAULT_READER
from .modeling.readings import Calibration
from .outputs import write_text
from .recipes import divide, merge, setting_types
from .starts import family_named
from .synthesis import Synthesis, write_pairs

DEFAULTS = {
    "max_questions": 2400,
    "teacher": DEFAULT_READER,
    "source_batches": 1,
    "held_out_share": 0.01,
    "per_device_train_batch_size": 8,
    "learning_rate": 5e-4,
    "warmup_steps": 0.05,
    "num_train_epochs": 1,
    "save_steps": 0.25,
    "save_total_limit": None,
    "average_checkpoints": True,
    "start_share": 0.25,
}
_FOR_PRETRAINED = {"learning_rate": 5e-5, "dropout": 0}
_UNANSWERABLE_SHARE = 0.3
_SHARED_WITH_TRAINING = ("seed", "columns")
_PAIRS = "_synthetic"  # They hold the user's documents, and Hub uploads skip names that begin with an underscore.


def adapt(model: str | Path, documents: Documents, output_dir: str | Path, **settings: Any) -> dict[str, Any]:
    """Write pairs about `documents`, train `model` on them, and save it in `output_dir`.

    `settings` are those of `synthesize` and of a recipe, such as `train_file` and `eval_file`. The result tells what
    was synthesised and, with an `eval_file`, the scores before and after.
    """
    is_pretrained = family_named(None, str(model)).is_stock
    defaults = DEFAULTS | (_FOR_PRETRAINED if is_pretrained else {})
    settings = merge(defaults, settings) | {"model": str(model), "output_dir": str(output_dir)}
    types = setting_types(Synthesis)
    (own,) = divide({name: settings[name] for name in settings.keys() & types.keys()}, types)
    training = {name: value for name, value in settings.items() if name not in types or name in _SHARED_WITH_TRAINING}
    plan = runs.prepare(training, needs_data=False)
    plan.processor.require_pointer("adapted")
    # With answerable questions alone, a reader would unlearn to abstain.
    if Calibration.of(plan.model.config).abstains or (plan.train_data and has_unanswerable(plan.train_data)):
        own.setdefault("unanswerable", _UNANSWERABLE_SHARE)
    if plan.recipe.teacher and not own.get("unanswerable"):
        # The teacher labels each question anew, so one that misses its proposed answer teaches as much as any.
        own.setdefault("reader", None)
        plan.recipe.teacher_weight = plan.recipe.teacher_weight if "teacher_weight" in settings else 1.0
    if not plan.train_data:  # Scores fitted to model-labelled pairs would mislead.
        plan.recipe.held_out_share = 0
    if is_pretrained and "frozen" not in settings:
        _freeze_lowest_third(plan.model)
    folder = Path(output_dir, _PAIRS)
    pairs = folder / "pairs.jsonl"
    report = {"synthesis": write_pairs(Synthesis(**own), documents, pairs, folder / "parts", plan.recipe.overwrite)}
    plan.target_data = load_corpus(pairs)
    run = runs.carry_out(plan, compare=bool(plan.recipe.eval_file))
    report |= run.comparison
    if run.is_main_process:
        write_text(Path(output_dir, "adaptation.json"), json.dumps(report, indent=2))
    return report


def _freeze_lowest_third(model: PreTrainedModel) -> None:
    """A few thousand examples have little to teach the embeddings and first layers, and it saves their gradients."""
    depth = getattr(model.config, "num_hidden_layers", 0)
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList) and len(module) == depth]
    for part in [
        getattr(model.base_model, "embeddings", model.get_input_embeddings()),
        *(each[: depth // 3] for each in stacks),
    ]:
        part.requires_grad_(False)
