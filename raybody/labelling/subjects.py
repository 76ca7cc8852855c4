"""The user's table of which photos show whom: path, subject and, if known, height."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import charset_normalizer

from raybody.errors import RaybodyError
from raybody.io.storage import FileInfo, Folder, as_utf8, open_file
from raybody.shape.fusion import MAX_VIEWS
from raybody.shape.height import parse_height

MAX_BYTES = 256 << 20
_HEADINGS = {
    "path": re.compile(r"(image|photo|file)? ?(path|file ?name)|image|photo|file"),
    "subject": re.compile(r"(subject|person)( ?(id|name))?"),
    "height": re.compile(r"height( ?(cm|m|in|inches))?"),
}
_UNKNOWN_HEIGHTS = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown")
_MAX_TITLE_LINES = 20
_EXAMPLE = "Start it with the line path,subject,height."


@dataclass(frozen=True)
class Subject:
    name: str
    height_cm: float | None
    files: tuple[FileInfo, ...]


def read_subjects(location: str, source: Folder, images: list[FileInfo]) -> list[Subject]:
    folder, name = open_file(location)
    data = folder.read_within(name, MAX_BYTES)
    try:
        return _grouped(_records(data), source, images)
    except (ValueError, csv.Error) as error:
        raise RaybodyError(f"Cannot use {location}: {error}") from error


def _grouped(
    records: Iterator[tuple[int, dict[str, str]]], source: Folder, images: list[FileInfo]
) -> list[Subject]:
    by_path = {_normalised(as_utf8(file.name)): file for file in images}
    owners, heights, root = (
        dict[FileInfo, str](),
        dict[str, float](),
        _normalised(source.locate("")),
    )
    spellings: dict[str, str] = {}
    for line, cells in records:
        path, subject = _normalised(cells["path"]), _normalised(cells["subject"])
        file = by_path.get(path) or by_path.get(
            path.replace("\\", "/").removeprefix(root).removeprefix("./")
        )
        if file is None:
            raise ValueError(
                f"line {line}: {path!r} is not an image in {source}. Give its path from there."
            )
        if not subject:
            raise ValueError(f"line {line} has no subject. Name one, or delete the line.")
        spelling = spellings.setdefault(_loosely(subject), subject)
        if spelling != subject:
            raise ValueError(
                f"line {line}: {subject!r} is {spelling!r} above. "
                "Spell one person the same way, and two people more differently."
            )
        if owners.setdefault(file, subject) != subject:
            raise ValueError(f"line {line}: {path} also shows {owners[file]}. Give it one subject.")
        if (typed := cells.get("height")) is not None:
            try:
                height = parse_height(typed)
            except RaybodyError as error:
                raise ValueError(f"line {line}: {error}") from error
            if abs(heights.setdefault(subject, height) - height) > 0.5:
                raise ValueError(
                    f"line {line}: {subject} is {heights[subject]:g} cm above. Give one height."
                )
    files = defaultdict(list)
    for file, subject in sorted(owners.items()):
        files[subject].append(file)
        if len(files[subject]) > MAX_VIEWS:
            raise ValueError(f"{subject} has more than {MAX_VIEWS} photos. Keep the best.")
    if not files:
        raise ValueError("it lists no photos.")
    return [Subject(name, heights.get(name), tuple(files[name])) for name in sorted(files)]


def _records(data: bytes) -> Iterator[tuple[int, dict[str, str]]]:
    text = str(
        charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    )
    lines = io.StringIO(text.removeprefix("\ufeff"), newline="").readlines()
    start, delimiter, headings = _find_header(lines)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in reader:
        line, cells = start + 1 + reader.line_num, [cell.strip() for cell in row]
        if any(cells[len(headings) :]):
            raise ValueError(
                f'line {line} has more cells than the header. Quote "1,72" and the like.'
            )
        if any(cells) and list(map(_heading, cells)) != headings and not cells[0].startswith("# "):
            record = {"path": "", "subject": ""}
            for heading, cell in zip(headings, cells, strict=False):
                kind = _kind(heading)
                if kind == "height" and cell.lower() not in _UNKNOWN_HEIGHTS:
                    is_inches = (
                        heading.endswith(("in", "inches")) and cell.replace(".", "").isdigit()
                    )
                    record[kind] = f"{2.54 * float(cell)}cm" if is_inches else cell
                elif kind and kind != "height":
                    record[kind] = cell
            yield line, record


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            headings = list(map(_heading, cells))
            kinds = [kind for kind in map(_kind, headings) if kind]
            if {"path", "subject"} <= set(kinds):
                if len(kinds) != len(set(kinds)):
                    raise ValueError(f"line {number + 1} names a column twice. {_EXAMPLE}")
                for other in headings:
                    if "height" in other and not _kind(other):
                        raise ValueError(f"the column {other!r} is unclear. Call it height.")
                return number, delimiter, headings
    raise ValueError(f"it has no columns called path and subject. {_EXAMPLE}")


def _heading(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", cell.lower()))


def _kind(heading: str) -> str | None:
    return next((kind for kind, pattern in _HEADINGS.items() if pattern.fullmatch(heading)), None)


def _loosely(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _normalised(name: str) -> str:
    """macOS spells accents in file names differently from a keyboard."""
    return unicodedata.normalize("NFC", name)
