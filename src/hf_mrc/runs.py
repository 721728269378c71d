"""A training run, from a recipe's settings to a finished checkpoint."""

import json
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import PreTrainedModel, Seq2SeqTrainingArguments, set_seed
from transformers.trainer_callback import PrinterCallback, ProgressCallback

from .checkpoints import checkpoint_folders, whole_checkpoints
from .families import FAMILIES, Family, family_of_model, load_config
from .features import examples_of
from .lora import with_adapters
from .metrics.scoring import check_scorable, compare_answers
from .modeling.examples import Example
from .modeling.processing_reader import ReaderProcessor
from .outputs import write_text
from .precision import accelerates_bfloat16
from .progress import Progress
from .recipe_data import corpora_of
from .recipes import Recipe, divide, setting_types
from .starts import family_named, family_settings, start
from .tasks import examples_for
from .trainer import MultiTaskTrainer, parameters_named

_ADAPTER_BASE = "_base"  # Hub uploads skip names that begin with an underscore.
_TRAINER_SETTINGS = (
    "unanswerable_share",
    "learning_rates",
    "teacher",
    "teacher_weight",
    "source_batches",
    "average_checkpoints",
    "start_share",
)


@dataclass
class Plan:
    """A run whose settings, data and model have been checked."""

    recipe: Recipe
    args: Seq2SeqTrainingArguments
    resume: str | None
    model: PreTrainedModel
    processor: ReaderProcessor
    train_data: Dataset | None
    target_data: Dataset | None
    eval_data: Dataset | None
    eval_name: str | None


@dataclass
class Run:
    output_dir: Path
    metrics: dict[str, float]
    comparison: dict[str, Any]
    eval_examples: list[Example]
    task: str
    is_main_process: bool


def train(settings: Mapping[str, Any]) -> Run:
    """Train, calibrate, save and evaluate as `settings` say."""
    return carry_out(prepare(settings))


def prepare(settings: Mapping[str, Any], needs_data: bool = True) -> Plan:
    recipe, family, arguments, model_settings, processor_settings = _interpret(settings)
    args = _training_arguments(arguments, recipe)
    resume = _resume_point(args, recipe.overwrite)
    if needs_data and not recipe.train_file and not recipe.dataset:
        raise ValueError("Give the training data with --train_file, or a corpus's name with --dataset.")
    train_data, target_data, eval_data, eval_name = corpora_of(recipe, args.seed)
    if eval_examples := examples_of(eval_data) if eval_data else []:
        check_scorable(eval_examples)
    set_seed(args.seed)
    model, processor = _start(recipe, family, model_settings, train_data)
    processor = processor.configured(**processor_settings)
    for task in processor.tasks if eval_examples else ():
        processor.check(examples_for(task, eval_examples)[0], "The evaluation data")
    if recipe.teacher:
        processor.require_pointer("taught by a teacher")
        load_config(recipe.teacher)
    return Plan(recipe, args, resume, model, processor, train_data, target_data, eval_data or None, eval_name)


def carry_out(plan: Plan, compare: bool = False) -> Run:
    """With `compare`, the model is scored before training too."""
    recipe, args, output_dir = plan.recipe, plan.args, Path(plan.args.output_dir)
    trainer = _trainer(plan)
    remove_stale_checkpoints(plan)
    eval_examples = examples_of(plan.eval_data) if plan.eval_data else []
    if args.should_log:
        sizes = len(trainer.train_dataset.corpus), len(trainer.calibration_examples), len(eval_examples)
        print("Examples: {:,} to train on, {:,} to calibrate with, {:,} to score.".format(*sizes), file=sys.stderr)
    before = trainer.predict(plan.eval_data).predictions if compare else None
    trainer.train(resume_from_checkpoint=plan.resume)
    if recipe.lora_rank:
        trainer.model = trainer.model.merge_and_unload()
    trainer.save_model(_internal_call=True)  # Saved before anything else can fail, and not yet pushed.
    if eval_examples:
        trainer.evaluate()
    card = {"dataset": plan.eval_name, "finetuned_from": None if Path(recipe.model or "").exists() else recipe.model}
    trainer.create_model_card(**card)
    if args.should_save:
        write_text(output_dir / "eval_results.json", json.dumps(trainer.last_metrics, indent=2))
    if args.push_to_hub:
        trainer.push_to_hub(**card)
    comparison = compare_answers(eval_examples, before, trainer.last_results) if before else {}
    task, is_main = plan.processor.tasks[0], trainer.is_world_process_zero()
    return Run(output_dir, trainer.last_metrics, comparison, eval_examples, task, is_main)


