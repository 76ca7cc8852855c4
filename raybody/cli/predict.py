"""`raybody predict` and `raybody download`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from typer import Argument, Exit, Option

from raybody.cli import options
from raybody.cli.output import notices, printable, results
from raybody.errors import RaybodyError

if TYPE_CHECKING:
    from raybody.body.model import BodyModel
    from raybody.person import Row
    from raybody.storage import Folder

_PEOPLE_PER_TABLE = 3


def predict(
    images: Annotated[list[str], Argument(help="Image files.")],
    as_json: Annotated[
        bool, Option("--json", help="Print a JSON list, with a row per image.")
    ] = False,
    height: Annotated[
        str | None, Option(help="The largest person's height: 172cm, 1.72m or 5'8\".")
    ] = None,
    out: Annotated[str | None, Option(help="A folder for each image's JSON and preview.")] = None,
    people: options.People = "all",
    pose_method: options.PoseMethod = "learned",
    weights: options.Weights = None,
    device: options.Device = "cpu",
) -> None:
    """Reconstruct the people in a few photos, without Ray. Exits with 1 if one is unreadable."""
    from raybody.reconstruct import Reconstructor
    from raybody.shape.height import parse_height
    from raybody.storage import open_folder

    height_cm = None if height is None else parse_height(height)
    for folder_given in filter(lambda path: Path(path).is_dir(), images):
        raise RaybodyError(f"{folder_given} is a folder. Use `raybody label SRC OUT` for folders.")
    folder = None if out is None else open_folder(out)
    model = Reconstructor(people, weights=weights, device=device, pose_method=pose_method)
    rows = []
    for path in images:
        rows.append(row := model.predict_row(path, path, height_cm))
        if row.error:
            notices.print(printable(f"Error: {path}: {row.error}"))
        elif not as_json:
            _print_row(row)
        if folder is not None and not row.error:
            _save(path, row, model.body, folder)
    if as_json:
        print(json.dumps([row.model_dump() for row in rows]))
    if any(row.error for row in rows):
        raise Exit(1)


def download(
    resnet50: Annotated[
        bool, Option("--resnet50", help="Also ImageNet's ResNet-50, to train the paper's network.")
    ] = False,
) -> None:
    """Fetch and convert DETR and BlazePose ahead of time. RAYBODY_CACHE names their folder."""
    from raybody.detection.pretrained import download_all
    from raybody.downloads import cache_folder, resnet50_checkpoint

    download_all()
    if resnet50:
        resnet50_checkpoint()
    results.print(f"The models are ready in {cache_folder()}")


def _print_row(row: "Row") -> None:
    count = len(row.people)
    results.print(printable(f"{row.path}: {count or 'no'} {'person' if count < 2 else 'people'}"))
    for start in range(0, count, _PEOPLE_PER_TABLE):
        people = row.people[start : start + _PEOPLE_PER_TABLE]
        headers = (f"person {start + n + 1} (90% range)" for n in range(len(people)))
        table = Table("", *headers, box=None, padding=(0, 0, 0, 1))
        table.add_row("box", *(" ".join(f"{x:.0f}" for x in person.box) for person in people))
        for name in people[0].shape.measurements:
            sizes = (person.shape.measurements[name] for person in people)
            table.add_row(name, *(f"{m.value:.0f} ({m.low:.0f}-{m.high:.0f})" for m in sizes))
        results.print(table)


def _save(path: str, row: "Row", body: "BodyModel", folder: "Folder") -> None:
    """Never over another file: two photos may share a name, and the folder may be their own."""
    from raybody.export.previews import draw_preview
    from raybody.images import encode_image, load_image

    stem, copies = Path(path).stem, 1
    while folder.exists(f"{stem}.json") or folder.exists(f"{stem}.preview.jpg"):
        copies += 1
        stem = f"{Path(path).stem}-{copies}"
    folder.write(f"{stem}.json", row.model_dump_json(indent=1).encode())
    if row.people:
        preview = draw_preview(load_image(path), row.people, body)
        folder.write(f"{stem}.preview.jpg", encode_image(preview, "JPEG"))
