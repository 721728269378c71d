"""Generated texts: their probabilities, and their words as the passage spells them."""

import math
import re
from itertools import takewhile
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .labels import Span, best_sentence, kind_of
from .readings import Candidate, WindowReading
from .text import PIECE
from .windows import Window

# Stands for the unknown token. It is a letter, so that it stays inside a word, and one that no text uses.
UNKNOWN = "\ua66e"
_STRAY_SPACE = re.compile(
    r" (?=[.,!?;:%)](?: |$))|(?<=[($]) | (?=' ?(?:s|t|d|m|re|ve|ll)\b)|(?<= ') (?=(?:s|t|d|m|re|ve|ll)\b)"
)


def generate_texts(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, num_beams: int, per_token: bool = False, **inputs: Any
) -> list[list[tuple[str, float]]]:
    """For each row of `inputs`, the text and probability of each beam, best first.

    `per_token` takes the geometric mean over tokens, which does not favour short texts.
    """
    # A checkpoint's own settings for summaries, such as a minimum length, must not shape an answer.
    search: dict[str, Any] = {
        "do_sample": False,
        "min_length": None,
        "min_new_tokens": 1,
        "no_repeat_ngram_size": 0,
        "use_cache": True,
    }
    if num_beams > 1:
        search |= {"length_penalty": float(per_token), "num_return_sequences": num_beams, "output_scores": True}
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
        written = ends.cumsum(1) == ends
        log_probabilities = torch.cat(steps, 1).masked_fill(~written, 0).sum(1) / written.sum(1) ** per_token
    silent = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    texts = [tokenizer.decode([token for token in row if token not in silent]) for row in tokens.tolist()]
    texts = [text.replace(tokenizer.unk_token or UNKNOWN, UNKNOWN).strip() for text in texts]
    beams = list(zip(texts, log_probabilities.exp().tolist(), strict=True))
    return [beams[first : first + num_beams] for first in range(0, len(beams), num_beams)]


def generated_reading(
    window: Window, question: str, beams: list[tuple[str, float]], tokenizer: PreTrainedTokenizerBase
) -> WindowReading:
    """A window's answers from texts and their probabilities. Its weight is the odds of the best."""
    candidates, no_answer = [], 0.0
    for text, probability in beams:
        sentence = best_sentence(window.document.text, f"{question} {text}", window.characters)
        answer, kind, place = interpret(text, window, tokenizer, near=sum(sentence) // 2)
        if kind == "none":
            no_answer += probability
        else:
            candidates.append(Candidate(probability, answer, *(place or sentence), kind))
    best = min(max((candidate.probability for candidate in candidates), default=0.0), 0.999)
    return WindowReading(candidates, no_answer, math.log((best + 1e-30) / (1 - best)))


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
