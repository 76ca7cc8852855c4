"""`raybody export`."""

from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import counted, notify, printable, results
from raybody.errors import RaybodyError

if TYPE_CHECKING:
    from raybody.conversion.records import Conversion
    from raybody.io.storage import Folder
    from raybody.labelling.reading import SavedReader, TableReader


def export(
    table: Annotated[
        str,
        Argument(
            metavar="OUT",
            help="What `label`, `predict --out` or `track --out` wrote, or a filtered table.",
        ),
    ],
    folder: Annotated[str, Argument(metavar="DIR", help="A new folder, local or s3://.")],
    formats: Annotated[
        list[str] | None,
        Option(
            "--format",
            help="Some of glb,obj,ply,npz,coco,csv,training,4d-humans. Tracks: glb,bvh,npz,csv.",
            show_default="the first six, or all four",
        ),
    ] = None,
    t_pose: Annotated[bool, Option("--t-pose", help="Meshes at rest, and not posed.")] = False,
    min_size: Annotated[
        int | None, Option(min=1, help="Only people whose box's longer side has this many pixels.")
    ] = None,
    min_confidence: Annotated[
        float | None, Option(min=0, max=1, help="Only people with this much confidence.")
    ] = None,
    without: Annotated[
        list[str] | None,
        Option(help="Leave out people with these caveats, such as cut_off,hidden,small."),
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

    filters = choose_filters(min_size, min_confidence, options.split_list(",".join(without or [])))
    reader, out = open_rows(table), open_new_folder(folder)
    conversion = Conversion.open(Weights.open(weights).body, body)
    if reader.holds_videos():
        if t_pose or filters or units != "metric":
            raise RaybodyError(f"{table} holds tracks. Give only --format, --body or --weights.")
        _export_tracks(reader, out, formats, conversion)
        return
    wanted = options.parse_formats(formats, get_args(Format), DEFAULT_FORMATS)
    exporter = Exporter(out, wanted, conversion, filters, t_pose, units)
    files = counted(reader.files, len(reader.files), "files")
    exporter.write(reader.photos(files), reader.subjects())
    for warning in (*reader.warnings(), *exporter.warnings()):
        notify(warning)
    for one in filters:
        results.print(f"{one.option} removed {one.removed} people")
    done = ", ".join(f"{count} {name}" for name, count in exporter.counts.items() if count)
    results.print(printable(f"Exported {done or 'nobody'} to {out}"))


def _export_tracks(
    reader: "TableReader | SavedReader",
    out: "Folder",
    formats: list[str] | None,
    conversion: "Conversion",
) -> None:
    from raybody.export.label_files import safe_path
    from raybody.export.track_files import MotionFormat, write_motion_files

    kinds = options.parse_formats(formats, get_args(MotionFormat), get_args(MotionFormat))
    videos = track_count = 0
    for row in reader.videos(counted(reader.files, len(reader.files), "files")):
        tracks = [conversion.track(track) for track in row.tracks]
        write_motion_files(out, safe_path(row.path), tracks, conversion.target, kinds)
        videos += bool(tracks)
        track_count += len(tracks)
    for warning in reader.warnings():
        notify(warning)
    results.print(printable(f"Exported {track_count} tracks of {videos} videos to {out}"))
