"""One trainer for every family."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object, is_peft_model
from datasets import Dataset, concatenate_datasets
from transformers import Seq2SeqTrainingArguments, TrainerCallback
from transformers.trainer_utils import PredictionOutput, TrainOutput, speed_metrics

from .averaging import average_weights
from .calibration import fit_calibration
from .checkpoints import CheckpointingTrainer, whole_checkpoints
from .cpu_kernels import training_kernels
from .distillation import TARGETS, Teacher, distillation_loss, with_targets
from .families import processor_for, saved_form
from .features import MOST_HELD_OUT, TrainingFeatures, as_corpus, examples_of, has_unanswerable, hold_out, labelled
from .metrics import score, score_questions
from .model_card import model_card
from .modeling.examples import Example, groups_of
from .modeling.processing_reader import Batch, ReaderProcessor
from .modeling.readings import Calibration, Reading, results_of
from .recipes import TEACHER_WEIGHT
from .samplers import Interleaved, LengthGroups
from .tasks import examples_for, first_questions

FEWEST_TO_CALIBRATE = 20


class MultiTaskTrainer(CheckpointingTrainer):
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
        teacher_weight: float = TEACHER_WEIGHT,
        target_dataset: Any = None,
        source_batches: int = 4,
        average_checkpoints: bool = False,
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
        self.processor: ReaderProcessor = processor.configured(
            **{name: value for name, value in generation.items() if value}
        ).fitted_to(model)
        if unanswerable_share is not None and not 0 < unanswerable_share < 1:
            raise ValueError(f"unanswerable_share must lie between 0 and 1, not {unanswerable_share}.")
        self.unanswerable_share = unanswerable_share
        self.learning_rates = dict(learning_rates or {})
        if teacher is not None:
            self.processor.require_pointer("taught by a teacher")
        self.teacher = None if teacher is None else Teacher(teacher, teacher_weight)
        self.source_batches, self.average_checkpoints = source_batches, average_checkpoints
        self.last_results: list = []
        self.calibration_examples: list[Example] = []
        self.last_metrics: dict[str, float] = {}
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
        if self.source_batches < 0:
            raise ValueError(f"source_batches must be at least 0, not {self.source_batches}.")
        self.abstains |= has_unanswerable(target)
        if not self.source_batches:
            return target
        self._target_windows = len(TrainingFeatures(target, self.processor))
        batch = args.train_batch_size * args.world_size
        rounds = args.num_train_epochs * (self._target_windows + batch)
        if args.max_steps > 0:
            rounds = args.max_steps * args.gradient_accumulation_steps * batch / (self.source_batches + 1)
        rows = np.random.default_rng(args.seed).permutation(len(source))[: math.ceil(rounds * self.source_batches)]
        return concatenate_datasets([source.select(np.sort(rows), keep_in_memory=True), target])

    def train(self, *args: Any, **kwargs: Any) -> TrainOutput:
        if self.train_dataset is None:
            raise ValueError("Training needs a train_dataset.")
        if self.average_checkpoints and (
            self.is_fsdp_enabled or self.is_deepspeed_enabled or is_peft_model(self.model)
        ):
            raise ValueError("average_checkpoints needs whole weights: turn it off for LoRA, FSDP and DeepSpeed.")
        if self.teacher:
            self.teacher.label(self.train_dataset, self.processor, self.args.device, self._once_each)
        Calibration(self.abstains).save_to(self.model.config)
        with training_kernels(self.model):
            output = super().train(*args, **kwargs)
        if self.average_checkpoints:
            self.accelerator.wait_for_everyone()
            average_weights(self.model, whole_checkpoints(Path(self.args.output_dir), self.state.global_step))
        self.last_metrics = {}  # They were an earlier step's.
        if self.calibration_examples:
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
        total = 0.0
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

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval", **settings: Any
    ) -> dict[str, float]:
        """The corpus's own metric on the answers that the pipeline would give."""
        data = self.eval_dataset if eval_dataset is None else eval_dataset
        if data is None:
            raise ValueError("Evaluation needs an eval_dataset.")
        if isinstance(data, dict):
            parts = [
                self.evaluate(part, None, f"{metric_key_prefix}_{name}", **settings) for name, part in data.items()
            ]
            return {name: value for part in parts for name, value in part.items()}
        self.last_results, _, metrics = self.predict(data, None, metric_key_prefix, **settings)
        if (self.args.metric_for_best_model or "").endswith("loss"):
            metrics[f"{metric_key_prefix}_loss"] = self._mean_loss(data)
        self.last_metrics = {name.removeprefix(f"{metric_key_prefix}_"): value for name, value in metrics.items()}
        self.log(dict(metrics))
        self.control: Any = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def predict(
        self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test", **settings: Any
    ) -> PredictionOutput:
        """The results of the model's first task, in order, and if the examples have answers, each task's metrics."""
        started, examples = time.time(), examples_of(as_corpus(test_dataset))
        first, *others = self.processor.tasks
        results, report = self._perform(first, examples, settings)
        for task in others if report else ():
            report |= self._perform(task, examples, settings)[1]
        if self.compute_metrics:
            report |= self.compute_metrics(PredictionOutput(results, examples, None))
        metrics = {
            f"{metric_key_prefix}_{name}": value for name, value in report.items() if isinstance(value, int | float)
        }
        return PredictionOutput(results, None, metrics | speed_metrics(metric_key_prefix, started, len(examples)))

    def _perform(self, task: str, examples: list[Example], settings: dict[str, Any]) -> tuple[list, dict[str, Any]]:
        is_labelled = all(example.get("answers") is not None for example in examples)
        if task == "questions":
            examples = examples_for(task, examples) if is_labelled else examples
            written = self._once_each(examples, lambda own: self.processor.write(self.model, own, **settings))
            report = score_questions(examples, first_questions(written)) if is_labelled else {}
            return written, {f"question_{name}": value for name, value in report.items()}
        examples, calibration = examples_for(task, examples), Calibration.of(self.model.config)
        pairs = zip(examples, self._read(examples, **settings), strict=True)
        results = [results_of(example, reading, calibration, details=True)[0] for example, reading in pairs]
        return results, score(examples, results) if is_labelled else {}

    def _read(self, examples: Sequence[Example], **settings: Any) -> list[Reading]:
        def read(own: Sequence[Example]) -> list[Reading]:
            pairs = self.processor.configured(**settings).read(self.model, own)
            return [reading._replace(candidates=reading.candidates[:1]) for _, reading in pairs]

        return self._once_each(examples, read)

    def _once_each(self, examples: Sequence[Example], work: Callable[[Sequence[Example]], list]) -> list:
        """What `work` makes of each example, on one of the processes."""
        # A sharded model needs every process in every forward pass.
        is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        count, rank = (1, 0) if is_sharded else (self.accelerator.num_processes, self.accelerator.process_index)
        own = examples[len(examples) * rank // count : len(examples) * (rank + 1) // count]
        with self.accelerator.autocast(), training_kernels(self.model):
            outputs = work(own)
        return gather_object(outputs) if count > 1 else outputs

    @torch.no_grad()
    def _mean_loss(self, data: Any) -> float:
        features = TrainingFeatures(as_corpus(data), self.processor, self.args.seed)
        loader = torch.utils.data.DataLoader(features, self.args.eval_batch_size, collate_fn=self.data_collator)
        self.model.eval()
        with self.accelerator.autocast():
            losses = [
                self.compute_loss(self.model, self._prepare_inputs(batch)) * len(batch["input_ids"]) for batch in loader
            ]
        return float(sum(losses)) / len(features)

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        self._evaluate_for_card()  # Here all processes still take part.
        return super().push_to_hub(*args, **kwargs)

    def _evaluate_for_card(self) -> None:
        if self.eval_dataset is not None and not self.last_metrics:
            self.evaluate()

    def create_model_card(self, model_name: str | None = None, **metadata: Any) -> None:
        if self.args.world_size == 1:
            self._evaluate_for_card()
        if self.is_world_process_zero():
            name = self.hub_model_id or self.args.hub_model_id or model_name or Path(self.args.output_dir).name
            model_card(name, self.model, self.processor, self.last_metrics, self.args, **metadata).save(
                Path(self.args.output_dir, "README.md")
            )


def parameters_named(model: torch.nn.Module, part: str) -> list[torch.nn.Parameter]:
    found = [weight for name, weight in model.named_parameters(remove_duplicate=False) if part in name]
    if not found:
        raise ValueError(f"No parameter of the model has {part!r} in its name.")
    return found


class _EpochSeeds(TrainerCallback):
    def on_epoch_begin(self, args: Any, state: Any, control: Any, train_dataloader: Any = None, **kwargs: Any) -> None:
        train_dataloader.dataset.epoch = int(state.epoch or 0)
