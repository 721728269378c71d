"""Generated answers: their probabilities, and their text as the passage spells it."""

import re
from itertools import takewhile
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .labels import Span, kind_of
from .text import PIECE
from .windows import Window

# Stands for the unknown token. It is a letter, so that it stays inside a word, and one that no text uses.
UNKNOWN = "\ua66e"
_STRAY_SPACE = re.compile(
    r" (?=[.,!?;:%)](?: |$))|(?<=[($]) | (?=' ?(?:s|t|d|m|re|ve|ll)\b)|(?<= ') (?=(?:s|t|d|m|re|ve|ll)\b)"
)


def generate_answers(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, num_beams: int, **inputs: Any
) -> list[list[tuple[str, float]]]:
    """For each row of `inputs`, the text and probability of each beam, best first."""
    # A checkpoint's own settings for summaries, such as a minimum length, must not shape an answer.
    search: dict[str, Any] = {
        "do_sample": False,
        "min_length": None,
        "min_new_tokens": 1,
        "no_repeat_ngram_size": 0,
        "use_cache": True,
    }
    if num_beams > 1:
        search |= {"length_penalty": 0.0, "num_return_sequences": num_beams, "output_scores": True}
    output = model.generate(
        **inputs, **search, num_beams=num_beams, output_logits=num_beams == 1, return_dict_in_generate=True
    )
    prompt_length = 1 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
    tokens = output.sequences[:, prompt_length:]
    if num_beams > 1:
        log_probabilities = output.sequences_scores
    else:
        steps = [logits.log_softmax(-1).gather(1, tokens[:, step, None]) for step, logits in enumerate(output.logits)]
        ends = torch.isin(tokens, torch.tensor(model.generation_config.eos_token_id, device=tokens.device)).long()
        log_probabilities = torch.cat(steps, 1).masked_fill(ends.cumsum(1) > ends, 0).sum(1)
    silent = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    texts = [tokenizer.decode([token for token in row if token not in silent]) for row in tokens.tolist()]
    texts = [text.replace(tokenizer.unk_token or UNKNOWN, UNKNOWN).strip() for text in texts]
    beams = list(zip(texts, log_probabilities.exp().tolist(), strict=True))
    return [beams[first : first + num_beams] for first in range(0, len(beams), num_beams)]


def interpret(
    generated: str, window: Window, tokenizer: PreTrainedTokenizerBase, near: int = 0
) -> tuple[str, str, Span | None]:
    """A generated text's answer and kind, and its place if the whole of it is copied from the window."""
    kind = kind_of(generated)
    if kind != "generated":
        return ("" if kind == "none" else kind), kind, None
    answer, place = respell(generated, window.document.text, window.characters, tokenizer, near)
    return answer, (kind if answer else "none"), place


def respell(
    generated: str, context: str, within: Span, tokenizer: PreTrainedTokenizerBase, near: int = 0
) -> tuple[str, Span | None]:
    """`generated` with each copied run in the passage's own characters, and its place if it is one run.

    Runs are matched without spacing and whatever else the tokenizer loses, such as case and accents. Of equal runs,
    one spelt as it was generated wins, then the one nearest to the character `near`.
    """
    generated = _STRAY_SPACE.sub("", generated)
    written, source = list(PIECE.finditer(generated)), list(PIECE.finditer(context, *within))
    normalize = getattr(tokenizer.backend_tokenizer.normalizer, "normalize_str", str)
    patterns = [re.compile(re.escape(normalize(piece[0])).replace(UNKNOWN, r"[^\x00-\x7f]+")) for piece in written]
    keys = [normalize(piece[0]) for piece in source]

    def run_length(index: int, origin: int) -> int:
        return len(
            [*takewhile(bool, map(re.Pattern.fullmatch, patterns[index:], keys[origin : origin + len(patterns)]))]
        )

    parts, place, index = [], None, 0
    while index < len(written):
        parts.append(generated[written[index - 1].end() : written[index].start()] if index else "")
        runs = [
            (run_length(index, origin), piece[0] == written[index][0], -abs(piece.start() - near), origin)
            for origin, piece in enumerate(source)
            if patterns[index].fullmatch(keys[origin])
        ]
        length, *_, origin = max(runs, default=(0, False, 0, 0))
        if length:
            start, end = source[origin].start(), source[origin + length - 1].end()
            parts.append(context[start:end])
            place = (start, end) if length == len(written) else None
        else:
            parts.append(written[index][0].replace(UNKNOWN, ""))
        index += max(length, 1)
    return "".join(parts).strip(), place
