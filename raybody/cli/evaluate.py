"""`raybody evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import print_scores

app = typer.Typer(help="Score a model beside a trivial baseline.", no_args_is_help=True)


@app.command(epilog="Example: raybody evaluate shape --count 1000")
def shape(
    count: Annotated[int, Option(min=1, help="How many people to render.")] = 300,
    weights: options.Weights = None,
    backgrounds: options.Backgrounds = None,
    seed: options.Seed = 0,
) -> None:
    """Shape error on unseen rendered people, through the whole pipeline."""
    from raybody.datasets.renders import RenderConfig
    from raybody.evaluation.shape import score_renders
    from raybody.reconstruct import Reconstructor
    from raybody.rendering.backgrounds import Backgrounds

    config = RenderConfig("test", backgrounds=Backgrounds.open(backgrounds))
    print_scores(score_renders(Reconstructor(weights=weights), config, seed, count))


@app.command(epilog="Example: raybody evaluate pose")
def pose(weights: options.Weights = None) -> None:
    """Lifting error on the projected mocap of unseen subjects."""
    from raybody.evaluation.pose import score_lifting
    from raybody.weights import Weights

    print_scores(score_lifting(Weights.open(weights)))


@app.command(epilog="Example: raybody evaluate keypoints coco/annotations.json")
def keypoints(
    annotations: Annotated[Path, Argument(help="COCO JSON. Its file names are relative to it.")],
    split: Annotated[
        str | None, Option(help="Only the images whose `split` field is this.")
    ] = None,
    people: options.People = "all",
) -> None:
    """People found, and PCK at 0.2 torso on visible limb joints, on labelled photos."""
    from raybody.evaluation.keypoints import score_keypoints
    from raybody.reconstruct import Reconstructor

    print_scores(score_keypoints(Reconstructor(people), annotations, split))
