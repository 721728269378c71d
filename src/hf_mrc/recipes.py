"""Recipes: flat settings from YAML and flags, each checked against the one class that defines it."""

import difflib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from importlib.resources import files
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import yaml

SHIPPED = Path(str(files("hf_mrc.trainer_configs")))
_MOST_BYTES, _DEEPEST, _MOST_ALIASES = 1_000_000, 20, 12


@dataclass
class Recipe:
    """What to train, and on what. A recipe also takes the trainer's, the model's and the processor's settings."""

    model: str | None = None
    """The checkpoint to start from. The word-level families need none."""
    family: str | None = None
    """What to train it as. By default, what it already is."""
    dataset: str | None = None
    """A corpus's name or Hub id. Its validation split serves for evaluation."""
    train_file: list[str] = field(default_factory=list)
    """Files or folders to train on, in place of `dataset`."""
    eval_file: list[str] = field(default_factory=list)
    target_file: list[str] = field(default_factory=list)
    """Examples of the domain to adapt to. An epoch is then one pass over these."""
    source_batches: int = 4
    """Batches of the training data before each batch of `target_file`."""
    corpus: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    held_out_share: float = 0.05
    """The share of the training data to hold out for calibration, and again for evaluation if nothing else serves."""
    unanswerable_share: float | None = None
    """The share of questions expected to have no answer in use. Calibration assumes it, if not the training data's."""
    train_share: float = 1.0
    """Train on this share of the passages, drawn by `seed`: for readers that will vote."""
    learning_rates: dict[str, float] = field(default_factory=dict)
    """Rates for the parameters whose names contain a key."""
    frozen: list[str] = field(default_factory=list)
    """Parameters whose names contain one of these are not trained."""
    dropout: float | None = None
    """Replaces every dropout rate, for this run only."""
    teacher: str | None = None
    """A reader whose distributions over spans a span reader also learns."""
    teacher_weight: float = 0.9
    """The teacher's share of the loss; the labels have the rest."""
    average_checkpoints: bool = False
    """Whether the final weights are the mean of the checkpoints that the run kept."""
    start_share: float = 0.0
    """The share of the starting weights in the final ones."""
    lora_rank: int = 0
    """Above zero, train LoRA adapters and the heads, and merge them at the end."""
    lora_alpha: int | None = None
    """By default twice the rank."""
    overwrite: bool = False
    """Whether this run may replace an earlier one in `output_dir`."""

    def __post_init__(self) -> None:
        if not 0 < self.train_share <= 1:
            raise ValueError(f"train_share must be above 0 and at most 1, not {self.train_share}.")
        check_shares(self.teacher_weight, self.start_share, self.source_batches)


def check_shares(teacher_weight: float, start_share: float, source_batches: int) -> None:
    if not (0 <= teacher_weight <= 1 and 0 <= start_share < 1 and source_batches >= 0):
        raise ValueError(
            "teacher_weight must be from 0 to 1, start_share from 0 to below 1, and source_batches at least 0."
        )


def recipe_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def read_recipe(name: str) -> dict[str, Any]:
    """A shipped recipe or a YAML file, over the recipe that it `extends`. Its file paths are relative to itself."""
    return _read(_find(name, Path()), ())


def _find(name: str, folder: Path) -> Path:
    if name in recipe_names():
        return SHIPPED / f"{name}.yaml"
    if not (folder / name).is_file():
        raise FileNotFoundError(f"{name} is neither a file nor a shipped recipe ({', '.join(recipe_names())}).")
    return (folder / name).resolve()


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path in children:
        raise ValueError(f"{path} extends itself.")
    try:
        with path.open("rb") as file:
            settings = _load_yaml(file.read(_MOST_BYTES + 1))
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(settings, dict):
        raise ValueError(f"{path} must hold settings, as lines of `name: value`.")
    for key in settings.keys() & {"train_file", "eval_file", "target_file"}:
        settings[key] = [str(path.parent / Path(each).expanduser()) for each in convert(key, settings[key], list[str])]
    parent = settings.pop("extends", None)
    return merge(_read(_find(str(parent), path.parent), (*children, path)), settings) if parent else settings


