"""Recognises a data set by the names of its files."""

from raybody.datasets import people_snapshot, photos_with_betas, subject_folders, surreal
from raybody.datasets.clips import DataSet, skipping_faults
from raybody.errors import RaybodyError
from raybody.io.images import is_macos_sidecar
from raybody.io.storage import open_source

# The most particular layout comes first.
_LAYOUTS = {
    surreal.EXPECTED: surreal.find,
    people_snapshot.EXPECTED: people_snapshot.find,
    photos_with_betas.SSP3D_EXPECTED: photos_with_betas.find_ssp3d,
    photos_with_betas.RENDERS_EXPECTED: photos_with_betas.find_renders,
    subject_folders.EXPECTED: subject_folders.find,
}


def describe(data: DataSet) -> str:
    """So that a score on our renders is never taken for one on the data set that they imitate."""
    if data.layout in ("SURREAL", "People Snapshot"):
        for clip in data.clips:
            with skipping_faults(clip, lambda *_: None):
                shape = clip.open().shape
                if shape and shape.body_id:
                    return f"raybody's renders in {data.layout}'s layout"
                break
    return data.layout


def open_data(location: str) -> DataSet:
    folder = open_source(location)
    files = {file.name: file for file in sorted(folder.files()) if not is_macos_sidecar(file.name)}
    for expected, find in _LAYOUTS.items():
        if data := find(folder, files):
            if not data.clips:
                name, reason = next(iter(data.left_out.items()), ("Its labels", "There are none."))
                raise RaybodyError(
                    f"{folder} has no usable clip. {name}: {reason} Expected {expected}."
                )
            return data
    layouts = "".join(f"\n  {expected}" for expected in _LAYOUTS)
    raise RaybodyError(f"{folder} is not a data set that raybody knows. Expected one of:{layouts}")
