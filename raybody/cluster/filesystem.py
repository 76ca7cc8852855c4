"""A folder as Ray sees storage, so that Ray too writes whole files and reaches S3 as we do."""

import io
import shutil
from typing import Any

from fsspec import AbstractFileSystem
from pyarrow.fs import FSSpecHandler, PyFileSystem

from raybody.io.storage import Folder, LocalFolder


def as_filesystem(folder: Folder) -> PyFileSystem:
    """Paths are relative to the folder. It does what Ray Train's bookkeeping needs, and no more."""
    return PyFileSystem(FSSpecHandler(_FolderFileSystem(folder)))


def delete_all(folder: Folder) -> None:
    for file in list(folder.files()):
        folder.delete(file.name)
    if isinstance(folder, LocalFolder):
        shutil.rmtree(folder.path, ignore_errors=True)  # only empty folders are left


class _FolderFileSystem(AbstractFileSystem):
    cachable = False

    def __init__(self, folder: Folder) -> None:
        super().__init__()
        self._folder = folder

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _FolderFileSystem) and self._folder == other._folder

    def __hash__(self) -> int:
        return hash(self._folder)

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        is_file = self._folder.exists(path)
        if not is_file and (self._folder / path).is_empty():
            raise FileNotFoundError(path)
        return {"name": path, "size": None, "type": "file" if is_file else "directory"}

    def rm(self, path: str, recursive: bool = False, maxdepth: int | None = None) -> None:
        if recursive:
            delete_all(self._folder / path)
        else:
            self._folder.delete(path)

    def _open(self, path: str, mode: str = "rb", *_: Any, **__: Any) -> io.BytesIO:
        if mode == "rb":
            return io.BytesIO(self._folder.read(path))
        return _WrittenOnClose(self._folder, path)


class _WrittenOnClose(io.BytesIO):
    def __init__(self, folder: Folder, name: str) -> None:
        super().__init__()
        self._folder, self._name = folder, name

    def close(self) -> None:
        if not self.closed:
            data = self.getvalue()
            super().close()
            self._folder.write(self._name, data)
