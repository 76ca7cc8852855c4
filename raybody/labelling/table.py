"""Rows as Parquet, with the schema of raybody.records.person."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from raybody.errors import RaybodyError
from raybody.io.storage import Folder
from raybody.records.person import Row

FORMAT_VERSION = 1
SUBJECTS, PREVIEWS, REPORT = "_subjects", "_previews", "_report.html"
_VERSION_KEY = b"raybody_format_version"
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
    with pq.ParquetWriter(sink, table.schema, compression="zstd") as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(footer or {})
    return sink.getvalue().to_pybytes()


def is_part(name: str) -> bool:
    return _PART.fullmatch(name) is not None


def provisional(part: str) -> str:
    """The name of a part that lacks something, which makes the next run replace it."""
    return part.removesuffix(".parquet").removesuffix("-retry") + "-retry.parquet"


def part_names(folder: Folder) -> list[str]:
    return list(filter(is_part, folder.names()))


def read_part[Record: BaseModel](
    folder: Folder, name: str, record: type[Record], only_row: int | None = None
) -> list[Record]:
    try:
        table = pq.read_table(pa.BufferReader(folder.read(name)))
        if int(table.schema.metadata[_VERSION_KEY]) > FORMAT_VERSION:
            raise RaybodyError(f"{folder} is from a newer raybody. Upgrade raybody.")
        if table.schema.names[:1] != schema_of(record).names[:1]:
            raise RaybodyError(f"{folder} holds other rows. Give the OUT of `raybody label`.")
        rows = table if only_row is None else table.slice(only_row, 1)
        return [record.model_validate(row) for row in rows.to_pylist()]
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise RaybodyError(
            f"{folder.locate(name)} is damaged. Delete it, and run `raybody label` again."
        ) from error
