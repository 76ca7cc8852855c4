"""A part's footer, which says where its rows came from, so the two cannot be out of step."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from functools import partial

from raybody.errors import DamagedPartError
from raybody.io.storage import FileInfo, Folder
from raybody.labelling.digest import UNKNOWN_DEVICE, Digest
from raybody.labelling.table import OpenPart, open_part, to_parquet
from raybody.records.person import Row, SubjectRow
from raybody.records.track import VideoRow

THREADS = 10
_FOOTER_KEY = "raybody_part"


@dataclass(frozen=True)
class Origin:
    files: tuple[FileInfo, ...]  # none if the image could not be fetched
    device: str


@dataclass(frozen=True)
class Label[Record: (Row, SubjectRow, VideoRow)]:
    row: Record
    origin: Origin


@dataclass(frozen=True)
class Part:
    """One that is whole."""

    origins: dict[str, Origin]  # by path or subject
    digest: Digest


def write_part[Record: (Row, SubjectRow, VideoRow)](
    folder: Folder, name: str, labels: Sequence[Label[Record]], digest: Digest
) -> Digest:
    """Returns the digest with the labels' devices."""
    devices = [label.origin.device for label in labels]
    files = [list(map(astuple, label.origin.files)) for label in labels]
    are_subjects = any(isinstance(label.row, SubjectRow) for label in labels)
    fields = {
        "files": [] if are_subjects else [own[0] if own else None for own in files],
        "subjects_files": files if are_subjects else [],
        "devices": devices,
        "digest": digest.model_dump(exclude={"devices"}),
    }
    rows = [label.row for label in labels]
    folder.write(name, to_parquet(rows, {_FOOTER_KEY: json.dumps(fields)}))
    return digest.model_copy(update={"devices": Counter(devices)})


def read_labels[Record: (Row, SubjectRow, VideoRow)](
    folder: Folder, name: str, record: type[Record]
) -> list[Label[Record]]:
    with open_part(folder, name) as part:
        rows = part.rows(record)
        if _FOOTER_KEY.encode() not in part.metadata:  # saved again by another program
            return [Label(row, Origin((), UNKNOWN_DEVICE)) for row in rows]
        return [Label(row, origin) for row, origin in zip(rows, _footer(part)[0], strict=True)]


def check_parts(folder: Folder, names: Iterable[str]) -> Iterator[Part | None]:
    """Reads each in full, and gives None for those that are damaged."""
    with ThreadPoolExecutor(THREADS) as pool:
        yield from pool.map(partial(_checked, folder), names, buffersize=4 * THREADS)


def _checked(folder: Folder, name: str) -> Part | None:
    try:
        with open_part(folder, name) as part:
            origins, digest = _footer(part)
            return Part(dict(zip(part.row_keys(), origins, strict=True)), digest)
    except DamagedPartError:
        return None


def _footer(part: OpenPart) -> tuple[list[Origin], Digest]:
    fields = json.loads(part.metadata[_FOOTER_KEY.encode()])
    files = fields.get("subjects_files") or [[one] if one else [] for one in fields["files"]]
    devices = fields.get("devices", [UNKNOWN_DEVICE] * len(files))
    origins = [
        Origin(tuple(FileInfo(*file) for file in own), device)
        for own, device in zip(files, devices, strict=True)
    ]
    return origins, Digest.model_validate(fields["digest"] | {"devices": Counter(devices)})
