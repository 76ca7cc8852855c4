"""The record of what an output folder holds, which keeps different jobs' rows apart."""

from pydantic import BaseModel, ValidationError

from raybody.errors import RaybodyError
from raybody.labelling.table import FORMAT_VERSION
from raybody.storage import Folder

_NAME = "_manifest.json"


class Manifest(BaseModel, protected_namespaces=()):
    format_version: int = FORMAT_VERSION
    source: str
    model_id: str
    people: str
    pose_method: str
    quality: str
    shard_size: int


def claim(out: Folder, wanted: Manifest) -> Manifest:
    """Start a table in an empty folder, or return the stored manifest if this job continues it."""
    if not out.exists(_NAME):
        if not out.is_empty():
            raise RaybodyError(
                f"{out} holds files that are not raybody's labels. Name another OUT."
            )
        out.write(_NAME, wanted.model_dump_json(indent=2).encode())
        return wanted
    try:
        stored = Manifest.model_validate_json(out.read(_NAME))
    except ValidationError as error:
        raise RaybodyError(f"{_NAME} in {out} is not raybody's. Name another OUT.") from error
    for name in ("format_version", "source", "model_id", "people", "pose_method", "quality"):
        if getattr(stored, name) != getattr(wanted, name):
            raise RaybodyError(
                f"{out} holds labels with {name} {getattr(stored, name)}, "
                f"and this job has {getattr(wanted, name)}. Name another OUT."
            )
    return stored
