"""The Ray Data actor: it labels one shard at a time, and writes it whole."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import ray

from raybody.cluster import not_shared
from raybody.errors import RaybodyError, S3Error, StorageError, UnlabelledError
from raybody.io.downloads import cached
from raybody.io.images import Photo
from raybody.io.storage import FileInfo, Folder, as_utf8
from raybody.labelling.backend import Backend
from raybody.labelling.digest import Digest
from raybody.labelling.fetching import check_readable, fetch, is_storage_fault, may_be_image
from raybody.labelling.manifest import MANIFEST
from raybody.labelling.parts import Assignment, Footer
from raybody.labelling.shards import Shard
from raybody.labelling.subjects import Subject
from raybody.labelling.table import provisional, read_part, to_parquet
from raybody.records.person import Row, SubjectRow
from raybody.runtime.batching import in_order

Fetched = Photo | bytes | RaybodyError
Decoder = Callable[[bytes], Photo | bytes]

_FETCHED_AHEAD = 3
_PICKS_PER_PART = 24


@dataclass(frozen=True)
class Folders:
    source: Folder
    out: Folder
    probes: list[FileInfo]  # of which every worker must be able to read one


@dataclass(frozen=True)
class Setup:
    folders: Folders
    backend: ray.ObjectRef  # a server's key stays out of Ray's logs this way
    pretrained: dict[str, ray.ObjectRef]  # by their names in the cache
    device: str


@dataclass(frozen=True)
class Outcome:
    digest: Digest
    failure: RaybodyError | None = None  # of the shard as a whole


class Labeller:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._source, self._out = setup, setup.folders.source, setup.folders.out
        self._is_started = False
        self._fetching = ThreadPoolExecutor(_FETCHED_AHEAD)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        assignment = row["item"]
        try:
            if not self._is_started:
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
        try:
            if not self._out.exists(MANIFEST):  # a node that an autoscaler added after the checks
                raise not_shared(self._out, "OUT")
            check_readable(self._source, setup.folders.probes)
        except S3Error as error:
            raise S3Error(f"{error} A Ray node has those that `ray start` had.") from error
        for name, contents in setup.pretrained.items():
            cached(name, partial(ray.get, contents))  # type: ignore[arg-type]
        self._backend: Backend = ray.get(setup.backend)
        self._model = self._backend.start(setup.device)
        self._in_flight = self._model.images_at_once
        self._predicting = ThreadPoolExecutor(self._in_flight)
        self._is_started = True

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
            if isinstance(photo, RaybodyError):
                error = photo
            elif isinstance(row := _attempt(self._model.predict_row, file.name, photo), Row):
                return row
            else:
                error = row
            if isinstance(error, StorageError):
                unread[file] = error
            return Row.failed(file.name, error, self._backend.model_id)

        pairs = zip(new, self._photos(new, self._backend.prepare_image), strict=True)
        made = in_order(
            lambda pair: self._predicting.submit(predict, *pair), pairs, self._in_flight - 1
        )
        rows |= zip(new, made, strict=True)
        files = [file for file in shard.files if file in rows]
        part, ordered = provisional(shard.part) if unread else shard.part, [rows[f] for f in files]
        digest = Digest.of(ordered, files, part, _PICKS_PER_PART)
        digest.counts["unfetched"] = sum(map(is_storage_fault, unread.values()))
        digest.counts["other"] = len(shard.files) - len(files)
        footer = Footer([None if file in unread else file for file in files], digest)
        self._out.write(part, to_parquet(ordered, footer.as_metadata()))
        return digest.model_copy(update={"counts": digest.counts + Counter(new=len(new))})

    def _fuse(self, shard: Shard) -> Digest:
        errors: list[RaybodyError] = []
        rows = [self._subject_row(subject, errors) for subject in shard.subjects]
        is_provisional = any(isinstance(error, StorageError) for error in errors)
        digest = Digest(counts=Counter(unfetched=sum(map(is_storage_fault, errors))))
        footer = Footer([], digest, [subject.files for subject in shard.subjects])
        parquet = to_parquet(rows, footer.as_metadata())
        self._out.write(provisional(shard.part) if is_provisional else shard.part, parquet)
        return digest

    def _subject_row(self, subject: Subject, errors: list[RaybodyError]) -> SubjectRow:
        messages = []

        def readable() -> Iterator[Photo | bytes]:
            photos = self._photos(subject.files, self._backend.prepare_view)
            for file, photo in zip(subject.files, photos, strict=True):
                if not isinstance(photo, RaybodyError):
                    yield photo
                else:
                    errors.append(photo)
                    messages.append(as_utf8(f"{file.name}: {photo}"))

        row = _attempt(self._model.fuse_row, subject.name, readable(), subject.height_cm)
        if isinstance(row, UnlabelledError):
            errors.append(row)
            return SubjectRow(
                subject=subject.name, status="error", error=str(row), images=0,
                height_cm=subject.height_cm, model_id=self._backend.model_id,
            )  # fmt: skip
        status = "ok" if row.shape else "error"
        return row.model_copy(update={"status": status, "error": messages[0]}) if messages else row

    def _photos(self, files: Iterable[FileInfo], decode: Decoder) -> Iterator[Fetched]:
        return in_order(partial(self._fetch, decode), files, _FETCHED_AHEAD * self._in_flight)

    def _fetch(self, decode: Decoder, file: FileInfo) -> Future[Fetched]:
        """A GPU outruns its own node's decoders, so it has the cluster's CPUs decode for it."""
        if self._setup.device != "cpu":
            return _fetch_elsewhere.remote(self._source, file, decode).future()
        return self._fetching.submit(fetch, self._source, file, decode)


def _attempt[Made: (Row, SubjectRow)](
    make: Callable[..., Made], *arguments: Any
) -> Made | UnlabelledError:
    try:
        return make(*arguments)
    except UnlabelledError as error:
        return error
    except RaybodyError:
        raise
    except Exception as error:  # one image must not end a job of millions
        return UnlabelledError(f"raybody failed with {type(error).__name__}: {error}")


_fetch_elsewhere: Any = ray.remote(num_cpus=1)(fetch)
