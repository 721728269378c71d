"""The model card of a trained reader."""

import json
from collections.abc import Mapping
from typing import Any

from huggingface_hub import ModelCard, ModelCardData
from transformers import PreTrainedModel, TrainingArguments

from .families import family_of_model
from .modeling.processing_reader import ReaderProcessor
from .pipelines import ANSWERING, WRITING

_CONTEXT = "Odile repairs the nets every spring."
_WITH_PACKAGE = """With hf_mrc installed:

```python
import hf_mrc
from transformers import pipeline

{verb} = pipeline("{task}", model={name})
print({verb}({arguments}))
```
"""
_WITHOUT_PACKAGE = """With transformers alone, from the code in this repository:

```python
from transformers import AutoModel, AutoProcessor

model = AutoModel.from_pretrained({name}, trust_remote_code=True)
processor = AutoProcessor.from_pretrained({name}, trust_remote_code=True)
example = {example}
print(processor.{verb}(model, [example])[0])
```
"""
_ABILITIES = {
    "answers": "answers questions about a text",
    "sentences": "finds the sentence that answers a question",
    "questions": "writes questions about a text",
}
_TRAINING_SETTINGS = ("learning_rate", "train_batch_size", "gradient_accumulation_steps", "world_size", "seed")
# The names that `Trainer.push_to_hub` takes, with the card's names for them.
_METADATA = {"language": "language", "license": "license", "finetuned_from": "base_model", "dataset_tags": "datasets"}


def model_card(
    name: str,
    model: PreTrainedModel,
    processor: ReaderProcessor,
    metrics: Mapping[str, float],
    args: TrainingArguments,
    tags: str | list[str] | None = None,
    **metadata: Any,
) -> ModelCard:
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag="text-generation" if processor.tasks == ("questions",) else ANSWERING,
        tags=["hf_mrc", *([tags] if isinstance(tags, str) else tags or [])],
        **{field: metadata[key] for key, field in _METADATA.items() if metadata.get(key)},
    )
    snippets = [_WITH_PACKAGE] if family_of_model(model).is_stock else [_WITHOUT_PACKAGE, _WITH_PACKAGE]
    abilities = " and ".join(_ABILITIES[task] for task in processor.tasks)
    sections = [f"# {name}\n", f"A model trained with hf_mrc. It {abilities}.\n", "## Use\n"]
    for task in processor.tasks:
        sections += [snippet.format(name=json.dumps(name), **_call(task, processor)) for snippet in snippets]
    if scores := {key: value for key, value in metrics.items() if key != "runtime" and not key.endswith("_per_second")}:
        sections += [
            "## Results\n",
            f"On {metadata.get('dataset') or 'the evaluation data of the run'}:\n",
            _table("Metric", scores),
        ]
    length = "max_steps" if args.max_steps > 0 else "num_train_epochs"
    sections += ["## Training\n", _table("Setting", {key: getattr(args, key) for key in (length, *_TRAINING_SETTINGS)})]
    return ModelCard(f"---\n{data.to_yaml()}\n---\n\n" + "\n".join(sections))


def _call(task: str, processor: ReaderProcessor) -> dict[str, str]:
    writes = task == "questions"
    example = {"context": _CONTEXT} if writes else {"question": processor.sample_question, "context": _CONTEXT}
    return {
        "task": WRITING if writes else ANSWERING,
        "verb": "write" if writes else "answer",
        "example": json.dumps(example),
        "arguments": ", ".join(f'{name}="{text}"' for name, text in example.items()),
    }


def _table(title: str, values: Mapping[str, float]) -> str:
    rows = "".join(
        f"| {key} | {value if isinstance(value, int) else f'{value:.4g}'} |\n" for key, value in values.items()
    )
    return f"| {title} | Value |\n|---|---|\n{rows}"
