"""Options that several commands share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from raybody.errors import RaybodyError

if TYPE_CHECKING:
    from raybody.rendering.outfits import Outfit

Weights = Annotated[
    str | None,
    Option(help="A weights folder, local or s3://.", show_default="the shipped weights"),
]
People = Annotated[
    Literal["all", "one"], Option(help="Everyone, or only the main person, which is faster.")
]
PoseMethodName = Literal["learned", "multiview"]
POSE_METHOD_HELP = "`multiview` is the pose paper's method."
PoseMethod = Annotated[PoseMethodName, Option(help=POSE_METHOD_HELP)]
Quality = Annotated[Literal["default", "best"], Option(help="`best` takes about twice as long.")]
Units = Annotated[
    Literal["metric", "imperial"], Option(help="Of what is shown, and of CSV. JSON stays metric.")
]
Mocap = Annotated[
    str | None,
    Option(help="ASF/AMC, BVH or AMASS: a file or a folder.", show_default="the shipped poses"),
]
Backgrounds = Annotated[
    str | None,
    Option(help="A folder of photos without people.", show_default="random shapes"),
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same people.")]
Verbose = Annotated[bool, Option("--verbose", help="Show Ray's logs.")]
Body = Annotated[
    str | None,
    Option(help="An SMPL .pkl or .npz, or a folder of them.", show_default="the open body"),
]
Outfits = Annotated[
    str | None,
    Option(help="Some of tight,regular,loose,skirt,dress,coat for renders.", show_default="all"),
]
Device = Annotated[str, Option(help="cpu, cuda or cuda:N.")]
ClusterDevice = Annotated[
    Literal["auto", "cpu", "cuda"],
    Option(envvar="RAYBODY_DEVICE", help="`cuda` also waits for GPUs that have yet to start."),
]

Workers = Annotated[
    int | None, Option(min=1, help="DDP workers.", show_default="one per GPU, or 1")
]
Recipe = Annotated[
    Literal["default", "paper"],
    Option(help="`paper` has the paper's loss, sampling, batch size and epochs."),
]
Steps = Annotated[int | None, Option(min=1, help="Optimiser steps.", show_default="by the recipe")]
Epochs = Annotated[int | None, Option(min=1, help="Passes over the data, in place of --steps.")]
BatchSize = Annotated[int | None, Option(min=1, help="Samples a step, over all workers.")]
LearningRate = Annotated[float | None, Option(min=1e-12, help="AdamW's highest rate.")]
Reference = Annotated[
    str, Option(help="The outfit to label each subject in, or several by preference: a,b.")
]
Replay = Annotated[
    float | None,
    Option(min=0, max=0.95, help="The share of phase 1's data.", show_default="0.5; paper: 0"),
]
Phase1Data = Annotated[
    str | None,
    Option(help="Where phase 1's data is now, or `renders`.", show_default="as --weights say"),
]


def split_list(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def parse_formats(
    given: list[str] | None, known: Sequence[str], default: Sequence[str]
) -> tuple[str, ...]:
    wanted = split_list(",".join(given or default).lower())
    if not wanted or not set(wanted) <= set(known):
        raise RaybodyError(f"--format is {','.join(wanted)!r}. Choose from {','.join(known)}.")
    return wanted


def parse_outfits(text: str | None) -> "tuple[Outfit, ...]":
    from raybody.rendering.outfits import OUTFITS

    names = OUTFITS if text is None else split_list(text.lower())
    if not names or not set(names) <= set(OUTFITS):
        raise RaybodyError(f"--outfits is {text!r}. Choose from {','.join(OUTFITS)}.")
    return tuple(outfit for outfit in OUTFITS if outfit in names)
