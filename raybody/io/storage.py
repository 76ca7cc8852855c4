"""Folders on the local disk or on S3, behind one interface. Names inside them use `/`."""

import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from raybody.errors import BrokenLinkError, S3Error, StorageError

# At the top of a disk, and closed to its users.
_SYSTEM_FOLDERS = ("lost+found", ".Trashes", ".Spotlight-V100", ".fseventsd", ".TemporaryItems")


@dataclass(frozen=True, order=True, slots=True)
class FileInfo:
    name: str
    size: int
    stamp: str  # changes whenever the content does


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
    def read_end(self, name: str, at_most: int) -> bytes: ...

    @abstractmethod
    def write(self, name: str, data: bytes) -> None:
        """Readers see the whole file or none of it."""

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

    def is_empty(self) -> bool:
        return next(self.files(), None) is None

    def locate(self, name: str) -> str:
        return f"{str(self).rstrip('/')}/{name}"


def as_utf8(name: str) -> str:
    """A file name need not be UTF-8, but JSON and Parquet must. Stray bytes become `\\xe9`."""
    return os.fsencode(name).decode(errors="backslashreplace")


def open_folder(location: str | os.PathLike[str]) -> Folder:
    text = os.fspath(location)
    if text.startswith("s3://"):
        bucket, _, prefix = text.removeprefix("s3://").partition("/")
        return S3Folder(bucket, prefix.rstrip("/") + "/" if prefix.strip("/") else "")
    if "://" in text or re.match(r"\w{2,}:/", text):  # s3:/photos is a slip
        raise StorageError(f"Cannot open {text}. Give a local folder or an s3:// prefix.")
    # Absolute, because Ray's workers run in other directories.
    path = Path(text).expanduser().resolve()
    if path.is_file():
        raise StorageError(f"{path} is a file. Give a folder.")
    return LocalFolder(path)


def open_file(location: str | os.PathLike[str]) -> tuple[Folder, str]:
    """The folder of a file that must exist, and its name there."""
    parent, slash, name = os.fspath(location).rpartition("/")
    folder = open_folder(parent + slash)
    if not folder.exists(name):
        raise StorageError(f"The file {folder.locate(name)} does not exist. Check the path.")
    return folder, name


def open_new_file(location: str | os.PathLike[str]) -> tuple[Folder, str]:
    parent, slash, name = os.fspath(location).rpartition("/")
    folder = open_folder(parent + slash)
    if not name or folder.exists(name) or not (folder / name).is_empty():
        raise StorageError(f"{folder.locate(name)} already exists. Name a new file.")
    return folder, name


def open_source(location: str | os.PathLike[str]) -> Folder:
    """A folder that must already hold files."""
    folder = open_folder(location)
    if isinstance(folder, LocalFolder) and not folder.path.exists():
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
        with self._explained("list", ""):
            if self.path.exists():
                yield from _walk(self.path, "", frozenset())

    def names(self) -> list[str]:
        with self._explained("list", ""):
            paths = self.path.iterdir() if self.path.exists() else ()
            return sorted(path.name for path in paths if path.is_file())

    def exists(self, name: str) -> bool:
        with self._explained("read", name):
            return (self.path / name).is_file()

    def read(self, name: str, at_most: int | None = None) -> bytes:
        with self._explained("read", name), (self.path / name).open("rb") as file:
            return file.read(at_most)

    def read_end(self, name: str, at_most: int) -> bytes:
        with self._explained("read", name), (self.path / name).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - at_most, 0))
            return file.read()

    def write(self, name: str, data: bytes) -> None:
        target = self.path / name
        # Parquet readers skip names that start with "_", should a crash leave this behind.
        partial = target.with_name(f"_{uuid.uuid4().hex}.partial")
        with self._explained("write", name):
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # or a lost machine could leave the name without the data
            partial.replace(target)

    def delete(self, name: str) -> None:
        with self._explained("delete", name):
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = error.filename if action == "list" else self.path / name
            is_dangling = isinstance(error, FileNotFoundError) and Path(place).is_symlink()
            kind = BrokenLinkError if is_dangling else StorageError
            raise kind(f"Cannot {action} {place}: {error.strerror}.") from error


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[FileInfo]:
    """Follows links to folders, except those that lead back up."""
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in _SYSTEM_FOLDERS and not os.access(entry, os.R_OK):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry), f"{prefix}{entry.name}/", above | {real})
            elif entry.is_file() or entry.is_symlink():
                # A broken link is listed, so that it is reported and not silently skipped.
                try:
                    status = entry.stat(follow_symlinks=entry.is_file())
                except FileNotFoundError:
                    continue  # renamed or deleted since it was listed
                yield FileInfo(prefix + entry.name, status.st_size, str(status.st_mtime_ns))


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
        key = self.prefix + name
        with self._client("read", name) as client:
            page = client.list_objects_v2(Bucket=self.bucket, Prefix=key, MaxKeys=1)
        return any(item["Key"] == key for item in page.get("Contents", []))

    def read(self, name: str, at_most: int | None = None) -> bytes:
        return self._get(name, **{"Range": f"bytes=0-{at_most - 1}"} if at_most else {})

    def read_end(self, name: str, at_most: int) -> bytes:
        return self._get(name, Range=f"bytes=-{at_most}")

    def _get(self, name: str, **part: str) -> bytes:
        from botocore import exceptions
        from urllib3.exceptions import SSLError

        # botocore retries a request, but not a body that breaks off.
        broken = (
            exceptions.ReadTimeoutError,
            exceptions.ResponseStreamingError,
            exceptions.IncompleteReadError,
            SSLError,
        )

        @retry(retry=retry_if_exception_type(broken), stop=stop_after_attempt(4), reraise=True)
        def get() -> bytes:
            answer = client.get_object(Bucket=self.bucket, Key=self.prefix + name, **part)
            return answer["Body"].read()

        with self._client("read", name) as client:
            try:
                return get()
            except exceptions.ClientError as error:
                if error.response["Error"]["Code"] == "InvalidRange":  # an empty object
                    return b""
                raise

    def write(self, name: str, data: bytes) -> None:
        with self._client("write", name) as client:
            client.put_object(Bucket=self.bucket, Key=self.prefix + name, Body=data)

    def delete(self, name: str) -> None:
        with self._client("delete", name) as client:
            client.delete_object(Bucket=self.bucket, Key=self.prefix + name)

    @contextmanager
    def _client(self, action: str, name: str) -> Iterator[Any]:
        from botocore.exceptions import BotoCoreError, ClientError
        from urllib3.exceptions import SSLError  # which botocore passes on from a body

        try:
            yield s3_client()
        except (BotoCoreError, ClientError, SSLError) as error:
            reason = " ".join(str(error).split()).rstrip(".")
            raise S3Error(
                f"Cannot {action} {self}{name}: {reason}. "
                "Check the bucket's name, your AWS credentials and AWS_ENDPOINT_URL."
            ) from error


@cache
def s3_client() -> Any:
    import boto3  # slow to import, and local runs never need it
    from botocore.config import Config

    retries = {"mode": "standard", "total_max_attempts": 5}
    config = Config(retries=retries, connect_timeout=5, read_timeout=8, max_pool_connections=32)
    # Not boto3's shared session, which two threads must not set up at once.
    try:
        return boto3.Session().client("s3", config=config)
    except ValueError as error:
        raise StorageError(f"{error}. Write AWS_ENDPOINT_URL as http://HOST:PORT.") from error
