"""What the summary and the report need to know about some rows. Digests add up, and stay small."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel

from raybody.io.storage import FileInfo
from raybody.records.person import Person, Row, Shape
from raybody.records.track import VideoRow

MAX_PICKS = 200
BIN_WIDTH = 2
UNKNOWN_DEVICE = "not recorded"
_MAX_CAUSES, _EXAMPLES = 50, 10


class Pick(BaseModel):
    """A row with people, which could be shown."""

    file: FileInfo
    part: str
    row: int
    confidence: float  # of its least sure person
    person: int = 0  # their place in the row
    caveats: list[str] = []

    @classmethod
    def of(cls, people: list[Person], file: FileInfo, part: str, row: int) -> "Pick":
        confidence, place = min((one.confidence or 0, place) for place, one in enumerate(people))
        caveats = list[str](people[place].all_caveats)
        return cls(
            file=file, part=part, row=row, confidence=confidence, person=place, caveats=caveats
        )

    @property
    def lot(self) -> int:
        return zlib.crc32(ascii(self.file.name).encode())


class Digest(BaseModel):
    counts: Counter[str] = Counter()  # rows by status, `people`, `unfetched` images, `other` files
    causes: Counter[str] = Counter()
    examples: dict[str, list[str]] = {}  # by cause
    without_people: list[str] = []  # examples too
    unanswered: list[tuple[str, str]] = []  # examples of annotations with no body: path and cause
    histograms: dict[str, Counter[int]] = {}  # people by measurement and bin
    devices: Counter[str] = Counter()  # rows by the device and precision that made them
    least_confident: list[Pick] = []
    sample: list[Pick] = []

    @classmethod
    def of(cls, rows: list[Row], files: Iterable[FileInfo], part: str, picks: int) -> "Digest":
        digest, found = cls(), []
        for number, (row, file) in enumerate(zip(rows, files, strict=True)):
            digest._note_row(row, [person.shape for person in row.people])
            for skipped in row.skipped:
                if skipped.reason == "child":
                    digest.counts["children"] += 1
                if skipped.annotation_id is not None:
                    digest.counts["unanswered"] += 1
                    digest.unanswered.append((row.path, skipped.message or skipped.reason))
            if row.people:
                found.append(Pick.of(row.people, file, part, number))
        digest.least_confident = digest.sample = found
        digest._trim(picks)
        return digest

    @classmethod
    def of_videos(cls, rows: list[VideoRow]) -> "Digest":
        digest = cls()
        for row in rows:
            digest._note_row(row, [track.shape for track in row.tracks])
            digest.counts.update(row.caveats)
        return digest

    @property
    def rows(self) -> int:
        return self.counts["ok"] + self.counts["no_person"] + self.counts["error"]

    def note_error(self, row: Row | VideoRow) -> None:
        cause = _cause(row)
        self.causes[cause] += 1
        self.examples.setdefault(cause, []).append(row.path)

    def add(self, other: "Digest") -> None:
        self.devices.update(other.devices)
        self.counts.update(other.counts)
        self.causes.update(other.causes)
        for cause, paths in other.examples.items():
            self.examples.setdefault(cause, []).extend(paths)
        self.without_people = self.without_people + other.without_people
        self.unanswered = self.unanswered + other.unanswered
        for name, bins in other.histograms.items():
            self.histograms.setdefault(name, Counter()).update(bins)
        self.least_confident = self.least_confident + other.least_confident
        self.sample = self.sample + other.sample
        self._trim(MAX_PICKS)

    def gallery(self, count: int) -> list[Pick]:
        """Half are the least confident, and half are drawn by lot. Least confident first."""
        picks = {pick.file: pick for pick in self.least_confident[: count // 2] + self.sample}
        return sorted(list(picks.values())[:count], key=lambda pick: pick.confidence)

    def _note_row(self, row: Row | VideoRow, shapes: list[Shape]) -> None:
        self.counts.update({row.status: 1, "people": len(shapes)})
        if row.error:
            self.note_error(row)
        if row.status == "no_person":
            self.without_people.append(row.path)
        for shape in shapes:
            for name, size in shape.measurements.items():
                self.histograms.setdefault(name, Counter())[int(size.value // BIN_WIDTH)] += 1

    def _trim(self, picks: int) -> None:
        self.least_confident = sorted(self.least_confident, key=lambda p: p.confidence)[:picks]
        self.sample = sorted(self.sample, key=lambda pick: pick.lot)[:picks]
        self.causes = Counter(dict(self.causes.most_common(_MAX_CAUSES)))
        self.examples = {cause: sorted(self.examples[cause])[:_EXAMPLES] for cause in self.causes}
        self.unanswered = sorted(self.unanswered)[:_EXAMPLES]
        self.without_people = sorted(self.without_people)[:_EXAMPLES]


def rows_by_device(devices: Counter[str]) -> str:
    return ", ".join(f"{device} ({rows} rows)" for device, rows in devices.most_common())


def mixed_devices(devices: Counter[str]) -> str | None:
    """What to tell the user, if the rows are known to come from more than one."""
    if len(devices.keys() - {UNKNOWN_DEVICE}) < 2:
        return None
    return (
        f"The table mixes devices, whose answers differ: {rows_by_device(devices)}. "
        "To compare rows closely, label into a new OUT on one device."
    )


def _cause(row: Row | VideoRow) -> str:
    """The message without what is particular to one file."""
    message = (row.error or "").replace(row.path, "FILE")
    return re.sub(r"(damaged or cut short):.*", r"\1.", message, flags=re.S)
