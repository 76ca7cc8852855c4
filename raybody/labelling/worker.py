"""The Ray Data actor: it labels one shard at a time, and writes it whole."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import ray

from raybody.downloads import cached
from raybody.errors import RaybodyError, StorageError, UnlabelledError
from raybody.images import Photo, load_photo
from raybody.labelling.digest import Digest
from raybody.labelling.endpoint import Endpoint
from raybody.labelling.fetching import check_readable, fetch, is_storage_fault, may_be_image
from raybody.labelling.manifest import MANIFEST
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
    probes: list[FileInfo]  # of which every worker must be able to read one


@dataclass(frozen=True)
class Outcome:
    digest: Digest
    failure: RaybodyError | None = None  # of the shard as a whole


class Labeller:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._source, self._out = setup, setup.source, setup.out
        self._model: Any = None
        self._is_on_gpu = setup.options["device"] != "cpu"
        self._fetching = ThreadPoolExecutor(_FETCHED_AHEAD)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        assignment = row["item"]
        try:
            if self._model is None:
                self._start()  # here, so that the driver hears of a failure in our own words
            digest = (
                self._fuse(assignment.shard)
                if assignment.shard.subjects
                else self._label(assignment)
            )
        except RaybodyError as error:
            return {"outcome": Outcome(Digest(), error)}
        return {"outcome": Outcome(digest)}

    def _start(self) -> None:
        setup = self._setup
        if not self._out.exists(MANIFEST):  # a node that an autoscaler added after the checks
            raise RaybodyError(
                f"OUT ({self._out}) is not on every node of this cluster. "
                "Give an s3:// prefix, or a folder that every node mounts."
            )
        check_readable(self._source, setup.probes)
        for name, contents in setup.pretrained.items():
            cached(name, partial(ray.get, contents))  # type: ignore[arg-type]
        model = ray.get(setup.models)
        self._is_remote = isinstance(model, Endpoint)
        if not self._is_remote:
            model = Reconstructor(weights=model, threads=1, **setup.options)
        self._model, self._in_flight = model, model.images_at_once
        self._predicting = ThreadPoolExecutor(self._in_flight)

    def _label(self, assignment: Assignment) -> Digest:
        shard, reusable = assignment.shard, assignment.reusable
        earlier = {
            part: read_part(self._out, part, Row) for part in {p for p, _ in reusable.values()}
        }
        rows = {file: earlier[part][row] for file, (part, row) in reusable.items()}
        unknown, unread = [f for f in shard.files if f not in rows], dict[FileInfo, Fetched]()
        new = list(
            compress(unknown, self._fetching.map(partial(may_be_image, self._source), unknown))
        )

        def predict(file: FileInfo, photo: Fetched) -> Row:
            row = photo if isinstance(photo, RaybodyError) else self._attempt(file, photo)
            if isinstance(row, StorageError):
                unread[file] = row
            return row if isinstance(row, Row) else self._model.error_row(file.name, row)

        pairs = zip(new, self._photos(new, bytes if self._is_remote else load_photo), strict=True)
        made = in_order(
            lambda pair: self._predicting.submit(predict, *pair), pairs, self._in_flight - 1
        )
        rows |= zip(new, made, strict=True)
        files = [file for file in shard.files if file in rows]
        part, ordered = shard.provisional_part if unread else shard.part, [rows[f] for f in files]
        digest = Digest.of(ordered, files, part, _PICKS_PER_PART)
        digest.counts["unfetched"] = sum(map(is_storage_fault, unread.values()))
        digest.counts["other"] = len(shard.files) - len(files)
        footer = Footer([None if file in unread else file for file in files], digest)
        self._out.write(part, to_parquet(ordered, footer.as_metadata()))
        return digest.model_copy(update={"counts": digest.counts + Counter(new=len(new))})

    def _attempt(self, file: FileInfo, photo: Photo | bytes) -> Row | UnlabelledError:
        try:
            return self._model.predict_row(file.name, photo)
        except UnlabelledError as error:
            return error
        except RaybodyError:
            raise
        except Exception as error:  # one image must not end a job of millions
            return UnlabelledError(f"raybody failed with {type(error).__name__}: {error}")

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
