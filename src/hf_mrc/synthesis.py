"""From unlabelled documents to a file of pairs, in parts that survive a kill and that processes share."""

import json
import os
import random
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from tqdm.auto import tqdm

from .corpora import check_suffix, convert
from .documents import Documents, read_documents, split_document
from .modeling.examples import Example
from .modeling.processing_reader import DEFAULT_READER, DEFAULT_WRITER
from .outputs import write_text
from .pairs import PairMaker, Passage, wording
from .pipelines import ANSWERING, WRITING, load_pipeline
from .recipes import divide, setting_types

# A part holds about this many questions: enough to fill batches, and little to lose.
_PART_QUESTIONS, _CHARACTERS_PER_QUESTION = 96, 80


@dataclass
class Synthesis:
    """How pairs are made."""

    generator: str = DEFAULT_WRITER
    reader: str | None = DEFAULT_READER
    """Answers each question back. With none, no pair is checked."""
    min_f1: float = 0.5
    """How well the reader's answer must match the proposed one, from 0 to 1."""
    unanswerable: float = 0.0
    """The share of pairs that should have no answer, before the reader checks them."""
    max_questions: int | None = None
    """The most to write, spread evenly over the text. By default, up to two for each sentence."""
    passage_characters: int = 2400
    """A longer document is cut between sentences."""
    seed: int = 0
    precision: str = "auto"
    text_column: str | None = None
    """In a table or JSON, if it has none of the usual names."""
    split: str | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.min_f1 <= 1 and 0 <= self.unanswerable <= 0.5):
            raise ValueError("min_f1 must lie between 0 and 1, and unanswerable between 0 and 0.5.")
        if self.passage_characters < 1 or (self.max_questions is not None and self.max_questions < 1):
            raise ValueError("max_questions and passage_characters must be at least 1.")
        if self.unanswerable and not self.reader:
            raise ValueError("Unanswerable questions need a reader to check them.")


def synthesize(documents: Documents, output: str | Path, overwrite: bool = False, **settings: Any) -> dict[str, Any]:
    """Write model-labelled pairs about `documents` to a `.jsonl` or `.parquet` file, and report what was dropped.

    Called again after a kill, it carries on. `settings` are the fields of `Synthesis`.
    """
    synthesis = Synthesis(**divide(settings, setting_types(Synthesis))[0])
    output = Path(output)
    parts = output.with_name(f".{output.name}.parts")
    check_suffix(output)
    if output.exists() and not overwrite and not (parts / "merging").exists():
        raise FileExistsError(f"{output} exists. Choose another --output, or replace it with --overwrite.")
    report = write_pairs(synthesis, documents, output, parts, overwrite)
    if _processes().is_main_process:
        shutil.rmtree(parts, ignore_errors=True)
    return report


def write_pairs(
    synthesis: Synthesis,
    documents: Documents,
    output: Path,
    parts: Path,
    overwrite: bool,
    own_output: Path | None = None,
) -> dict[str, Any]:
    """`synthesize`, leaving the finished parts in the folder `parts`. What lies in `own_output` is no document."""

    def texts() -> Iterator[str]:
        columns = {"context": synthesis.text_column} if synthesis.text_column else {}
        read = read_documents(documents, synthesis.split, own_output or output, columns=columns)
        return (passage for text in read for passage in split_document(text, synthesis.passage_characters))

    # A first pass finds any unreadable file before the long work.
    digest, characters = blake2b(), 0
    for text in texts():
        digest.update(text.encode() + b"\0")
        characters += len(text)
    if not characters:
        raise ValueError("The documents hold no text.")
    processes = _processes()
    plan = asdict(synthesis) | {"documents": digest.hexdigest()}
    if processes.is_main_process:
        _claim(parts, plan, overwrite)
    processes.wait_for_everyone()

    maker, paths = None, []
    with tqdm(
        desc="Synthesising", total=characters, unit="char", unit_scale=True, disable=processes.process_index
    ) as bar:
        for number, (passages, reached) in enumerate(_parts(texts(), characters, synthesis.max_questions)):
            paths.append(path := parts / f"{number}.json")
            if number % processes.num_processes == processes.process_index and not path.exists():
                maker = maker or _maker(synthesis, processes.device)
                pairs, dropped = maker.make(passages, random.Random(f"{synthesis.seed} {number}"))
                write_text(path, json.dumps({"pairs": pairs, "dropped": dropped}))
            bar.update(reached - bar.n)
    processes.wait_for_everyone()
    if processes.is_main_process:
        write_text(parts / "report.json", json.dumps(_merge(paths, output, synthesis.generator)))
    processes.wait_for_everyone()
    report = json.loads((parts / "report.json").read_bytes())
    processes.wait_for_everyone()
    return report


