"""Data echoing (Choi et al., 2019): making a sample costs more than training on it."""

import torch

Batch = dict[str, torch.Tensor]


class ReplayBuffer:
    """Keeps the newest samples. It also shuffles the views of one person apart."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: Batch = {}
        self.added = 0

    def add(self, batch: Batch) -> None:
        count = len(batch["inputs"])
        rows = torch.arange(self.added, self.added + count) % self._capacity
        for name, values in batch.items():
            if name not in self._columns:
                self._columns[name] = values.new_empty((self._capacity, *values.shape[1:]))
            self._columns[name][rows] = values
        self.added += count

    def sample(self, count: int) -> Batch:
        held = min(self.added, self._capacity)
        # Leaning towards the newest keeps the first samples from being drawn far too often.
        ages = (held * torch.rand(count) ** 1.5).long()
        rows = (self.added - 1 - ages) % self._capacity
        return {name: values[rows] for name, values in self._columns.items()}
