"""The model card of a trained reader."""

import json
from collections.abc import Mapping
from typing import Any

from huggingface_hub import ModelCard, ModelCardData
from transformers import PreTrainedModel, TrainingArguments

from .families import family_of_model

_QUESTION, _CONTEXT = "Who repairs the nets?", "Odile repairs the nets every spring."
_WITH_PACKAGE = """With hf_mrc installed:

```python
import hf_mrc
from transformers import pipeline

ask = pipeline("question-answering", model={name})
print(ask(question="{question}", context="{context}"))
```
"""
_WITHOUT_PACKAGE = """With transformers alone, from the code in this repository:

```python
from transformers import AutoModel, AutoProcessor

model = AutoModel.from_pretrained({name}, trust_remote_code=True)
processor = AutoProcessor.from_pretrained({name}, trust_remote_code=True)
example = {{"question": "{question}", "context": "{context}"}}
print(processor.answer(model, [example])[0])
```
"""
_TRAINING_SETTINGS = ("learning_rate", "train_batch_size", "gradient_accumulation_steps", "world_size", "seed")
# The names that `Trainer.push_to_hub` takes, with the card's names for them.
_METADATA = {"language": "language", "license": "license", "finetuned_from": "base_model", "dataset_tags": "datasets"}


def model_card(
    name: str,
    model: PreTrainedModel,
    metrics: Mapping[str, float],
    args: TrainingArguments,
    tags: str | list[str] | None = None,
    **metadata: Any,
) -> ModelCard:
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag="question-answering",
        tags=["hf_mrc", *([tags] if isinstance(tags, str) else tags or [])],
        **{field: metadata[key] for key, field in _METADATA.items() if metadata.get(key)},
    )
    snippets = [_WITH_PACKAGE] if family_of_model(model).is_stock else [_WITHOUT_PACKAGE, _WITH_PACKAGE]
    sections = [f"# {name}\n", "A reader trained with hf_mrc. It answers questions about a text.\n", "## Use\n"]
    sections += [snippet.format(name=json.dumps(name), question=_QUESTION, context=_CONTEXT) for snippet in snippets]
    if scores := {key: value for key, value in metrics.items() if key != "runtime" and not key.endswith("_per_second")}:
        sections += [
            "## Results\n",
            f"On {metadata.get('dataset') or 'the evaluation data of the run'}:\n",
            _table("Metric", scores),
        ]
    length = "max_steps" if args.max_steps > 0 else "num_train_epochs"
    sections += ["## Training\n", _table("Setting", {key: getattr(args, key) for key in (length, *_TRAINING_SETTINGS)})]
    return ModelCard(f"---\n{data.to_yaml()}\n---\n\n" + "\n".join(sections))


def _table(title: str, values: Mapping[str, float]) -> str:
    rows = "".join(
        f"| {key} | {value if isinstance(value, int) else f'{value:.4g}'} |\n" for key, value in values.items()
    )
    return f"| {title} | Value |\n|---|---|\n{rows}"
