"""From a request's images to its answer. It blocks, so the replica calls it in a thread."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import HTTPException, Response

from raybody.errors import ImageError, ImageSizeError, OptionError
from raybody.io.images import Photo, load_photo
from raybody.reconstruct import Reconstructor
from raybody.records.person import Row
from raybody.serving.formats import Result
from raybody.serving.protocol import POSE, RECONSTRUCT, SHAPE, VIEWS_HEADER
from raybody.serving.schema import POSE_FIELDS, Options, PoseRow, ShapeRow
from raybody.serving.uploads import Upload

_SEND_BYTES = " Send the file's bytes, as curl's --data-binary does, and not JSON, base64 or a URL."


@dataclass(frozen=True)
class Route:
    summary: str
    row: type[Row]
    posed: bool = True
    measured: bool = True


ROUTES = {
    RECONSTRUCT: Route("Shape, measurements and pose", Row),
    SHAPE: Route("Shape and measurements, with meshes in T-pose", ShapeRow, posed=False),
    POSE: Route("Pose, without measurements", PoseRow, measured=False),
}


def answer(model: Reconstructor, route: Route, uploads: list[Upload], options: Options) -> Response:
    if len(options.picks) > len(uploads):
        raise OptionError("person has more numbers than there are images. Give one each.", "person")
    if options.given.has_people and uploads[1:]:
        option = "keypoints" if options.boxes is None else "boxes"
        raise OptionError(f"{option} belong to one image. Send the others apart.", option)
    found = model.with_options(options.people, options.pose_method, options.masks).describe(
        _photos(uploads),
        options.height_cm,
        route.measured,
        picks=options.picks,
        mass_kg=options.mass_kg,
        sex=options.sex,
        given=options.given,
    )
    fields = found.fields()
    if not route.posed:
        fields["people"] = [person | dict.fromkeys(POSE_FIELDS) for person in found.people]
    row = route.row(path=uploads[found.index].name, model_id=model.model_id, **fields)
    if found.picked is None:  # another person's mesh must not pass for the picked one's
        options = options.model_copy(update={"format": "json"})
    response = Result(row, found.picked or 0, found.photo, model.body, options).response()
    response.headers[VIEWS_HEADER] = str(found.views)
    return response


def _photos(uploads: list[Upload]) -> Iterator[Photo]:
    """One at a time, so that many large ones never fill the memory."""
    for number, upload in enumerate(uploads, start=1):
        try:
            yield load_photo(upload.data)
        except ImageError as error:
            status = 413 if isinstance(error, ImageSizeError) else 415 if upload.data else 400
            which = f"{upload.name or f'Image {number}'}: " if uploads[1:] else ""
            is_text = status == 415 and not upload.name and b"\0" not in upload.data
            raise HTTPException(status, f"{which}{error}{_SEND_BYTES * is_text}") from None
