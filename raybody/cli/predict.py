"""`raybody predict` and `raybody download`."""

import gc
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import notify, printable, results
from raybody.errors import EvidenceError, ImageError, RaybodyError

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from raybody.export.result_folder import ResultFolder
    from raybody.export.units import Units
    from raybody.io.storage import Folder
    from raybody.reconstruct import Reconstructor
    from raybody.records.person import Person, Row, Shape, SubjectRow

_PEOPLE_PER_TABLE = 3


def predict(
    images: Annotated[list[str], Argument(help="Image files. With --same-person, videos too.")],
    as_json: Annotated[
        bool, Option("--json", help="Print a JSON list, with a row per image.")
    ] = False,
    height: Annotated[
        str | None, Option(help="The largest person's height: 172cm, 1.72m or 5'8\".")
    ] = None,
    mass: Annotated[str | None, Option(help="Their weight: 68kg, 150lb or 10st10.")] = None,
    sex: Annotated[str | None, Option(help="Their sex: female or male.")] = None,
    out: Annotated[
        str | None, Option(help="A folder for each image's JSON, preview and GLB.")
    ] = None,
    same_person: Annotated[
        bool, Option("--same-person", help="One shape from all the photos, or from a video.")
    ] = False,
    silhouettes: Annotated[
        bool, Option("--silhouettes", help="The images are black and white masks of one person.")
    ] = False,
    csv: Annotated[
        Path | None, Option(dir_okay=False, help="A spreadsheet to add each person's row to.")
    ] = None,
    name: Annotated[
        str | None, Option(help="Whose row it is.", show_default="the image's path")
    ] = None,
    units: options.Units = "metric",
    quality: options.Quality = "default",
    people: options.People = "all",
    pose_method: options.PoseMethod = "learned",
    weights: options.Weights = None,
    body: options.Body = None,
    device: options.Device = "cpu",
) -> None:
    """Reconstruct the people in a few photos, without Ray. Exits with 1 if one is unreadable."""
    if device == "cpu":
        _start_quickly()
    from raybody.io.images import load_photo
    from raybody.io.storage import open_folder
    from raybody.io.videos import is_video
    from raybody.reconstruct import Reconstructor, named
    from raybody.records.person import Row, SubjectRow
    from raybody.shape.known import Known

    known = Known.typed(height, mass, sex)
    for folder_given in filter(lambda path: Path(path).is_dir(), images):
        raise RaybodyError(f"{folder_given} is a folder. Use `raybody label SRC OUT` for folders.")
    for url in filter(lambda path: "://" in path, images):
        raise RaybodyError(f"{url} is not a local file. Download it, or use `raybody label` on S3.")
    if csv and csv.suffix.lower() != ".csv":
        raise RaybodyError(f"--csv is {csv}. Give a local file whose name ends in .csv.")
    if not same_person and (video := next(filter(is_video, images), None)):
        raise RaybodyError(f"{video} is a video. Add --same-person to get one shape from it.")
    folder = None if out is None else open_folder(out)
    model = Reconstructor(
        people, weights=weights, body=body, device=device, pose_method=pose_method, quality=quality
    )
    if not silhouettes:
        model.load_ahead()
    saved = None if folder is None else _result_folder(folder, model, units)
    if same_person or silhouettes:
        if silhouettes:
            shape = model.fuse_silhouettes(images, **vars(known))
            subject = SubjectRow(
                subject=name or "", status="ok", images=len(images),
                model_id=model.model_id, shape=shape, **vars(known),
            )  # fmt: skip
        else:
            subject = model.fuse_row(name or "", named(images), known)
        _report_fused(subject, as_json, saved, units)
        _add_rows(csv, [(name or images[0], subject.sure_shape())], units)
        return
    rows = []
    for path in images:
        try:
            row = model.predict_row(path, photo := load_photo(path), known)
        except (ImageError, EvidenceError) as error:
            notify(f"Error: {path}: {error}")
            rows.append(Row.failed(path, error, model.model_id))
            continue
        rows.append(row)
        if not as_json:
            _print_row(row, units)
        if saved:
            saved.write_photo(path, photo, row)
    if as_json:
        print(json.dumps([row.model_dump() for row in rows]))
    measured = [
        ((name or row.path) + (f" (person {number + 1})" if number else ""), person)
        for row in rows
        for number, person in enumerate(row.people)
    ]
    _add_rows(csv, measured, units)
    sys.stdout.flush()
    os._exit(any(row.error for row in rows))  # freeing the networks would add a sixth to the wait


