"""Which files are images, and how they are grouped into the table's Parquet files."""

import hashlib
import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from raybody.export import PREVIEW_SUFFIX
from raybody.io import images
from raybody.io.storage import FileInfo, Folder, as_utf8
from raybody.labelling.manifest import MANIFEST
from raybody.labelling.subjects import Subject
from raybody.labelling.table import PREVIEWS, SUBJECTS

_SHARD_SIZES = ((1000, 8), (20_000, 32), (1_000_000, 64), (float("inf"), 256))
_PHOTOS_PER_SUBJECT = 4


@dataclass(frozen=True)
class Shard:
    """Named after its files and their contents, so a part that exists is never out of date."""

    files: tuple[FileInfo, ...]
    subjects: tuple[Subject, ...] = ()  # if given, it has a row for each, and none for the files
    # By file name, with --boxes. The files' stamps cover them.
    annotations: dict[str, list[str]] = field(default_factory=dict, compare=False)

    @cached_property
    def part(self) -> str:
        listing = ascii([(file.name, file.size, file.stamp) for file in self.files])
        listing += ascii(self.subjects) if self.subjects else ""
        name = f"part-{hashlib.sha256(listing.encode()).hexdigest()[:16]}.parquet"
        return f"{SUBJECTS}/{name}" if self.subjects else name

    def row_keys(self) -> list[str]:
        """What its rows are called in the table's first column."""
        return [one.name for one in self.subjects] or [as_utf8(one.name) for one in self.files]


def find_candidates(source: Folder, out: Folder) -> tuple[list[FileInfo], int]:
    """The files that may be images, and how many cannot be. `out` may lie inside `source`."""
    root, own = (str(folder).rstrip("/") + "/" for folder in (source, out))
    is_inside = own.startswith(root) and own != root
    files = [f for f in source.files() if not (is_inside and (root + f.name).startswith(own))]
    tables = (file.name.removesuffix(MANIFEST) for file in files if file.name.endswith(MANIFEST))
    previews = {f"{table}{PREVIEWS}" for table in tables}  # of other jobs
    found = [
        file
        for file in files
        if (file.size or images.has_image_extension(file.name))
        and not images.is_macos_sidecar(file.name)
        and not file.name.endswith(PREVIEW_SUFFIX)
        and file.name.rpartition("/")[0] not in previews
    ]
    return sorted(found), len(files) - len(found)


def plan_shards(
    files: list[FileInfo],
    annotations: Mapping[str, list[str]] | None = None,
    size: int | None = None,
) -> list[Shard]:
    groups = _groups(files, size or _shard_size(len(files)))
    if annotations is None:
        return [Shard(group) for group in groups]
    return [Shard(some, (), {one.name: annotations[one.name] for one in some}) for some in groups]


def plan_subject_shards(subjects: list[Subject]) -> list[Shard]:
    size = _shard_size(len(subjects) * _PHOTOS_PER_SUBJECT) // _PHOTOS_PER_SUBJECT
    return [Shard((), group) for group in _groups(subjects, size)]


def _shard_size(images: int) -> int:
    """Small enough to keep every worker busy, and large enough not to litter the table."""
    return next(size for fewer_than, size in _SHARD_SIZES if images < fewer_than)


def _groups[Named: (FileInfo, Subject)](
    items: list[Named], size: int
) -> Iterator[tuple[Named, ...]]:
    """Groups end at items picked by their names, so one new item changes only one group."""
    start = 0
    for end, item in enumerate(items, start=1):
        if _checksum(item.name) % size == 0 or end - start == 3 * size or end == len(items):
            yield tuple(items[start:end])
            start = end


def _checksum(name: str) -> int:
    return zlib.crc32(os.fsencode(name))
