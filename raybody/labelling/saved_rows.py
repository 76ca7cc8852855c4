"""Rows that `label` did not write: a table that another program saved, or `predict`'s JSON."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from raybody.errors import RaybodyError
from raybody.io.storage import Folder
from raybody.records.person import Row, SubjectRow
from raybody.records.track import VideoRow

_BATCH_ROWS, _BUFFER_BYTES = 256, 1 << 20
_MAX_JSON_BYTES, _HEAD_BYTES = 256 << 20, 8192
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


def video_rows(folder: Folder, name: str) -> Iterator[VideoRow]:
    for fields in _parquet_fields(folder, name, batch_rows=1):
        yield _checked(fields, VideoRow, folder, name)


def has_tracks(folder: Folder, name: str, is_json: bool) -> bool:
    if is_json:
        return b'"tracks":' in folder.read(name, at_most=_HEAD_BYTES)
    with closing(_parquet_fields(folder, name, batch_rows=1)) as rows:
        return "tracks" in next(rows, {})


def json_rows[Record: (Row, SubjectRow, VideoRow)](
    folder: Folder, name: str, record: type[Record]
) -> Iterator[Record]:
    """From a file of one row, or of a list of them."""
    try:
        document = json.loads(folder.read_within(name, _MAX_JSON_BYTES))
    except ValueError as error:
        raise RaybodyError(f"{folder.locate(name)} is damaged: {error}. Remove it.") from error
    own_keys = {"subject" if record is SubjectRow else "path", "model_id"}
    for fields in document if isinstance(document, list) else [document]:
        is_ours = isinstance(fields, dict) and own_keys <= set(fields)
        if is_ours and ("tracks" in fields) == (record is VideoRow):
            yield _checked(fields, record, folder, name)


def starts_like_a_row(folder: Folder, name: str) -> bool:
    """Tells a JSON file of ours from the user's own beside it."""
    head = folder.read(name, at_most=64).lstrip(b"[{ \r\n\t")
    return head.startswith((b'"path"', b'"subject"'))


def _parquet_fields(
    folder: Folder, name: str, batch_rows: int = _BATCH_ROWS
) -> Generator[dict[str, Any]]:
    with folder.reading(name) as file:
        try:
            table = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            for batch in table.iter_batches(batch_rows, use_threads=False):
                yield from batch.to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise RaybodyError(
                f"{folder.locate(name)} is damaged, or is not Parquet. Save it again."
            ) from error


def _checked[Record: (Row, SubjectRow, VideoRow)](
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
