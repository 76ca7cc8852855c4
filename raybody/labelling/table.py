"""Rows as Parquet, with the schema of raybody.records.person."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from raybody.errors import DamagedPartError, RaybodyError, StorageError
from raybody.io.storage import Folder, is_litter
from raybody.records.person import Row

FORMAT_VERSION = 2  # a field that an older table lacks gets its default, so give new ones one
SUBJECTS, PREVIEWS, REPORT = "_subjects", "_previews", "_report.html"
UNFINISHED = "_unfinished"  # there until a job completes the table
SET_ASIDE = "_outdated"  # where raybody 0.1 kept parts until it had replaced them
_VERSION_KEY = b"raybody_format_version"
_CHECKSUM_KEY, _BLANK_CHECKSUM = b"raybody_sha256", b"0" * 64
_PART = re.compile(r"part-[0-9a-f]{16}(-retry)?\.parquet")
_SCALARS = {
    "string": pa.string(),
    "number": pa.float64(),
    "integer": pa.int32(),
    "boolean": pa.bool_(),
}


def _arrow_type(node: dict[str, Any], definitions: dict[str, Any]) -> pa.DataType:
    """Translates JSON Schema. Every Arrow type admits null."""
    match node:
        case {"$ref": reference}:
            return _arrow_type(definitions[reference.rpartition("/")[2]], definitions)
        case {"anyOf": [kind, {"type": "null"}]}:
            return _arrow_type(kind, definitions)
        case {"items": item}:
            return pa.list_(_arrow_type(item, definitions))
        case {"properties": fields}:
            return pa.struct(
                {name: _arrow_type(kind, definitions) for name, kind in fields.items()}
            )
        case {"propertyNames": {"enum": names}, "additionalProperties": kind}:
            return pa.struct(dict.fromkeys(names, _arrow_type(kind, definitions)))
    return _SCALARS[node["type"]]


@cache
def schema_of(record: type[BaseModel]) -> pa.Schema:
    fields = record.model_json_schema(mode="serialization")
    metadata = {_VERSION_KEY: str(FORMAT_VERSION)}
    return pa.schema(list(_arrow_type(fields, fields["$defs"])), metadata=metadata)


def to_parquet(rows: Sequence[BaseModel], footer: dict[str, str] | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    schema = schema_of(type(rows[0]) if rows else Row)
    table = pa.Table.from_pylist([row.model_dump() for row in rows], schema)
    with pq.ParquetWriter(sink, schema, compression="zstd", write_page_checksum=True) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(footer or {})
        writer.add_key_value_metadata({_CHECKSUM_KEY: _BLANK_CHECKSUM})
    # Parquet's checksums leave out the pages' headers and the footer, so the file gets one too.
    blank = sink.getvalue().to_pybytes()
    return _replace_last(blank, _BLANK_CHECKSUM, _checksum(blank))


def is_part(name: str) -> bool:
    return _PART.fullmatch(name) is not None


def provisional(part: str) -> str:
    """The name of a part that lacks something, which makes the next run replace it."""
    return part.removesuffix(".parquet").removesuffix("-retry") + "-retry.parquet"


def part_names(folder: Folder) -> list[str]:
    return list(filter(is_part, folder.names()))


def hide_litter(folder: Folder) -> None:
    """pandas takes Thumbs.db for a part, and then cannot read the table. It skips _Thumbs.db."""
    for name in folder.names():
        if is_litter(name) and not name.startswith(("_", ".")):
            with suppress(StorageError):  # Explorer may have it open
                folder.write(f"_{name}", folder.read(name))
                folder.delete(name)


def read_part[Record: BaseModel](
    folder: Folder, name: str, record: type[Record], only_row: int | None = None
) -> list[Record]:
    with open_part(folder, name) as part:
        return part.rows(record, only_row)


class OpenPart:
    def __init__(self, folder: Folder, data: bytes) -> None:
        self._folder = folder
        self._file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        self.metadata: dict[bytes, bytes] = self._file.metadata.metadata or {}
        self.columns: list[str] = self._file.schema_arrow.names
        self._has_checksum = _CHECKSUM_KEY in self.metadata
        if self._has_checksum:
            stored = self.metadata[_CHECKSUM_KEY]
            if _checksum(_replace_last(data, stored, _BLANK_CHECKSUM)) != stored:
                raise ValueError("The checksum differs.")
        # A part that another program saved again has no version.
        if int(self.metadata.get(_VERSION_KEY, 0)) > FORMAT_VERSION:
            raise RaybodyError(f"{folder} is from a newer raybody. Upgrade raybody.")

    def row_keys(self) -> list[str]:
        """Each row's path or subject. Without a checksum, only decoding all of it shows damage."""
        columns = self.columns[:1] if self._has_checksum else None
        table = self._file.read(columns, use_threads=False)
        table.validate(full=True)
        return table.column(0).to_pylist()

    def rows[Record: BaseModel](
        self, record: type[Record], only_row: int | None = None
    ) -> list[Record]:
        table = self._file.read()
        if table.schema.names[:1] != schema_of(record).names[:1]:
            raise RaybodyError(f"{self._folder} holds other rows. Give the OUT of `raybody label`.")
        rows = table if only_row is None else table.slice(only_row, 1)
        return [record.model_validate(row) for row in rows.to_pylist()]


@contextmanager
def open_part(folder: Folder, name: str) -> Iterator[OpenPart]:
    """Whatever cannot be decoded inside the block counts as damage."""
    try:
        yield OpenPart(folder, folder.read(name))
    except (pa.ArrowException, ValueError, LookupError, TypeError, OSError) as error:
        raise DamagedPartError(
            f"{folder.locate(name)} is damaged. Run `raybody label` again to replace it."
        ) from error


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _replace_last(data: bytes, old: bytes, new: bytes) -> bytes:
    before, _, after = data.rpartition(old)
    return before + new + after
