"""The previews, and OUT/_report.html, which needs no other file."""

import base64
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2

from raybody.body.model import BodyModel
from raybody.errors import StorageError
from raybody.export.previews import draw_preview
from raybody.export.units import Units, unit_of
from raybody.io.images import Photo, encode_image, load_photo
from raybody.io.storage import Folder, as_utf8
from raybody.labelling.digest import BIN_WIDTH, Digest, Pick, mixed_devices, rows_by_device
from raybody.labelling.fetching import fetch
from raybody.labelling.table import PREVIEWS, REPORT, read_part
from raybody.records.person import Row

_THREADS = 4
_PREVIEW_NAME = re.compile(r".*-[0-9a-f]{8}\.jpg")


@dataclass(frozen=True)
class Summary:
    source: Folder
    out: Folder
    model_id: str
    digest: Digest  # of the whole table
    labelled: int  # by this run
    other_files: int
    subjects: int
    dropped_subjects: int
    seconds: float
    dropped_images: int = 0
    damaged_parts: int = 0  # which this run replaced
    medium: str = "image"


def write_report(summary: Summary, previews: int, body: BodyModel, units: Units = "metric") -> None:
    folder, digest = summary.out / PREVIEWS, summary.digest
    picks = {_preview_name(pick, units): pick for pick in digest.gallery(previews)}
    present = set(folder.names())
    _delete_previews(summary.out, present - picks.keys())

    def shown(name: str, pick: Pick) -> tuple[str, Pick, str] | None:
        with suppress(StorageError):  # a picture is not worth the job
            jpeg = folder.read(name) if name in present else _draw(pick, summary, body, units)
            if jpeg:
                if name not in present:
                    folder.write(name, jpeg)
                return as_utf8(pick.file.name), pick, base64.b64encode(jpeg).decode()
        return None

    with ThreadPoolExecutor(_THREADS) as pool:
        gallery = list(filter(None, pool.map(shown, picks, picks.values())))
    template = jinja2.Template(
        Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True
    )
    plots = dict(_plot(name, bins, units) for name, bins in digest.histograms.items())
    page = template.render(
        run=summary,
        digest=digest,
        table_in_python=repr(str(summary.out)),
        plots=plots,
        gallery=gallery,
        devices=rows_by_device(digest.devices),
        mixed_devices=mixed_devices(digest.devices),
    )
    summary.out.write(REPORT, page.encode(errors="backslashreplace"))


def _delete_previews(out: Folder, names: set[str]) -> None:
    """Only ours, which the last report shows. A user's IMG-20240131.jpg has such a name too."""
    folder, suspects = out / PREVIEWS, list(filter(_PREVIEW_NAME.fullmatch, names))
    if suspects and out.exists(REPORT):
        shown = set(re.findall(rb'base64,([^"]+)"', out.read(REPORT)))
        for name in suspects:
            if base64.b64encode(folder.read(name)) in shown:
                folder.delete(name)


def _draw(pick: Pick, summary: Summary, body: BodyModel, units: Units) -> bytes | None:
    photo = fetch(summary.source, pick.file, load_photo)
    if not isinstance(photo, Photo):
        return None
    people = read_part(summary.out, pick.part, Row, pick.row)[0].people
    return encode_image(draw_preview(photo, people, body, units), "JPEG")


def _preview_name(pick: Pick, units: Units) -> str:
    stem = re.sub(r"[^\w.-]", "_", PurePosixPath(pick.file.name).stem[:48])
    stem += "" if units == "metric" else f"-{units}"  # which its caption is in
    return f"{stem}-{zlib.crc32(ascii(pick.file).encode()):08x}.jpg"


def _plot(name: str, bins: dict[int, int], units: Units) -> tuple[str, dict[str, Any]]:
    name, metric_per_unit = unit_of(name, units)
    span, tallest = range(min(bins), max(bins) + 1), max(bins.values())
    edges = [round(n * BIN_WIDTH / metric_per_unit) for n in (*span, span.stop)]
    bars = [(edges[n - span.start], bins.get(n, 0), 100 * bins.get(n, 0) / tallest) for n in span]
    return name, {"bars": bars, "low": edges[0], "high": edges[-1]}
