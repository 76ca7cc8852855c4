"""`raybody train`, which the scripts in jobs/ also run."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from raybody.cli import options
from raybody.cli.output import notify, print_scores, printable, progress_bar, results

if TYPE_CHECKING:
    from raybody.training.job import JobConfig, Listener
    from raybody.training.task import Job

app = typer.Typer(help="Train a network on Ray, and write a weights folder.", no_args_is_help=True)

Out = Annotated[
    str | None,
    Option(
        help="A new folder, local or s3://, or that of the stopped run to resume.",
        show_default="~/raybody-runs/<id>",
    ),
]
Architecture = Annotated[
    Literal["silhouette-cnn", "resnet50", "mask-mlp", "dinov2-linear"] | None,
    Option(
        "--arch",
        help="resnet50 is the paper's network. mask-mlp is for bare masks, and "
        "dinov2-linear adds to --quality best.",
        show_default="by the recipe",
    ),
]


Photos = Annotated[
    list[str] | None,
    Option(
        "--data",
        help="COCO's JSON, or a folder of Pascal VOC or LSP. Repeat it to mix several.",
        show_default="renders",
    ),
]
Mix = Annotated[
    list[float] | None,
    Option(help="A weight for each --data, in order.", show_default="by their labelled people"),
]
RenderShare = Annotated[
    float | None, Option(min=0, max=1, help="The share of renders to mix into --data.")
]
ModelLabels = Annotated[
    list[str] | None, Option(help="Masks or boxes from tools/teach.py, to add to --data's own.")
]
Anew = Annotated[
    bool,
    Option(
        "--anew", help="Start from DINOv2 or ImageNet, and not from --weights. Needs a GPU's time."
    ),
]


@app.command(
    epilog="Example: raybody train person --data coco/annotations/keypoints_train2017.json"
)
def person(
    out: Out = None,
    size: Annotated[
        Literal["large", "small"], Option(help="The small one learns from the large of --weights.")
    ] = "large",
    data: Photos = None,
    mix: Mix = None,
    render_share: RenderShare = None,
    model_labels: ModelLabels = None,
    backgrounds: options.Backgrounds = None,
    weights: options.Weights = None,
    anew: Anew = False,
    steps: options.Steps = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    workers: options.Workers = None,
    device: options.ClusterDevice = "auto",
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
) -> None:
    """Train the network that gives a person's keypoints and mask, onwards from --weights."""
    from raybody.training.perception import Perception
    from raybody.training.recipes import Overrides

    job = Perception(
        role="person-large" if size == "large" else "person-small",
        data=tuple(data or ()),
        mix=tuple(mix or ()),
        render_share=render_share,
        model_labels=tuple(model_labels or ()),
        backgrounds=backgrounds,
        weights=weights,
        anew=anew,
        overrides=Overrides(steps=steps, batch_size=batch_size, learning_rate=learning_rate),
        seed=seed,
    ).job()
    _run(job, job_config(out=out, workers=workers, device=device, seed=seed, verbose=verbose))


@app.command(epilog="Example: raybody train finder --data VOCdevkit")
def finder(
    out: Out = None,
    data: Photos = None,
    mix: Mix = None,
    render_share: RenderShare = None,
    model_labels: ModelLabels = None,
    backgrounds: options.Backgrounds = None,
    weights: options.Weights = None,
    anew: Anew = False,
    steps: options.Steps = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    workers: options.Workers = None,
    device: options.ClusterDevice = "auto",
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
) -> None:
    """Train the network that gives a box for each person, onwards from --weights."""
    from raybody.training.perception import Perception
    from raybody.training.recipes import Overrides

    job = Perception(
        role="finder",
        data=tuple(data or ()),
        mix=tuple(mix or ()),
        render_share=render_share,
        model_labels=tuple(model_labels or ()),
        backgrounds=backgrounds,
        weights=weights,
        anew=anew,
        overrides=Overrides(steps=steps, batch_size=batch_size, learning_rate=learning_rate),
        seed=seed,
    ).job()
    _run(job, job_config(out=out, workers=workers, device=device, seed=seed, verbose=verbose))


