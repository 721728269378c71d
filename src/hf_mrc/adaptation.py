"""A span reader adapted to unlabelled documents (Golub, Huang, He and Deng 2017)."""

import json
from pathlib import Path
from typing import Any

from . import runs
from .corpora import load_corpus
from .documents import Documents
from .features import has_unanswerable
from .modeling.processing_reader import DEFAULT_READER
from .modeling.readings import Calibration
from .outputs import write_text
from .recipes import divide, merge, setting_types
from .synthesis import Synthesis, write_pairs

DEFAULTS = {
    "max_questions": 1500,
    "teacher": DEFAULT_READER,
    "source_batches": 1,
    "held_out_share": 0.01,
    "per_device_train_batch_size": 8,
    "learning_rate": 3e-5,
    "warmup_steps": 0.05,
    "num_train_epochs": 1,
    "dropout": 0,
    "save_steps": 0.25,
    "save_total_limit": None,
    "average_checkpoints": True,
}
_UNANSWERABLE_SHARE = 0.3
_SHARED_WITH_TRAINING = ("seed", "columns")
_PAIRS = "_synthetic"  # They hold the user's documents, and Hub uploads skip names that begin with an underscore.


def adapt(model: str | Path, documents: Documents, output_dir: str | Path, **settings: Any) -> dict[str, Any]:
    """Write pairs about `documents`, train `model` on them, and save it in `output_dir`.

    `settings` are those of `synthesize` and of a recipe, such as `train_file` and `eval_file`. The result tells what
    was synthesised and, with an `eval_file`, the scores before and after.
    """
    settings = merge(DEFAULTS, settings) | {"model": str(model), "output_dir": str(output_dir)}
    types = setting_types(Synthesis)
    (own,) = divide({name: settings[name] for name in settings.keys() & types.keys()}, types)
    training = {name: value for name, value in settings.items() if name not in types or name in _SHARED_WITH_TRAINING}
    plan = runs.prepare(training, needs_data=False)
    plan.processor.require_pointer("adapted")
    # With answerable questions alone, a reader would unlearn to abstain.
    if Calibration.of(plan.model.config).abstains or (plan.train_data and has_unanswerable(plan.train_data)):
        own.setdefault("unanswerable", _UNANSWERABLE_SHARE)
    folder = Path(output_dir, _PAIRS)
    pairs = folder / "pairs.jsonl"
    report = {"synthesis": write_pairs(Synthesis(**own), documents, pairs, folder / "parts", plan.recipe.overwrite)}
    plan.target_data = load_corpus(pairs)
    run = runs.carry_out(plan, compare=bool(plan.recipe.eval_file))
    report |= run.comparison
    if run.is_main_process:
        write_text(Path(output_dir, "adaptation.json"), json.dumps(report, indent=2))
    return report
