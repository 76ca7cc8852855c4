"""The lines of a subjects file, as people and spreadsheets save it."""

import csv
import difflib
import io
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import charset_normalizer

_HEADINGS = {
    "path": re.compile(r"(image|photo|file)? ?(path|file ?name)|image|photo|file"),
    "subject": re.compile(r"(subject|person)( ?(id|name))?"),
    "height": re.compile(r"(height|stature)( ?(in )?(cm|m|in|inches))?"),
    "weight": re.compile(r"(body ?)?(weight|mass)( ?(in )?(kgs?|lbs?|pounds|st|stone))?"),
    "sex": re.compile(r"(sex|gender)( (m f|f m))?"),
}
_UNIT_IN_HEADING = re.compile(r"(in|inches|lbs?|pounds|st|stone)$")  # cm, m and kg go unsaid
_MEANT_BY = {
    "height": "height", "stature": "height", "weight": "weight", "gender": "sex",
    "status": None, "right": None, "light": None, "sender": None,  # which only look like them
}  # fmt: skip
_ABBREVIATIONS = {"ht": "height", "hgt": "height", "wt": "weight", "wgt": "weight"}
_NOT_GIVEN = (
    "", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown",
    "x", "other", "non-binary", "nonbinary", "prefer not to say",
)  # fmt: skip
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits, as names are too few to guess by
_MAX_TITLE_LINES = 20
_EXAMPLE = "Start it with the line path,subject,height."
_SAVE_AS_UTF8 = 'Save it as UTF-8, which Excel calls "CSV UTF-8".'
# Any bytes are valid Windows-1252, so other alphabets show only as names that nobody has.
_GARBLED_NAME = re.compile(
    r"[^\0-\x7f]{3}"  # a run of accents and signs, as Cyrillic, Greek and CJK become
    r"|(?<![A-Za-z])[^\0-\x7f]{2}(?![A-Za-z])"  # a short word of nothing else
    # a sign that no name has
    r"|[\u0192\u201a\u2020\u2021\u02c6\u2030\u02dc\u2122¡-©¬-¯±-³µ¶\xb8¹¼-¿\xd7÷]"
    r"|\w[\u2018“”„•…\u2039\u203a«»]\w"  # a quotation mark inside a word
)


@dataclass(frozen=True)
class SubjectLine:
    number: int
    path: str
    subject: str
    height: str | None = None
    weight: str | None = None
    sex: str | None = None


def read_lines(data: bytes, notify: Callable[[str], None]) -> Iterator[SubjectLine]:
    """Tells of the columns that it leaves out. Raises ValueError or csv.Error."""
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if text is None:
        raise ValueError(f"it is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_UTF8}")
    lines = io.StringIO(str(text).removeprefix("\ufeff"), newline="").readlines()
    start, delimiter, header = _find_header(lines)
    headings = list(map(_heading, header))
    columns = _columns(headings)
    unused = set[int]()
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in reader:
        number, cells = start + 1 + reader.line_num, [cell.strip() for cell in row]
        if not any(cells) or list(map(_heading, cells)) == headings:
            continue
        if cells[0].startswith("# ") and not any(cells[1:]) and columns["path"] != 0:
            continue  # a comment. In the column of paths, only the folder can tell.
        if any(cells[len(header) :]):
            raise ValueError(
                f'line {number} has more cells than the header. Quote "1,72" and the like.'
            )
        cells += [""] * (len(header) - len(cells))
        unused |= {n for n, cell in enumerate(cells) if cell and n not in columns.values()}
        subject = cells[columns["subject"]]
        if text.encoding == "cp1252" and _GARBLED_NAME.search(subject):
            raise ValueError(f"line {number}: the name reads as {subject!r}. {_SAVE_AS_UTF8}")
        given = {
            kind: _with_unit(cells[n], headings[n])
            for kind, n in columns.items()
            if kind not in ("path", "subject") and cells[n].lower() not in _NOT_GIVEN
        }
        yield SubjectLine(number, cells[columns["path"]], subject, **given)
    if unused:
        names = ", ".join(repr(header[n].strip() or f"column {n + 1}") for n in sorted(unused))
        notify(
            "--subjects takes path, subject, height, weight and sex. "
            f"These columns are not used: {names}."
        )


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            kinds = [kind for cell in cells if (kind := _kind(_heading(cell)))]
            if {"path", "subject"} <= set(kinds):
                if len(kinds) != len(set(kinds)):
                    raise ValueError(f"line {number + 1} names a column twice. {_EXAMPLE}")
                return number, delimiter, cells
    raise ValueError(f"it has no columns called path and subject. {_EXAMPLE}")


def _columns(headings: list[str]) -> dict[str, int]:
    """Going on without a column that was meant to be used would change every measurement."""
    columns = {kind: n for n, heading in enumerate(headings) if (kind := _kind(heading))}
    for other in (heading for heading in headings if not _kind(heading)):
        kind = _resembled(other)
        if kind and (kind in other or kind not in columns):
            raise ValueError(f"the column {other!r} is unclear. Call it {kind}, or delete it.")
    return columns


def _resembled(heading: str) -> str | None:
    for kind in ("height", "weight"):
        if kind in heading:
            return kind
    for word in heading.split():
        for close in difflib.get_close_matches(word, _MEANT_BY, n=1, cutoff=0.8):
            if _MEANT_BY[close]:
                return _MEANT_BY[close]
    return _ABBREVIATIONS.get(heading.partition(" ")[0])


def _with_unit(cell: str, heading: str) -> str:
    unit = _UNIT_IN_HEADING.search(heading)
    return f"{cell} {unit[0]}" if unit and re.fullmatch(r"\d+([.,]\d+)?", cell) else cell


def _heading(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", cell.lower()))


def _kind(heading: str) -> str | None:
    return next((kind for kind, pattern in _HEADINGS.items() if pattern.fullmatch(heading)), None)
