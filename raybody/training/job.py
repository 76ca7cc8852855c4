"""A training job from start to end: its checks, its folder, and the weights that it leaves."""

import json
import os
import subprocess
import time
import uuid
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from raybody import cluster
from raybody.errors import RaybodyError
from raybody.io.storage import Folder, open_folder
from raybody.training.fitting import Fitting, Listener
from raybody.training.run_folder import RunFolder, check_can_start, open_run
from raybody.training.task import Job, Task
from raybody.weights import Training, Weights


@dataclass(frozen=True)
class JobConfig:
    command: str  # for model.json
    out: str | None = None
    workers: int | None = None
    device: cluster.Device = "auto"
    seed: int = 0
    verbose: bool = False
    resuming_out: str | None = None  # the command's own --out, if this run is a part of that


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
            Fitting(task, job.folders, budget, config.seed, run, listener).train()
            weights = _finished_weights(job, task, run, config.command)
            run.finish(weights)
    return out, weights


def new_run_folder() -> Folder:
    runs = open_folder(os.environ.get("RAYBODY_RUNS") or "~/raybody-runs")
    return runs / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"


def _finished_weights(job: Job, task: Task, run: RunFolder, command: str) -> Weights:
    training = Training(
        command=command,
        commit=current_commit(),
        data=job.data,
        steps=run.step,
        skipped_clips=len(run.skipped),
        phase1_data=job.phase1_data,
        scores=task.finish(task.network),
        subjects=sorted(job.subjects),
        behind=job.base.front_end_id if job.role in ("shape", "image") else None,
    )
    return job.base.replacing(
        job.role,
        job.architecture,
        task.network,
        training,
        job.body,
        task.extra_files,
        task.calibration,
    )


def current_commit() -> str | None:
    """That of raybody's own checkout, or of the git URL that pip installed it from."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        origin = json.loads(distribution("raybody").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
