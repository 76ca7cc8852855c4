"""Rows as Parquet, with the schema of raybody.person."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raybody.person import Row

FORMAT_VERSION = 1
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


_JSON_SCHEMA = Row.model_json_schema(mode="serialization")
SCHEMA = pa.schema(
    list(_arrow_type(_JSON_SCHEMA, _JSON_SCHEMA["$defs"])),
    metadata={"raybody_format_version": str(FORMAT_VERSION)},
)


def to_parquet(rows: list[Row]) -> bytes:
    sink = pa.BufferOutputStream()
    table = pa.Table.from_pylist([row.model_dump() for row in rows], SCHEMA)
    pq.write_table(table, sink, compression="zstd")
    return sink.getvalue().to_pybytes()


def count_rows(parquet: bytes) -> Counter[str]:
    """Rows by status, and the number of `people`."""
    table = pq.read_table(pa.BufferReader(parquet), columns=["status", "people"])
    people = len(pc.list_flatten(table["people"]))
    return Counter(table["status"].to_pylist()) + Counter(people=people)
