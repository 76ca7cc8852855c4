"""A task's endless stream as a Ray Data set, with just enough fresh samples to finish a run."""

import math
from collections.abc import Iterator

import ray.data
from ray.util.queue import Queue

from raybody import cluster
from raybody.errors import RaybodyError
from raybody.io.storage import Folder
from raybody.samples.stream import Samples
from raybody.training.buffers import chunk_size, chunks_needed
from raybody.training.events import Failed, SkippedClip
from raybody.training.task import Task

_MAX_DATA_TASKS = 8000
_SPARE_BLOCKS = 4  # times as many as should be needed, since damaged clips give nothing
_BLOCK_BYTES = 16 << 20


def samples_from(
    step: int,
    task: Task,
    folders: dict[str, Folder],
    budget: cluster.TrainingBudget,
    events: Queue,
) -> ray.data.Dataset:
    """Starts after the blocks that the first `step` steps used."""
    plan, stream, workers = task.optimisation, task.stream, budget.workers

    def samples_for(steps: int) -> int:
        return workers * chunk_size(plan, workers) * chunks_needed(plan, steps, workers)

    # One more step's worth, because an even split drops a few rows.
    samples = samples_for(plan.steps - step + plan.reuse)
    first = math.ceil(samples_for(step) / stream.block_size) if step else 0
    blocks = _SPARE_BLOCKS * math.ceil(samples / stream.block_size + 4)
    per_task = math.ceil(blocks / _MAX_DATA_TASKS)

    # It refers to nothing that would make the data tasks import torch.
    def make_blocks(batch: Samples) -> Iterator[Samples]:
        start = int(batch["item"][0])
        try:
            for option, folder in folders.items():
                cluster.require_here(folder, option)
            for block in range(start, start + per_task):
                yield from stream(block, lambda *fault: events.put(SkippedClip(*fault)))
        except RaybodyError as error:
            events.put(Failed(error))
            raise

    # Not ray.data.range, whose tasks each wait for a whole CPU.
    starts = list(range(first, first + blocks, per_task))
    numbers = ray.data.from_items(starts, override_num_blocks=len(starts))
    numbers.context.target_max_block_size = _BLOCK_BYTES
    numbers.context.execution_no_progress_timeout_s = cluster.PATIENCE_S
    cpus = budget.cpus_per_data_task
    return numbers.map_batches(make_blocks, batch_size=1, num_cpus=cpus).limit(samples)
