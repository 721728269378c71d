"""Contextual word vectors from a Hub encoder that is not trained. It takes the place of ELMo."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoModel, PreTrainedConfig

from .windows import Window, batches_by_length, pad

_NO_WORD, _NO_PIECE = -1, -2
_PIECES_AT_ONCE = 512
_BATCH_PIECES = 4096
# Training meets every text again in each epoch. In use, a passage comes again only with its next questions.
_TRAINING_BYTES, _USE_BYTES = 8 * 2**30, 2**27
_CACHE_LOCK = threading.Lock()


@lru_cache(4)
def _parsed(description: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(description)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return tokenizer


def piece_batch(description: str, windows: Sequence[Window]) -> torch.Tensor:
    """[rows, pieces, 2]: the pieces that the tokenizer so described makes of each window, and each one's word."""
    places = [(each.document.starts[each.tokens], each.document.ends[each.tokens]) for each in windows]
    texts = [
        window.document.text[starts[0] : ends[-1]] if len(starts) else ""
        for window, (starts, ends) in zip(windows, places, strict=True)
    ]
    rows = []
    for encoding, (starts, _) in zip(_parsed(description).encode_batch(texts), places, strict=True):
        words = np.searchsorted(starts - starts[:1], [end for _, end in encoding.offsets]) - 1
        rows.append(np.stack([encoding.ids, np.where(encoding.special_tokens_mask, _NO_WORD, words)], 1))
    return pad(rows, _NO_PIECE)


class FrozenEncoder(nn.Module):
    """A word's vector is the mean over its pieces and the encoder's layers. Each text's are kept for its next turn."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.encoder = AutoModel.from_config(config).requires_grad_(False).eval()
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        self._cache: OrderedDict[Any, torch.Tensor] = OrderedDict()
        self._cached_bytes = 0

    def train(self, mode: bool = True) -> Self:
        super().train(mode).encoder.eval()
        return self

    @torch.no_grad()
    def forward(self, pieces: torch.Tensor, width: int) -> torch.Tensor:
        """[rows, `width` words, features], from what `piece_batch` gives."""
        device = pieces.device
        dtype = torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else self.encoder.dtype
        rows = [row[row[:, 1] != _NO_PIECE] for row in pieces.cpu()]
        keys = [(dtype, row.int().numpy().tobytes()) for row in rows]
        with _CACHE_LOCK:
            limit = max(self._cached_bytes, _TRAINING_BYTES if self.training else _USE_BYTES)
            new = {key: row for key, row in zip(keys, rows, strict=True) if key not in self._cache}
            for key, vectors in zip(new, self._encode([*new.values()], device), strict=True):
                self._cache[key] = vectors.to("cpu", dtype)
                self._cached_bytes += self._cache[key].nbytes
            batch = torch.zeros(len(rows), width, self.encoder.config.hidden_size, dtype=dtype)
            for row, key in zip(batch, keys, strict=True):
                row[: len(self._cache[key])] = self._cache[key]
                self._cache.move_to_end(key)
            while self._cached_bytes > limit:
                self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes
        return batch.to(device)

    def _encode(self, rows: list[torch.Tensor], device: torch.device) -> list[torch.Tensor]:
        limit = min(_PIECES_AT_ONCE, getattr(self.encoder.config, "max_position_embeddings", _PIECES_AT_ONCE) - 2)
        parts = [(index, part) for index, row in enumerate(rows) for part in _parts(row, limit)]
        size = self.encoder.config.hidden_size
        # Row 0 takes the special tokens.
        sums = [torch.zeros(int(row[:, 1].max()) + 2, size, device=device) for row in rows]
        for batch in batches_by_length([len(part) for _, part in parts], len(parts), _BATCH_PIECES):
            padded = pad([parts[each][1] for each in batch], _NO_PIECE).to(device)
            real = padded[..., 1] != _NO_PIECE
            ids = padded[..., 0].masked_fill(~real, self.encoder.config.pad_token_id or 0)
            layers = self.encoder(input_ids=ids, attention_mask=real.long(), output_hidden_states=True).hidden_states
            for each, states in zip(batch, torch.stack(layers[1:]).sum(0), strict=True):
                index, part = parts[each]
                sums[index].index_add_(0, part[:, 1].to(device) + 1, states[: len(part)].float())
        return [nn.functional.layer_norm(total[1:], [size]) for total in sums]


def _parts(row: torch.Tensor, limit: int) -> list[torch.Tensor]:
    """Even parts of at most `limit` pieces, each between the row's special tokens."""
    if len(row) <= limit:
        return [row]
    inner = (row[:, 1] != _NO_WORD).nonzero()
    opening, text, closing = row.tensor_split([int(inner[0]), int(inner[-1]) + 1])
    count = -(-len(text) // (limit - len(opening) - len(closing)))
    return [torch.cat([opening, part, closing]) for part in text.tensor_split(count)]
