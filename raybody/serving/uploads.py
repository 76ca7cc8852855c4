"""The files and options of a request. Nothing here touches the disk."""

from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from raybody.errors import OptionError
from raybody.serving.protocol import MAX_BODY_BYTES, MAX_CLIP_FRAMES, MAX_IMAGES
from raybody.serving.schema import Options

_NO_FILE = "The form holds no file. Give the part a file name, as curl's -F image=@me.jpg does."
_FILE = {"type": "string", "format": "binary"}
OPENAPI_BODY = {
    "required": True,
    "description": f"JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or GIF, up to {MAX_BODY_BYTES >> 20} "
    "MiB in all. Several files are views of one person: the answer is for the first that shows "
    "somebody, and all inform that person's shape.",
    "content": {
        "multipart/form-data": {
            "schema": {
                "type": "object",
                "required": ["image"],
                "properties": {
                    "image": {
                        "type": "array",
                        "items": _FILE,
                        "minItems": 1,
                        "maxItems": MAX_IMAGES,
                    }
                },
            }
        },
        "application/octet-stream": {"schema": _FILE},
        "image/*": {"schema": _FILE},
    },
}
OPENAPI_VIDEO = {
    "required": True,
    "description": f"One MP4, MOV, AVI, MKV or WebM, up to {MAX_BODY_BYTES >> 20} MiB and "
    f"{MAX_CLIP_FRAMES} frames.",
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "required": ["video"], "properties": {"video": _FILE}}
        },
        "application/octet-stream": {"schema": _FILE},
        "video/*": {"schema": _FILE},
    },
}


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


class _InMemoryParser(MultiPartParser):
    spool_max_size = MAX_BODY_BYTES
    is_whole = False  # Starlette drops an unfinished part without a word

    def on_end(self) -> None:
        self.is_whole = True


async def read_request[Chosen: BaseModel](
    request: Request, options: Chosen
) -> tuple[list[Upload], Chosen]:
    """Files may have any field name, and a form's other fields are options too."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return [Upload("", await request.body())], options
    parser = _InMemoryParser(request.headers, request.stream(), max_files=MAX_IMAGES, max_fields=32)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError, LookupError) as error:
        raise HTTPException(400, f"Cannot read the form: {error}") from error
    if not parser.is_whole:
        raise HTTPException(400, "The form ends before its closing boundary. Send it again.")
    parts = form.multi_items()
    uploads = [
        Upload(part.filename or "", await part.read())
        for _, part in parts
        if isinstance(part, UploadFile)
    ]
    if not uploads:
        raise HTTPException(400, _NO_FILE)
    typed = {name: part for name, part in parts if isinstance(part, str) and part}
    for name in typed.keys() & request.query_params.keys():
        raise OptionError(f"{name} is in both the query and the form. Give it once.", name)
    try:
        return uploads, options.model_validate(dict(request.query_params) | typed)
    except ValidationError as error:
        raise explain(error.errors(), type(options)) from error


def explain(problems: Any, options: type[BaseModel]) -> OptionError:
    name, message = problems[0]["loc"][-1], problems[0]["msg"]
    if problems[0]["type"] == "extra_forbidden":
        choices = ", ".join(options.model_fields)
        return OptionError(f"There is no option {name!r}. Choose from {choices}.")
    if problems[0]["type"] == "value_error":
        return OptionError(message.removeprefix("Value error, "), name)
    if name == "person" and options is Options:
        return OptionError("person must be a number from 0, or one for each image: 2,0.", name)
    return OptionError(f"{name}: {message}.", name)
