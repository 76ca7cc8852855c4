"""The optimisation itself, in plain torch."""

import math
from collections.abc import Iterable, Iterator

import torch

from raybody.training.replay import Batch, ReplayBuffer
from raybody.training.task import Task


def samples_needed(task: Task, step: int, workers: int) -> int:
    """How many fresh samples one worker must have received to take this step, counted from 1."""
    return math.ceil(task.batch_size / workers * (1 + step / task.reuse))


def train_steps(
    network: torch.nn.Module,
    task: Task,
    stream: Iterable[Batch],
    device: torch.device,
    workers: int = 1,
) -> Iterator[torch.Tensor]:
    """Yields each step's loss. Every worker takes the same number, however the data arrives."""
    loss_of = task.loss().to(device)
    optimiser = torch.optim.AdamW(
        network.parameters(), task.learning_rate, weight_decay=task.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda s: _rate(s / task.steps))
    replay, fresh = ReplayBuffer(task.replay_size), iter(stream)
    precision = torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device))
    network.train()
    for step in range(1, task.steps + 1):
        while replay.added < samples_needed(task, step, workers):
            replay.add(next(fresh))
        drawn = replay.sample(task.batch_size // workers)
        batch = {name: values.to(device) for name, values in drawn.items()}
        inputs = task.augment(batch["inputs"]) if task.augment else batch["inputs"]
        with precision:
            predicted = network(inputs)
        loss = loss_of(predicted, batch)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        yield loss.detach()


def _rate(progress: float) -> float:
    """A short warm-up, then a straight line down to zero."""
    return min(0.05 + progress / 0.03, 1 - progress)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
