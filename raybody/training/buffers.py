"""Turns a stream, in which one person's frames come together, into well-mixed batches."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from raybody.training.task import Optimisation

Batch = dict[str, torch.Tensor]

_MAX_HEAD_START = 8192


def chunk_size(plan: Optimisation, workers: int) -> int:
    """All workers draw this many a step, so that none falls behind an evenly split stream."""
    return math.ceil(plan.batch_size / workers)


def chunks_needed(plan: Optimisation, steps: int, workers: int) -> int:
    """How many chunks a worker must have received to take this many steps."""
    return _head_start(plan, workers) + math.ceil(steps / plan.reuse)


def mixed_batches(chunks: Iterable[Batch], plan: Optimisation, workers: int) -> Iterator[Batch]:
    """Ends when the stream does."""
    size, head_start = chunk_size(plan, workers), _head_start(plan, workers)
    if plan.reuse == 1:
        return _shuffled(iter(chunks), size, head_start)
    return _echoed(iter(chunks), size, head_start, plan)


def _head_start(plan: Optimisation, workers: int) -> int:
    """Chunks to collect before the first step. A short run does not wait for a full buffer."""
    most = min(plan.buffer_size, _MAX_HEAD_START) // chunk_size(plan, workers)
    return max(min(most, plan.steps // plan.reuse // 10), 1)


def _shuffled(chunks: Iterator[Batch], size: int, head_start: int) -> Iterator[Batch]:
    """Each sample once: a new chunk takes the places of those that are drawn."""
    held = _Table(size * head_start)
    for number, chunk in enumerate(chunks):
        if number < head_start:
            rows = torch.arange(size) + number * size
        else:
            rows = torch.randperm(held.capacity)[:size]
            yield held.get(rows)
        held.put(rows, chunk)


def _echoed(
    chunks: Iterator[Batch], size: int, head_start: int, plan: Optimisation
) -> Iterator[Batch]:
    """Data echoing (Choi et al., 2019), for samples that cost more to make than to train on."""
    held, groups = _Table(max(plan.buffer_size, size)), _Groups(plan.group_size)
    for number, chunk in enumerate(chunks):
        added = (number + 1) * size
        held.put(torch.arange(added - size, added) % held.capacity, chunk)
        if plan.group_by:
            groups.add(chunk[plan.group_by], keeping=held.capacity)
        for _ in range(plan.reuse if number >= head_start else 0):
            # Leaning towards the newest keeps the first samples from being drawn far too often.
            drawn = added - 1 - (min(added, held.capacity) * torch.rand(size) ** 1.5).long()
            yield held.get((groups.completed(drawn) if plan.group_by else drawn) % held.capacity)


class _Groups:
    """Which of the newest samples share a key. Samples are numbered in the order of arrival."""

    def __init__(self, size: int) -> None:
        self._size, self._added = size, 0
        self._keys: dict[int, bytes] = {}
        self._members = defaultdict[bytes, deque[int]](deque)
        self._rng = np.random.default_rng(torch.initial_seed())

    def add(self, keys: torch.Tensor, keeping: int) -> None:
        for key in (row.tobytes() for row in keys.numpy()):
            self._keys[self._added] = key
            self._members[key].append(self._added)
            if (oldest := self._keys.pop(self._added - keeping, None)) is not None:
                self._members[oldest].popleft()
                if not self._members[oldest]:
                    del self._members[oldest]
            self._added += 1

    def completed(self, drawn: torch.Tensor) -> torch.Tensor:
        """Fills each group with samples of its first one's key, as far as there are any."""
        numbers = drawn.tolist()
        for start in range(0, len(numbers), self._size):
            members = self._members[self._keys[numbers[start]]]
            count = min(self._size, len(members), len(numbers) - start)
            chosen = sorted(self._rng.choice(len(members), count, replace=False))
            numbers[start : start + count] = [members[index] for index in chosen]
        return torch.tensor(numbers)


class _Table:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._columns: Batch = {}

    def put(self, rows: torch.Tensor, batch: Batch) -> None:
        for name, values in batch.items():
            if name not in self._columns:
                self._columns[name] = values.new_empty((self.capacity, *values.shape[1:]))
            self._columns[name][rows] = values

    def get(self, rows: torch.Tensor) -> Batch:
        return {name: values.index_select(0, rows) for name, values in self._columns.items()}
