"""The corpora that a recipe names."""

from functools import partial
from pathlib import Path

from datasets import Dataset

from .corpora import load_corpus
from .data_scripts.source import SplitError
from .features import MOST_HELD_OUT, examples_of, hold_out, labelled
from .metrics.scoring import metric_of
from .recipes import Recipe


def corpora_of(recipe: Recipe, seed: int) -> tuple[Dataset | None, Dataset | None, Dataset | None, str | None]:
    """The training, target and evaluation data, and a name for the last."""

    def load(source: str | list[str] | None, split: str) -> Dataset | None:
        read = partial(load_corpus, source, corpus=recipe.corpus, columns=recipe.columns)
        try:
            return labelled(read(split if isinstance(source, str) else None)) if source else None
        except SplitError:  # Files are read whole, unless they hold several splits.
            return labelled(read(split))

    train_data = load(recipe.train_file or recipe.dataset, "train")
    if recipe.eval_file:
        eval_data, name = load(recipe.eval_file, "validation"), ", ".join(Path(each).name for each in recipe.eval_file)
    elif not recipe.train_file:
        eval_data, name = load(recipe.dataset, "validation"), f"the validation split of {recipe.dataset}"
    else:
        train_data, held_out = hold_out(train_data, recipe.held_out_share, MOST_HELD_OUT, seed)
        # Corpora with different metrics have no joint score, so the first one's serves.
        metrics = [metric_of([example]) for example in examples_of(held_out)]
        rows = [row for row, metric in enumerate(metrics) if metric is metrics[0]]
        eval_data, name = held_out.select(rows, keep_in_memory=True), "a held-out slice of the training data"
    if train_data and recipe.train_share < 1:
        train_data, _ = hold_out(train_data, 1 - recipe.train_share, len(train_data), seed + 1)
    return train_data, load(recipe.target_file, "train"), eval_data, name if eval_data else None
