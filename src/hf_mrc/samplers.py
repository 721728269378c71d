"""The order of training. It depends on the seed and the epoch alone, so a resumed run repeats it."""

from collections.abc import Iterator

import numpy as np
import torch

from .features import TrainingFeatures

_GROUPS_SORTED_TOGETHER = 50


class LengthGroups(torch.utils.data.Sampler[int]):
    """Groups of windows of similar length. The stock sampler runs from long to short, on the global generator."""

    def __init__(self, features: TrainingFeatures, group_size: int) -> None:
        self.features, self.group_size = features, group_size
        self.lengths = np.array([feature["length"] for feature in features.features])

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        return iter(self.order(np.random.default_rng((self.features.seed, self.features.epoch))).tolist())

    def order(self, chance: np.random.Generator) -> np.ndarray:
        grouped, remainder = np.split(chance.permutation(len(self)), [len(self) - len(self) % self.group_size])
        return np.append(self.groups(grouped, chance), remainder)

    def groups(self, indices: np.ndarray, chance: np.random.Generator) -> np.ndarray:
        pools = np.arange(len(indices)) // (self.group_size * _GROUPS_SORTED_TOGETHER)
        return chance.permutation(indices[np.lexsort((self.lengths[indices], pools))].reshape(-1, self.group_size))


class Interleaved(LengthGroups):
    """One pass over the last windows, the target's, with `source_groups` groups of the others before each group."""

    def __init__(self, features: TrainingFeatures, group_size: int, target_windows: int, source_groups: int) -> None:
        super().__init__(features, group_size)
        self.source, self.target = np.split(np.arange(len(features)), [len(features) - target_windows])
        self.rounds, self.source_groups = -(-target_windows // group_size), source_groups

    def __len__(self) -> int:
        return self.rounds * (self.source_groups + 1) * self.group_size

    def order(self, chance: np.random.Generator) -> np.ndarray:
        def drawn(indices: np.ndarray, groups: int) -> np.ndarray:
            repeated = np.resize(chance.permutation(indices), self.rounds * groups * self.group_size)
            return self.groups(repeated, chance).reshape(self.rounds, -1)

        return np.hstack([drawn(self.source, self.source_groups), drawn(self.target, 1)]).ravel()
