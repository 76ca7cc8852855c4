"""Which people an export keeps."""

from collections.abc import Callable
from dataclasses import dataclass

from raybody.records.person import Person, Row


@dataclass
class Filter:
    option: str  # as the user gave it
    keeps: Callable[[Person], bool]
    removed: int = 0  # of those whom the filters before it kept


def choose_filters(min_size_px: int | None = None) -> list[Filter]:
    filters = []
    if min_size_px is not None:
        filters.append(
            Filter(f"--min-size {min_size_px}", lambda one: one.box_size.max() >= min_size_px)
        )
    return filters


def kept_people(row: Row, filters: list[Filter]) -> dict[int, Person]:
    """By their place in the row, so that files have the same names whatever is filtered out."""
    kept = {}
    for number, person in enumerate(row.people):
        if refusing := next((one for one in filters if not one.keeps(person)), None):
            refusing.removed += 1
        else:
            kept[number] = person
    return kept
