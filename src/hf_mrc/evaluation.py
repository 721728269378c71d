"""The half of the trainer that scores a reader, and tells of it in the model card."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from transformers.trainer_utils import PredictionOutput, speed_metrics

from .checkpoints import CheckpointingTrainer
from .cpu_kernels import training_kernels
from .features import TrainingFeatures, as_corpus, examples_of
from .metrics import score, score_questions
from .model_card import model_card
from .modeling.examples import Example
from .modeling.processing_reader import ReaderProcessor
from .modeling.readings import Calibration, Reading, results_of
from .outputs import write_text
from .tasks import examples_for, first_questions


class EvaluatingTrainer(CheckpointingTrainer):
    processor: ReaderProcessor
    last_metrics: dict[str, float]
    last_results: list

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
            card = model_card(name, self.model, self.processor, self.last_metrics, self.args, **metadata)
            write_text(Path(self.args.output_dir, "README.md"), str(card))
