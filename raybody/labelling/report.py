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
from raybody.io.images import Photo, encode_image, load_photo
from raybody.io.storage import Folder, as_utf8
from raybody.labelling.digest import BIN_WIDTH, Digest, Pick
from raybody.labelling.fetching import fetch
from raybody.labelling.table import PREVIEWS, REPORT, read_part
from raybody.records.person import Row

_THREADS = 4


@dataclass(frozen=True)
class Summary:
    source: Folder
    out: Folder
    model_id: str
    digest: Digest  # of the whole table
    labelled: int  # by this run
    other_files: int
    subjects: int
    dropped_subjects: int  # because their photos have changed
    seconds: float


def write_report(summary: Summary, previews: int, body: BodyModel) -> None:
    folder, digest = summary.out / PREVIEWS, summary.digest
    picks = {_preview_name(pick): pick for pick in digest.gallery(previews)}
    present = {file.name for file in folder.files()}
    for name in present - picks.keys():
        folder.delete(name)

    def shown(name: str, pick: Pick) -> tuple[str, float, str] | None:
        with suppress(StorageError):  # a picture is not worth the job
            if jpeg := folder.read(name) if name in present else _draw(pick, summary, body):
                if name not in present:
                    folder.write(name, jpeg)
                return as_utf8(pick.file.name), pick.confidence, base64.b64encode(jpeg).decode()
        return None

    with ThreadPoolExecutor(_THREADS) as pool:
        gallery = list(filter(None, pool.map(shown, picks, picks.values())))
    template = jinja2.Template(
        Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True
    )
    plots = {name: _bars(bins) for name, bins in digest.histograms.items()}
    page = template.render(run=summary, digest=digest, plots=plots, gallery=gallery)
    summary.out.write(REPORT, page.encode(errors="backslashreplace"))


def _draw(pick: Pick, summary: Summary, body: BodyModel) -> bytes | None:
    photo = fetch(summary.source, pick.file, load_photo)
    if not isinstance(photo, Photo):
        return None
    people = read_part(summary.out, pick.part, Row, pick.row)[0].people
    return encode_image(draw_preview(photo, people, body), "JPEG")


def _preview_name(pick: Pick) -> str:
    stem = re.sub(r"[^\w.-]", "_", PurePosixPath(pick.file.name).stem[:48])
    return f"{stem}-{zlib.crc32(ascii(pick.file).encode()):08x}.jpg"


def _bars(bins: dict[int, int]) -> dict[str, Any]:
    span, tallest = range(min(bins), max(bins) + 1), max(bins.values())
    bars = [(n * BIN_WIDTH, bins.get(n, 0), 100 * bins.get(n, 0) / tallest) for n in span]
    return {"bars": bars, "low": span.start * BIN_WIDTH, "high": span.stop * BIN_WIDTH}
