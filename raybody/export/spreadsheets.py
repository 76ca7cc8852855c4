"""CSV that a spreadsheet opens as it is."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from raybody.export.units import Units, converted, unit_of
from raybody.records.person import Person, Shape

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ENDINGS = {"value": "", "low": "_low", "high": "_high"}


def to_csv(table: pd.DataFrame, starts_file: bool = True) -> bytes:
    """With a byte order mark, without which Excel does not read UTF-8."""
    text = table.map(_as_text).to_csv(index=False, header=starts_file, lineterminator="\r\n")
    return text.encode("utf-8-sig" if starts_file else "utf-8", errors="backslashreplace")


def size_cells(shape: Shape, units: Units = "metric") -> dict[str, Any]:
    """Only the measurements that it has, so an older table gets the columns that it always did."""
    sizes = (converted(name, size, units) for name, size in shape.measurements.items())
    return {
        name + ending: round(getattr(size, field), 1)
        for name, size in sizes
        for field, ending in _ENDINGS.items()
    }


def trust_cells(person: Person) -> dict[str, Any]:
    """None for a person from an older table, who was never judged."""
    if person.confidence is None:
        return {}
    return {"confidence": round(person.confidence, 3), "caveats": " ".join(person.all_caveats)}


def size_headings(names: Iterable[str], units: Units) -> list[str]:
    return [unit_of(name, units)[0] + ending for name in names for ending in _ENDINGS.values()]


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
