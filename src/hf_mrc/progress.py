"""A training run's progress, on standard error. The stock displays print to standard output."""

import sys
from typing import Any

from tqdm.auto import tqdm
from transformers import ProgressCallback


class Progress(ProgressCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            disable = True if args.disable_tqdm else None  # None hides it where no terminal shows it.
            self.training_bar = tqdm(total=state.max_steps, desc="Training", dynamic_ncols=True, disable=disable)
        self.current_step = 0

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            values = (
                f"{name} {value:.4g}" for name, value in logs.items() if "flos" not in name and "_per_" not in name
            )
            tqdm.write(f"step {state.global_step}/{state.max_steps}: {', '.join(values)}", file=sys.stderr)