def download(
    everything: Annotated[
        bool, Option("--all", help="Also fetch the networks that training starts from.")
    ] = False,
) -> None:
    """Get the models ready in RAYBODY_CACHE. The shipped ones are only compiled for this CPU."""
    from raybody import Reconstructor
    from raybody.io.downloads import cache_folder, mobilenet_checkpoint, resnet50_checkpoint
    from raybody.shape.image_features import dinov2_onnx

    if everything:  # first, so that a missing network is no surprise after a long wait
        resnet50_checkpoint()
        mobilenet_checkpoint()
        dinov2_onnx()
    Reconstructor().load_all()
    results.print(f"The models are ready in {cache_folder()}")


def _start_quickly() -> None:
    """For a few photos, importing is most of the wait."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or idle threads spin on the other cores
    gc.set_threshold(100_000)  # imports make many objects, and no garbage


def _print_row(row: "Row", units: "Units") -> None:
    count = len(row.people)
    results.print(printable(f"{row.path}: {count or 'no'} {'person' if count < 2 else 'people'}"))
    for start in range(0, count, _PEOPLE_PER_TABLE):
        people = row.people[start : start + _PEOPLE_PER_TABLE]
        headers = (f"person {start + n + 1} (90% range)" for n in range(len(people)))
        table = Table("", *headers, box=None, padding=(0, 0, 0, 1))
        table.add_row("box", *(_corners(person.box) for person in people))
        table.add_row("confidence", *(f"{person.confidence:.2f}" for person in people))
        if any(person.all_caveats for person in people):
            table.add_row("caveats", *(" ".join(person.all_caveats) for person in people))
        _print_sizes(table, [person.shape for person in people], units)
    for skipped in row.skipped:
        place = "" if skipped.box is None else f"No body for the box {_corners(skipped.box)}. "
        results.print(f"{place}{skipped.message}")


def _corners(box: "Iterable[float] | None") -> str:
    return " ".join(f"{x:.0f}" for x in (() if box is None else box))


def _print_sizes(table: Table, shapes: "list[Shape]", units: "Units") -> None:
    from raybody.export.units import converted

    for metric_name in shapes[0].measurements:
        sizes = [converted(metric_name, one.measurements[metric_name], units) for one in shapes]
        name = sizes[0][0]
        form = ".1f" if name.endswith("_in") else ".0f"
        table.add_row(
            name, *(f"{m.value:{form}} ({m.low:{form}}-{m.high:{form}})" for _, m in sizes)
        )
    results.print(table)


def _report_fused(
    row: "SubjectRow", as_json: bool, saved: "ResultFolder | None", units: "Units"
) -> None:
    from raybody.records.person import SHAPE_ADVICE

    shape = row.sure_shape()
    if as_json:
        print(row.model_dump_json())
    else:
        results.print(f"One person, from {row.images} views")
        _print_sizes(Table("", "value (90% range)", box=None, padding=(0, 0, 0, 1)), [shape], units)
        for caveat in shape.caveats:
            results.print(f"{caveat}: {SHAPE_ADVICE[caveat]}")
    if saved:
        saved.write_subject(row)


def _add_rows(
    csv: Path | None, measured: "Sequence[tuple[str, Person | Shape]]", units: "Units"
) -> None:
    if csv and measured:
        from raybody.export.size_book import add_to_book

        add_to_book(csv, measured, units)


def _result_folder(folder: "Folder", model: "Reconstructor", units: "Units") -> "ResultFolder":
    from raybody.export.result_folder import ResultFolder  # which is slow to import

    return ResultFolder(folder, model.body, units)