def _load_yaml(text: str | bytes) -> Any:
    depth = aliases = 0
    for event in yaml.parse(text) if len(text) <= _MOST_BYTES else ():
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)  # A few of them can stand for billions of values.
        if depth > _DEEPEST or aliases > _MOST_ALIASES:
            break
    if len(text) > _MOST_BYTES or depth or aliases > _MOST_ALIASES:
        raise yaml.YAMLError(f"the limits are {_MOST_BYTES:,} bytes, {_DEEPEST} levels and {_MOST_ALIASES} aliases")
    return yaml.safe_load(text)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` over `base`. New training data replaces the base's evaluation data too."""
    replaced = ["dataset", "train_file", "eval_file"] if changes.keys() & {"dataset", "train_file"} else []
    if "num_train_epochs" in changes:
        replaced.append("max_steps")  # It would silently win.
    return {name: value for name, value in base.items() if name not in replaced} | dict(changes)


def parse_flags(words: Sequence[str]) -> dict[str, Any]:
    """`--name value…` pairs. A flag with no value is true."""
    flags: dict[str, list[str]] = {}
    values = None
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            values = flags.setdefault(name.replace("-", "_"), [])
            values += [value] if equals else []
        elif values is None:
            raise ValueError(f"Unexpected argument {word!r}. Settings are given as --name value.")
        else:
            values.append(word)
    return {name: (values[0] if len(values) == 1 else values or True) for name, values in flags.items()}


def setting_types(definition: Any) -> dict[str, Any]:
    """The settings that a dataclass defines by its fields, or a function by its optional parameters."""
    hints = get_type_hints(definition)
    if is_dataclass(definition):
        return {each.name: hints[each.name] for each in fields(definition) if each.init and each.name != "tokenizer"}
    parameters = inspect.signature(definition).parameters.values()
    return {each.name: hints[each.name] for each in parameters if each.default is not each.empty}


def divide(settings: Mapping[str, Any], *groups: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each group's settings, converted to their types. A setting that no group defines is an error."""
    divided: list[dict[str, Any]] = [{} for _ in groups]
    for name, value in settings.items():
        owner = next((index for index, group in enumerate(groups) if name in group), None)
        if owner is None:
            close = difflib.get_close_matches(str(name), [known for group in groups for known in group], n=1)
            raise ValueError(f"There is no setting {name!r} here." + (f" Did you mean {close[0]!r}?" if close else ""))
        divided[owner][name] = convert(name, value, groups[owner][name])
    return divided


def convert(name: str, value: Any, kind: Any) -> Any:
    try:
        return _convert(value, kind)
    except (TypeError, ValueError, yaml.YAMLError):
        wanted = kind.__name__ if inspect.isclass(kind) else str(kind).replace("typing.Literal", "one of ")
        raise ValueError(f"The setting {name} takes {wanted}, not {value!r:.200}.") from None


def _convert(value: Any, kind: Any) -> Any:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if kind == str | None and value == "none":
        return None
    if origin in (Union, UnionType):
        # Any flag is a valid string, so that is tried last.
        for part in sorted(parts, key=lambda part: (part is str) * 2 + (get_origin(part) is list)):
            if get_origin(part) is list and str in parts and isinstance(value, str):
                continue
            try:
                return _convert(value, part)
            except (TypeError, ValueError, yaml.YAMLError):
                continue
    elif origin is NoneType and value in (None, "null"):
        return None
    elif origin is bool and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    elif origin in (int, float):
        return origin(str(value))
    elif origin is list:
        return [_convert(each, parts[0] if parts else Any) for each in (value if isinstance(value, list) else [value])]
    elif origin is dict:
        return {key: _convert(each, parts[1] if parts else Any) for key, each in _mapping(value).items()}
    elif inspect.isclass(origin) and issubclass(origin, Enum):
        return origin("no" if value is False else value)  # YAML reads `no` as false.
    elif origin is str and isinstance(value, str | int | float | Path) and not isinstance(value, bool):
        return str(value)
    elif origin is Any or (origin is Literal and value in parts):
        return value
    raise ValueError(value)


def _mapping(value: Any) -> dict:
    """A mapping as it is, or from flags: `a=1 b=2`, or `{"a": 1}`."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = _load_yaml(value)
    if isinstance(value, dict):
        return value
    return dict(str(pair).split("=", 1) for pair in (value if isinstance(value, list) else [value]))
