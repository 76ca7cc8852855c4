"""Measurements as CSV, sorted by path or subject."""

from itertools import batched
from typing import Any

import pandas as pd

from raybody.body.measurements import MEASUREMENT_NAMES
from raybody.export.spools import SortedSpool
from raybody.export.spreadsheets import size_cells, size_headings, to_csv, trust_cells
from raybody.export.units import Units
from raybody.io.storage import Folder
from raybody.records.person import Person, Row, Shape

_ROWS_AT_ONCE = 500


class SizeSheet:
    def __init__(self, name_heading: str, number_heading: str, units: Units) -> None:
        self._keys, self._rows = [name_heading, number_heading], SortedSpool()
        self._units, self._taken = units, set[str]()
        self._last_headings: dict[str, None] = {}

    def add_shape(self, name: str, number: int, shape: Shape, **more: Any) -> None:
        self._last_headings |= dict.fromkeys(more)
        self._taken.update(shape.measurements)
        keys = dict(zip(self._keys, (name, number), strict=True))
        self._rows.add(name, keys | size_cells(shape, self._units) | more)

    def write_as(self, out: Folder, name: str) -> None:
        """An older table has fewer measurements, and gets only their columns."""
        taken = [one for one in MEASUREMENT_NAMES if one in self._taken or not self._taken]
        headings = [*self._keys, *size_headings(taken, self._units), *self._last_headings]
        with out.writing(name) as file:
            file.write(to_csv(pd.DataFrame(columns=headings)))
            for rows in batched(self._rows.drain(), _ROWS_AT_ONCE, strict=False):
                file.write(to_csv(pd.DataFrame(rows, columns=headings), starts_file=False))


class MeasurementsSheet(SizeSheet):
    def __init__(self, units: Units) -> None:
        super().__init__("path", "person", units)

    def add(self, row: Row, people: dict[int, Person]) -> None:
        for number, person in people.items():
            self.add_shape(row.path, number, person.shape, **trust_cells(person))

    def write(self, out: Folder) -> None:
        self.write_as(out, "measurements.csv")
