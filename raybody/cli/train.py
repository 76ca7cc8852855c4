"""`raybody train`, which the scripts in jobs/ also run."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from raybody.cli import options
from raybody.cli.output import print_scores, progress_bar, results

if TYPE_CHECKING:
    from raybody.training.task import Task

app = typer.Typer(help="Train a network on Ray, and write a weights folder.", no_args_is_help=True)

Out = Annotated[
    str | None, Option(help="A new folder, local or s3://.", show_default="~/raybody-runs/<id>")
]
Workers = Annotated[
    int | None, Option(min=1, help="DDP workers.", show_default="one per GPU, or 1")
]
Steps = Annotated[int | None, Option(min=1, help="Optimiser steps.", show_default="a short run")]


@app.command(epilog="Example: raybody train phase1 --steps 12000 --out runs/shape")
def phase1(
    out: Out = None,
    workers: Workers = None,
    steps: Steps = None,
    weights: options.Weights = None,
    backgrounds: options.Backgrounds = None,
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
) -> None:
    """Train the shape network on renders. The pose network is copied from --weights."""
    from raybody.training.tasks import phase1_task

    task = phase1_task(seed, backgrounds)
    _run(task, out=out, workers=workers, steps=steps, weights=weights, seed=seed, verbose=verbose)


@app.command(epilog="Example: raybody train pose --steps 30000 --out runs/pose")
def pose(
    out: Out = None,
    workers: Workers = None,
    steps: Steps = None,
    weights: options.Weights = None,
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
) -> None:
    """Train the 2D-to-3D lifter on mocap. The shape network is copied from --weights."""
    from raybody.training.tasks import pose_task

    task = pose_task(seed)
    _run(task, out=out, workers=workers, steps=steps, weights=weights, seed=seed, verbose=verbose)


def _run(task: "Task", **settings: Any) -> None:
    from raybody.training.job import JobConfig, run_job

    config = JobConfig(command=shlex.join(["raybody", *sys.argv[1:]]), **settings)
    with progress_bar("step") as update:
        out, training = run_job(
            task, config, lambda p: update(p.step, p.steps, f"loss {p.loss:.3f}")
        )
    print_scores(training.scores)
    results.print(f"Weights: {out}")
