"""A training job: Ray Data streams a task's samples to Ray Train's DDP workers."""

import json
import math
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import ray
import ray.train
import ray.train.torch
from ray.util.queue import Queue

from raybody import cluster
from raybody.errors import RaybodyError, S3Error
from raybody.io.storage import Folder, open_folder
from raybody.samples.stream import Samples
from raybody.training import worker
from raybody.training.buffers import chunk_size, chunks_needed
from raybody.training.checkpoint import Checkpoint
from raybody.training.events import Event, Failed, Progress, Saved, Skipped, Validated
from raybody.training.run_folder import RunFolder, check_can_start, open_run
from raybody.training.task import Job, Task
from raybody.weights import Training, Weights

_MAX_FAILURES_IN_A_ROW = 4
_MAX_DATA_TASKS = 8000
_SPARE_BLOCKS = 4  # times as many as should be needed, since damaged clips give nothing
_BLOCK_BYTES = 16 << 20


@dataclass(frozen=True)
class JobConfig:
    command: str  # for model.json
    out: str | None = None
    workers: int | None = None
    device: cluster.Device = "auto"
    seed: int = 0
    verbose: bool = False
    resuming_out: str | None = None  # the command's own --out, if this run is a part of that


@dataclass(frozen=True)
class Listener:
    progress: Callable[[Progress], None] = lambda _: None
    notice: Callable[[str], None] = lambda _: None


def run_job(job: Job, config: JobConfig, listener: Listener) -> tuple[Folder, Weights]:
    out = open_folder(config.out) if config.out else new_run_folder()
    cluster.require_lasting(out, "--out")
    check_can_start(out, job.settings)
    with cluster.connect(config.verbose) as resources:
        if resources.nodes > 1 and not (config.out or os.environ.get("RAYBODY_RUNS")):
            raise RaybodyError(
                f"This cluster has {resources.nodes} nodes. Give --out: an s3:// prefix, "
                "or a folder that they share."
            )
        for option, folder in job.folders.items():
            resources.require_shared(folder, option)
        budget = resources.training_budget(config.workers, config.device)
        resuming = f"--out {config.resuming_out}" if config.resuming_out else "this --out"
        with open_run(out, job.settings, listener.notice) as run:
            listener.notice(
                f"Resuming the run in {out} from step {run.step}."
                if run.latest
                else f"Training into {out}. If it stops, repeat the command with {resuming}."
            )
            task = job.prepare(out, run.skipped.__setitem__)
            _Driver(job, task, budget, config.seed, run, listener).train()
            weights = _finished_weights(job, task, run, config.command)
            run.finish(weights)
    return out, weights


def new_run_folder() -> Folder:
    runs = open_folder(os.environ.get("RAYBODY_RUNS") or "~/raybody-runs")
    return runs / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"


def _finished_weights(job: Job, task: Task, run: RunFolder, command: str) -> Weights:
    assert run.latest is not None
    task.network.load_state_dict(Checkpoint.from_bytes(run.latest.checkpoint).network)
    training = Training(
        command=command,
        commit=_commit(),
        data=job.data,
        steps=run.step,
        skipped_clips=len(run.skipped),
        phase1_data=job.phase1_data,
        scores=task.finish(task.network),
        subjects=sorted(job.subjects),
    )
    return job.base.replacing(
        job.role, job.architecture, task.network, training, job.body, task.extra_files
    )


