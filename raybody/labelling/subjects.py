"""The user's table of which photos show whom: path, subject and any of height, weight and sex."""

import csv
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from raybody.errors import RaybodyError
from raybody.io.storage import FileInfo, Folder, open_file
from raybody.labelling.source_paths import SourcePaths, normalised
from raybody.labelling.subjects_csv import SubjectLine, read_lines
from raybody.shape.fusion import MAX_VIEWS
from raybody.shape.known import NOTHING_KNOWN, Known

MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Subject:
    name: str
    known: Known
    files: tuple[FileInfo, ...]


def read_subjects(
    location: str, source: Folder, images: list[FileInfo], notify: Callable[[str], None]
) -> list[Subject]:
    folder, name = open_file(location)
    data = folder.read_within(name, MAX_BYTES)
    try:
        return _grouped(read_lines(data, notify), source, images, notify)
    except (ValueError, csv.Error) as error:
        raise RaybodyError(f"Cannot use {location}: {error}") from error


def _grouped(
    records: Iterator[SubjectLine],
    source: Folder,
    images: list[FileInfo],
    notify: Callable[[str], None],
) -> list[Subject]:
    paths = SourcePaths(source, images)
    owners, known = dict[FileInfo, str](), dict[str, Known]()
    spellings: dict[str, str] = {}
    for record in records:
        line, path, subject = record.number, normalised(record.path), normalised(record.subject)
        file = paths.find(path)
        if file is None and path.startswith("# "):
            if subject:
                notify(f"Line {line} of --subjects is taken as a comment, as it starts with #.")
            continue
        if file is None:
            hint = "" if path.isascii() else " If it is garbled here, save the file as UTF-8."
            raise ValueError(
                f"line {line}: {path!r} is not an image in {source}. "
                f"Give its path from there.{hint}"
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
        try:
            here = Known.typed(record.height, record.weight, record.sex)
            known[subject] = _joined(subject, known.get(subject, NOTHING_KNOWN), here)
        except RaybodyError as error:
            raise ValueError(f"line {line}: {error}") from error
    files = defaultdict(list)
    for file, subject in sorted(owners.items()):
        files[subject].append(file)
        if len(files[subject]) > MAX_VIEWS:
            raise ValueError(f"{subject} has more than {MAX_VIEWS} photos. Keep the best.")
    if not files:
        raise ValueError("it lists no photos.")
    return [Subject(name, known[name], tuple(files[name])) for name in sorted(files)]


def _joined(subject: str, above: Known, here: Known) -> Known:
    """One weight or height may be written in two units, and so differ a little."""
    for kind, unit, old, new in (
        ("height", "cm", above.height_cm, here.height_cm),
        ("weight", "kg", above.mass_kg, here.mass_kg),
    ):
        if old and new and abs(old - new) > 0.5:
            raise RaybodyError(f"{subject} is {old:g} {unit} above. Give one {kind}.")
    if above.sex and here.sex and above.sex != here.sex:
        raise RaybodyError(f"{subject} is {above.sex} above. Give one sex.")
    return replace(here, **{name: value for name, value in vars(above).items() if value})


def _loosely(name: str) -> str:
    words = unicodedata.normalize("NFKC", name).casefold().split()
    return "".join(filter(str.isprintable, " ".join(words))).rstrip(". ")
