"""A photo's row from its annotations. Each gets one answer, and a bad one costs only itself."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import batched

import numpy as np

from raybody.errors import AnnotationError, OptionError
from raybody.io.images import Photo
from raybody.labelling.annotation_files import Annotation
from raybody.perception.given_people import Given
from raybody.records.person import Person, Row, Skipped
from raybody.serving.protocol import MAX_GIVEN_PEOPLE

_SAME_PROPORTIONS = 0.02


def answered_row(
    path: str,
    photo: Photo,
    annotations: list[Annotation],
    predict: Callable[[Given], Row],
    model_id: str,
) -> Row:
    """`predict` gives the photo's row, from the job's own models or from a server."""
    usable, people, skipped = list[tuple[str, Given]](), list[Person](), list[Skipped]()
    focal_px = None
    for annotation in annotations:
        if annotation.is_crowd:
            message = f"Annotation {annotation.id} is a crowd. Give each person a box."
            skipped.append(_skipped(annotation, message).model_copy(update={"reason": "crowd"}))
            continue
        try:
            given = _checked(annotation, photo, focal_px)
        except (AnnotationError, OptionError) as error:
            cause = re.sub(r"^Person 0", "It", re.sub(r"^Box 0", "Its box", str(error)))
            cause = re.sub(r" Give \(.*", " Check it against the upright photo.", cause)
            skipped.append(_skipped(annotation, f"Annotation {annotation.id}: {cause}"))
        else:
            usable.append((annotation.id, given))
            focal_px = focal_px or given.focal_length
    for some in batched(usable, MAX_GIVEN_PEOPLE, strict=False):
        ids, everyone = zip(*some, strict=True)
        boxes, keypoints = [one.boxes for one in everyone], [one.keypoints for one in everyone]
        row = predict(Given(np.concatenate(boxes), np.concatenate(keypoints), focal_px))
        if row.status == "error":
            return with_all_skipped(row, annotations)
        people += [_with_id(person, ids) for person in row.people]
        skipped += [_with_id(one, ids) for one in row.skipped]
    width, height = photo.size
    return Row(
        path=path,
        status="ok" if people else "error",  # `no_person` would say that the photo is empty
        error=None if people else "None of its annotations got a body. `skipped` says why.",
        width=width,
        height=height,
        model_id=model_id,
        people=people,
        skipped=skipped,
    )


def with_all_skipped(failed: Row, annotations: list[Annotation]) -> Row:
    skipped = [_skipped(one, f"Annotation {one.id}: {failed.error}") for one in annotations]
    return failed.model_copy(update={"skipped": skipped})


def _checked(annotation: Annotation, photo: Photo, focal_px: float | None) -> Given:
    """With both a box and keypoints, in the photo's own pixels. `focal_px` is the others'."""
    if annotation.fault:
        raise AnnotationError(annotation.fault)
    x, y = _scales(annotation.image_size or photo.size, photo.size)
    given = Given(
        annotation.box and np.multiply([annotation.box], (x, y, x, y)),
        annotation.keypoints and np.multiply([annotation.keypoints], (x, y, 1)),
        annotation.focal_length and annotation.focal_length * x,
    )
    given.with_lens(photo)
    if focal_px and given.focal_length and not np.isclose(focal_px, given.focal_length, 1e-3):
        raise AnnotationError("Its focal_length is not the one before. Give one for each photo.")
    person = given.people(photo.size)
    return replace(given, boxes=person.boxes, keypoints=person.keypoints)


def _scales(annotated: tuple[float, float], actual: tuple[int, int]) -> tuple[float, float]:
    """The file may be a larger or smaller copy of the photo that was annotated."""
    x, y = actual[0] / annotated[0], actual[1] / annotated[1]
    if abs(x - y) > _SAME_PROPORTIONS * x:
        raise AnnotationError(
            "It is for an image of {:g} x {:g} pixels, and the upright photo has {} x {}. "
            "Check for a crop, or a rotation in EXIF.".format(*annotated, *actual)
        )
    return x, y


def _skipped(annotation: Annotation, message: str) -> Skipped:
    box = None if annotation.box is None else np.array(annotation.box)
    return Skipped(box=box, reason="error", annotation_id=annotation.id, message=message)


def _with_id[Answer: (Person, Skipped)](answer: Answer, ids: tuple[str, ...]) -> Answer:
    """In place of its number among those that were given together."""
    return answer.model_copy(update={"annotation_id": ids[int(answer.annotation_id or 0)]})