@app.command(epilog="Example: raybody train phase1 --data SURREAL --body smpl --recipe paper")
def phase1(
    out: Out = None,
    data: Annotated[
        str | None, Option(help="SURREAL, or other data with betas.", show_default="renders")
    ] = None,
    render_share: RenderShare = None,
    outfits: options.Outfits = None,
    backgrounds: options.Backgrounds = None,
    body: options.Body = None,
    weights: options.Weights = None,
    architecture: Architecture = None,
    onwards: Annotated[
        bool, Option("--onwards", help="Start from the network of --weights, and not anew.")
    ] = False,
    recipe: options.Recipe = "default",
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    workers: options.Workers = None,
    device: options.ClusterDevice = "auto",
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
) -> None:
    """Train a new shape network. The other networks are copied from --weights."""
    from raybody.training.phase1 import Phase1
    from raybody.training.recipes import Overrides

    job = Phase1(
        data=data,
        render_share=render_share,
        outfits=options.parse_outfits(outfits),
        backgrounds=backgrounds,
        body=body,
        weights=weights,
        architecture=architecture,
        recipe=recipe,
        overrides=Overrides(steps, epochs, batch_size, learning_rate),
        seed=seed,
        onwards=onwards,
    ).job()
    _run(job, job_config(out=out, workers=workers, device=device, seed=seed, verbose=verbose))


@app.command(epilog="Example: raybody train phase2 --data people --reference swimwear")
def phase2(
    out: Out = None,
    data: Annotated[
        str | None,
        Option(
            help="People Snapshot, or SUBJECT/OUTFIT/ folders of photos or videos.",
            show_default="a few rendered people",
        ),
    ] = None,
    reference: options.Reference = "sport",
    labels: Annotated[
        Literal["reference", "truth"],
        Option(help="`truth` takes the data's own betas, as a control."),
    ] = "reference",
    test_subjects: Annotated[
        str, Option(help="Subjects to score and not train on, with commas between.")
    ] = "",
    replay: options.Replay = None,
    phase1_data: options.Phase1Data = None,
    backgrounds: options.Backgrounds = None,
    body: options.Body = None,
    weights: options.Weights = None,
    architecture: Architecture = None,
    recipe: options.Recipe = "default",
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    workers: options.Workers = None,
    device: options.ClusterDevice = "auto",
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
) -> None:
    """Label each subject in their tightest outfit, and fine-tune --weights on all their outfits."""
    from raybody.training.phase2 import Phase2
    from raybody.training.recipes import Overrides

    job = Phase2(
        data=data,
        references=options.split_list(reference),
        labels=labels,
        test_subjects=options.split_list(test_subjects),
        replay=replay,
        phase1_data=phase1_data,
        backgrounds=backgrounds,
        body=body,
        weights=weights,
        architecture=architecture,
        recipe=recipe,
        overrides=Overrides(steps, epochs, batch_size, learning_rate),
        seed=seed,
    ).job(notify)
    _run(job, job_config(out=out, workers=workers, device=device, seed=seed, verbose=verbose))


@app.command(epilog="Example: raybody train pose --steps 30000 --out runs/pose")
def pose(
    out: Out = None,
    data: options.Mocap = None,
    cmu_share: Annotated[
        float, Option(min=0, max=1, help="The share of shipped poses to mix into --data.")
    ] = 0.5,
    body: options.Body = None,
    weights: options.Weights = None,
    steps: Annotated[
        int | None, Option(min=1, help="Optimiser steps.", show_default="3000")
    ] = None,
    batch_size: options.BatchSize = None,
    learning_rate: options.LearningRate = None,
    workers: options.Workers = None,
    device: options.ClusterDevice = "auto",
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
) -> None:
    """Train both pose methods: anew, or with --data, onwards from the lifter of --weights."""
    from raybody.training.pose import Pose
    from raybody.training.recipes import Overrides

    overrides = Overrides(steps=steps, batch_size=batch_size, learning_rate=learning_rate)
    job = Pose(data, cmu_share, body, weights, overrides, seed).job(notify)
    _run(job, job_config(out=out, workers=workers, device=device, seed=seed, verbose=verbose))


def job_config(**settings: Any) -> "JobConfig":
    from raybody.training.job import JobConfig

    return JobConfig(command=printable(shlex.join(["raybody", *sys.argv[1:]])), **settings)


@contextmanager
def progress_line() -> Iterator["Listener"]:
    from raybody.training.job import Listener

    with progress_bar("step") as update:
        yield Listener(
            lambda p: update(p.step, p.steps, f"loss {p.loss:.3f}, {p.samples_per_second:.0f}/s"),
            notify,
        )


def _run(job: "Job", config: "JobConfig") -> None:
    from raybody.training.job import run_job
    from raybody.training.run_folder import SKIPPED

    with progress_line() as listener:
        out, weights = run_job(job, config, listener)
    training = weights.card.networks[job.role].training
    print_scores(training.scores)
    if training.skipped_clips:
        results.print(printable(f"Skipped {training.skipped_clips} clips: {out.locate(SKIPPED)}"))
    results.print(printable(f"Weights: {out}"))
