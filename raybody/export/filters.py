"""Which people an export keeps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

from raybody.errors import RaybodyError
from raybody.records.person import Caveat, Person, Row, ShapeCaveat

_CAVEATS = tuple(dict.fromkeys(get_args(Caveat) + get_args(ShapeCaveat)))


@dataclass
class Filter:
    option: str  # as the user gave it
    keeps: Callable[[Person], bool]
    removed: int = 0  # of those whom the filters before it kept


def choose_filters(
    min_size_px: int | None = None, min_confidence: float | None = None, without: Sequence[str] = ()
) -> list[Filter]:
    filters = []
    if min_size_px is not None:
        filters.append(
            Filter(f"--min-size {min_size_px}", lambda one: one.box_size.max() >= min_size_px)
        )
    if min_confidence is not None:
        option = f"--min-confidence {min_confidence:g}"
        filters.append(Filter(option, lambda one: _confidence(one) >= min_confidence))
    for caveat in dict.fromkeys(without):
        if caveat not in _CAVEATS:
            raise RaybodyError(f"--without has {caveat!r}. Choose from {','.join(_CAVEATS)}.")
        filters.append(Filter(f"--without {caveat}", partial(_lacks, caveat)))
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


def _lacks(caveat: str, person: Person) -> bool:
    _confidence(person)  # with none, no caveat was looked for either
    return caveat not in person.all_caveats


def _confidence(person: Person) -> float:
    if person.confidence is None:
        raise RaybodyError(
            "The table has people from an older raybody, with no confidence or caveats. "
            "Label them again, or leave out --min-confidence and --without."
        )
    return person.confidence
