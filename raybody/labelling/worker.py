"""The Ray Data actor: it labels one shard at a time, and writes it whole."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import ray

from raybody.errors import ImageError, RaybodyError, S3Error, StorageError
from raybody.export.previews import draw_preview
from raybody.images import Photo, check_size, encode_image, load_photo
from raybody.labelling.shards import Shard, preview_name
from raybody.labelling.table import count_rows, to_parquet
from raybody.reconstruct import Reconstructor
from raybody.storage import FileInfo, Folder, as_utf8


@dataclass(frozen=True)
class Assignment:
    shard: Shard
    previews: int


@dataclass(frozen=True)
class Outcome:
    counts: Counter[str]
    failure: RaybodyError | None = None  # ends the job


class Labeller:
    def __init__(
        self, source: Folder, out: Folder, weights: ray.ObjectRef, options: dict[str, Any]
    ) -> None:
        cv2.setNumThreads(1)
        self._source, self._out = source, out
        self._model = Reconstructor(weights=ray.get(weights), threads=1, **options)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            work = self._fuse if row["item"].shard.subjects else self._label
            return {"outcome": Outcome(work(row["item"]))}
        except RaybodyError as error:
            return {"outcome": Outcome(Counter(), error)}

    def _fuse(self, assignment: Assignment) -> Counter[str]:
        rows, faults, shard = [], list[type](), assignment.shard
        for subject in shard.subjects:
            unread: list[str] = []
            photos = self._photos(subject.files, faults, unread)
            row = self._model.fuse_row(subject.name, photos, subject.height_cm)
            if unread:
                status = "ok" if row.shape else "error"
                row = row.model_copy(update={"status": status, "error": unread[0]})
            rows.append(row)
        self._out.write(shard.provisional_part if faults else shard.part, to_parquet(rows))
        return Counter(subjects=len(rows), unfetched=faults.count(S3Error))

    def _photos(
        self, files: Iterable[FileInfo], faults: list[type], unread: list[str]
    ) -> Iterator[Photo]:
        for file in files:
            photo = self._load(file, faults)
            if isinstance(photo, Photo):
                yield photo
            else:
                unread.append(as_utf8(f"{file.name}: {photo}"))

    def _load(self, file: FileInfo, faults: list[type]) -> Photo | RaybodyError:
        """Notes the faults of storage, which a later run tries again."""
        try:
            check_size(file.size)
            return load_photo(self._source.read(file.name))
        except (ImageError, StorageError) as error:
            faults += [type(error)] if isinstance(error, StorageError) else []
            return error

    def _label(self, assignment: Assignment) -> Counter[str]:
        rows, faults, previews_left = [], list[type](), assignment.previews
        for file in assignment.shard.files:
            if not isinstance(photo := self._load(file, faults), Photo):
                rows.append(self._model.error_row(file.name, photo))
                continue
            rows.append(self._model.predict_row(file.name, photo))
            if rows[-1].people and previews_left:
                preview = draw_preview(photo.pixels, rows[-1].people, self._model.body)
                self._out.write(preview_name(file.name), encode_image(preview, "JPEG"))
                previews_left -= 1
        parquet, shard = to_parquet(rows), assignment.shard
        self._out.write(shard.provisional_part if faults else shard.part, parquet)
        return count_rows(parquet) + Counter(unfetched=faults.count(S3Error))
