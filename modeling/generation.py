"""Generated answers: their probabilities, and their text as the passage spells it."""

import re
import unicodedata
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .labels import Span, kind_of
from .text import PIECE
from .windows import Window

_UNKNOWN = "\ufffd"
_STRAY_SPACE = re.compile(
    r" (?=[.,!?;:%)](?: |$))|(?<=[($]) | (?=' ?(?:s|t|d|m|re|ve|ll)\b)|(?<= ') (?=(?:s|t|d|m|re|ve|ll)\b)"
)


def generate_answers(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, num_beams: int, **inputs: Any
) -> list[list[tuple[str, float]]]:
    """For each row of `inputs`, the text and probability of each beam, best first."""
    # A checkpoint's own settings for summaries, such as a minimum length, must not shape an answer.
    search = {"do_sample": False, "min_length": 0, "min_new_tokens": 1, "no_repeat_ngram_size": 0}
    if num_beams > 1:
        search |= {"length_penalty": 0.0, "num_return_sequences": num_beams}
    output = model.generate(
        **inputs, **search, num_beams=num_beams, use_cache=True, output_logits=True, return_dict_in_generate=True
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
    texts = [text.replace(tokenizer.unk_token or _UNKNOWN, _UNKNOWN).strip() for text in texts]
    beams = list(zip(texts, log_probabilities.exp().tolist(), strict=True))
    return [beams[first : first + num_beams] for first in range(0, len(beams), num_beams)]


def interpret(generated: str, window: Window, near: int = 0) -> tuple[str, str, Span | None]:
    """A generated text's answer and kind, and its place if the whole of it is copied from the window."""
    kind = kind_of(generated)
    if kind != "generated":
        return ("" if kind == "none" else kind), kind, None
    answer, place = respell(generated, window.document.text, window.characters, near)
    return answer, (kind if answer else "none"), place


def respell(generated: str, context: str, within: Span, near: int = 0) -> tuple[str, Span | None]:
    """`generated` with each copied run in the passage's own characters, and its place if it is one run.

    Tokenizers lose case, accents and spacing, so runs are matched without those. Of equal runs, one spelt as it
    was generated wins, then the one nearest to the character `near`.
    """
    generated = _STRAY_SPACE.sub("", generated)
    written, source = list(PIECE.finditer(generated)), list(PIECE.finditer(context, *within))
    written_keys, source_keys = ([_fold(piece[0]) for piece in pieces] for pieces in (written, source))

    def run_length(index: int, origin: int) -> int:
        length = 0
        for key, source_key, piece in zip(written_keys[index:], source_keys[origin:], source[origin:], strict=False):
            if key != source_key and (key != _UNKNOWN or piece[0].isascii()):
                break
            length += 1
        return length

    parts, place, index = [], None, 0
    while index < len(written):
        parts.append(generated[written[index - 1].end() : written[index].start()] if index else "")
        runs = [
            (run_length(index, origin), piece[0] == written[index][0], -abs(piece.start() - near), origin)
            for origin, piece in enumerate(source)
            if written_keys[index] in (source_keys[origin], _UNKNOWN)
        ]
        length, *_, origin = max(runs, default=(0, 0))
        if length:
            start, end = source[origin].start(), source[origin + length - 1].end()
            parts.append(context[start:end])
            place = (start, end) if length == len(written) else None
        else:
            parts.append(written[index][0].replace(_UNKNOWN, ""))
        index += max(length, 1)
    return "".join(parts).strip(), place


def _fold(piece: str) -> str:
    return "".join(
        char for char in unicodedata.normalize("NFKD", piece.casefold()) if unicodedata.category(char) != "Mn"
    )
