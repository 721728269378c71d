"""Loading checkpoints: the library fills missing weights with random ones, which here is an error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers import PreTrainedModel
from transformers.utils import logging


class WholeModel(PreTrainedModel):
    """A model that loads from nothing but a whole checkpoint."""

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, output_loading_info: bool = False, **options: Any) -> Any:
        model, report = super().from_pretrained(name, *args, output_loading_info=True, **options)
        if output_loading_info:  # The caller judges what is missing.
            return model, report
        refuse_missing(name, sorted(report["missing_keys"]))
        return model


def refuse_missing(name: str, missing: list[str]) -> None:
    if missing:
        raise ValueError(f"{name} is incomplete: it lacks {len(missing)} weights, such as {missing[0]}.")


@contextmanager
def quiet_loading() -> Iterator[None]:
    """Hide the library's table of missing weights, for a caller that checks them itself."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
