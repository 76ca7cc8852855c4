"""An answer as a file that is named after the upload."""

from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote

from fastapi import Response
from urllib3 import encode_multipart_formdata

_MAX_STEM_LENGTH = 60


@dataclass(frozen=True)
class Download:
    name: str
    content: bytes
    media_type: str
    is_inline: bool = False  # /docs shows those, and would garble a mesh as text

    def response(self) -> Response:
        disposition = "inline" if self.is_inline else "attachment"
        headers = {"Content-Disposition": f"{disposition}; filename*=utf-8''{quote(self.name)}"}
        return Response(self.content, media_type=self.media_type, headers=headers)


def bundle(stem: str, parts: dict[str, Download]) -> Download:
    """As form data, which browsers can take apart."""
    fields: Any = {name: (one.name, one.content, one.media_type) for name, one in parts.items()}
    return Download(f"{stem}.multipart", *encode_multipart_formdata(fields))


def stem_of(upload_name: str, otherwise: str) -> str:
    stem = PureWindowsPath(upload_name).stem  # which parts folders at both slashes
    return "".join(filter(str.isprintable, stem[:_MAX_STEM_LENGTH])).strip(". ") or otherwise
