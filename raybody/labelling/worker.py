"""The Ray Data actor: it labels one shard at a time, and writes it whole."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import ray

from raybody.cluster import not_shared
from raybody.errors import (
    BrokenLinkError,
    EvidenceError,
    ImageError,
    RaybodyError,
    S3Error,
    StorageError,
    UnlabelledError,
)
from raybody.io.downloads import cached
from raybody.io.images import Photo, load_photo
from raybody.io.storage import FileInfo, Folder, as_utf8
from raybody.labelling.annotation_answers import answered_row, with_all_skipped
from raybody.labelling.annotation_files import Annotation
from raybody.labelling.backend import Backend
from raybody.labelling.digest import Digest
from raybody.labelling.fetching import check_readable, fetch, is_storage_fault, may_be_image
from raybody.labelling.manifest import MANIFEST
from raybody.labelling.parts import Label, Origin, read_labels, write_part
from raybody.labelling.plan import Assignment
from raybody.labelling.shards import Shard
from raybody.labelling.subjects import Subject
from raybody.labelling.table import provisional
from raybody.records.person import Row, SubjectRow
from raybody.records.track import VideoRow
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
    shard: str
    place: str = ""  # of the part that was written
    digest: Digest = field(default_factory=Digest)
    labelled: int = 0  # the images that had no row to use again
    failure: RaybodyError | None = None  # of the shard as a whole


class Labeller:
    record: Any = Row

    def __init__(self, setup: Setup) -> None:
        self._setup, self._source, self._out = setup, setup.folders.source, setup.folders.out
        self._is_started = False
        self._fetching = ThreadPoolExecutor(_FETCHED_AHEAD)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        assignment = row["item"]
        try:
            if not self._is_started:
                self._start()  # here, so that the driver hears of a failure in our own words
            is_of_subjects = bool(assignment.shard.subjects)
            outcome = self._fuse(assignment) if is_of_subjects else self._label(assignment)
        except RaybodyError as error:
            outcome = Outcome(assignment.shard.part, failure=error)
        return {"outcome": outcome}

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
        self._device = self._backend.device_and_precision(setup.device)
        self._in_flight = self._model.images_at_once
        self._predicting = ThreadPoolExecutor(self._in_flight)
        self._is_started = True

    def _label(self, assignment: Assignment) -> Outcome:
        shard = assignment.shard
        earlier = {
            label.origin.files[0]: label
            for part in assignment.earlier_parts
            for label in read_labels(self._out, part, self.record)
            if label.origin.files
        }
        labels = {file: earlier[file] for file in shard.files if file in earlier}
        unknown = [file for file in shard.files if file not in labels]
        new = unknown if shard.annotations else self._those_with_rows(unknown)
        before_a_change = {file.name: label for file, label in earlier.items()}
        faults, is_provisional = Digest(), False
        for file, (row, error) in zip(new, self._predictions(new, shard), strict=True):
            is_provisional |= error is not None
            if _spares_old_row(error) and file.name in before_a_change:
                labels[file] = before_a_change[file.name]
                faults.note_error(row)
                faults.counts["unfetched"] += 1
            else:
                labels[file] = Label(row, Origin(() if error else (file,), self._device))
                faults.counts["unfetched"] += is_storage_fault(error)
        files = [file for file in shard.files if file in labels]
        ordered = [labels[file] for file in files]
        part = provisional(shard.part) if is_provisional else shard.part
        digest = self._digest([label.row for label in ordered], files, part)
        digest.add(faults)
        digest.counts["other"] = len(shard.files) - len(files)
        place = assignment.place_of(part)
        return Outcome(shard.part, place, write_part(self._out, place, ordered, digest), len(new))

    def _digest(self, rows: list[Any], files: list[FileInfo], part: str) -> Digest:
        return Digest.of(rows, files, part, _PICKS_PER_PART)

    def _those_with_rows(self, files: list[FileInfo]) -> list[FileInfo]:
        return list(compress(files, self._fetching.map(partial(may_be_image, self._source), files)))

    def _predictions(
        self, files: list[FileInfo], shard: Shard
    ) -> Iterator[tuple[Row, StorageError | None]]:
        """Each one's row, with its error if a later run may do better."""

        def predict(file: FileInfo, photo: Fetched) -> tuple[Row, StorageError | None]:
            own = list(map(Annotation.model_validate_json, shard.annotations.get(file.name, ())))
            if isinstance(photo, RaybodyError):
                error = photo
            elif isinstance(row := attempt(self._row, file.name, photo, own), Row):
                return row, None
            else:
                error = row
            failed = with_all_skipped(Row.failed(file.name, error, self._backend.model_id), own)
            return failed, error if isinstance(error, StorageError) else None

        pairs = zip(files, self._photos(files, self._backend.prepare_image), strict=True)
        return in_order(
            lambda pair: self._predicting.submit(predict, *pair), pairs, self._in_flight - 1
        )

    def _row(self, path: str, image: Photo | bytes, annotations: list[Annotation]) -> Row:
        if not annotations:
            return self._model.predict_row(path, image)
        model_id, predict = self._backend.model_id, partial(self._model.predict_row, path, image)
        try:
            photo = load_photo(image)  # a server's is still bytes, and the checks need its size
        except ImageError as error:
            return with_all_skipped(Row.failed(path, error, model_id), annotations)
        return answered_row(path, photo, annotations, lambda one: predict(given=one), model_id)

    def _fuse(self, assignment: Assignment) -> Outcome:
        shard = assignment.shard
        earlier = {
            label.row.subject: label
            for part in assignment.earlier_parts
            for label in read_labels(self._out, part, SubjectRow)
            if label.row.shape
        }
        labels, digest, is_provisional = [], Digest(), False
        for subject in shard.subjects:
            old = earlier.get(subject.name)
            if old and _still_holds(old, subject):
                labels.append(old)
                continue
            row, errors = self._subject_row(subject)
            is_provisional |= any(isinstance(error, StorageError) for error in errors)
            unfetched = list(filter(is_storage_fault, errors))
            if old and not old.row.error:  # as good a row cannot be made without an archived photo
                unfetched = list(filter(_spares_old_row, errors))
            if old and unfetched:
                labels.append(old)
                digest.note_error(Row.failed(subject.name, unfetched[0], self._backend.model_id))
            else:
                labels.append(Label(row, Origin(subject.files, self._device)))
            digest.counts["unfetched"] += len(unfetched)
        place = assignment.place_of(provisional(shard.part) if is_provisional else shard.part)
        return Outcome(shard.part, place, write_part(self._out, place, labels, digest))

    def _subject_row(self, subject: Subject) -> tuple[SubjectRow, list[RaybodyError]]:
        """With every error on the way. The row names only the first."""
        unread: dict[str, RaybodyError] = {}

        def readable() -> Iterator[tuple[str, Photo | bytes]]:
            photos = self._photos(subject.files, self._backend.prepare_view)
            for file, photo in zip(subject.files, photos, strict=True):
                if isinstance(photo, RaybodyError):
                    unread[file.name] = photo
                else:
                    yield as_utf8(file.name), photo

        row: SubjectRow | RaybodyError
        try:
            row = attempt(self._model.fuse_row, subject.name, readable(), subject.known)
        except EvidenceError as error:
            row = error
        if isinstance(row, RaybodyError):
            failed = SubjectRow(
                subject=subject.name,
                status="error",
                error=str(row),
                images=0,
                model_id=self._backend.model_id,
                **vars(subject.known),
            )
            return failed, [*unread.values(), row]
        if not unread:
            return row, []
        name, cause = next(iter(unread.items()))
        noted = {"status": "ok" if row.shape else "error", "error": as_utf8(f"{name}: {cause}")}
        return row.model_copy(update=noted), list(unread.values())

    def _photos(self, files: Iterable[FileInfo], decode: Decoder) -> Iterator[Fetched]:
        return in_order(partial(self._fetch, decode), files, _FETCHED_AHEAD * self._in_flight)

    def _fetch(self, decode: Decoder, file: FileInfo) -> Future[Fetched]:
        """A GPU outruns its own node's decoders, so it has the cluster's CPUs decode for it."""
        if self._setup.device != "cpu":
            return _fetch_elsewhere.remote(self._source, file, decode).future()
        return self._fetching.submit(fetch, self._source, file, decode)


def _spares_old_row(error: RaybodyError | None) -> bool:
    """An error about a file that is still there is no replacement for its label."""
    return isinstance(error, StorageError) and not isinstance(error, BrokenLinkError)


def _still_holds(label: Label[SubjectRow], subject: Subject) -> bool:
    is_same = label.row.model_dump(include=set(vars(subject.known))) == vars(subject.known)
    return is_same and label.origin.files == subject.files and label.row.error is None


def attempt[Made: (Row, SubjectRow, VideoRow)](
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