def _processes() -> PartialState:
    has_accelerator = torch.accelerator.is_available() and os.environ.get("ACCELERATE_USE_CPU", "").lower() != "true"
    return PartialState(cpu=not has_accelerator)


def _claim(parts: Path, plan: dict[str, Any], overwrite: bool) -> None:
    """Make sure that any parts in the folder come from the same documents and settings."""
    earlier = json.loads((parts / "plan.json").read_bytes()) if any(parts.glob("[0-9]*.json")) else plan
    changed = [name for name, value in plan.items() if earlier.get(name) != value]
    if changed and not overwrite:
        raise FileExistsError(
            f"{parts} holds pairs from an earlier run, with other {' and '.join(changed)}. "
            "Repeat that command to finish it, or start again with --overwrite."
        )
    if overwrite and (changed or (parts / "report.json").exists()):
        shutil.rmtree(parts)
    write_text(parts / "plan.json", json.dumps(plan))


def _maker(synthesis: Synthesis, device: torch.device) -> PairMaker:
    precision = synthesis.precision
    reader = (
        load_pipeline(ANSWERING, synthesis.reader, device=device, precision=precision) if synthesis.reader else None
    )
    writer = load_pipeline(WRITING, synthesis.generator, device=device, precision=precision.replace("int8", "auto"))
    return PairMaker(writer, reader, synthesis.min_f1, synthesis.unanswerable)


def _parts(texts: Iterable[str], characters: int, budget: int | None) -> Iterator[tuple[list[Passage], int]]:
    """Groups of passages, each with the characters read so far. A budget is shared out by length."""
    part, size, reached = list[Passage](), 0, 0
    for number, text in enumerate(texts):
        before, reached = reached, reached + len(text)
        share = None if budget is None else reached * budget // characters - before * budget // characters
        if share != 0:
            part.append(Passage(f"synthetic-{number}", text, share))
            size += min(share or len(text), len(text) // _CHARACTERS_PER_QUESTION + 1)
        if size >= _PART_QUESTIONS or (part and reached == characters):
            yield part, reached
            part, size = [], 0


def _merge(paths: list[Path], output: Path, generator: str) -> dict[str, Any]:
    dropped: Counter[str] = Counter()
    seen: set[bytes] = set()
    unanswerable = 0

    def pairs() -> Iterator[Example]:
        nonlocal unanswerable
        for path in paths:
            part = json.loads(path.read_bytes())
            dropped.update(part["dropped"])
            for pair in part["pairs"]:
                texts = [pair["question"], *(answer["text"] for answer in pair["answers"])]
                if (key := blake2b("\0".join(map(wording, texts)).encode(), digest_size=16).digest()) in seen:
                    dropped["duplicate"] += 1
                else:
                    seen.add(key)
                    unanswerable += not pair["answers"]
                    yield pair
        if not seen:
            shutil.rmtree(paths[0].parent)  # There is nothing to carry on from.
            reasons = (
                ", ".join(f"{reason}: {count}" for reason, count in (+dropped).items()) or "no answer was proposed"
            )
            raise ValueError(f"No pair was kept ({reasons}). Try more text, another generator or a lower min_f1.")

    (paths[0].parent / "merging").touch()  # If the output exists beside this, it may be this run's own.
    kept = convert(pairs(), output, marks={"labels": "model-labelled", "generator": generator})
    return {"kept": kept, "unanswerable": unanswerable, "dropped": dict((+dropped).most_common())}
