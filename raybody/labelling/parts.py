"""The table's files in OUT: which are current, and which rows of the others can be used again.

A part's footer lists the files behind its rows, with its digest, so neither can be out of step.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from raybody.errors import RaybodyError
from raybody.io.storage import FileInfo, Folder
from raybody.labelling.digest import Digest
from raybody.labelling.shards import Shard
from raybody.labelling.table import (
    SUBJECTS,
    is_part,
    part_names,
    provisional,
    read_part,
    to_parquet,
)
from raybody.records.person import SubjectRow

_OUTDATED = "_outdated"
_FOOTER_KEY = "raybody_part"
_FOOTER_BYTES = 256 << 10
_THREADS = 10


@dataclass(frozen=True)
class Footer:
    files: list[FileInfo | None]  # by row, and None where the file could not be fetched
    digest: Digest
    subjects_files: Sequence[Sequence[FileInfo]] = ()  # by row, in the subjects' table

    def as_metadata(self) -> dict[str, str]:
        fields = {
            "files": [file and astuple(file) for file in self.files],
            "digest": self.digest.model_dump(),
            "subjects_files": [list(map(astuple, files)) for files in self.subjects_files],
        }
        return {_FOOTER_KEY: json.dumps(fields)}

    @classmethod
    def read(cls, out: Folder, part: str) -> "Footer | None":
        """None if the part is damaged."""
        try:
            end = out.read_end(part, _FOOTER_BYTES)
            if (length := int.from_bytes(end[-8:-4], "little") + 8) > len(end):
                end = out.read_end(part, length)
            fields = json.loads(
                pq.read_metadata(pa.BufferReader(end)).metadata[_FOOTER_KEY.encode()]
            )
        except ValueError, KeyError, TypeError, OSError:
            return None
        files = [file and FileInfo(*file) for file in fields["files"]]
        subjects = [[FileInfo(*file) for file in own] for own in fields.get("subjects_files", ())]
        return cls(files, Digest.model_validate(fields["digest"]), subjects)


@dataclass(frozen=True)
class Assignment:
    shard: Shard
    reusable: dict[FileInfo, tuple[str, int]]  # the part and row of those that are labelled


def plan_work(out: Folder, shards: list[Shard]) -> tuple[Digest, list[Assignment]]:
    """The digest of what is done, and what is left. Outdated parts leave the table first."""
    present = set_aside_outdated(out, shards)
    done, remaining = Digest(), [shard for shard in shards if shard.part not in present]
    kept = {shard.part: shard for shard in shards if shard.part in present}
    for part, footer in _footers(out, list(kept)):
        if footer:
            done.add(footer.digest)
        else:
            remaining.append(kept[part])
    labelled: dict[Any, tuple[str, int]] = {}
    outdated = [f"{_OUTDATED}/{file.name}" for file in (out / _OUTDATED).files()]
    for part, footer in _footers(out, outdated):
        labelled |= {file: (part, row) for row, file in enumerate(footer.files if footer else ())}
    return done, [
        Assignment(shard, {file: labelled[file] for file in shard.files if file in labelled})
        for shard in remaining
    ]


def set_aside_outdated(
    out: Folder, shards: list[Shard], keep_provisional: bool = False
) -> set[str]:
    """Returns the names of the files that stay."""
    present, planned = {file.name for file in out.files()}, {shard.part for shard in shards}
    if keep_provisional:
        planned |= {provisional(shard.part) for shard in shards if shard.part not in present}
    for name in present:
        if not (name.startswith(("_", ".")) or is_part(name)):
            raise RaybodyError(
                f"{out.locate(name)} is not raybody's. Move it, or name another OUT."
            )
    has_subjects = any(shard.subjects for shard in shards)  # if not, their table is left as it is

    def set_aside(name: str) -> None:
        if is_part(name):
            # A provisional part's name can come again, with other rows.
            data = out.read(name)
            out.write(f"{_OUTDATED}/{hashlib.sha256(data).hexdigest()[:16]}", data)
        if is_part(name) or (has_subjects and is_part(name.removeprefix(f"{SUBJECTS}/"))):
            out.delete(name)

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(set_aside, present - planned))
    return present & planned


def drop_stale_subjects(out: Folder, files: list[FileInfo]) -> int:
    """For a run that fuses none: a subject's row must not outlive one of their photos."""
    folder, current, dropped = out / SUBJECTS, set(files), 0
    for part, footer in _footers(folder, part_names(folder)):
        are_current = [current.issuperset(own) for own in footer.subjects_files] if footer else []
        if footer and not all(are_current):
            rows = list(compress(read_part(folder, part, SubjectRow), are_current))
            kept = Footer([], footer.digest, list(compress(footer.subjects_files, are_current)))
            if rows:
                folder.write(provisional(part), to_parquet(rows, kept.as_metadata()))
            if not rows or part != provisional(part):
                folder.delete(part)
            dropped += are_current.count(False)
    return dropped


def forget_outdated(out: Folder) -> None:
    for file in list((out / _OUTDATED).files()):
        (out / _OUTDATED).delete(file.name)


def _footers(out: Folder, parts: list[str]) -> Iterator[tuple[str, Footer | None]]:
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(parts), 10 * _THREADS):  # so that few are in memory at once
            names = parts[start : start + 10 * _THREADS]
            yield from zip(names, pool.map(lambda part: Footer.read(out, part), names), strict=True)
