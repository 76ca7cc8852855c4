"""An endless, seeded stream of rendered people."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from raybody.body.model import BodyModel
from raybody.body.population import sample_betas
from raybody.geometry.skeletons import HIP_KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.images import Pixels
from raybody.mocap.pose_set import PoseSet, Split, cmu_poses
from raybody.mocap.sampling import sample_poses
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.outfits import OUTFIT_SHARES, OUTFITS, Outfit, dress
from raybody.rendering.scene import Render, render_person
from raybody.rendering.views import sample_views


@dataclass(frozen=True)
class RenderConfig:
    split: Split
    size: int = 512
    backgrounds: Backgrounds = field(default_factory=Backgrounds)
    views_per_person: int = 1  # dressing costs more than drawing
    outfits: tuple[Outfit, ...] = OUTFITS
    mocap: PoseSet | None = None  # in place of CMU's and the procedural poses


def seeded(split: Split, *seeds: int) -> np.random.Generator:
    """No seed of one split gives the people of the other."""
    return np.random.default_rng([int(split == "test"), *seeds])


def render_people(
    body: BodyModel, config: RenderConfig, rng: np.random.Generator
) -> Iterator[Render]:
    shares = np.where(np.isin(OUTFITS, config.outfits), OUTFIT_SHARES, 0)
    mocap = config.mocap or cmu_poses(config.split)
    everyday_shares = (0.0, 0.0) if config.mocap else (0.45, 0.08)
    while True:
        for betas in sample_betas(body, rng, 16):
            outfit = OUTFITS[rng.choice(len(OUTFITS), p=shares / shares.sum())]
            person = dress(body, betas, outfit, rng)
            poses = sample_poses(rng, config.views_per_person, mocap, *everyday_shares)
            poses[:, 0] = sample_views(rng, len(poses), frontal=0.6) @ poses[:, 0]
            for pose in poses:
                background = config.backgrounds.sample(rng, (config.size, config.size))
                yield render_person(person, pose, background, rng)


def spoilt(render: Render, config: RenderConfig, rng: np.random.Generator) -> Pixels:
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
