"""A table's rows, checked, for commands that use them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from raybody.errors import RaybodyError
from raybody.io.storage import Folder, folder_and_name, open_source
from raybody.labelling.digest import mixed_devices
from raybody.labelling.manifest import MANIFEST
from raybody.labelling.parts import read_labels
from raybody.labelling.saved_rows import (
    has_tracks,
    json_rows,
    parquet_rows,
    starts_like_a_row,
    video_rows,
)
from raybody.labelling.table import REPORT, SET_ASIDE, SUBJECTS, UNFINISHED, open_part, part_names
from raybody.records.person import Row, SubjectRow
from raybody.records.track import VideoRow

_PARQUET, _JSON = (".parquet", ".parq", ".pq"), ".json"


class TableReader:
    """Reads the parts that `raybody label` wrote."""

    def __init__(self, out: Folder) -> None:
        self._out, self._devices = out, Counter[str]()
        self._is_finished = (
            out.exists(REPORT) and not out.exists(UNFINISHED) and (out / SET_ASIDE).is_empty()
        )
        self.files = part_names(out)

    def rows[Record: (Row, SubjectRow, VideoRow)](
        self, parts: Iterable[str], record: type[Record]
    ) -> Iterator[Record]:
        seen = set[str]()  # a job that was killed while it swapped parts leaves some rows twice
        for part in parts:
            for label in read_labels(self._out, part, record):
                key = label.row.subject if isinstance(label.row, SubjectRow) else label.row.path
                if key in seen:
                    continue
                if not self._is_finished:
                    seen.add(key)
                self._devices[label.origin.device] += 1
                yield label.row

    def photos(self, files: Iterable[str]) -> Iterator[Row]:
        return self.rows(files, Row)

    def holds_videos(self) -> bool:
        with open_part(self._out, self.files[0]) as part:
            return "tracks" in part.columns

    def videos(self, files: Iterable[str]) -> Iterator[VideoRow]:
        return self.rows(files, VideoRow)

    def subjects(self) -> Iterator[SubjectRow]:
        parts = [f"{SUBJECTS}/{name}" for name in part_names(self._out / SUBJECTS)]
        return self.rows(parts, SubjectRow)

    def warnings(self) -> Iterator[str]:
        """About the rows that have been read."""
        if not self._is_finished and self._out.exists(MANIFEST):
            yield (
                f"The job that writes {self._out} has not finished, "
                "so rows may be missing or out of date."
            )
        if warning := mixed_devices(self._devices):
            yield warning


class SavedReader:
    """Reads Parquet files that another program saved, or the JSON of `predict` or `track`."""

    def __init__(self, folder: Folder, files: list[str]) -> None:
        self._folder, self.files, self._repeats = folder, files, 0

    def photos(self, files: Iterable[str]) -> Iterator[Row]:
        seen = set[str]()  # exports name their files after the path
        for name in files:
            is_json, folder = _is_json(name), self._folder
            for row in json_rows(folder, name, Row) if is_json else parquet_rows(folder, name):
                if row.path not in seen:
                    seen.add(row.path)
                    yield row
                elif is_json:
                    self._repeats += 1
                else:
                    raise RaybodyError(
                        f"{folder.locate(name)} has {row.path} again. Keep one row for each "
                        "photo. If each person has a row, save one file that is sorted by path."
                    )

    def holds_videos(self) -> bool:
        """A folder may have `predict`'s JSON beside `track`'s. Then the photos count."""
        return all(has_tracks(self._folder, name, _is_json(name)) for name in self.files)

    def videos(self, files: Iterable[str]) -> Iterator[VideoRow]:
        seen, folder = set[str](), self._folder
        for name in files:
            rows = json_rows(folder, name, VideoRow) if _is_json(name) else video_rows(folder, name)
            for row in rows:
                if row.path in seen:
                    self._repeats += 1
                else:
                    seen.add(row.path)
                    yield row

    def subjects(self) -> Iterator[SubjectRow]:
        for name in filter(_is_json, self.files):
            for row in json_rows(self._folder, name, SubjectRow):
                yield row.model_copy(update={"subject": row.subject or name[: -len(_JSON)]})

    def warnings(self) -> Iterator[str]:
        if self._repeats:
            yield f"Left out {self._repeats} further results for files that already had one."


def open_rows(location: str) -> TableReader | SavedReader:
    if location.lower().endswith((*_PARQUET, _JSON)):
        folder, name = folder_and_name(location)
        if folder.exists(name):  # Spark and Dask name a table's folder like a file
            return SavedReader(folder, [name])
    folder = open_source(location)
    if (table := TableReader(folder)).files:
        return table
    files = sorted(file.name for file in folder.files() if _is_parquet_data(file.name)) or [
        name for name in folder.names() if _is_json(name) and starts_like_a_row(folder, name)
    ]
    if not files:
        raise RaybodyError(
            f"{folder} holds no labels. Give the OUT of `raybody label SRC OUT`, a Parquet file "
            "made from it, or the folder of `raybody predict --out`."
        )
    return SavedReader(folder, files)


def _is_parquet_data(name: str) -> bool:
    """As other readers do, this passes over what starts with "_" or ".", at any depth."""
    is_hidden = any(part.startswith(("_", ".")) for part in name.split("/"))
    return name.lower().endswith(_PARQUET) and not is_hidden


def _is_json(name: str) -> bool:
    return name.lower().endswith(_JSON)
