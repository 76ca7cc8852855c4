"""Photos with one file of labels for them all: SSP-3D, and what `raybody render` writes."""

import json
from collections.abc import Iterable

import numpy as np

from raybody.datasets.clips import DataSet, PlainClip, StoredShape, parsing
from raybody.io.pickles import read_npz
from raybody.io.storage import FileInfo, Folder, shallowest

SSP3D_EXPECTED = "SSP-3D: labels.npz with images/"
RENDERS_EXPECTED = "raybody's renders: truth.jsonl with images/"

# The photo's name, subject, outfit, shape and keypoints.
_Label = tuple[str, str, str, StoredShape, np.ndarray]


def find_ssp3d(folder: Folder, files: dict[str, FileInfo]) -> DataSet | None:
    """SSP-3D (Sengupta et al., 2020) shows athletes, so every outfit is `sport`."""
    name = shallowest("labels.npz", files)
    if name is None:
        return None
    with parsing(folder.locate(name)):
        table = read_npz(folder.read(name))
        columns = (table[key].astype(str) for key in ("fnames", "genders"))
        labels = [
            (
                f"{name.removesuffix('labels.npz')}images/{photo}",
                photo.partition("_frame_")[0],
                "sport",
                StoredShape(betas.astype(np.float64), "male" if gender == "m" else "female"),
                keypoints.reshape(1, 17, 3).astype(np.float64),
            )
            for photo, gender, betas, keypoints in zip(
                *columns, table["shapes"], table["joints2D"], strict=True
            )
        ]
    return _with_photos("SSP-3D", folder, files, labels)


def find_renders(folder: Folder, files: dict[str, FileInfo]) -> DataSet | None:
    name = shallowest("truth.jsonl", files)
    if name is None:
        return None
    with parsing(folder.locate(name)):
        labels = [
            (
                name.removesuffix("truth.jsonl") + truth["image"],
                f"{number:06}",
                truth["outfit"],
                StoredShape(np.array(truth["betas"], float), None, truth["body_model"]),
                np.insert(truth["keypoints_2d"], 2, 1, axis=1).reshape(1, 17, 3),
            )
            for number, truth in enumerate(map(json.loads, folder.read(name).splitlines()))
        ]
    return _with_photos("raybody's renders", folder, files, labels)


def _with_photos(
    layout: str, folder: Folder, files: dict[str, FileInfo], labels: Iterable[_Label]
) -> DataSet:
    data = DataSet(layout, folder, [])
    for name, subject, outfit, shape, keypoints in labels:
        if name in files:
            data.clips.append(PlainClip(folder, files[name], subject, outfit, shape, keypoints))
        else:
            data.left_out[name] = "The photo is missing."
    return data
