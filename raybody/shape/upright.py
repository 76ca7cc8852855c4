"""How shape networks see a person: centred on the hips, and with the spine upright."""

import numpy as np
from jaxtyping import Float

from raybody.geometry.crops import box_mask
from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import HIP_KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.perception.sighting import Sighting

# Stored shape networks were trained in this frame, so these two are part of the weights' format.
_RADIUS_IN_REACHES = 1.065
_HEIGHT_IN_RADII = 2.5 * 128 / 144


def upright_frame(
    points: Float[np.ndarray, "23 2"],
) -> tuple[Float[np.ndarray, " 2"], Float[np.ndarray, " 2"]]:
    """The hips, and the way from there up to the circle that holds the whole body."""
    hips, shoulders = (points[pair].mean(axis=0) for pair in (HIP_KEYPOINTS, SHOULDER_KEYPOINTS))
    ears = points[3:5].mean(axis=0)
    crown = ears + 0.6 * (ears - shoulders)
    reach = np.linalg.norm(np.vstack([points, crown]) - hips, axis=1).max()
    return hips, unit(shoulders - hips - (0, 1e-6)) * (_RADIUS_IN_REACHES * reach + 1)


def image_from_upright(person: Sighting, height: int, width: int) -> Float[np.ndarray, "3 3"]:
    """The affine map to the photo from a picture that the upright person nearly fills."""
    hips, up = upright_frame(person.points)
    down_x, down_y = (-up * _HEIGHT_IN_RADII / height).tolist()
    affine = np.array([[down_y, down_x, 0], [-down_x, down_y, 0], [0, 0, 1]])
    affine[:2, 2] = hips - affine[:2, :2] @ (width / 2, height / 2)
    return affine


def upright_mask(
    person: Sighting, image_from_mask: Float[np.ndarray, "3 3"], height: int, width: int
) -> Float[np.ndarray, "height width"]:
    inside = box_mask(person.photo.bounds, image_from_mask, (width, height))
    return person.mask(image_from_mask, (width, height)) * inside
