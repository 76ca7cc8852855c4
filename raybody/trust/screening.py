"""Which of the people who were found get a body."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from raybody.errors import ImageError
from raybody.perception.belief import Doubt, doubt_about
from raybody.perception.front_end import MOST_BOXES, Seen
from raybody.records.person import Skipped
from raybody.shape.clothes import looseness_of
from raybody.shape.estimate import ShapeEstimate

_CHILD = "This looks like a small child, and the body model is of adults."
_Reason = Doubt | Literal["child"]
_MESSAGES: dict[_Reason, str] = {
    "child": f"{_CHILD} If it is an adult, give their height or their box.",
    "fragment": "This shows too little of a human body. To get one anyway, give its box.",
    "unsure": "This may be a person, but their joints are unclear. If it is one, give their box.",
}


@dataclass(frozen=True)
class Found:
    """Everyone in one photo, largest first."""

    seen: Seen
    people: list[dict[str, Any]]  # each Person's fields
    shapes: list[ShapeEstimate]
    kept: list[int]  # the places of those who get a body

    @classmethod
    def of(cls, seen: Seen, people: list[dict[str, Any]], shapes: list[ShapeEstimate]) -> Self:
        kept = [place for place, person in enumerate(people) if not _reason_to_skip(person)]
        return cls(seen, people, shapes, kept)

    def given_height(self, height_cm: float | None, picks: Sequence[int]) -> Self:
        """A height vouches for the largest person if they look like a child, or are all there is.

        It does not if it is for a pick among the others.
        """
        if height_cm is None or not self.people:
            return self
        is_vouched = not self.kept or (not picks and _reason_to_skip(self.people[0]) == "child")
        return replace(self, kept=sorted({0, *self.kept})) if is_vouched else self

    def of_kept[Item](self, everyone: Sequence[Item]) -> list[Item]:
        return [everyone[place] for place in self.kept]

    def skipped(self) -> list[Skipped]:
        refused = [
            (person["box"], _reason_to_skip(person))
            for place, person in enumerate(self.people)
            if place not in self.kept
        ]
        refused += [(one.box, doubt_about(one)) for one in self.seen.doubted]
        skipped = [
            Skipped(box=box, reason=reason, message=_MESSAGES[reason])
            for box, reason in refused
            if reason
        ]
        if count := self.seen.unseen_boxes:
            message = (
                f"Only the likeliest {MOST_BOXES:,} people are looked at, and there may be "
                f"{count:,} more. Cut the photo into parts."
            )
            skipped.append(Skipped(reason="crowd", message=message))
        return skipped

    def view(self, place: int) -> ShapeEstimate:
        """That person's shape, with what a fusion must know about this photo of them."""
        caveats = self.people[place]["caveats"]
        shape = replace(self.shapes[place], is_side_view="side_view" in caveats)
        if not {"cut_off", "seated"} & set(caveats):
            shape = replace(shape, looseness=looseness_of(self.seen.people[place]))
        return shape.with_caveats(*(one for one in ("cut_off", "child") if one in caveats))


def _reason_to_skip(person: dict[str, Any]) -> _Reason | None:
    return next((reason for reason in _MESSAGES if reason in person["caveats"]), None)


def adult_views(views: list[ShapeEstimate], height_cm: float | None) -> list[ShapeEstimate]:
    """Of one photo or video. Raises if most show a child, and no height says otherwise."""
    adults = [view for view in views if "child" not in view.caveats]
    if 2 * len(adults) >= len(views):
        return adults
    if height_cm is None:
        raise ImageError(f"{_CHILD} If it is an adult, give their height.")
    return views


def without_side_view(person: dict[str, Any]) -> dict[str, Any]:
    """The side photo of a pair is no caveat."""
    return person | {"caveats": [one for one in person["caveats"] if one != "side_view"]}
