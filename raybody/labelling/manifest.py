"""The record of what an output folder holds, which keeps different jobs' rows apart."""

from pydantic import BaseModel, ValidationError

from raybody.errors import RaybodyError
from raybody.io.claims import is_unused
from raybody.io.storage import Folder
from raybody.labelling.table import FORMAT_VERSION

MANIFEST = "_manifest.json"


class Manifest(BaseModel, protected_namespaces=()):
    format_version: int = FORMAT_VERSION
    source: str
    model_id: str
    people: str
    pose_method: str
    quality: str
    masks: bool = False
    boxes: bool = False  # whether the people are the user's own
    videos: bool = False

    def check(self, out: Folder) -> None:
        """Only a new folder will do, or a table that this job continues."""
        if not out.exists(MANIFEST):
            # Asked again, since a job that starts with this one may have just written it.
            if not (is_unused(out) or out.exists(MANIFEST)):
                raise RaybodyError(
                    f"{out} holds files that are not raybody's labels. Name another OUT."
                )
            return
        try:
            stored = Manifest.model_validate_json(out.read(MANIFEST))
        except ValidationError as error:
            raise RaybodyError(
                f"{MANIFEST} in {out} is not raybody's. Name another OUT."
            ) from error
        if stored.format_version > FORMAT_VERSION:
            raise RaybodyError(f"{out} is from a newer raybody. Upgrade raybody.")
        for name, value in self.model_dump(exclude={"format_version"}).items():
            if getattr(stored, name) != value:
                raise RaybodyError(
                    f"{out} holds labels with {name}={getattr(stored, name)}, "
                    f"and this job has {name}={value}. Name another OUT."
                )

    def write(self, out: Folder) -> None:
        self.check(out)
        if not out.exists(MANIFEST):
            out.write(MANIFEST, self.model_dump_json(indent=2).encode())
