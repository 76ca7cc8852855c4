"""Turns a stream, in which one person's frames come together, into well-mixed batches."""

import math
from collections.abc import Iterable, Iterator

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
    held = _Table(max(plan.buffer_size, size))
    for number, chunk in enumerate(chunks):
        added = (number + 1) * size
        held.put(torch.arange(added - size, added) % held.capacity, chunk)
        for _ in range(plan.reuse if number >= head_start else 0):
            # Leaning towards the newest keeps the first samples from being drawn far too often.
            count, group = min(added, held.capacity), plan.group_size
            drawn = added - 1 - (count * torch.rand(math.ceil(size / group)) ** 1.5).long()
            rows = (drawn // group * group)[:, None] + torch.arange(group)
            yield held.get(rows.flatten()[:size].clamp(max=added - 1) % held.capacity)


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
