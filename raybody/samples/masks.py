"""Training samples for bare masks: mostly people who pose to be measured, near the camera."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Bool, Float

from raybody.body.model import BodyModel
from raybody.body.population import sample_betas
from raybody.datasets.clips import OnFault
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera, project
from raybody.geometry.rotations import matrix_from_euler
from raybody.mocap.pose_set import Split, cmu_poses
from raybody.mocap.sampling import measuring_poses, sample_poses
from raybody.rendering.garments import CLOTH_M
from raybody.rendering.outfits import OUTFITS, DressedBody, Outfit, dress
from raybody.rendering.rasteriser import rasterise
from raybody.samples.outlines import sample_outline, with_outline
from raybody.samples.stream import Samples
from raybody.shape.fusion import VIEWS_PER_PERSON
from raybody.shape.widths import profile_of_mask
from raybody.synthesis.renders import seeded

_SIZE = 320
_SHARE_MEASURING = 0.8
_SHARE_AS_SURVEYED = 0.8  # the rest keep the body model's outline, as soldiers are not everybody


@dataclass(frozen=True)
class MaskSamples:
    body: BodyModel
    seed: int
    split: Split = "train"
    block_size: int = 256

    def __call__(self, block: int, on_fault: OnFault) -> Iterator[Samples]:
        rng = seeded(self.split, self.seed, block, 2)
        betas = sample_betas(self.body, rng, self.block_size // VIEWS_PER_PERSON)
        masks = (mask for one in betas for mask in person_masks(self.body, one, self.split, rng))
        yield {
            "inputs": np.stack([profile_of_mask(mask) for mask in masks], dtype=np.float32),
            "betas": betas.repeat(VIEWS_PER_PERSON, axis=0).astype(np.float32),
            "is_true": np.ones(self.block_size, np.float32),
        }


def person_masks(
    body: BodyModel, betas: Float[np.ndarray, " betas"], split: Split, rng: np.random.Generator
) -> Iterator[Bool[np.ndarray, "height width"]]:
    """Someone who is measured is seen from the front, a side, the back and the other side."""
    if rng.random() < _SHARE_MEASURING:
        outfit: Outfit = "regular" if rng.random() < 0.1 else "tight"
        poses = measuring_poses(rng, VIEWS_PER_PERSON)
        yaws = rng.normal((0, 90, int(rng.choice([0, 180])), 270), 7)
    else:
        outfit, yaws = OUTFITS[rng.integers(len(OUTFITS))], rng.uniform(0, 360, VIEWS_PER_PERSON)
        poses = sample_poses(rng, VIEWS_PER_PERSON, cmu_poses(split), standing=0.6, seated=0.05)
    person = dress(body, betas, outfit, rng, cloth_m=rng.uniform(0, CLOTH_M))
    if rng.random() < _SHARE_AS_SURVEYED:
        person = with_outline(person, sample_outline(body, betas, rng))
    person = _with_own_bumps(person, rng)
    for pose, yaw in zip(poses, yaws, strict=True):
        yield render_mask(person, pose, yaw, rng)


def _with_own_bumps(person: DressedBody, rng: np.random.Generator) -> DressedBody:
    """Real bodies differ from any ten betas, and the network must not read meaning into that."""
    waves = rng.normal(0, 9, (3, 8))
    swell = np.sin(person.vertices @ waves + rng.uniform(0, 7, 8)) @ rng.normal(0, 0.003, (8, 3))
    return replace(person, vertices=(person.vertices + swell * (1, 1.5, 1)).astype(np.float32))


def render_mask(
    person: DressedBody, pose: np.ndarray, yaw_degrees: float, rng: np.random.Generator
) -> np.ndarray:
    """The camera is held between hip and eye level, and aimed at the person's middle."""
    R_camera_body = R_CAMERA_FRONTAL @ matrix_from_euler("y", [yaw_degrees])
    vertices = person.posed(pose) @ R_camera_body.T
    vertices -= (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    distance = 1.5 * 3 ** (rng.random() ** 1.5)
    pitch = np.degrees(np.arctan2(rng.uniform(-0.1, 0.75), distance))
    aim = matrix_from_euler("xz", rng.normal(0, (4, 1)))
    placed = (vertices @ matrix_from_euler("x", [pitch]).T + (0, 0, distance)) @ aim.T
    reach = abs(placed[:, :2] / placed[:, 2:]).max()
    camera = Camera.for_image(_SIZE, _SIZE, 0.49 * _SIZE / reach)
    mask = np.zeros((_SIZE, _SIZE), np.float32)
    mask.flat[rasterise(placed, person.faces, camera, mask.shape, person.inside_hem_m).pixels] = 1
    if rng.random() < 0.3:  # a bun, a quiff or a hat
        crown = project(placed[placed[:, 1].argmin()], camera)
        centre = crown + _SIZE * rng.uniform((-0.06, 0.01), (0.06, 0.07))
        cv2.circle(
            mask, centre.astype(int).tolist(), int(_SIZE * rng.uniform(0.01, 0.03)), (1,), -1
        )
    # Segmenters close narrow gaps, and err a little inwards or outwards.
    return cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.5, 1.3)) > rng.uniform(0.3, 0.7)
