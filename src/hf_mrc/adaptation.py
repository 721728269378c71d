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
    "start_share": 0.25,
}
_FOR_PRETRAINED = {"learning_rate": 5e-5, "dropout": 0}
_UNANSWERABLE_SHARE = 0.3
_FEWEST_TO_WARM_UP = 100
_PAIRS = "_synthetic"  # They hold the user's documents, and Hub uploads skip names that begin with an underscore.


def adapt(model: str | Path, documents: Documents, output_dir: str | Path, **settings: Any) -> dict[str, Any]:
    """Write pairs about `documents`, train `model` on them, and save it in `output_dir`.

    `settings` are those of `synthesize` and of a recipe, such as `train_file` and `eval_file`. The result tells what
    was synthesised and, with an `eval_file`, the scores before and after.
    """
    if "target_file" in settings:
        raise ValueError("adapt writes its own pairs. To train on a target_file, use `hf-mrc train`.")
    is_pretrained = family_named(None, str(model)).is_stock
    defaults = (
        DEFAULTS | (_FOR_PRETRAINED if is_pretrained else {}) | {"average_checkpoints": "lora_rank" not in settings}
    )
    settings = merge(defaults, settings) | {"model": str(model), "output_dir": str(output_dir)}
    types = setting_types(Synthesis)
    (own,) = divide({name: settings[name] for name in settings.keys() & types.keys()}, types)
    plan = runs.prepare(
        {name: settings[name] for name in settings if name not in types or name == "seed"}, needs_data=False
    )
    plan.processor.require_pointer("adapted")
    synthesis, recipe = _synthesis_for(plan, own), plan.recipe
    if not synthesis.reader and "teacher_weight" not in settings:  # Unchecked answers are poor labels.
        recipe.teacher_weight = 1.0
    if not plan.train_data:  # Scores fitted to model-labelled pairs would mislead.
        recipe.held_out_share = 0
    if is_pretrained and "frozen" not in settings:
        _freeze_lowest_third(plan.model)

    runs.remove_stale_checkpoints(plan)
    pairs, is_afresh = Path(output_dir, _PAIRS, "pairs.jsonl"), recipe.overwrite and not plan.resume
    report = {
        "synthesis": write_pairs(synthesis, documents, pairs, pairs.with_name("parts"), is_afresh, Path(output_dir))
    }
    plan.target_data = load_corpus(pairs)
    if len(plan.target_data) < _FEWEST_TO_WARM_UP:  # Warming up would take the only steps that there are.
        plan.args.warmup_steps = 0
    run = runs.carry_out(plan, compare=bool(recipe.eval_file))
    report |= run.comparison
    if run.is_main_process:
        write_text(Path(output_dir, "adaptation.json"), json.dumps(report, indent=2))
    return report


def _synthesis_for(plan: runs.Plan, given: dict[str, Any]) -> Synthesis:
    # With answerable questions alone, a reader would unlearn to abstain.
    abstains = Calibration.of(plan.model.config).abstains or (plan.train_data and has_unanswerable(plan.train_data))
    unanswerable = given.get("unanswerable", _UNANSWERABLE_SHARE if abstains and given.get("reader", True) else 0)
    # A teacher labels each question anew, so one that misses its proposed answer teaches as much as any.
    reader = (plan.recipe.teacher if unanswerable else None) if plan.recipe.teacher else DEFAULT_READER
    return Synthesis(**{"reader": reader, "unanswerable": unanswerable} | given)


def _freeze_lowest_third(model: PreTrainedModel) -> None:
    """A few thousand examples have little to teach the embeddings and first layers, and it saves their gradients."""
    depth = getattr(model.config, "num_hidden_layers", 0)
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList) and len(module) == depth]
    for part in [
        getattr(model.base_model, "embeddings", model.get_input_embeddings()),
        *(each[: depth // 3] for each in stacks),
    ]:
        part.requires_grad_(False)
