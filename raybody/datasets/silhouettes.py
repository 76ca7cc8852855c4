"""Shape training samples: renders, spoilt as photos are, and seen through the real front end."""

from functools import cache
from itertools import islice

import cv2
import numpy as np

from raybody.body.model import open_body
from raybody.datasets.renders import RenderConfig, render_people, seeded
from raybody.detection.blazepose import LandmarkFinder
from raybody.geometry.crops import Crop, Pyramid
from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import HIP_KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.images import Pixels
from raybody.rendering.scene import Render
from raybody.runtime import Runtime
from raybody.shape.silhouette import draw_silhouette


def silhouette_samples(
    config: RenderConfig, seed: int, block: int, count: int
) -> dict[str, np.ndarray]:
    rng = seeded(config.split, seed, block)
    silhouettes, betas = [], []
    for render in islice(render_people(open_body(), config, rng), count):
        image = _spoilt(render, config, rng)
        landmarks = _landmark_finder()(Pyramid(image), _rough_crop(render, rng))
        silhouettes.append(draw_silhouette(landmarks, (image.shape[1], image.shape[0])))
        betas.append(render.person.betas)
    return {"inputs": np.stack(silhouettes), "betas": np.stack(betas, dtype=np.float32)}


@cache
def _landmark_finder() -> LandmarkFinder:
    return LandmarkFinder(Runtime(threads=1))


def _rough_crop(render: Render, rng: np.random.Generator) -> Crop:
    hips = render.keypoints_2d[HIP_KEYPOINTS].mean(axis=0)
    up = unit(render.keypoints_2d[SHOULDER_KEYPOINTS].mean(axis=0) - hips)
    radius = 1.12 * np.linalg.norm(render.keypoints_2d - hips, axis=1).max()
    return Crop(hips + radius * rng.normal(0, 0.03, 2), hips + radius * rng.normal(up, 0.06))


def _spoilt(render: Render, config: RenderConfig, rng: np.random.Generator) -> Pixels:
    """Sometimes partly hidden, small or cut off. Pixels keep their coordinates."""
    image, size = render.image, config.size
    if rng.random() < 0.12:
        centre = rng.choice(render.keypoints_2d[HIP_KEYPOINTS.start :]).astype(int).tolist()
        axes = (size * rng.uniform(0.04, 0.2, 2)).astype(int).tolist()
        hidden = np.zeros((size, size), np.uint8)
        cv2.ellipse(hidden, centre, axes, rng.uniform(0, 180), 0, 360, (1,), cv2.FILLED)
        cv2.copyTo(config.backgrounds.sample(rng, (size, size)), hidden, image)
    if rng.random() < 0.2:
        small = int(size * rng.uniform(0.25, 0.7))
        image = cv2.resize(
            cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA), (size, size)
        )
    else:
        image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.3, 0.8))
    if rng.random() < 0.22:
        shoulders, lowest = (
            render.keypoints_2d[SHOULDER_KEYPOINTS, 1].mean(),
            render.keypoints_2d[:, 1].max(),
        )
        image = image[: int(shoulders + rng.uniform(0.1, 0.95) * (lowest - shoulders)) + 1]
    return image
