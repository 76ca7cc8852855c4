"""Values that wait on disk until their file can be written, so that memory stays flat."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy


class JsonSpool:
    def __init__(self) -> None:
        self._file, self.count = _scratch_file(), 0

    def add(self, value: Any) -> None:
        self._file.write(json.dumps(value).encode() + b"\n")
        self.count += 1

    def drain(self) -> Iterator[bytes]:
        """Each value's JSON."""
        with self._file as file:
            file.seek(0)
            yield from file


class SortedSpool:
    """Values with the same key keep their order."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary one, on disk
        self._database.execute("CREATE TABLE spool (key TEXT, value TEXT)")

    def add(self, key: str, value: Any) -> None:
        self._database.execute("INSERT INTO spool VALUES (?, ?)", (key, json.dumps(value)))

    def drain(self) -> Iterator[Any]:
        for (text,) in self._database.execute("SELECT value FROM spool ORDER BY key, rowid"):
            yield json.loads(text)
        self._database.close()


class NpzSpool:
    """Arrays that grow by one entry at a time."""

    def __init__(self) -> None:
        self._columns: dict[str, _Texts | _Numbers] = {}
        self.count = 0

    def add(self, entry: Mapping[str, Any]) -> None:
        for name, value in entry.items():
            if name not in self._columns:
                self._columns[name] = _Texts() if isinstance(value, str) else _Numbers(value)
            self._columns[name].add(value)
        self.count += 1

    def write(self, file: IO[bytes], **scalars: str) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            for name, column in self._columns.items():
                header = {
                    "descr": npy.dtype_to_descr(column.dtype),
                    "fortran_order": False,
                    "shape": (self.count, *column.shape),
                }
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, header)
                    column.write(member)
            for name, text in scalars.items():
                with archive.open(f"{name}.npy", "w") as member:
                    npy.write_array(member, np.array(text))


class _Numbers:
    def __init__(self, example: Any) -> None:
        self.dtype = np.dtype(np.int32 if np.asarray(example).dtype.kind == "i" else np.float32)
        self.shape, self._file = np.shape(example), _scratch_file()

    def add(self, value: Any) -> None:
        self._file.write(np.asarray(value, self.dtype).reshape(self.shape).tobytes())

    def write(self, member: IO[bytes]) -> None:
        with self._file as file:
            file.seek(0)
            shutil.copyfileobj(file, member)


class _Texts:
    """As wide as the longest, which numpy loads without pickle."""

    shape = ()

    def __init__(self) -> None:
        self._texts, self._width = JsonSpool(), 1

    @property
    def dtype(self) -> np.dtype:
        return np.dtype((np.str_, self._width))

    def add(self, text: str) -> None:
        self._texts.add(text)
        self._width = max(self._width, len(text))

    def write(self, member: IO[bytes]) -> None:
        for text in self._texts.drain():
            member.write(np.array(json.loads(text), self.dtype).tobytes())


def _scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile()
