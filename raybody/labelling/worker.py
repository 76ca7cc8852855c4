"""The Ray Data actor: it labels one shard at a time, and writes it whole."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import ray

from raybody.downloads import cached
from raybody.errors import EndpointError, RaybodyError, StorageError
from raybody.images import Photo, load_photo
from raybody.labelling.digest import Digest
from raybody.labelling.endpoint import Endpoint
from raybody.labelling.fetching import fetch, is_storage_fault
from raybody.labelling.parts import Assignment, Footer
from raybody.labelling.shards import Shard
from raybody.labelling.subjects import Subject
from raybody.labelling.table import read_part, to_parquet
from raybody.person import Row, SubjectRow
from raybody.reconstruct import Reconstructor
from raybody.runtime import in_order
from raybody.storage import FileInfo, Folder, as_utf8

Fetched = Photo | bytes | RaybodyError
Decoder = Callable[[bytes], Photo | bytes]

_FETCHED_AHEAD = 3
_PICKS_PER_PART = 24


@dataclass(frozen=True)
class Setup:
    source: Folder
    out: Folder
    models: ray.ObjectRef  # Weights or an Endpoint, whose key stays out of Ray's logs this way
    pretrained: dict[str, ray.ObjectRef]  # by their names in the cache
    options: dict[str, Any]  # for the Reconstructor


@dataclass(frozen=True)
class Outcome:
    digest: Digest
    failure: RaybodyError | None = None  # of the shard as a whole


class Labeller:
    def __init__(self, setup: Setup) -> None:
        cv2.setNumThreads(1)
        for name, contents in setup.pretrained.items():
            cached(name, partial(ray.get, contents))  # type: ignore[arg-type]
        self._source, self._out = setup.source, setup.out
        self._is_on_gpu = setup.options["device"] != "cpu"
        self._fetching = ThreadPoolExecutor(_FETCHED_AHEAD)
        self._model: Any = ray.get(setup.models)
        self._is_remote = isinstance(self._model, Endpoint)
        if not self._is_remote:
            self._model = Reconstructor(weights=self._model, threads=1, **setup.options)
        self._in_flight = self._model.images_at_once
        self._predicting = ThreadPoolExecutor(self._in_flight)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        assignment = row["item"]
        try:
            digest = (
                self._fuse(assignment.shard)
                if assignment.shard.subjects
                else self._label(assignment)
            )
        except RaybodyError as error:
            return {"outcome": Outcome(Digest(), error)}
        return {"outcome": Outcome(digest)}

    def _label(self, assignment: Assignment) -> Digest:
        shard, reusable = assignment.shard, assignment.reusable
        earlier = {
            part: read_part(self._out, part, Row) for part in {p for p, _ in reusable.values()}
        }
        rows = {file: earlier[part][row] for file, (part, row) in reusable.items()}
        new, unread = [file for file in shard.files if file not in rows], dict[FileInfo, Fetched]()

        def predict(file: FileInfo, photo: Fetched) -> Row:
            if not isinstance(photo, RaybodyError):
                try:
                    return self._model.predict_row(file.name, photo)
                except EndpointError as error:
                    photo = error
            if isinstance(photo, StorageError):
                unread[file] = photo
            return self._model.error_row(file.name, photo)

        pairs = zip(new, self._photos(new, bytes if self._is_remote else load_photo), strict=True)
        made = in_order(
            lambda pair: self._predicting.submit(predict, *pair), pairs, self._in_flight - 1
        )
        rows |= zip(new, made, strict=True)
        part, ordered = (
            shard.provisional_part if unread else shard.part,
            [rows[f] for f in shard.files],
        )
        digest = Digest.of(ordered, shard.files, part, _PICKS_PER_PART)
        digest.counts["unfetched"] = sum(map(is_storage_fault, unread.values()))
        footer = Footer([None if file in unread else file for file in shard.files], digest)
        self._out.write(part, to_parquet(ordered, footer.as_metadata()))
        return digest.model_copy(update={"counts": digest.counts + Counter(new=len(new))})

    def _fuse(self, shard: Shard) -> Digest:
        errors: list[RaybodyError] = []
        rows = [self._subject_row(subject, errors) for subject in shard.subjects]
        is_provisional = any(isinstance(error, StorageError) for error in errors)
        digest = Digest(counts=Counter(unfetched=sum(map(is_storage_fault, errors))))
        parquet = to_parquet(rows, Footer([], digest).as_metadata())
        self._out.write(shard.provisional_part if is_provisional else shard.part, parquet)
        return digest

    def _subject_row(self, subject: Subject, errors: list[RaybodyError]) -> SubjectRow:
        messages = []

        def readable() -> Iterator[Photo | bytes]:
            photos = self._photos(subject.files, _if_readable if self._is_remote else load_photo)
            for file, photo in zip(subject.files, photos, strict=True):
                if not isinstance(photo, RaybodyError):
                    yield photo
                else:
                    errors.append(photo)
                    messages.append(as_utf8(f"{file.name}: {photo}"))

        row = self._model.fuse_row(subject.name, readable(), subject.height_cm)
        status = "ok" if row.shape else "error"
        return row.model_copy(update={"status": status, "error": messages[0]}) if messages else row

    def _photos(self, files: Iterable[FileInfo], decode: Decoder) -> Iterator[Fetched]:
        return in_order(partial(self._fetch, decode), files, _FETCHED_AHEAD * self._in_flight)

    def _fetch(self, decode: Decoder, file: FileInfo) -> Future[Fetched]:
        """A GPU outruns its own node's decoders, so it has the cluster's CPUs decode for it."""
        if self._is_on_gpu:
            return _fetch_elsewhere.remote(self._source, file, decode).future()
        return self._fetching.submit(fetch, self._source, file, decode)


def _if_readable(data: bytes) -> bytes:
    """The server refuses all of a person's photos if one is damaged."""
    load_photo(data)
    return data


_fetch_elsewhere: Any = ray.remote(num_cpus=1)(fetch)
