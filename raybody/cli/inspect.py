"""`raybody inspect`."""

from collections import Counter
from typing import Annotated

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import print_faults, print_fields, progress_bar

_OPENED_BY_DEFAULT = 2000
_MAX_NAMES = 12


def inspect(
    data: Annotated[str, Argument(help="A data set's folder, local or s3://.")],
    body: options.Body = None,
    every_clip: Annotated[
        bool, Option("--all", help=f"Open every clip, and not {_OPENED_BY_DEFAULT} of them.")
    ] = False,
) -> None:
    """Say what a data set holds and which clips are damaged, without Ray."""
    import numpy as np

    from raybody.body.family import BodyFamily
    from raybody.datasets.inspection import inspect_data
    from raybody.datasets.layouts import describe, open_data

    bodies, found = BodyFamily.open(body), open_data(data)
    with progress_bar("clips") as update:
        report = inspect_data(found, bodies, None if every_clip else _OPENED_BY_DEFAULT, update)
    clips, errors = found.clips, report.joint_errors_mm
    is_sample = report.opened < len(clips)
    print_fields(
        {
            "layout": describe(found),
            "clips": len(clips),
            "splits": _counts(Counter(clip.split for clip in clips if clip.split)),
            "subjects": len({clip.subject for clip in clips}),
            "outfits": _counts(Counter(clip.outfit for clip in clips)),
            "opened": f"{report.opened} clips; --all opens every one" if is_sample else None,
            "frames": f"{'about ' * is_sample}{report.frames * len(clips) // report.opened}",
            "genders": _counts(report.genders),
            "betas": _counts(report.body_models),
            "body model": report.body_problem,
            "joint check": f"posed betas miss the stored joints by {np.median(errors):.1f} mm"
            if errors
            else None,
            "faults": len(report.faults),
        }
    )
    print_faults(report.faults)


def _counts(counts: Counter) -> str | None:
    shown = [f"{name} {count}" for name, count in counts.most_common(_MAX_NAMES)]
    return ", ".join(shown + ["..."] * (len(counts) > _MAX_NAMES)) or None
