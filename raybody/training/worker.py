"""The loop that each Ray Train worker runs."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import ray
import ray.train
import ray.train.torch
import torch
from ray.train.collective import broadcast_from_rank_zero
from ray.util.queue import Queue

from raybody.errors import RaybodyError, StorageError
from raybody.training.buffers import chunk_size, mixed_batches
from raybody.training.checkpoint import Checkpoint
from raybody.training.checkpoint_store import SCORE, CheckpointStore
from raybody.training.events import Failed, NotSaved, Progress, Saved, Validated
from raybody.training.learner import Learner
from raybody.training.task import Optimisation

_PAUSE_INTERVAL_S = 2
_CHECKPOINT_INTERVAL_S = (5, 600)
_SECONDS_TRAINED_PER_SECOND_SAVING = 100
_VALIDATIONS, _VALIDATION_STEPS_APART = 10, (100, 5000)


@dataclass(frozen=True)
class WorkerSetup:
    network: ray.ObjectRef
    loss: torch.nn.Module
    plan: Optimisation
    keeps_best: bool
    seed: int
    resumed: ray.ObjectRef | None  # a checkpoint's bytes
    validation: ray.ObjectRef
    checkpoints: CheckpointStore
    write: Callable[[str, bytes], None]  # into the run's folder
    events: Queue


def train(setup: WorkerSetup) -> None:
    context, plan = ray.train.get_context(), setup.plan
    rank, workers = context.get_world_rank(), context.get_world_size()
    network, validation = ray.get([setup.network, setup.validation])
    learner = Learner(network, setup.loss, plan, ray.train.torch.get_device())
    if setup.resumed:
        learner.restore(Checkpoint.from_bytes(ray.get(setup.resumed)))
    torch.manual_seed(hash((setup.seed, rank, learner.step)))
    fewest, most = _VALIDATION_STEPS_APART
    validate_every = min(max(plan.steps // _VALIDATIONS, fewest), most)
    chunks = ray.train.get_dataset_shard("train").iter_torch_batches(
        batch_size=chunk_size(plan, workers), drop_last=True, device="cpu", prefetch_batches=4
    )
    reporter = _Reporter(learner, setup, is_leader=rank == 0)
    # Every worker takes the same number of steps, however the data arrives.
    for batch in islice(mixed_batches(chunks, plan, workers), plan.steps - learner.step):
        reporter.losses.append(learner.train_on(batch))
        if learner.step % validate_every == 0 or learner.step == plan.steps:
            reporter.pause()
            reporter.save(learner.validate(validation))
        elif learner.step >= reporter.next_pause and reporter.pause():
            reporter.save()
    if learner.step < plan.steps:
        message = "Most frames are damaged or show nobody. Run `raybody inspect` on the data."
        setup.events.put(Failed(RaybodyError(message)))


class _Reporter:
    """Ray Train has all workers report together, so the leader's clock decides for them all.

    They pause only now and then, because reading a loss makes the CPU wait for the GPU.
    """

    def __init__(self, learner: Learner, setup: WorkerSetup, is_leader: bool) -> None:
        self._learner, self._setup, self._is_leader = learner, setup, is_leader
        self.losses: list[torch.Tensor] = []
        self.next_pause = learner.step + 1
        self._paused_at = time.monotonic()
        self._save_at = self._paused_at + min(_CHECKPOINT_INTERVAL_S)

    def pause(self) -> bool:
        """Shows the progress, and says whether a checkpoint is due."""
        steps, mean = len(self.losses), torch.stack(self.losses).mean().item()
        now, learner, plan = time.monotonic(), self._learner, self._setup.plan
        if not math.isfinite(mean):
            message = f"The loss is {mean} at step {learner.step}. Lower --learning-rate."
            self._setup.events.put(Failed(error := RaybodyError(message)))
            raise error
        steps_per_second = steps / (now - self._paused_at)
        if self._is_leader:
            speed = steps_per_second * plan.batch_size
            progress = Progress(learner.step, plan.steps, mean, learner.learning_rate, speed)
            self._setup.events.put(progress)
        # A burst of steps on samples that were waiting says little about the next ones.
        ahead = min(math.ceil(_PAUSE_INTERVAL_S * steps_per_second), 2 * steps)
        decision = (learner.step + ahead, now > self._save_at)
        self.next_pause, is_due = broadcast_from_rank_zero(decision)
        self.losses, self._paused_at = [], now
        return is_due

    def save(self, validated: dict[str, float] | None = None) -> None:
        started, step = time.monotonic(), self._learner.step
        metrics: dict[str, float] = {"step": step}
        if validated and self._is_leader:
            self._setup.events.put(Validated(step, validated))
            score = validated.get("error", validated["loss"])
            if self._setup.keeps_best and math.isfinite(score):
                metrics[SCORE] = score
        checkpoint = self._uploaded() if self._is_leader else None
        fewest, most = _CHECKPOINT_INTERVAL_S
        pause = _SECONDS_TRAINED_PER_SECOND_SAVING * (time.monotonic() - started)
        self._save_at = started + min(max(pause, fewest), most)
        already_there = ray.train.CheckpointUploadMode.NO_UPLOAD
        ray.train.report(metrics, checkpoint, checkpoint_upload_mode=already_there)

    def _uploaded(self) -> ray.train.Checkpoint | None:
        """Storage that is down costs a checkpoint, and not the run."""
        setup, state = self._setup, self._learner.checkpoint()
        try:
            checkpoint = setup.checkpoints.upload(state, setup.write)
        except StorageError as error:
            setup.events.put(NotSaved(state.step, str(error)))
            return None
        setup.events.put(Saved(state.step))
        return checkpoint
