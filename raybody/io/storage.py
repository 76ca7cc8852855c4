"""Folders on the local disk or on S3, behind one interface. Names inside them use `/`."""

import errno
import os
import re
import stat
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from raybody.errors import ArchivedError, BrokenLinkError, S3Error, StorageError

# At the top of a disk, and closed to its users.
_SYSTEM_FOLDERS = ("lost+found", ".Trashes", ".Spotlight-V100", ".fseventsd", ".TemporaryItems")
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|.*\.partial", re.I)
_LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_BROKEN_LINK_STAMP, _MISSING_STAMP = "broken link", "missing"


@dataclass(frozen=True, order=True, slots=True)
class FileInfo:
    name: str
    size: int
    stamp: str  # changes whenever the content does

    @classmethod
    def missing(cls, name: str) -> "FileInfo":
        """One that the user named, and that the folder lacks."""
        return cls(name, 0, _MISSING_STAMP)

    @property
    def is_missing(self) -> bool:
        return self.stamp == _MISSING_STAMP

    @property
    def is_broken_link(self) -> bool:
        return self.stamp == _BROKEN_LINK_STAMP


class Folder(ABC):
    @abstractmethod
    def files(self) -> Iterator[FileInfo]:
        """Every file below the folder, in no fixed order. A missing folder has none."""

    @abstractmethod
    def names(self) -> list[str]:
        """The files directly in the folder, sorted."""

    @abstractmethod
    def exists(self, name: str) -> bool: ...

    @abstractmethod
    def read(self, name: str, at_most: int | None = None) -> bytes: ...

    @abstractmethod
    def write(self, name: str, data: bytes) -> None:
        """Readers see the whole file or none of it."""

    @abstractmethod
    def reading(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """For a file that may not fit in memory."""

    @abstractmethod
    def writing(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Like `write`, for a file that may not fit in memory. It appears when the block ends."""

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def __truediv__(self, name: str) -> "Folder": ...

    def read_within(self, name: str, limit_bytes: int) -> bytes:
        if len(data := self.read(name, at_most=limit_bytes + 1)) > limit_bytes:
            raise StorageError(
                f"{self.locate(name)} is over the limit of {limit_bytes >> 20} MiB. Split it."
            )
        return data

    def check_writable(self) -> None:
        """For long work whose results would otherwise be lost at its end."""
        self.write(name := f"_{uuid.uuid4().hex}.partial", b"")
        self.delete(name)

    def is_empty(self) -> bool:
        return all(is_litter(file.name) for file in self.files())

    def locate(self, name: str) -> str:
        return f"{str(self).rstrip('/')}/{name}"


def is_litter(name: str) -> bool:
    """What a file manager or an interrupted write leaves in a folder."""
    return _LITTER.fullmatch(name.rpartition("/")[2]) is not None


def as_utf8(name: str) -> str:
    """A file name need not be UTF-8, but JSON and Parquet must. Stray bytes become `\\xe9`."""
    return os.fsencode(name).decode(errors="backslashreplace")


def shallowest(base_name: str, names: Iterable[str]) -> str | None:
    """The one that is called this, and has the shortest path."""
    return min((n for n in names if n.rpartition("/")[2] == base_name), key=len, default=None)


def open_folder(location: str | os.PathLike[str]) -> Folder:
    text = os.fspath(location)
    if text.startswith("s3://"):
        bucket, _, prefix = text.removeprefix("s3://").partition("/")
        return S3Folder(bucket, prefix.rstrip("/") + "/" if prefix.strip("/") else "")
    if "://" in text or re.match(r"\w{2,}:/", text):  # s3:/photos is a slip
        raise StorageError(f"Cannot open {text}. Give a local folder or an s3:// prefix.")
    # Absolute, because Ray's workers run in other directories.
    path = Path(text).expanduser().resolve()
    with _explained("open", path):
        is_file = _is_file(path)
    if is_file:
        raise StorageError(f"{path} is a file. Give a folder.")
    return LocalFolder(path)


def folder_and_name(location: str | os.PathLike[str]) -> tuple[Folder, str]:
    parent, slash, name = os.fspath(location).rpartition("/")
    return open_folder(parent + slash), name


def open_file(location: str | os.PathLike[str]) -> tuple[Folder, str]:
    """The folder of a file that must exist, and its name there."""
    folder, name = folder_and_name(location)
    if not folder.exists(name):
        raise StorageError(f"The file {folder.locate(name)} does not exist. Check the path.")
    return folder, name


def open_new_file(location: str | os.PathLike[str]) -> tuple[Folder, str]:
    folder, name = folder_and_name(location)
    if not name or folder.exists(name) or not (folder / name).is_empty():
        raise StorageError(f"{folder.locate(name)} already exists. Name a new file.")
    return folder, name


def open_source(location: str | os.PathLike[str]) -> Folder:
    """A folder that must already hold files."""
    folder = open_folder(location)
    if isinstance(folder, LocalFolder) and _status(folder.path) is None:
        raise StorageError(f"The folder {folder} does not exist. Check the path.")
    if folder.is_empty():
        raise StorageError(f"There are no files in {folder}. Check the path.")
    return folder


def open_new_folder(location: str | os.PathLike[str]) -> Folder:
    """A folder to fill, with nothing in it that could be overwritten."""
    folder = open_folder(location)
    if not folder.is_empty():
        raise StorageError(f"{folder} already holds files. Name a new or empty folder.")
    return folder


@dataclass(frozen=True)
class LocalFolder(Folder):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Folder:
        return LocalFolder(self.path / name)

    def files(self) -> Iterator[FileInfo]:
        with _explained("list", self.path):
            if _status(self.path):
                yield from _walk(self.path, "", frozenset())

    def names(self) -> list[str]:
        with _explained("list", self.path):
            paths = self.path.iterdir() if _status(self.path) else ()
            return sorted(path.name for path in paths if _is_file(path))

    def exists(self, name: str) -> bool:
        with _explained("read", self.path / name):
            return _is_file(self.path / name)

    def read(self, name: str, at_most: int | None = None) -> bytes:
        with _explained("read", self.path / name), (self.path / name).open("rb") as file:
            return file.read(at_most)

    def write(self, name: str, data: bytes) -> None:
        with self.writing(name) as file:
            file.write(data)

    @contextmanager
    def reading(self, name: str) -> Iterator[IO[bytes]]:
        with _explained("read", self.path / name), (self.path / name).open("rb") as file:
            yield file

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        target = self.path / name
        # Parquet readers skip names that start with "_", should a crash leave this behind.
        partial = target.with_name(f"_{uuid.uuid4().hex}.partial")
        with _explained("write", target):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())  # or a lost machine could leave only the name
                partial.replace(target)
            finally:
                with suppress(OSError):
                    partial.unlink()

    def delete(self, name: str) -> None:
        with _explained("delete", self.path / name):
            (self.path / name).unlink(missing_ok=True)


@contextmanager
def _explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = Path(error.filename or path) if action == "list" else path
        is_dangling = error.errno in _LEADS_NOWHERE and place.is_symlink()
        kind = BrokenLinkError if is_dangling else StorageError
        raise kind(f"Cannot {action} {place}: {error.strerror}.") from error


def _status(path: Path | os.DirEntry[str]) -> os.stat_result | None:
    """None only if nothing is there. To `Path.exists`, what cannot be read is missing too."""
    try:
        return path.stat()
    except OSError as error:
        if error.errno in _LEADS_NOWHERE:
            return None
        raise


def _is_file(path: Path) -> bool:
    return (status := _status(path)) is not None and stat.S_ISREG(status.st_mode)


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[FileInfo]:
    """Follows links to folders, except those that lead back up."""
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in _SYSTEM_FOLDERS and not os.access(entry, os.R_OK):
                continue
            name, status = prefix + entry.name, _status(entry)
            if status is None:  # a broken link is listed, so that it is reported
                if entry.is_symlink():
                    yield FileInfo(name, 0, _BROKEN_LINK_STAMP)
            elif stat.S_ISDIR(status.st_mode):
                yield from _walk(Path(entry), f"{name}/", above | {real})
            elif stat.S_ISREG(status.st_mode):
                yield FileInfo(name, status.st_size, str(status.st_mtime_ns))


@dataclass(frozen=True)
class S3Folder(Folder):
    bucket: str
    prefix: str  # empty, or ends with "/"

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"

    def __truediv__(self, name: str) -> Folder:
        return S3Folder(self.bucket, f"{self.prefix}{name}/")

    def files(self) -> Iterator[FileInfo]:
        return self._listed()

    def names(self) -> list[str]:
        return sorted(file.name for file in self._listed(Delimiter="/"))

    def _listed(self, **options: str) -> Iterator[FileInfo]:
        with self._client("list", "") as client:
            paginator = client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self.bucket, Prefix=self.prefix, **options):
                for item in page.get("Contents", []):
                    if not item["Key"].endswith("/"):
                        yield FileInfo(item["Key"][len(self.prefix) :], item["Size"], item["ETag"])

    def exists(self, name: str) -> bool:
        from botocore.exceptions import ClientError

        if not name:
            return False
        with self._client("read", name) as client:
            try:
                client.head_object(Bucket=self.bucket, Key=self.prefix + name)
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    return False
                raise
        return True

    def read(self, name: str, at_most: int | None = None) -> bytes:
        from botocore import exceptions
        from urllib3.exceptions import SSLError

        # botocore retries a request, but not a body that breaks off.
        broken = (
            exceptions.ReadTimeoutError,
            exceptions.ResponseStreamingError,
            exceptions.IncompleteReadError,
            SSLError,
        )

        part = {"Range": f"bytes=0-{at_most - 1}"} if at_most else {}

        @retry(retry=retry_if_exception_type(broken), stop=stop_after_attempt(4), reraise=True)
        def get() -> bytes:
            answer = client.get_object(Bucket=self.bucket, Key=self.prefix + name, **part)
            return answer["Body"].read()

        with self._client("read", name) as client:
            try:
                return get()
            except exceptions.ClientError as error:
                match error.response["Error"]["Code"]:
                    case "InvalidRange":  # an empty object
                        return b""
                    case "InvalidObjectState":
                        raise ArchivedError(
                            f"{self.locate(name)} is archived, as in Glacier. "
                            "Restore it, and run the same command again."
                        ) from error
                raise

    def write(self, name: str, data: bytes) -> None:
        with self._client("write", name) as client:
            client.put_object(Bucket=self.bucket, Key=self.prefix + name, Body=data)

    @contextmanager
    def reading(self, name: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            with self._client("read", name) as client:
                client.download_fileobj(self.bucket, self.prefix + name, file)
            file.seek(0)
            yield file

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            with self._client("write", name) as client:
                client.upload_fileobj(file, self.bucket, self.prefix + name)

    def delete(self, name: str) -> None:
        with self._client("delete", name) as client:
            client.delete_object(Bucket=self.bucket, Key=self.prefix + name)

    @contextmanager
    def _client(self, action: str, name: str) -> Iterator[Any]:
        from boto3.exceptions import Boto3Error  # a large transfer that keeps breaking off
        from botocore import UNSIGNED
        from botocore.exceptions import BotoCoreError, ClientError
        from urllib3.exceptions import SSLError  # which botocore passes on from a body

        client = None
        try:
            yield (client := s3_client())
        except (Boto3Error, BotoCoreError, ClientError, SSLError) as error:
            reason = " ".join(str(error).split()).rstrip(".")
            if client and client.meta.config.signature_version is UNSIGNED:
                reason += ". The request had no credentials, as only a public bucket allows"
            raise S3Error(
                f"Cannot {action} {self}{name}: {reason}. "
                "Check the bucket's name, your AWS credentials and AWS_ENDPOINT_URL."
            ) from error


@cache
def s3_client() -> Any:
    import boto3  # slow to import, and local runs never need it
    from botocore import UNSIGNED
    from botocore.config import Config

    retries = {"mode": "standard", "total_max_attempts": 5}
    config = Config(retries=retries, connect_timeout=5, read_timeout=8, max_pool_connections=32)
    # Not boto3's shared session, which two threads must not set up at once.
    session = boto3.Session()
    is_asked = os.environ.get("AWS_NO_SIGN_REQUEST", "").lower() in ("1", "true", "yes")
    if is_asked or session.get_credentials() is None:  # as a public bucket allows
        config = config.merge(Config(signature_version=UNSIGNED))
    try:
        return session.client("s3", config=config)
    except ValueError as error:
        raise StorageError(f"{error}. Write AWS_ENDPOINT_URL as http://HOST:PORT.") from error
