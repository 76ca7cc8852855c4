"""`raybody track`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import counted, notify, printable, progress_bar, results
from raybody.errors import ClipError, RaybodyError

if TYPE_CHECKING:
    from raybody.records.track import VideoRow

_FORMATS = ("glb", "bvh", "npz", "csv", "mp4", "json")


def track(
    video: Annotated[str, Argument(help="An MP4, MOV, AVI, MKV or WebM file.")],
    out: Annotated[str | None, Option(help="A folder for the tracks' files.")] = None,
    formats: Annotated[
        list[str] | None,
        Option(
            "--format",
            help=f"Some of {','.join(_FORMATS)}, for --out. The JSON is always written.",
            show_default="all",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the tracks as JSON.")] = False,
    start: Annotated[float, Option(help="The second to start at.")] = 0,
    end: Annotated[float | None, Option(help="The second to end at.")] = None,
    person: Annotated[
        int | None, Option(help="Only the track with this id. 0 is the main person.")
    ] = None,
    height: Annotated[
        str | None, Option(help="Their height, or the main person's: 172cm, 1.72m or 5'8\".")
    ] = None,
    focal_length: Annotated[
        float | None, Option(help="In pixels.", show_default="the frame's diagonal")
    ] = None,
    quality: options.Quality = "default",
    people: options.People = "all",
    weights: options.Weights = None,
    body: options.Body = None,
    device: options.Device = "cpu",
) -> None:
    """Follow the people in a video, and give each one shape and a smooth motion, without Ray."""
    from raybody.export.result_folder import ResultFolder
    from raybody.io.storage import open_folder
    from raybody.io.videos import VideoReader
    from raybody.reconstruct import Reconstructor
    from raybody.records.track import VIDEO_ADVICE
    from raybody.shape.known import Known
    from raybody.tracking.options import TrackOptions

    asked = TrackOptions(Known.typed(height, None, None), start, end, person, focal_length)
    if "://" in video or Path(video).is_dir():
        raise RaybodyError(
            f"{video} is not a local file. For folders, use `raybody label --videos`."
        )
    kinds = options.parse_formats(formats, _FORMATS, _FORMATS)
    if formats and out is None:
        raise RaybodyError("--format chooses the files in --out. Give that folder too.")
    folder = None if out is None else open_folder(out)
    if folder:
        folder.check_writable()
    model = Reconstructor(people, weights=weights, body=body, device=device, quality=quality)
    try:
        with progress_bar("frames") as update:
            row = model.track_row(video, video, asked, update)
    except ClipError as error:
        raise ClipError(f"{video}: {error}") from error
    if as_json:
        print(row.model_dump_json())
    else:
        _print_tracks(row)
    for caveat in row.caveats:
        notify(VIDEO_ADVICE[caveat])
    if folder:
        frames = counted(VideoReader(video, start, end), row.frames, "overlay frames")
        stem = ResultFolder(folder, model.body).write_tracks(row, kinds, frames)
        notify(f"Wrote {folder.locate(stem)}.*")


def _print_tracks(row: "VideoRow") -> None:
    count = len(row.tracks)
    found = f"{count or 'no'} {'track' if count < 2 else 'tracks'}"
    results.print(printable(f"{row.path}: {found} in {row.frames} frames"))
    for one in row.tracks:
        results.print(
            f"  person {one.id}: {one.times_s[0]:.1f} to {one.times_s[-1]:.1f} s, "
            f"{one.shape.measurements['height_cm'].value:.0f} cm, "
            f"{'no floor' if one.floor_from_camera is None else 'on a floor'}"
        )
