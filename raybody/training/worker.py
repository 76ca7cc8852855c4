"""The loop that each Ray Train worker runs."""

import math
import time
from dataclasses import dataclass
from itertools import islice

import ray
import ray.train
import ray.train.torch
import torch
from ray.util.queue import Queue

from raybody.errors import RaybodyError
from raybody.training.buffers import chunk_size, mixed_batches
from raybody.training.checkpoint import Checkpoint
from raybody.training.events import Failed, Progress, Saved, Validated
from raybody.training.learner import Learner
from raybody.training.task import Optimisation
from raybody.weights import new_network

_PROGRESS_INTERVAL_S = 2
_MIN_CHECKPOINT_INTERVAL_S = 5
_SECONDS_TRAINED_PER_SECOND_SAVING = 100
_VALIDATIONS, _VALIDATION_STEPS_APART = 10, (100, 5000)


@dataclass(frozen=True)
class Assignment:
    architecture: str
    loss: torch.nn.Module
    plan: Optimisation
    seed: int
    checkpoint: ray.ObjectRef
    validation: ray.ObjectRef
    events: Queue


def train(assignment: Assignment) -> None:
    context, plan = ray.train.get_context(), assignment.plan
    rank, workers = context.get_world_rank(), context.get_world_size()
    network = new_network(assignment.architecture)
    learner = Learner(network, assignment.loss, plan, ray.train.torch.get_device())
    learner.restore(Checkpoint.from_bytes(ray.get(assignment.checkpoint)))
    torch.manual_seed(hash((assignment.seed, rank, learner.step)))
    validation = ray.get(assignment.validation)
    fewest, most = _VALIDATION_STEPS_APART
    validate_every = min(max(plan.steps // _VALIDATIONS, fewest), most)
    chunks = ray.train.get_dataset_shard("train").iter_torch_batches(
        batch_size=chunk_size(plan, workers), drop_last=True, device="cpu", prefetch_batches=4
    )
    reporter = _Reporter(learner, plan, assignment.events) if rank == 0 else None
    # Every worker takes the same number of steps, however the data arrives.
    for batch in islice(mixed_batches(chunks, plan, workers), plan.steps - learner.step):
        loss = learner.train_on(batch)
        if learner.step % validate_every == 0 or learner.step == plan.steps:
            means = learner.validate(validation)
            if reporter:
                assignment.events.put(Validated(learner.step, means))
        if reporter:
            reporter.after_step(loss)
    if learner.step < plan.steps:
        message = "Most frames are damaged or show nobody. Run `raybody inspect` on the data."
        assignment.events.put(Failed(RaybodyError(message)))


class _Reporter:
    """Reads the losses only now and then, because that makes the CPU wait for the GPU."""

    def __init__(self, learner: Learner, plan: Optimisation, events: Queue) -> None:
        self._learner, self._plan, self._events = learner, plan, events
        self._losses: list[torch.Tensor] = []
        self._reported_at = time.monotonic()
        self._save_at = self._reported_at + _MIN_CHECKPOINT_INTERVAL_S

    def after_step(self, loss: torch.Tensor) -> None:
        learner, plan, now = self._learner, self._plan, time.monotonic()
        self._losses.append(loss)
        is_saved = now > self._save_at or learner.step == plan.steps
        if not is_saved and now - self._reported_at < _PROGRESS_INTERVAL_S:
            return
        mean = torch.stack(self._losses).mean().item()
        if not math.isfinite(mean):
            message = f"The loss is {mean} at step {learner.step}. Lower --learning-rate."
            self._events.put(Failed(error := RaybodyError(message)))
            raise error
        speed = len(self._losses) * plan.batch_size / (now - self._reported_at)
        self._events.put(Progress(learner.step, plan.steps, mean, learner.learning_rate, speed))
        self._losses, self._reported_at = [], now
        if is_saved:
            self._events.put(Saved(learner.step, learner.checkpoint().to_bytes()))
            pause = _SECONDS_TRAINED_PER_SECOND_SAVING * (time.monotonic() - now)
            self._save_at = now + min(max(pause, _MIN_CHECKPOINT_INTERVAL_S), 600)
