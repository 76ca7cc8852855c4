"""CSV that a spreadsheet opens as it is."""

from typing import Any

import pandas as pd

from raybody.body.measurements import MEASUREMENT_NAMES
from raybody.export.units import Units, converted
from raybody.records.person import Shape

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ENDINGS = {"value": "", "low": "_low", "high": "_high"}


def to_csv(table: pd.DataFrame) -> bytes:
    """With a byte order mark, without which Excel does not read UTF-8."""
    text = table.map(_as_text).to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig", errors="backslashreplace")


def size_cells(shape: Shape, units: Units = "metric") -> dict[str, Any]:
    """Only the measurements that it has, so an older table gets the columns that it always did."""
    sizes = (converted(name, size, units) for name, size in shape.measurements.items())
    return {
        name + ending: round(getattr(size, field), 1)
        for name, size in sizes
        for field, ending in _ENDINGS.items()
    }


def sizes_to_csv(rows: list[dict[str, Any]], keys: list[str]) -> bytes:
    """Sorted by the keys. With no rows, it still has its headings."""
    headings = [name + ending for name in MEASUREMENT_NAMES for ending in _ENDINGS.values()]
    table = pd.DataFrame(rows, columns=None if rows else [*keys, *headings])
    return to_csv(table.sort_values(keys))


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
