"""From a request's images to its answer. It blocks, so the replica calls it in a thread."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Response
from urllib3 import encode_multipart_formdata

from raybody.errors import ImageError, ImageSizeError
from raybody.export.meshes import PlacedBody
from raybody.export.previews import draw_preview
from raybody.io.images import Photo, encode_image, load_photo
from raybody.reconstruct import Reconstructor
from raybody.records.person import Row
from raybody.serving.protocol import POSE, RECONSTRUCT, SHAPE, VIEWS_HEADER
from raybody.serving.schema import Options, PoseRow, ShapeRow
from raybody.serving.uploads import Upload

MEDIA_TYPES = {"json": "application/json", "glb": "model/gltf-binary", "png": "image/png"}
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
    found = model.with_options(options.people, options.pose_method).describe(
        _photos(uploads), options.height_cm, route.posed, route.measured
    )
    row = route.row(path=uploads[found.index].name, model_id=model.model_id, **found.fields())

    def encoded(kind: str) -> bytes:
        if kind == "json":
            return row.model_dump_json().encode()
        if kind == "png":
            return encode_image(draw_preview(found.photo, row.people, model.body), "PNG")
        largest = row.people[0]
        if route.posed:
            return PlacedBody.posed(model.body, largest).to_bytes("glb")
        return PlacedBody.t_posed(model.body, largest.shape).to_bytes("glb")

    kind = options.format if row.people else "json"
    if kind == "all":
        parts: Any = {k: (f"person.{k}", encoded(k), media) for k, media in MEDIA_TYPES.items()}
        body, media_type = encode_multipart_formdata(parts)
    else:
        body, media_type = encoded(kind), MEDIA_TYPES[kind]
    return Response(body, media_type=media_type, headers={VIEWS_HEADER: str(found.views)})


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