@dataclass
class _Driver:
    """Restarts the workers itself, since Ray Train would feed them the same samples again."""

    job: Job
    task: Task
    budget: cluster.TrainingBudget
    seed: int
    run: RunFolder
    listener: Listener
    failure: RaybodyError | None = None

    def train(self) -> None:
        plan, failures = self.task.optimisation, 0
        if 2 * self.budget.workers > plan.batch_size:  # BatchNorm needs two samples
            raise RaybodyError(
                f"A batch of {plan.batch_size} is too small for {self.budget.workers} workers. "
                "Raise --batch-size, or lower --workers."
            )
        while (started_at := self.run.step) < plan.steps:
            self.failure = None
            cause = self._attempt()
            if self.failure and not isinstance(self.failure, S3Error):
                raise self.failure
            failures = failures + 1 if self.run.step == started_at else 0
            if failures == _MAX_FAILURES_IN_A_ROW:
                raise RaybodyError(
                    f"Training stopped {failures} times at step {self.run.step}: "
                    f"{self.failure or cause} Add --verbose to see Ray's logs."
                )
            if self.run.step < plan.steps:
                self.listener.notice(f"A worker stopped. Resuming from step {self.run.step}.")

    def _attempt(self) -> str:
        """Trains until the end or a failure, and returns the last line of Ray's complaint."""
        task, budget, latest = self.task, self.budget, self.run.latest
        state = latest.checkpoint if latest else Checkpoint(0, task.network.state_dict()).to_bytes()
        with cluster.messages_to(self._handle) as events, tempfile.TemporaryDirectory() as unused:
            assignment = worker.Assignment(
                self.job.architecture, task.loss, task.optimisation, self.seed,
                ray.put(state), ray.put(task.validation), events,
            )  # fmt: skip
            trainer = ray.train.torch.TorchTrainer(
                partial(worker.train, assignment),
                datasets={"train": self._dataset(events)},
                scaling_config=ray.train.ScalingConfig(
                    num_workers=budget.workers,
                    use_gpu=budget.use_gpu,
                    resources_per_worker={"CPU": budget.cpus_per_worker},
                    # CPU workers share each node with the tasks that feed them.
                    placement_strategy="PACK" if budget.use_gpu else "SPREAD",
                ),
                run_config=ray.train.RunConfig(storage_path=unused),
            )
            try:
                trainer.fit()
            except ray.train.TrainingFailedError as error:
                return str(error).strip().splitlines()[-1]
            except SystemExit as error:  # how Ray Train answers Ctrl-C, with status 0
                raise KeyboardInterrupt from error
        return "the workers ended early."

    def _dataset(self, events: Queue) -> ray.data.Dataset:
        plan, stream, workers = self.task.optimisation, self.task.stream, self.budget.workers

        def samples_for(steps: int) -> int:
            return workers * chunk_size(plan, workers) * chunks_needed(plan, steps, workers)

        # One more step's worth, because an even split drops a few rows.
        samples = samples_for(plan.steps - self.run.step + plan.reuse)
        first = math.ceil(samples_for(self.run.step) / stream.block_size) if self.run.step else 0
        blocks = _SPARE_BLOCKS * math.ceil(samples / stream.block_size + 4)
        per_task = math.ceil(blocks / _MAX_DATA_TASKS)

        # It refers to nothing that would make the data tasks import torch.
        def make_blocks(batch: Samples) -> Iterator[Samples]:
            start = first + per_task * int(batch["id"][0])
            try:
                for block in range(start, start + per_task):
                    yield from stream(block, lambda *fault: events.put(Skipped(*fault)))
            except RaybodyError as error:
                events.put(Failed(error))
                raise

        tasks = math.ceil(blocks / per_task)
        numbers = ray.data.range(tasks, override_num_blocks=tasks)
        numbers.context.target_max_block_size = _BLOCK_BYTES
        cpus = self.budget.cpus_per_data_task
        return numbers.map_batches(make_blocks, batch_size=1, num_cpus=cpus).limit(samples)

    def _handle(self, event: Event) -> None:
        match event:
            case Progress(step, _, loss, rate, speed):
                curves = {"loss": loss, "learning_rate": rate, "samples_per_second": speed}
                self.run.plot(step, {f"train/{name}": value for name, value in curves.items()})
                self.listener.progress(event)
            case Validated(step, means):
                self.run.plot(step, {f"validation/{name}": mean for name, mean in means.items()})
            case Saved():
                self.run.store(event)
            case Skipped(clip, reason):
                self.run.skipped[clip] = reason
            case Failed(error):
                self.failure = error


def _commit() -> str | None:
    """That of raybody's own checkout, or of the git URL that pip installed it from."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        origin = json.loads(distribution("raybody").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
