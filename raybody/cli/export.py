"""`raybody export`."""

from typing import Annotated, get_args

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import counted, notify, printable, results
from raybody.errors import RaybodyError


def export(
    table: Annotated[
        str,
        Argument(
            metavar="OUT",
            help="What `raybody label` or `predict --out` wrote, or a table that you filtered.",
        ),
    ],
    folder: Annotated[str, Argument(metavar="DIR", help="A new folder, local or s3://.")],
    formats: Annotated[
        list[str] | None,
        Option(
            "--format",
            help="Some of glb,obj,ply,npz,coco,csv,training,4d-humans.",
            show_default="the first six",
        ),
    ] = None,
    t_pose: Annotated[bool, Option("--t-pose", help="Meshes at rest, and not posed.")] = False,
    min_size: Annotated[
        int | None, Option(min=1, help="Only people whose box's longer side has this many pixels.")
    ] = None,
    units: options.Units = "metric",
    body: options.Body = None,
    weights: options.Weights = None,
) -> None:
    """Make meshes, COCO keypoints, measurements or training files from a table. No model is run."""
    from raybody.conversion.records import Conversion
    from raybody.export.filters import choose_filters
    from raybody.export.label_files import DEFAULT_FORMATS, Exporter, Format
    from raybody.io.storage import open_new_folder
    from raybody.labelling.reading import open_rows
    from raybody.weights import Weights

    known = get_args(Format)
    wanted = options.split_list(",".join(formats or DEFAULT_FORMATS).lower())
    if not wanted or not set(wanted) <= set(known):
        raise RaybodyError(f"--format is {','.join(wanted)!r}. Choose from {','.join(known)}.")
    reader, out = open_rows(table), open_new_folder(folder)
    filters = choose_filters(min_size)
    conversion = Conversion.open(Weights.open(weights).body, body)
    exporter = Exporter(out, wanted, conversion, filters, t_pose, units)
    files = counted(reader.files, len(reader.files), "files")
    exporter.write(reader.photos(files), reader.subjects())
    for warning in (*reader.warnings(), *exporter.warnings()):
        notify(warning)
    for one in filters:
        results.print(f"{one.option} removed {one.removed} people")
    done = ", ".join(f"{count} {name}" for name, count in exporter.counts.items() if count)
    results.print(printable(f"Exported {done or 'nobody'} to {out}"))
