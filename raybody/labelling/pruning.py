"""Which rows a run would delete, and whether that looks like an accident."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from raybody.errors import RaybodyError
from raybody.io.storage import FileInfo, Folder, as_utf8
from raybody.labelling.digest import Digest
from raybody.labelling.media import Medium
from raybody.labelling.parts import check_parts, read_labels, write_part
from raybody.labelling.plan import EarlierRows
from raybody.labelling.subjects import Subject
from raybody.labelling.table import part_names, provisional
from raybody.records.person import SubjectRow

_FEW_ROWS, _SMALL_SHARE = 5, 0.1


@dataclass(frozen=True)
class Deletion:
    count: int
    objection: str | None = None  # which only --prune overrides


def lost_images(
    rows: EarlierRows, source: Folder, files: list[FileInfo], by_boxes: bool, medium: Medium
) -> Deletion:
    """A link into a disk that is not mounted counts as gone."""
    present = [file for file in files if not (file.is_broken_link or file.is_missing)]
    gone = rows.outdated.difference(as_utf8(file.name) for file in present)
    if _is_many(len(gone), rows.total):
        cause = f"their {medium.name}s, such as {min(gone)}, are no longer found in {source}"
    elif folders := _emptied_folders(gone, source, present, medium):
        cause = f"no {medium.name} is left in {source.locate(str(min(folders)))}"
    else:
        return Deletion(len(gone))
    cause += ", or --boxes no longer names them" if by_boxes else ""
    return Deletion(
        len(gone),
        f"{len(gone)} of the {rows.total} rows would be deleted, because {cause}. "
        "Mount or restore them, or add --prune to delete the rows.",
    )


def unlisted_subjects(rows: EarlierRows, subjects: list[Subject]) -> Deletion:
    gone = rows.outdated - {subject.name for subject in subjects}
    return _lost_subjects(gone, rows.total, "--subjects does not list them. Add them to the file")


class StaleSubjects:
    """For a run that fuses none: a subject's row must not outlive one of their photos."""

    def __init__(self, folder: Folder, files: list[FileInfo]) -> None:
        self._folder, self._by_part = folder, dict[str, set[str]]()
        names, total = part_names(folder), 0
        current = set(files) if names else set()
        for name, part in zip(names, check_parts(folder, names), strict=True):
            if part is None:
                raise RaybodyError(
                    f"{folder.locate(name)} is damaged. Give --subjects again, or delete it."
                )
            total += len(part.origins)
            stale = {who for who, one in part.origins.items() if not current.issuperset(one.files)}
            if stale:
                self._by_part[name] = stale
        gone = set[str]().union(*self._by_part.values())
        self.deletion = _lost_subjects(
            gone, total, "their photos have changed. Give --subjects again"
        )

    def delete(self) -> None:
        for name, stale in self._by_part.items():
            labels = read_labels(self._folder, name, SubjectRow)
            if kept := [label for label in labels if label.row.subject not in stale]:
                write_part(self._folder, provisional(name), kept, Digest())
            if not kept or name != provisional(name):
                self._folder.delete(name)


def _lost_subjects(gone: set[str], total: int, cause_and_fix: str) -> Deletion:
    if not (_is_many(len(gone), total) or 0 < len(gone) == total):
        return Deletion(len(gone))
    return Deletion(
        len(gone),
        f"{len(gone)} of the {total} subjects, such as {min(gone)}, would be deleted, because "
        f"{cause_and_fix}, or add --prune to delete them.",
    )


def _is_many(gone: int, total: int) -> bool:
    return gone > max(_FEW_ROWS, _SMALL_SHARE * total)


def _emptied_folders(
    gone: set[str], source: Folder, files: list[FileInfo], medium: Medium
) -> set[PurePosixPath]:
    emptied = {PurePosixPath(path).parent for path in gone}
    for file in files:
        if not emptied:
            break
        around = emptied.intersection(PurePosixPath(as_utf8(file.name)).parents)
        if around and medium.is_among(source, [file]):
            emptied -= around
    return emptied
