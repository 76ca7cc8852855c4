"""Rows that `label` did not write: a table that another program saved, or `predict`'s JSON."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from raybody.errors import RaybodyError
from raybody.io.storage import Folder
from raybody.records.person import Row, SubjectRow

_BATCH_ROWS, _BUFFER_BYTES = 256, 1 << 20
_MAX_JSON_BYTES = 256 << 20
_FIX = "Keep the table's columns whole, and filter only its rows or its people."


def parquet_rows(folder: Folder, name: str) -> Iterator[Row]:
    """Also with a person in each row, as pandas's `explode` and DuckDB's `unnest` leave them."""
    for _, same_photo in groupby(_parquet_fields(folder, name), lambda fields: fields.get("path")):
        first, *others = same_photo
        column = "people" if "people" in first else "person"
        if column not in first:
            raise RaybodyError(f"{folder.locate(name)} has no `people` column. {_FIX}")
        if isinstance(first[column], dict):
            first["people"], others = [one[column] for one in (first, *others)], []
        for fields in (first, *others):
            yield _checked(fields | {"people": fields.get("people") or []}, Row, folder, name)


def json_rows[Record: (Row, SubjectRow)](
    folder: Folder, name: str, record: type[Record]
) -> Iterator[Record]:
    """From a file of one row, or of a list of them."""
    try:
        document = json.loads(folder.read_within(name, _MAX_JSON_BYTES))
    except ValueError as error:
        raise RaybodyError(f"{folder.locate(name)} is damaged: {error}. Remove it.") from error
    own_keys = {"path" if record is Row else "subject", "model_id"}
    for fields in document if isinstance(document, list) else [document]:
        if isinstance(fields, dict) and own_keys <= set(fields):
            yield _checked(fields, record, folder, name)


def starts_like_a_row(folder: Folder, name: str) -> bool:
    """Tells a JSON file of ours from the user's own beside it."""
    head = folder.read(name, at_most=64).lstrip(b"[{ \r\n\t")
    return head.startswith((b'"path"', b'"subject"'))


def _parquet_fields(folder: Folder, name: str) -> Iterator[dict[str, Any]]:
    with folder.reading(name) as file:
        try:
            table = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
                yield from batch.to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise RaybodyError(
                f"{folder.locate(name)} is damaged, or is not Parquet. Save it again."
            ) from error


def _checked[Record: (Row, SubjectRow)](
    fields: dict[str, Any], record: type[Record], folder: Folder, name: str
) -> Record:
    try:
        return record.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise RaybodyError(
            f"{folder.locate(name)} has a row whose `{place}` is wrong: {fault['msg']}. {_FIX}"
        ) from error
