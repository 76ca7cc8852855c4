"""`raybody export`."""

from typing import Annotated, get_args

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import counted, notify, printable, results
from raybody.errors import RaybodyError


def export(
    table: Annotated[str, Argument(metavar="OUT", help="What `raybody label` wrote.")],
    folder: Annotated[str, Argument(metavar="DIR", help="A new folder, local or s3://.")],
    formats: Annotated[
        list[str] | None,
        Option("--format", help="Some of glb,obj,ply,npz,coco,csv.", show_default="all"),
    ] = None,
    t_pose: Annotated[bool, Option("--t-pose", help="Meshes at rest, and not posed.")] = False,
    weights: options.Weights = None,
) -> None:
    """Make meshes, COCO keypoints and a CSV of measurements from a table. No model is run."""
    from raybody.export.label_files import Exporter, Format
    from raybody.io.storage import open_new_folder, open_source
    from raybody.labelling.reading import TableReader
    from raybody.labelling.table import SUBJECTS, part_names
    from raybody.records.person import Row, SubjectRow
    from raybody.weights import Weights

    known = get_args(Format)
    wanted = options.split_list(",".join(formats or known).lower())
    if not wanted or not set(wanted) <= set(known):
        raise RaybodyError(f"--format is {','.join(wanted)!r}. Choose from {','.join(known)}.")
    source = open_source(table)
    if not (parts := part_names(source)):
        raise RaybodyError(f"{source} holds no labels. Give the OUT of `raybody label SRC OUT`.")
    out = open_new_folder(folder)
    exporter = Exporter(out, wanted, Weights.open(weights).body, t_pose)
    reader = TableReader(source)
    exporter.write_rows(reader.rows(counted(parts, len(parts), "parts"), Row))
    subject_parts = [f"{SUBJECTS}/{name}" for name in part_names(source / SUBJECTS)]
    exporter.write_subjects(reader.rows(subject_parts, SubjectRow))
    done = ", ".join(f"{count} {name}" for name, count in exporter.counts.items() if count)
    for warning in reader.warnings():
        notify(warning)
    results.print(printable(f"Exported {done} to {out}"))
