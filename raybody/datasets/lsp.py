"""Leeds Sports Pose and its extension (Johnson and Everingham, 2010 and 2011): one athlete each."""

import io

import numpy as np
from jaxtyping import Float

from raybody.datasets.annotations import (
    HIDDEN,
    MAX_FILE_BYTES,
    UNLABELLED,
    VISIBLE,
    AnnotatedPerson,
    AnnotatedPhoto,
    AnnotatedPhotos,
    reading,
)
from raybody.geometry.boxes import bounding_box
from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.io.images import has_image_extension
from raybody.io.storage import Folder, shallowest

EXPECTED = "LSP: joints.mat with images/"

_JOINTS = 14  # the twelve limb joints, the neck and the top of the head
_COCO_FROM_LSP = [9, 8, 10, 7, 11, 6, 3, 2, 4, 1, 5, 0]
_FLESH = 0.08  # around the joints, as a share of their span


def find(folder: Folder, files: set[str]) -> AnnotatedPhotos | None:
    labels = shallowest("joints.mat", files)
    if labels is None:
        return None
    images = labels.removesuffix("joints.mat") + "images/"
    names = sorted(name for name in files if name.startswith(images) and has_image_extension(name))
    with reading(folder.locate(labels), "LSP's joints.mat"):
        joints, tells_hidden = _joints(folder.read_within(labels, MAX_FILE_BYTES))
        if len(joints) != len(names):
            raise ValueError(f"It has {len(joints)} people, and {images} has {len(names)} photos")
        photos = [
            AnnotatedPhoto(name=name, people=[_person(own, tells_hidden)])
            for name, own in zip(names, joints, strict=True)
            if np.count_nonzero(own[:, 2]) > 1
        ]
    return AnnotatedPhotos.of("LSP", folder, photos)


def _joints(data: bytes) -> tuple[Float[np.ndarray, "people 14 3"], bool]:
    """With COCO's flags. The first set flags hidden joints, and the extension labelled ones."""
    from scipy.io import loadmat

    try:
        joints = np.atleast_3d(loadmat(io.BytesIO(data))["joints"]).astype(float)
    except Exception as error:  # scipy raises many kinds
        raise ValueError(f"It is damaged, or has no array of joints: {error}") from error
    if joints.shape[:2] == (3, _JOINTS):
        joints[2] = np.where(joints[2], HIDDEN, VISIBLE)
        return joints.transpose(2, 1, 0), True
    if joints.shape[:2] == (_JOINTS, 3):
        joints[:, 2] = np.where(joints[:, 2], VISIBLE, UNLABELLED)
        return joints.transpose(2, 0, 1), False
    raise ValueError(f"Its joints have the shape {joints.shape}, and not 14 x 3 x people")


def _person(joints: Float[np.ndarray, "14 3"], tells_hidden: bool) -> AnnotatedPerson:
    box = bounding_box(joints[joints[:, 2] != UNLABELLED, :2])
    margin = _FLESH * np.max(box[2:] - box[:2]) + 1
    keypoints = np.zeros((17, 3))
    keypoints[LIMB_KEYPOINTS] = joints[_COCO_FROM_LSP]
    return AnnotatedPerson(
        box=(box + margin * np.array([-1, -1, 1, 1])).round(1).tolist(),
        keypoints=keypoints.round(1).ravel().tolist(),
        tells_hidden=tells_hidden,
        tells_face=False,
    )
