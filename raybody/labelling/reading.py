"""A table's rows, checked, for commands that use them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from raybody.io.storage import Folder
from raybody.labelling.digest import mixed_devices
from raybody.labelling.parts import read_labels
from raybody.labelling.table import REPORT, SET_ASIDE, UNFINISHED
from raybody.records.person import Row, SubjectRow


class TableReader:
    def __init__(self, out: Folder) -> None:
        self._out, self._devices = out, Counter[str]()
        self._is_finished = (
            out.exists(REPORT) and not out.exists(UNFINISHED) and (out / SET_ASIDE).is_empty()
        )

    def rows[Record: (Row, SubjectRow)](
        self, parts: Iterable[str], record: type[Record]
    ) -> Iterator[Record]:
        seen = set[str]()  # a job that was killed while it swapped parts leaves some rows twice
        for part in parts:
            for label in read_labels(self._out, part, record):
                key = label.row.path if isinstance(label.row, Row) else label.row.subject
                if key in seen:
                    continue
                if not self._is_finished:
                    seen.add(key)
                self._devices[label.origin.device] += 1
                yield label.row

    def warnings(self) -> Iterator[str]:
        """About the rows that have been read."""
        if not self._is_finished:
            yield (
                f"The job that writes {self._out} has not finished, "
                "so rows may be missing or out of date."
            )
        if warning := mixed_devices(self._devices):
            yield warning
