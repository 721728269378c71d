"""One trainer for every family."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset, concatenate_datasets
from transformers import Seq2SeqTrainingArguments, TrainerCallback
from transformers.trainer_utils import TrainOutput

from .averaging import Averaging
from .calibration import fit_calibration
from .checkpoints import whole_checkpoints
from .cpu_kernels import training_kernels
from .distillation import TARGETS, Teacher, distillation_loss, with_targets
from .evaluation import EvaluatingTrainer
from .families import processor_for, saved_form
from .features import (
    MOST_HELD_OUT,
    TrainingFeatures,
    as_corpus,
    chunks_of,
    examples_of,
    has_unanswerable,
    hold_out,
    labelled,
)
from .modeling.examples import Example, groups_of
from .modeling.labels import is_unanswerable
from .modeling.processing_reader import Batch
from .modeling.readings import Calibration
from .recipes import Recipe, check_shares
from .samplers import Interleaved, LengthGroups

FEWEST_TO_CALIBRATE = 20


class MultiTaskTrainer(EvaluatingTrainer):
    """Trains a reader on examples, logging each of its losses, and ends by calibrating it.

    Args:
        train_dataset, eval_dataset: Anything that `load_corpus` reads.
        processing_class: The model's processor, or a stock model's tokenizer.
        calibration_share: The share of `train_dataset` to hold out for calibration, at most 1,000 examples.
            If that is under 20 examples, all are trained on and the scores stay the model's own.
        unanswerable_share: The share of questions expected to have no answer in use, if not that of `train_dataset`.
        learning_rates: Rates for the parameters whose names contain a key, such as `{"type_head": 5e-4}`.
        teacher: A reader, or its pipeline, whose distributions over spans a span reader also learns.
        teacher_weight: The teacher's share of the loss; the labels have the rest.
        target_dataset: Examples of the domain to adapt to. An epoch is then one pass over these, with
            `source_batches` batches of `train_dataset` before each of their batches.
        average_checkpoints: Whether the final weights are the mean of the checkpoints that the run kept.
        start_share: The share of the starting weights in the final ones.
    """

    def __init__(
        self,
        model: Any,
        args: Seq2SeqTrainingArguments | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        calibration_share: float = 0.05,
        unanswerable_share: float | None = None,
        learning_rates: Mapping[str, float] | None = None,
        teacher: Any = None,
        teacher_weight: float = Recipe.teacher_weight,
        target_dataset: Any = None,
        source_batches: int = Recipe.source_batches,
        average_checkpoints: bool = False,
        start_share: float = 0.0,
        **kwargs: Any,
    ) -> None:
        args = args or Seq2SeqTrainingArguments()
        if args.label_smoothing_factor:
            raise ValueError(
                "label_smoothing_factor would replace the reader's losses. Use the model's label_smoothing."
            )
        processor = (
            processing_class if hasattr(processing_class, "featurize") else processor_for(model, processing_class)
        )
        generation = {
            "num_beams": getattr(args, "generation_num_beams", None),
            "max_answer_len": getattr(args, "generation_max_length", None),
        }
        self.processor = processor.configured(**{name: value for name, value in generation.items() if value}).fitted_to(
            model
        )
        if unanswerable_share is not None and not 0 < unanswerable_share < 1:
            raise ValueError(f"unanswerable_share must lie between 0 and 1, not {unanswerable_share}.")
        self.unanswerable_share = unanswerable_share
        self.learning_rates = dict(learning_rates or {})
        check_shares(teacher_weight, start_share, source_batches)
        self._is_adapting = target_dataset is not None or start_share > 0
        if teacher is not None:
            self.processor.require_pointer("taught by a teacher")
        self.teacher = None if teacher is None else Teacher(teacher, teacher_weight)
        self.source_batches, self._averaging = source_batches, Averaging(average_checkpoints, start_share)
        self.calibration_examples: list[Example] = []
        self.last_metrics, self.last_results = {}, []
        self._loss_sums: dict[str, torch.Tensor] = {}
        self._steps_summed = 0
        self._target_windows = 0
        features = None
        if train_dataset is not None:
            corpus = labelled(as_corpus(train_dataset))
            if "answers" in self.processor.tasks and calibration_share * len(corpus) >= FEWEST_TO_CALIBRATE:
                corpus, held_out = hold_out(corpus, calibration_share, MOST_HELD_OUT, args.seed)
                self.calibration_examples = examples_of(held_out)
            list(groups_of(self.calibration_examples, self.processor.check))  # Refused now, it costs no finished run.
            self.abstains = has_unanswerable(corpus)
            if target_dataset is not None:
                corpus = self._with_target(corpus, labelled(as_corpus(target_dataset)), args)
            features = TrainingFeatures(corpus, self.processor, args.seed)
        args.remove_unused_columns = False
        args.generation_config = getattr(args, "generation_config", None)
        kwargs.setdefault("data_collator", partial(with_targets, self.processor.collate))
        use_cache = getattr(model.config, "use_cache", True)
        super().__init__(
            model,
            args,
            train_dataset=features,
            eval_dataset=eval_dataset,
            processing_class=saved_form(model, self.processor),
            **kwargs,
        )
        # The trainer turns the cache off in the config, and it would stay off in the saved model.
        model.config.use_cache = use_cache
        self.loss_is_scaled_for_ga = True
        self.add_callback(_EpochSeeds())

    def _with_target(self, source: Dataset, target: Dataset, args: Seq2SeqTrainingArguments) -> Dataset:
        """As much of the source as the run can use, so that a teacher reads no more, and then the target."""
        self.abstains |= has_unanswerable(target)
        if not self.source_batches:
            return target
        self._target_windows = sum(len(own) for chunk in chunks_of(target) for own in self.processor.featurize(chunk))
        batch = args.train_batch_size * args.world_size
        rounds = args.num_train_epochs * (self._target_windows + batch)
        if args.max_steps > 0:
            rounds = args.max_steps * args.gradient_accumulation_steps * batch / (self.source_batches + 1)
        rows = np.random.default_rng(args.seed).permutation(len(source))[: math.ceil(rounds * self.source_batches)]
        return concatenate_datasets([source.select(np.sort(rows), keep_in_memory=True), target])

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        if self.train_dataset is None:
            raise ValueError("Training needs a train_dataset.")
        folder = Path(self.args.output_dir)
        strays = [] if resume_from_checkpoint else whole_checkpoints(folder)
        self._averaging.begin(self.model, self.is_fsdp_enabled or self.is_deepspeed_enabled, strays)
        # A reader that is only adapted keeps what it knew about abstaining.
        calibration = Calibration.of(self.model.config) if self._is_adapting else Calibration()
        self.abstains |= calibration.abstains
        replace(calibration, abstains=self.abstains).save_to(self.model.config)
        if self.teacher:
            self.teacher.label(self.train_dataset, self.processor, self.args.device, self._once_each)
        with training_kernels(self.model):
            output = super().train(resume_from_checkpoint, *args, **kwargs)
        self.accelerator.wait_for_everyone()
        self._averaging.finish(self.model, whole_checkpoints(folder, self.state.global_step))
        self.last_metrics = {}  # They were an earlier step's.
        # On answerable questions alone, its threshold would be fitted to never abstain.
        is_one_sided = self._is_adapting and self.abstains and not any(map(is_unanswerable, self.calibration_examples))
        if self.calibration_examples and not is_one_sided:
            readings = self._read(self.calibration_examples)
            fitted = fit_calibration(self.calibration_examples, readings, self.abstains, self.unanswerable_share)
            fitted.save_to(self.model.config)
        return output

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, Any]:
        """The batches of one optimizer step, and each loss's count over all of them on all processes."""
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        counts: Counter[str] = Counter()
        for batch in batches:
            counts.update(self._loss_counts(batch))
        totals = self.accelerator.reduce(torch.tensor(list(counts.values()), device=device), "sum")
        self._steps_summed += bool(batches)
        return batches, dict(zip(counts, totals.tolist(), strict=True))

    def compute_loss(
        self, model: Any, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        counts = self._loss_counts(inputs)
        outputs = model(**{name: tensor for name, tensor in inputs.items() if name != TARGETS})
        losses = self.processor.losses(outputs, inputs)
        weights = dict.fromkeys(losses, 1.0) | getattr(self.model.config, "loss_weights", {})
        if self.teacher and TARGETS in inputs:
            losses = {**losses, "distillation": distillation_loss(outputs, inputs, self.abstains)}
            weights = {name: weight * (1 - self.teacher.weight) for name, weight in weights.items()}
            weights["distillation"] = self.teacher.weight
        total: Any = 0.0
        for name, mean in losses.items():
            if not mean.isfinite().all():
                raise FloatingPointError(
                    f"The {name} loss is not finite at step {self.state.global_step + 1}. Try a lower learning rate."
                )
            share = mean.mean()
            if num_items_in_batch:
                # Gradients are averaged over processes, so each one's share is scaled back up.
                share = share * (counts[name] / max(num_items_in_batch[name], 1) * self.accelerator.num_processes)
                self._loss_sums[name] = self._loss_sums.get(name, 0) + share.detach()
            total = total + weights[name] * share
        return (total, outputs) if return_outputs else total

    def _loss_counts(self, batch: Batch) -> dict[str, int]:
        return self.processor.loss_counts(batch) | ({"distillation": len(batch[TARGETS])} if TARGETS in batch else {})

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            for name, total in self._loss_sums.items():
                logs[f"{name}_loss"] = self.accelerator.reduce(total, "mean").item() / self._steps_summed
            self._loss_sums, self._steps_summed = {}, 0
        super().log(logs, start_time)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        for part, rate in self.learning_rates.items() if is_new else ():
            chosen = {id(weight) for weight in parameters_named(self.model, part)}
            for group in list(optimizer.param_groups):
                if moved := [weight for weight in group["params"] if id(weight) in chosen]:
                    group["params"] = [weight for weight in group["params"] if id(weight) not in chosen]
                    optimizer.add_param_group({**group, "params": moved, "lr": rate})
        return optimizer

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        group_size = self.args.train_batch_size * self.args.world_size
        if 0 < self._target_windows < len(self.train_dataset):
            return Interleaved(self.train_dataset, group_size, self._target_windows, self.source_batches)
        if self.args.train_sampling_strategy != "group_by_length":
            return super()._get_train_sampler(train_dataset)
        return LengthGroups(self.train_dataset, group_size)


def parameters_named(model: torch.nn.Module, part: str) -> list[torch.nn.Parameter]:
    found = [weight for name, weight in model.named_parameters(remove_duplicate=False) if part in name]
    if not found and getattr(model, part, "") is not None:  # A head that the config leaves out is None.
        raise ValueError(f"No parameter of the model has {part!r} in its name.")
    return found


class _EpochSeeds(TrainerCallback):
    def on_epoch_begin(self, args: Any, state: Any, control: Any, train_dataloader: Any = None, **kwargs: Any) -> None:
        train_dataloader.dataset.epoch = int(state.epoch or 0)
