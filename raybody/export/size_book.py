"""The user's own spreadsheet, which gains a row for each person who is measured."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from raybody.errors import StorageError
from raybody.export.spreadsheets import size_cells, to_csv, trust_cells
from raybody.export.units import Units
from raybody.records.person import Person, Shape


def add_to_book(path: Path, measured: Sequence[tuple[str, Person | Shape]], units: Units) -> None:
    """It only appends, and leaves empty the columns that the user has added."""
    table = pd.DataFrame({"name": name, **_cells(one, units)} for name, one in measured)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            old = file.read()
            if old:
                needed = [one for one in table if one != "confidence"]  # older books lack it
                table = table.reindex(columns=_headings(old, path, needed))
            file.write(b"\r\n" if old and not old.endswith(b"\n") else b"")
            file.write(to_csv(table, starts_file=not old))
    except OSError as error:
        raise StorageError(
            f"Cannot add to {path}: {error.strerror}. Close it, or name another file."
        ) from error


def _cells(one: Person | Shape, units: Units) -> dict[str, Any]:
    if isinstance(one, Person):
        return size_cells(one.shape, units) | trust_cells(one)
    return size_cells(one, units) | {"confidence": None, "caveats": " ".join(one.caveats)}


def _headings(old: bytes, path: Path, needed: list[str]) -> list[str]:
    try:
        headings = next(csv.reader(io.StringIO(old.decode("utf-8-sig"), newline="")), [])
    except (UnicodeDecodeError, csv.Error) as error:
        raise StorageError(
            f'{path} is not CSV in UTF-8. Save it as "CSV UTF-8", or name another file.'
        ) from error
    if lacking := [heading for heading in needed if heading not in headings]:
        raise StorageError(
            f"{path} has no column {lacking[0]}. Keep its headings, commas and --units as they "
            "were, or name another file."
        )
    return headings
