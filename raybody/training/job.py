"""A training job: Ray Data streams a task's samples to Ray Train's DDP workers."""

import math
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ray
import ray.train
import ray.train.torch
import torch
from ray.util.queue import Queue
from safetensors.torch import load, save

from raybody import cluster
from raybody.body.model import open_body
from raybody.errors import RaybodyError
from raybody.storage import Folder, S3Folder, open_new_folder, s3_client
from raybody.training.steps import samples_needed, train_steps
from raybody.training.task import Task
from raybody.weights import Training, Weights, new_network

_RUN_NAME = "_ray"
_STATE = "network.safetensors"


@dataclass(frozen=True)
class JobConfig:
    command: str  # for model.json
    out: str | None = None
    weights: str | None = None  # supplies the networks that this job does not train
    workers: int | None = None
    steps: int | None = None
    seed: int = 0
    verbose: bool = False


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int
    loss: float


def run_job(
    task: Task, config: JobConfig, on_progress: Callable[[Progress], None]
) -> tuple[Folder, Training]:
    task = replace(task, steps=config.steps or task.steps)
    base = Weights.open(config.weights)
    base.check_body(open_body().id)
    run_id = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    out = open_new_folder(config.out or f"~/raybody-runs/{run_id}")
    with cluster.connect(config.verbose) as resources:
        resources.require_shared(out, "--out")
        budget = resources.training_budget(config.workers)
        if budget.use_gpu and budget.workers > resources.gpus:
            raise RaybodyError(f"--workers is {budget.workers}, but Ray has {resources.gpus} GPUs.")
        with cluster.messages_to(on_progress) as progress:
            result = ray.train.torch.TorchTrainer(
                partial(_worker, task, config.seed, progress),
                datasets={"train": _stream(task, budget)},
                scaling_config=ray.train.ScalingConfig(
                    num_workers=budget.workers,
                    use_gpu=budget.use_gpu,
                    resources_per_worker={"CPU": budget.cpus_per_worker},
                ),
                run_config=ray.train.RunConfig(name=_RUN_NAME, **_storage_options(out)),
            ).fit()
    assert result.checkpoint is not None
    network = new_network(task.architecture)
    with result.checkpoint.as_directory() as folder:
        network.load_state_dict(load(Path(folder, _STATE).read_bytes()))
    training = Training(command=config.command, commit=_commit(), data=task.data)
    weights = base.replacing(task.role, task.architecture, network, training)
    training.scores = task.score(weights)
    weights.save(out)
    return out, training


def _stream(task: Task, budget: cluster.TrainingBudget) -> ray.data.Dataset:
    samples = budget.workers * samples_needed(task, task.steps, budget.workers)
    blocks = math.ceil(samples / task.block_size) + 1  # an even split drops a few rows
    make_block, size = task.make_block, task.block_size  # data tasks need not import torch
    return ray.data.range(blocks, override_num_blocks=blocks).map_batches(
        lambda batch: make_block(int(batch["id"][0]), size),
        batch_size=1,
        num_cpus=budget.cpus_per_data_task,
    )


def _worker(task: Task, seed: int, progress: Queue) -> None:
    context, device = ray.train.get_context(), ray.train.torch.get_device()
    rank, workers = context.get_world_rank(), context.get_world_size()
    torch.manual_seed(seed * workers + rank)
    network = new_network(task.architecture).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    stream = ray.train.get_dataset_shard("train").iter_torch_batches(
        batch_size=task.block_size // workers or 1, device="cpu"
    )
    losses, reported_at = [], 0.0
    parallel = ray.train.torch.prepare_model(network)
    for step, loss in enumerate(train_steps(parallel, task, stream, device, workers), start=1):
        losses.append(loss)
        if time.monotonic() - reported_at > 2 or step == task.steps:
            if rank == 0:
                progress.put(Progress(step, task.steps, torch.stack(losses).mean().item()))
            losses, reported_at = [], time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        state = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
        Path(folder, _STATE).write_bytes(save(state))
        checkpoint = ray.train.Checkpoint.from_directory(folder) if rank == 0 else None
        ray.train.report({"step": task.steps}, checkpoint)


def _storage_options(out: Folder) -> dict[str, Any]:
    if isinstance(out, S3Folder):
        from pyarrow.fs import S3FileSystem

        settings = s3_client().meta
        filesystem = S3FileSystem(
            endpoint_override=settings.endpoint_url, region=settings.region_name
        )
        return {"storage_path": f"{out.bucket}/{out.prefix}", "storage_filesystem": filesystem}
    return {"storage_path": str(out)}


def _commit() -> str | None:
    """The commit of raybody's own checkout, if it runs from one."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