def remove_stale_checkpoints(plan: Plan) -> None:
    """Those of a run that is being replaced would be mistaken for this one's."""
    with plan.args.main_process_first(local=False):
        for stale in (
            checkpoint_folders(Path(plan.args.output_dir)) if plan.args.should_save and not plan.resume else ()
        ):
            shutil.rmtree(stale)


def _trainer(plan: Plan) -> MultiTaskTrainer:
    recipe = plan.recipe
    trainer = MultiTaskTrainer(
        _adapted(plan.model, plan.processor, recipe, plan.args) if recipe.lora_rank else plan.model,
        plan.args,
        train_dataset=plan.train_data or plan.target_data,
        target_dataset=plan.target_data if plan.train_data else None,
        eval_dataset=plan.eval_data,
        processing_class=plan.processor,
        calibration_share=recipe.held_out_share,
        **{name: getattr(recipe, name) for name in _TRAINER_SETTINGS},
    )
    for stock_display in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(stock_display)
    trainer.add_callback(Progress())
    return trainer


def _interpret(settings: Mapping[str, Any]) -> tuple[Recipe, Family, dict, dict, dict]:
    own, trainers = setting_types(Recipe), setting_types(Seq2SeqTrainingArguments)
    # Checked against every family first, so that a misspelling does not wait for a download.
    divide(settings, own, trainers, *(group for family in FAMILIES.values() for group in family_settings(family)))
    recipe = Recipe(**divide({name: settings[name] for name in settings.keys() & own.keys()}, own)[0])
    family = family_named(recipe.family, recipe.model)
    _, arguments, model_settings, processor_settings = divide(settings, own, trainers, *family_settings(family))
    return recipe, family, arguments, model_settings, processor_settings


def _training_arguments(arguments: dict[str, Any], recipe: Recipe) -> Seq2SeqTrainingArguments:
    """The recipe's arguments, over defaults that suit this machine."""
    accelerator = None if arguments.get("use_cpu") else torch.accelerator.current_accelerator(check_available=True)
    defaults = {
        "use_cpu": accelerator is None,
        "bf16": not arguments.get("fp16") and accelerates_bfloat16(accelerator or torch.device("cpu")),
        "dataloader_pin_memory": accelerator is not None,
        "optim": "adamw_torch_fused",
        "train_sampling_strategy": "group_by_length",
        "save_total_limit": 2,
        "logging_steps": 50,
    }
    if recipe.lora_rank:
        defaults["hub_strategy"] = "end"  # An adapter beside the merged model would be loaded on top of it.
    return Seq2SeqTrainingArguments(**defaults | arguments)


def _resume_point(args: Seq2SeqTrainingArguments, overwrite: bool) -> str | None:
    asked, folder = args.resume_from_checkpoint, Path(args.output_dir)
    if asked and asked.lower() not in ("true", "false"):
        return asked
    wants_last = bool(asked) and asked.lower() == "true"
    if wants_last and (whole := whole_checkpoints(folder)):
        return str(whole[-1])
    if not overwrite and ((folder / "config.json").exists() or (checkpoint_folders(folder) and not wants_last)):
        raise FileExistsError(
            f"{folder} holds an earlier run. Choose another --output_dir, "
            "continue it with --resume_from_checkpoint true, or replace it with --overwrite."
        )
    return None


def _start(
    recipe: Recipe, family: Family, settings: dict[str, Any], train_data: Dataset | None
) -> tuple[PreTrainedModel, ReaderProcessor]:
    model, processor = start(family, recipe.model, settings, train_data)
    for part in recipe.frozen:
        for weight in parameters_named(model, part):
            weight.requires_grad = False
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout) and recipe.dropout is not None:
            module.p = recipe.dropout
    return model, processor


def _adapted(model: PreTrainedModel, processor: ReaderProcessor, recipe: Recipe, args: Seq2SeqTrainingArguments) -> Any:
    if not model.name_or_path and not family_of_model(model).is_stock:
        # Checkpoints hold adapters alone, and this model was put together in memory: they need it saved to load.
        model.name_or_path = str(Path(args.output_dir, _ADAPTER_BASE).resolve())
        if args.should_save:
            model.save_pretrained(model.name_or_path)
            processor.save_pretrained(model.name_or_path)
    return with_adapters(model, recipe.lora_rank, recipe.lora_alpha)
